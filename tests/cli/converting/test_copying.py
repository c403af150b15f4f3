import os
import subprocess
import sys
from pathlib import Path

import pytest

EVEN = "from . import odd\n\n\ndef even(n):\n    return odd.odd(n - 1) if n else True\n"
ODD = "from . import even\n\n\ndef odd(n):\n    return even.even(n - 1) if n else False\n"
COUNT = "def count(n):\n    return count(n - 1) + 1 if n else 0\n"


@pytest.fixture(autouse=True)
def package(write):
    write(
        {
            ".gitignore": "made.py\n",
            "pyproject.toml": "",
            "src/pkg/__init__.py": COUNT,
            "src/pkg/even.py": EVEN,
            "src/pkg/odd.py": ODD,
            "src/pkg/made.py": COUNT,
            "src/pkg/data/.table": "\0\r\n",
            "src/pkg/__pycache__/old.pyc": "",
        }
    )


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.mark.parametrize(("folder", "out"), [("src", "out"), ("src/pkg", "out/pkg")])
@pytest.mark.parametrize("style", ["loop", "generator"])
def test_the_copy_runs_deep_and_the_source_is_untouched(run, folder, out, style):
    before = contents("src")
    assert run(folder, "--out", out, "--style", style)[0] == 0
    assert contents("src") == before
    copy = contents("out")
    assert "pkg/__pycache__/old.pyc" not in copy
    assert all(copy[name] == before[name] for name in ("pkg/made.py", "pkg/data/.table"))
    program = "import pkg.even; print(pkg.count(9000), pkg.even.even(9000))"
    done = subprocess.run([sys.executable, "-S", "-c", program], cwd="out", capture_output=True)
    assert done.stdout.split() == [b"9000", b"True"], done.stderr


@pytest.mark.parametrize("stale", ["src/pkg/odd.py", "src/pkg/data/.table", "out/pkg/even.py"])
def test_check_compares_the_copy(run, stale):
    assert run("src", "--out", "out", "--check")[0] == 1
    assert not Path("out").exists()
    run("src", "--out", "out")
    assert run("src", "--out", "out", "--check")[0] == 0
    Path(stale).write_bytes(Path(stale).read_bytes() + b"# more\n")
    status, _, errors = run("src", "--out", "out", "--check")
    assert status == 1
    assert f"{Path('out', *Path(stale).parts[1:])}: would be written" in errors


def test_a_copy_inside_the_folder_is_not_copied_again(run):
    run(".", "--out", "out")
    first = contents("out")
    run(".", "--out", "out")
    assert contents("out") == first


def test_other_files_in_the_copy_stay(run, write):
    write({"out/notes.txt": "mine"})
    run("src", "--out", "out")
    assert Path("out/notes.txt").read_text() == "mine"


def test_one_file(run):
    assert run("src/pkg/made.py", "--out", "out")[0] == 0
    assert contents("out") == {"made.py": run("src/pkg/made.py")[1]}


@pytest.mark.parametrize(
    "arguments",
    [
        ("src", "--out", "src"),
        ("src/pkg", "--out", "src"),
        ("src/pkg", "--out", "src/pkg/data"),
        ("src/pkg/odd.py", "--out", "src/pkg"),
        ("src", "--out", "pyproject.toml"),
        ("src/pkg/odd.py", "src/pkg/even.py", "--out", "out"),
        ("gone", "--out", "out"),
    ],
)
def test_a_bad_destination_changes_nothing(run, arguments):
    before = contents(".")
    assert run(*arguments)[0] == 2
    assert contents(".") == before
    assert not Path("out").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege on Windows")
class TestLinks:
    @pytest.mark.parametrize("link", [os.symlink, os.link])
    def test_nothing_is_written_through_a_linked_file(self, run, link):
        Path("out/pkg").mkdir(parents=True)
        link(Path("src/pkg/__init__.py").resolve(), "out/pkg/__init__.py")
        run("src", "--out", "out")
        assert Path("src/pkg/__init__.py").read_text() == COUNT
        assert "converted" in Path("out/pkg/__init__.py").read_text()

    def test_nothing_is_written_through_a_linked_folder(self, run):
        before = contents("src")
        Path("out").mkdir()
        Path("out/pkg").symlink_to("../src/pkg")
        run("src", "--out", "out")
        assert contents("src") == before
        assert "converted" in Path("out/pkg/__init__.py").read_text()

    def test_the_copy_stands_alone(self, run, write):
        write({"shared.py": COUNT})
        Path("src/outside.py").symlink_to("../shared.py")
        Path("src/inside.py").symlink_to(Path("src/outside.py").resolve().parent / "src/pkg/odd.py")
        Path("src/loop").symlink_to(".")
        assert run("src", "--out", "out")[0] == 0
        assert Path("shared.py").read_text() == COUNT
        assert "converted" in Path("out/outside.py").read_text()
        assert [os.readlink(f"out/{name}") for name in ("inside.py", "loop")] == ["pkg/odd.py", "."]

    def test_a_script_stays_executable(self, run):
        Path("src/pkg/__init__.py").chmod(0o755)
        run("src", "--out", "out")
        assert os.access("out/pkg/__init__.py", os.X_OK)
