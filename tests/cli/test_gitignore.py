"""Git itself says which files are right."""

import os
import random
import subprocess
from pathlib import Path

import pytest

from unrecurse.cli.files import python_files

FOLDERS = ["", "a/", "a/b/", "b/", "build/", "build/a/", "c d/"]
NAMES = ["a.py", "z.py", "b1.py", "-.py", "].py", "!a.py", "#a.py", "é.py"]
PIECES = [
    *("*", "*", "**", "/", "/", "?", "a", "b", "build", ".py", "*.py", "c d", " ", "\\", "\\ "),
    *("[a-b]", "[z-a]", "[!a]", "[^a]", "[]]", "[a-]", "[", "[[:digit:]]", "[[:no:]]", "\\!", "#"),
]
WRITTEN = [
    "*\n!*/\n!*.py",
    "*\n!*.py",
    "build\\\nz.py",
    "[z-a].py",
    "/*\n!/a\n/a/*\n!/a/b",
    "build/\n!build/a.py",
    "a/**\n!a/b/\n!**/z.py",
    "**/a/*.py\r\nz.py  \r\n\\#a.py\r\n\\!a.py",
    "??.py",
]


def drawn(seed):
    rng = random.Random(seed)
    lines = (rng.choices(PIECES, k=rng.randint(1, 3)) for _ in range(rng.randint(2, 8)))
    return "\n".join(rng.choice(["", "", "!"]) + "".join(line) for line in lines)


def git(*arguments):
    alone = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", f"core.excludesFile={os.devnull}", *arguments]
    return subprocess.run(command, capture_output=True, check=True, env=alone).stdout


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git("init")
    for folder in FOLDERS:
        Path(folder).mkdir(exist_ok=True)
        for name in NAMES:
            Path(folder, name).touch()


def assert_agrees(**rules):
    Path(".git/info").mkdir(exist_ok=True)
    for file, text in rules.items():
        Path(file).write_bytes(text.encode())
    listed = os.fsdecode(git("ls-files", "-z", "--others", "--exclude-standard", "*.py"))
    found = {path.as_posix() for path in python_files(["."])}
    assert found == set(filter(None, listed.split("\0"))), rules


@pytest.mark.parametrize("text", WRITTEN)
def test_written_patterns(repository, text):
    assert_agrees(**{".gitignore": text})


def test_drawn_patterns_in_three_files(repository):
    for seed in range(0, 300, 3):
        files = (".git/info/exclude", ".gitignore", "a/.gitignore")
        assert_agrees(**{file: drawn(seed + index) for index, file in enumerate(files)})
