"""Clean, typed programs stay clean and short once converted, and run deep wherever Python does."""

import ast
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from unrecurse.rewrite.package import convert_files

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.py"))
STYLES = ["loop", "generator"]
SMALL, DEEP = (0, 1, 2, 9, 120), 2500
SETTINGS = """
[tool.ruff]
line-length = 100
lint.select = ["E", "F", "W", "I", "B", "UP", "SIM", "RUF"]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Each program in each style."""
    folder = tmp_path_factory.mktemp("converted")
    (folder / "pyproject.toml").write_text(SETTINGS)
    for program in PROGRAMS:
        for style in STYLES:
            path = folder / f"{program.stem}_{style}.py"
            converted = convert_files({path: program.read_text()}, style)
            assert not converted.remarks[path]
            assert {cycle.form for cycle in converted.cycles} <= set(STYLES)
            path.write_text(converted.texts[path])
    return folder


def run_in(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr[-2000:]
    return done.stdout


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_same_results_at_any_depth(program, style, folder):
    path = folder / f"{program.stem}_{style}.py"
    original, converted = (runpy.run_path(str(each))["run"] for each in (program, path))
    assert [*map(converted, SMALL)] == [*map(original, SMALL)]
    converted(DEEP)
    assert not convert_files({path: path.read_text()}, style).texts


@pytest.mark.parametrize(
    "tool", ["ruff check", "ruff check --isolated", "ruff format --check", "mypy --strict"]
)
def test_clean_with_no_suppressions(tool, folder):
    run_in(folder, sys.executable, "-m", *tool.split(), ".")
    for path in folder.glob("*.py"):
        assert "noqa" not in path.read_text() and "type: ignore" not in path.read_text()


def test_a_function_that_calls_itself_needs_no_driver(folder):
    for name in (
        "flatten",
        "layers",
        "leaf_paths",
        "method_size",
        "ordered_tree",
        "postorder",
        "search",
    ):
        assert "begin driver" not in (folder / f"{name}_loop.py").read_text()


def test_no_syntax_is_newer_than_the_programs_own(folder):
    for path in folder.glob("*.py"):
        version = (3, 10) if path.stem.startswith("evaluate") else (3, 8)
        ast.parse(path.read_text(), feature_version=version)


def test_pypy_gives_the_same_results(folder):
    """Its Python may be older than the syntax of two of the programs."""
    paths = [p for p in folder.glob("*.py") if not p.stem.startswith(("evaluate", "search_"))]
    job = f"for p in sys.argv[1:]: print(runpy.run_path(p)['run']({DEEP}))"
    command = ["-c", f"import runpy, sys\n{job}", *paths]
    assert run_in(folder, "pypy3", *command) == run_in(folder, sys.executable, *command)
