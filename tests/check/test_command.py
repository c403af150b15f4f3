import json
import subprocess
import sys
from pathlib import Path

import pytest

from unrecurse.cli.main import main

SELF_CALL = "def walk(n):\n    return walk(n - 1)\n"


def test_text(write, capsys):
    write({"my walk.py": SELF_CALL + "try: walk(1)\nexcept RecursionError: pass\n"})
    assert main(["check", "my walk.py"]) == 1
    out, err = capsys.readouterr()
    assert out.splitlines() == [
        "my walk.py:1:1: input-driven recursion: `walk` calls itself",
        "  my walk.py:2:12: `walk` calls `walk`",
        "  my walk.py:2:12: `walk(n - 1)` takes one step for each level",
        "  help: run `unrecurse convert --write 'my walk.py'`, or decorate `walk` with @unrecurse",
        "my walk.py:4:1: note: this catches RecursionError around `walk`, which will go far "
        "deeper first once it is converted or decorated",
        "  help: if the limit guards against bad input, set it with max_depth or --max-depth",
    ]
    assert err == "Found 1 cycle in 1 file: 1 input-driven.\n"


def test_nothing_is_run(write, capsys):
    write({"a.py": "raise SystemExit(7)", "empty.py": ""})
    assert main(["check", "."]) == 0
    assert capsys.readouterr() == ("", "No findings in 2 files.\n")


def test_a_bad_file_does_not_stop_the_rest(write, capsys):
    write({"bad.py": "def (", "binary.py": b"\xff\x00", "good.py": SELF_CALL})
    assert main(["check", ".", "missing.py"]) == 2
    out, err = capsys.readouterr()
    assert out.startswith("good.py:1:1: input-driven")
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
        "region": {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 13},
    }
    assert r"a \[1\].py" in result["message"]["text"]
    (step,) = result["codeFlows"][0]["threadFlows"][0]["locations"]
    assert step["location"]["physicalLocation"]["region"]["startLine"] == 2
    (invocation,) = run["invocations"]
    assert not invocation["executionSuccessful"]
    assert len(invocation["toolExecutionNotifications"]) == 1


def test_sarif_has_what_github_needs(write, capsys, monkeypatch):
    def run():
        assert main(["check", ".", "--format", "sarif"]) == 1
        return json.loads(capsys.readouterr().out)["runs"][0]

    write({".git/HEAD": "", "src/a.py": "é = 1; f = lambda x: f(x.é)\n" + SELF_CALL})
    monkeypatch.chdir("src")
    before = run()
    for rule in before["tool"]["driver"]["rules"]:
        assert all(rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))
    (step,) = before["results"][0]["codeFlows"][0]["threadFlows"][0]["locations"]
    assert step["location"]["physicalLocation"] == {
        "artifactLocation": {"uri": "src/a.py"},
        "region": {"startLine": 1, "startColumn": 22, "endLine": 1, "endColumn": 28},
    }
    Path("a.py").write_bytes(b"\n\n" + Path("a.py").read_bytes())
    old, new = ([r["partialFingerprints"] for r in each["results"]] for each in (before, run()))
    assert old == new and old[0] != old[1]


@pytest.mark.parametrize(
    ("files", "cause"),
    [({"notes.txt": ""}, "no Python files in ."), ({".gitignore": "*", "a.py": ""}, ".gitignore")],
)
def test_reading_no_file_is_an_error(write, capsys, files, cause):
    write(files)
    assert main(["check", "."]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("marker", ["", "# unrecurse: ignore\n"])
@pytest.mark.parametrize("broken", ["def (", "x = '", "if x:\n    y\n  z", "x = 1\x1b", "x = 1\0"])
def test_a_broken_file_is_one_error_and_stops_no_other(write, capsys, marker, broken):
    write({"broken.py": (marker + broken).encode(), "walk.py": SELF_CALL})
    assert main(["check", ".", "--format", "sarif"]) == 2
    out, err = capsys.readouterr()
    [run] = json.loads(out)["runs"]
    assert len(run["results"]) == len(run["invocations"][0]["toolExecutionNotifications"]) == 1
    assert err.startswith("broken.py") and err.count("\n") == 1


@pytest.mark.parametrize("command", ["check", "convert", "explain"])
def test_a_notebook_is_not_taken_for_python_without_recursion(write, capsys, command):
    write({"walk.ipynb": json.dumps({"cells": [{"source": [SELF_CALL]}]})})
    assert main([command, "walk.ipynb"]) == 2
    assert "nbconvert" in capsys.readouterr().err


def test_the_hook_sees_a_cycle_whose_files_come_in_separate_batches(write, capsys):
    hooks = (Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text()
    command = hooks.partition("entry: unrecurse ")[2].partition("\n")[0].split()
    write(
        {
            "a.py": "import b\ndef f(): b.g()",
            "b.py": "import a\ndef g(): a.f()",
            "clean.py": "",
            "not_changed.py": SELF_CALL,
            "not_python.py": "def (",
        }
    )
    assert [main([*command, batch]) for batch in ("a.py", "b.py", "clean.py")] == [1, 1, 0]
    assert "walk" not in capsys.readouterr().out


def test_a_tree_large_enough_for_workers(write):
    padding = "# " + "x" * 10_000
    write(
        {f"m{n}.py": f"import m{(n + 1) % 40} as m\ndef f(): m.f()\n{padding}" for n in range(40)}
    )
    command = [sys.executable, "-m", "unrecurse", "check", ".", "--format", "json"]
    done = subprocess.run(command, capture_output=True, check=False)
    (finding,) = json.loads(done.stdout)["findings"]
    assert (done.returncode, finding["certainty"], len(finding["path"])) == (1, "certain", 40)
