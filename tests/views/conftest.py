from textwrap import dedent
from typing import NamedTuple

import pytest

from unrecurse.cli.main import main


class Finished(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a subcommand on `program.py`, which holds the given source."""
    monkeypatch.chdir(tmp_path)

    def run(name, source, *arguments):
        data = source if isinstance(source, bytes) else dedent(source).lstrip("\n").encode()
        (tmp_path / "program.py").write_bytes(data)
        status = main([name, "program.py", *arguments])
        return Finished(status, *capsys.readouterr())

    return run
