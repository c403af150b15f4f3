import json
import subprocess
import sys

import pytest

from unrecurse.cli.main import main

SELF_CALL = "def walk(n):\n    return walk(n - 1)\n"


def test_text(write, capsys):
    write({"my walk.py": SELF_CALL + "try: walk(1)\nexcept RecursionError: pass\n"})
    assert main(["check", "my walk.py"]) == 1
    out, err = capsys.readouterr()
    assert out.splitlines() == [
        "my walk.py:1:1: certain recursion: `walk` calls itself",
        "  my walk.py:2:12: `walk` calls `walk`",
        "  help: run `unrecurse convert --write 'my walk.py'`, or decorate `walk` with @unrecurse",
        "my walk.py:4:1: note: this catches RecursionError around `walk`, and will wait, "
        "once that is converted or decorated, for a far higher limit",
        "  help: if the limit guards against bad input, set it with max_depth or --max-depth",
    ]
    assert err == "Found 1 cycle in 1 file: 1 certain, 0 possible.\n"


def test_nothing_is_run(write, capsys):
    write({"a.py": "raise SystemExit(7)", "empty.py": ""})
    assert main(["check", "."]) == 0
    assert capsys.readouterr() == ("", "No findings in 2 files.\n")


def test_a_bad_file_does_not_stop_the_rest(write, capsys):
    write({"bad.py": "def (", "binary.py": b"\xff\x00", "good.py": SELF_CALL})
    assert main(["check", ".", "missing.py"]) == 2
    out, err = capsys.readouterr()
    assert out.startswith("good.py:1:1: certain")
    assert [line.split(":")[0] for line in err.splitlines()[:3]] == [
        "bad.py",
        "binary.py",
        "missing.py",
    ]


@pytest.mark.parametrize(
    "data",
    [
        "\ufeff#\r\ndef é(n):\r\n\té(n)".encode(),
        "# coding: latin-1\ndef é(n):\n\té(n)\n".encode("latin-1"),
        "\f\rdef é(n):\r\té(n)\r".encode(),
    ],
)
def test_files_as_people_save_them(report, data):
    (finding,) = report({"a.py": data})["findings"]
    (step,) = finding["path"]
    assert (finding["function"], step["line"], step["column"]) == ("é", 3, 2)


def test_force_exclude_covers_named_files(write):
    write({"pyproject.toml": "[tool.unrecurse]\nexclude = ['old']", "old/a.py": SELF_CALL})
    assert main(["check", "old/a.py"]) == 1
    assert main(["check", "--force-exclude", "old/a.py"]) == 0


def test_sarif(write, capsys):
    write({"a [1].py": SELF_CALL, "bad.py": "def ("})
    assert main(["check", ".", "--format", "sarif"]) == 2
    log = json.loads(capsys.readouterr().out)
    (run,) = log["runs"]
    (result,) = run["results"]
    assert log["version"] == "2.1.0"
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == "certain-recursion"
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20%5B1%5D.py"},
        "region": {"startLine": 1, "startColumn": 1},
    }
    assert r"a \[1\].py" in result["message"]["text"]
    (step,) = result["codeFlows"][0]["threadFlows"][0]["locations"]
    assert step["location"]["physicalLocation"]["region"]["startLine"] == 2
    (invocation,) = run["invocations"]
    assert not invocation["executionSuccessful"]
    assert len(invocation["toolExecutionNotifications"]) == 1


def test_a_tree_large_enough_for_workers(write):
    padding = "# " + "x" * 10_000
    write(
        {f"m{n}.py": f"import m{(n + 1) % 40} as m\ndef f(): m.f()\n{padding}" for n in range(40)}
    )
    command = [sys.executable, "-m", "unrecurse", "check", ".", "--format", "json"]
    done = subprocess.run(command, capture_output=True, check=False)
    (finding,) = json.loads(done.stdout)["findings"]
    assert (done.returncode, finding["certainty"], len(finding["path"])) == (1, "certain", 40)
