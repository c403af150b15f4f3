import io
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from unrecurse.cli import output
from unrecurse.cli.main import main
from unrecurse.version import __version__

GOOD = "def größe(n):\n    # é\n    return größe(n - 1) + 1 if n else 0\n"
LEFT = "def pry(n):\n    return pry(n - 1) if n else locals()\n"


@pytest.fixture(autouse=True)
def good(run):
    Path("good.py").write_bytes(GOOD.encode())


def is_deep(path):
    return runpy.run_path(path)["größe"](5000) == 5000


def test_prints_a_file_or_standard_input(run, monkeypatch):
    status, printed, errors = run("good.py")
    assert (status, Path("good.py").read_bytes()) == (0, GOOD.encode())
    added = printed.count(b"\n") - GOOD.count("\n")
    assert errors.startswith("good.py:1: `größe`: converted to a loop, ")
    assert 0 < int(errors.split()[-3]) <= added
    assert b"# unrecurse: converted" in printed
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(GOOD.encode())))
    assert run("-") == (0, printed, errors.replace("good.py", "<stdin>"))


FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "coding line": lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "form feed": lambda text: text.replace("def g", "\fdef g").encode(),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_files_keep_their_form(run, form):
    Path("saved.py").write_bytes(form(GOOD))
    assert run("saved.py", "--write")[0] == 0
    assert Path("saved.py").read_bytes() == form(run("good.py")[1].decode())
    assert is_deep("saved.py")


def test_what_is_left_has_a_place_a_cause_and_a_way_out(run):
    Path("left.py").write_text(LEFT)
    status, printed, errors = run("left.py")
    assert (status, printed) == (1, Path("left.py").read_bytes())
    first, second = errors.splitlines()
    assert first.startswith("left.py:2:33: `pry` is not converted: ") and "locals" in first
    assert second.startswith("  help: ")


@pytest.mark.parametrize("parallel_bytes", [0, 10**9])
def test_a_bad_file_stops_no_other(run, monkeypatch, parallel_bytes):
    monkeypatch.setattr(output, "PARALLEL_BYTES", parallel_bytes)
    Path("bad.py").write_bytes(b"def f(:\n")
    status, printed, errors = run(".", "--write")
    assert (status, printed, Path("bad.py").read_bytes()) == (2, b"", b"def f(:\n")
    assert errors.startswith("bad.py:1:7: error: syntax error")
    added = len(list(filter(None, Path("good.py").read_bytes().splitlines()))) - GOOD.count("\n")
    assert f"\n1 of 2 files changed, 1 function converted, {added} lines added" in errors
    assert errors.endswith(", 1 error\n")
    assert is_deep("good.py")


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("form", ["crlf", "no last newline", "coding line", "form feed"])
def test_the_diff_applies(run, form):
    Path("my file.py").write_bytes(FORMS[form](GOOD))
    expected = run("my file.py")[1]
    subprocess.run(["git", "apply"], input=run("my file.py", "--diff")[1], check=True)
    assert Path("my file.py").read_bytes() == expected
    assert run("my file.py", "--diff") == (0, b"", "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.py"], "gone.py: error: No such file"),
        (["a\x1b[2J\n.py"], r"a\x1b[2J\n.py: error: "),
        (["good.py", "gone.py"], "add --diff or --write"),
        (["-", "--write"], "standard input"),
        (["good.py", "--function", "other"], "no function is named `other`"),
    ],
)
def test_errors_are_one_line(run, arguments, message):
    status, printed, errors = run(*arguments)
    assert (status, printed, errors.count("\n")) == (2, b"", 1)
    assert message in errors


def test_a_named_function_that_is_on_no_cycle_is_reported(run):
    Path("flat.py").write_text("class Node:\n    def __deepcopy__(self, memo): return Node()\n")
    status, _, errors = run("flat.py", "--function", "Node.__deepcopy__")
    assert status == 1
    assert errors.startswith("flat.py:2:1: `Node.__deepcopy__` is not converted: ")


def test_naming_a_function_again_is_no_fault(run):
    assert [run("good.py", "--write", "--function", "größe")[0] for _ in range(2)] == [0, 0]


def test_an_unknown_name_changes_nothing(run):
    assert run("good.py", "--write", "--function", "größe", "--function", "other")[0] == 2
    assert Path("good.py").read_bytes() == GOOD.encode()


@pytest.mark.parametrize("mode", [[], ["--write"], ["--diff"]])
def test_check_fails_until_the_files_are_written(run, mode):
    Path("left.py").write_text(LEFT)
    assert run(".", "--check", *mode)[0] == 1
    assert Path("good.py").read_bytes() == GOOD.encode()
    run(".", "--write")
    assert run(".", "--check", *mode)[:2] == (0, b"")


def test_no_file_is_written_if_the_shared_driver_cannot_be(run, write):
    files = {
        "pkg/__init__.py": "",
        "pkg/a.py": "from . import b\n\n\ndef f(n):\n    return b.g(n - 1) + 1 if n else 0\n",
        "pkg/b.py": "from . import a\n\n\ndef g(n):\n    return a.f(n - 1) + 1 if n else 0\n",
    }
    write(files)
    Path("pkg/_unrecurse.py").symlink_to("gone/away")
    status, _, errors = run("pkg", "--write")
    assert status == 2
    assert (
        "_unrecurse.py: error: cannot be written" in errors and " 0 functions converted" in errors
    )
    assert all(Path(name).read_text() == text for name, text in files.items())


def test_version(capsysbinary):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsysbinary.readouterr().out.decode() == f"unrecurse {__version__}\n"


def test_a_closed_pipe_is_quiet(run):
    command = [sys.executable, "-m", "unrecurse", "convert", "-"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        process.stdout.close()
        process.stdin.write(GOOD.encode())
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
