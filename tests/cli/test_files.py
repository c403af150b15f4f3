from pathlib import Path

import pytest

from unrecurse.cli.files import SelectionError, python_files


@pytest.fixture
def project(tmp_path, monkeypatch):
    files = {
        ".git/hook.py": "",
        ".gitignore": "\ufeffbuild/\r\n*_pb2.py\r\n",
        "pyproject.toml": '[tool.unrecurse]\nexclude = ["src/vendor"]\n',
        "build/made.py": "",
        "env/pyvenv.cfg": "",
        "env/lib.py": "",
        "src/.gitignore": "!kept_pb2.py\n",
        "src/a.py": "",
        "src/kept_pb2.py": "",
        "src/made_pb2.py": "",
        "src/notes.txt": "",
        "src/vendor/lib.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    monkeypatch.chdir(tmp_path)
    return tmp_path


def names(*paths, **options):
    return [path.as_posix() for path in python_files(paths, **options)]


def test_folders_follow_gitignore_and_exclude(project):
    assert names(".") == names("src") == ["src/a.py", "src/kept_pb2.py"]


def test_what_is_named_is_taken(project):
    assert names("build", "src/vendor/lib.py", "gone") == [
        "build/made.py",
        "src/vendor/lib.py",
        "gone",
    ]
    assert names("src/vendor/lib.py", "src/a.py", force_exclude=True) == ["src/a.py"]


def test_links_give_no_file_twice(project):
    Path("src/z.py").symlink_to("a.py")
    Path("src/loop").symlink_to("..")
    assert names("src", "src/a.py") == ["src/a.py", "src/kept_pb2.py"]


def test_a_link_gives_its_target(project):
    Path("src/_first.py").symlink_to("a.py")
    Path("alias").symlink_to("src")
    assert names("src") == names("alias") == ["src/a.py", "src/kept_pb2.py"]
    assert names("src/_first.py") == ["src/a.py"]


def test_a_named_folder_is_searched_though_everything_is_ignored(project):
    Path(".gitignore").write_text("*\n")
    assert names("build") == ["build/made.py"]


@pytest.mark.parametrize("setting", ["exclude = 'src'", "exclude = ["])
def test_a_bad_setting_names_its_file(project, setting):
    Path("pyproject.toml").write_text(f"[tool.unrecurse]\n{setting}\n")
    with pytest.raises(SelectionError, match=r"pyproject\.toml"):
        names(".")
