"""The docs show the commands' real output. `UPDATE_DOCS=1 pytest tests/examples` renews it."""

import os
import re
import shlex
from pathlib import Path

import pytest

from unrecurse.cli.main import main

ROOT = Path(__file__).parents[2]
SESSION = re.compile(r"```console\n\$ unrecurse (.*)\n(?s:.*?)```")


@pytest.mark.parametrize("page", ["derivations.md", "explain-and-trace.md"])
def test_the_output_is_current(page, monkeypatch, capsys):
    def renewed(session):
        main(shlex.split(session[1]))
        out, err = capsys.readouterr()
        assert out and not err
        return f"```console\n$ unrecurse {session[1]}\n{out}```"

    monkeypatch.chdir(ROOT)
    path = ROOT / "docs" / page
    current, count = SESSION.subn(renewed, path.read_text(encoding="utf-8"))
    if os.environ.get("UPDATE_DOCS"):
        path.write_text(current, encoding="utf-8")
    assert count and path.read_text(encoding="utf-8") == current
