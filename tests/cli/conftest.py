from pathlib import Path

import pytest

from unrecurse.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsysbinary):
    """Runs `convert` in a fresh working directory, and gives its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main(["convert", *arguments])
        captured = capsysbinary.readouterr()
        return status, captured.out, captured.err.decode()

    return run


@pytest.fixture
def write(run):
    def write(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(text.encode())

    return write
