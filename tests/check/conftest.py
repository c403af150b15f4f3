import json
from textwrap import dedent

import pytest

from unrecurse.cli.main import main


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes files into a fresh working directory."""
    monkeypatch.chdir(tmp_path)

    def write_files(files):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())

    return write_files


@pytest.fixture
def report(write, capsys):
    """The JSON report on a tree of files."""

    def check_files(files):
        write(files)
        capsys.readouterr()
        status = main(["check", ".", "--format", "json"])
        document = json.loads(capsys.readouterr().out)
        assert status == (2 if document["errors"] else 1 if document["findings"] else 0)
        return document

    return check_files
