import re
import subprocess
import sys
from pathlib import Path

import pytest

WALK = """\
def total(x):
    return sum(total(item) for item in x) if isinstance(x, list) else x


def count(n):
    return count(n - 1) + 1 if n else 0


def enter(n, again=True):
    return enter(n, False) if again else count(n)
"""
DEEP = {
    "count": "walk.enter(5000)",
    "total": "x = 1\nfor _ in range(5000): x = [x]\nwalk.total(x)",
}


@pytest.fixture(autouse=True)
def package(write):
    write({"src/pkg/__init__.py": "", "src/pkg/walk.py": WALK})
    write({"src/pkg/sub/__init__.py": "", "src/pkg/sub/walk.py": WALK})


def report_of(name):
    program = f"from pkg import walk\n{DEEP[name]}"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd="src", capture_output=True, text=True
    )
    assert "RecursionError" in done.stderr
    return done.stderr


def converted(run, report):
    Path("bug.txt").write_bytes(report.encode())
    status, _, errors = run("src", "--traceback", "bug.txt", "--write")
    assert status == 0, errors
    assert Path("src/pkg/sub/walk.py").read_text() == WALK
    return re.findall(r"def (\w+).*# unrecurse: converted", Path("src/pkg/walk.py").read_text())


@pytest.mark.parametrize("name", DEEP)
def test_only_the_cycle_that_repeats_is_converted(run, name):
    assert converted(run, report_of(name)) == [name]


PASTED = {
    "quoted in a mail": lambda text: (
        "Hello,\r\n" + "".join(f"> {line}\r\n" for line in text.splitlines())
    ),
    "from Windows": lambda text: re.sub(r'".*walk', r'"C:\\My Env\\Lib\\pkg\\walk', text),
    "of another version": lambda text: text.replace("line 6,", "line 60,"),
    "in colour": lambda text: text.replace("File ", "File \x1b[35m").replace(" in ", " in \x1b[0m"),
    "by pytest": lambda _: "src/pkg/walk.py:6: in count\n    return count(n - 1)\n" * 2,
    "by pytest, at length": lambda _: ">  return count(n - 1)\n\nsrc/pkg/walk.py:6: \n" * 2,
    "by faulthandler": lambda _: '  File "/x/pkg/walk.py", line 6 in count\n' * 9,
    "by IPython": lambda _: (
        "File ~/x/pkg/walk.py:6, in count(n)\n"
        "    [... skipping similar frames: count at line 6 (2974 times)]\n"
    ),
}


@pytest.mark.parametrize("paste", PASTED.values(), ids=PASTED)
def test_reports_as_people_paste_them(run, paste):
    assert converted(run, paste(report_of("count"))) == ["count"]


@pytest.mark.parametrize(
    ("report", "message"),
    [
        (None, "bug.txt: No such file"),
        ('File "pkg/walk.py", line 6, in count\nValueError', "no frame repeats"),
        ('File "/lib/other/walk.py", line 6, in count\n' * 9, "`count` of /lib/other/walk.py"),
    ],
)
def test_a_report_that_leads_nowhere_is_an_error(run, report, message):
    if report:
        Path("bug.txt").write_text(report)
    status, _, errors = run("src", "--traceback", "bug.txt", "--write")
    assert (status, errors.count("\n")) == (2, 1)
    assert message in errors
    assert Path("src/pkg/walk.py").read_text() == WALK
