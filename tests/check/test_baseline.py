import json
from pathlib import Path

import pytest

from unrecurse.cli.main import main

VISITOR = """\
class V:
    def visit(self, n): return getattr(self, "on_" + n.kind)(n)
    def on_add(self, n): return self.visit(n.left)
"""


@pytest.fixture
def new_after(write, capsys):
    """The functions that are reported once the files have changed."""
    write({".git/HEAD": "", "src/v.py": VISITOR})
    assert main(["check", "src", "--format", "json"]) == 1
    baseline = Path("known.json").resolve()
    baseline.write_text(capsys.readouterr().out)

    def check(files, path="src"):
        write(files)
        status = main(["check", path, "--baseline", str(baseline), "--format", "json"])
        found = [each["function"] for each in json.loads(capsys.readouterr().out)["findings"]]
        assert status == bool(found)
        return found

    return check


def test_a_known_cycle_passes_when_its_lines_move(new_after):
    assert new_after({"src/v.py": "import os\n\n" + VISITOR}) == []


def test_it_passes_from_another_folder(new_after, monkeypatch):
    monkeypatch.chdir("src")
    assert new_after({}, ".") == []


def test_a_new_cycle_is_reported_though_its_names_are_known(new_after):
    assert new_after({"src/other/v.py": VISITOR}) == ["V.visit"]


def test_a_function_may_join_a_known_cycle(new_after):
    assert new_after({"src/v.py": VISITOR + "    def on_neg(self, n): self.visit(n.x)"}) == []


def test_but_not_with_recursion_of_its_own(new_after):
    added = "    def on_seq(self, n): self.visit(n.x); self.on_seq(n.rest)"
    assert len(new_after({"src/v.py": VISITOR + added})) == 1


def test_the_tally_counts_what_is_known(new_after, capsys):
    assert main(["check", "src", "--baseline", "known.json"]) == 0
    assert capsys.readouterr() == ("", "No findings in 1 file, besides 1 in the baseline.\n")


@pytest.mark.parametrize("content", [None, "", "[]", '{"findings": [{}]}', "\udcff"])
def test_a_bad_baseline_says_how_to_make_one(write, capsys, content):
    write({"a.py": ""})
    if content is not None:
        write({"known.json": content.encode(errors="surrogateescape")})
    assert main(["check", ".", "--baseline", "known.json"]) == 2
    assert "--format json > known.json" in capsys.readouterr().err
