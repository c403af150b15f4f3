"""Finds the Python files that a command line means."""

import codecs
import os
import tomllib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from unrecurse.cli.gitignore import Rules

SUFFIXES = (".py", ".pyw")
FOREIGN_FOLDERS = frozenset({"__pycache__", "node_modules", "site-packages"})


class SelectionError(Exception):
    """A path or a setting that cannot be used. Its text is one line that names the place."""


def python_files(paths: Iterable[str | Path], *, force_exclude: bool = False) -> list[Path]:
    """The named files, and the Python files under the named folders, each once and in order.

    What is named is always taken, and a missing file is for its reader to report. With
    `force_exclude`, for hooks that pass every changed file, `exclude` covers named files too.
    A symbolic link gives its target.
    """
    found: dict[str, Path] = {}
    for path in map(Path, paths):
        if os.path.isdir(path):
            files = sorted(walk(path))
        else:
            files = [] if force_exclude and is_excluded(path) else [path]
        for file in files:
            real = os.path.realpath(file)
            found.setdefault(real, _without_links(file, real))
    return list(found.values())


def nothing_in(paths: Iterable[str | Path]) -> SelectionError:
    """The error for folders in which `python_files` finds no file, with the cause."""
    names = ", ".join(map(str, paths))
    if any(_is_python(file) for path in paths for file in Path(path).rglob("*.py")):
        return SelectionError(
            f"every Python file in {names} is left out by .gitignore, by `exclude`, or as part "
            "of a hidden folder or a virtual environment: name the files or their folder"
        )
    return SelectionError(f"no Python files in {names}")


def _without_links(file: Path, real: str) -> Path:
    if real == os.path.abspath(file) or not os.path.isfile(real):
        return file
    is_below = Path(real).is_relative_to(Path.cwd())
    return Path(real).relative_to(Path.cwd()) if is_below and not file.is_absolute() else Path(real)


def walk(top: Path) -> Iterator[Path]:
    """The Python files under a folder, less those that are ignored or excluded."""
    root = top.resolve()
    pending = [(top, root, _inherited(_ignores, root), _inherited(_excludes, root))]
    while pending:
        shown, folder, ignores, excludes = pending.pop()
        # A repository inside another, such as a submodule, has only its own rules.
        ignores = [*([] if os.path.exists(folder / ".git") else ignores), *_ignores(folder)]
        excludes = [*excludes, *_excludes(folder)]
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            raise SelectionError(f"{shown}: {error.strerror}") from None
        for entry in entries:
            path = folder / entry.name
            is_folder = entry.is_dir(follow_symlinks=False)
            wanted = not _is_foreign(path) if is_folder else _is_python(path)
            if not wanted or _match(ignores, path, is_folder) or _match(excludes, path, is_folder):
                continue
            if is_folder:
                pending.append((shown / entry.name, path, ignores, excludes))
            else:
                yield shown / entry.name


def _is_python(path: Path) -> bool:
    return path.suffix in SUFFIXES and not path.name.startswith(".") and os.path.isfile(path)


def _is_foreign(folder: Path) -> bool:
    return (
        folder.name.startswith(".")
        or folder.name in FOREIGN_FOLDERS
        or os.path.exists(folder / "pyvenv.cfg")
    )


def is_excluded(file: Path) -> bool:
    """Whether `exclude` in a pyproject.toml covers a file, or a folder above it."""
    path = file.parent.resolve() / file.name
    rules: list[Rules] = []
    for folder in _project_folders(path):
        if _match(rules, folder, is_folder=True):
            return True
        rules += _excludes(folder)
    return _match(rules, path, is_folder=False)


def _match(rules: list[Rules], path: Path, is_folder: bool) -> bool:
    """As in git, the nearest file with a matching pattern decides."""
    verdicts = (rule.verdict(path, is_folder) for rule in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def project_root(path: Path) -> Path | None:
    """The root of the repository, or else of the project, that holds an absolute path."""
    for landmark in (".git", "pyproject.toml"):
        for folder in (path, *path.parents):
            if os.path.exists(folder / landmark):
                return folder
    return None


def name_in_project(file: Path) -> str:
    """The path of a file from the root of the project, which is the same on every machine."""
    path, here = Path(os.path.realpath(file)), Path.cwd()
    for root in (project_root(here), project_root(path), here):
        if root and path.is_relative_to(root):
            return path.relative_to(root).as_posix()
    return path.as_posix()


def _project_folders(path: Path) -> list[Path]:
    """The folders above `path`, from the root of its project down."""
    root = project_root(path)
    return [folder for folder in reversed(path.parents) if root and folder.is_relative_to(root)]


def _inherited(read: Callable[[Path], list[Rules]], root: Path) -> list[Rules]:
    """The rules from above a named folder. If they hide that folder, they are set aside."""
    rules: list[Rules] = []
    for folder in (*_project_folders(root), root):
        if _match(rules, folder, is_folder=True):
            rules = []
        rules += read(folder) if folder != root else []
    return rules


def _ignores(folder: Path) -> list[Rules]:
    files = filter(os.path.isfile, (folder / ".git/info/exclude", folder / ".gitignore"))
    return [Rules(folder, _read(file).removeprefix(codecs.BOM_UTF8).splitlines()) for file in files]


def _excludes(folder: Path) -> list[Rules]:
    file = folder / "pyproject.toml"
    if not os.path.isfile(file) or b"unrecurse" not in (data := _read(file)):
        return []
    try:
        patterns = tomllib.loads(data.decode("utf-8-sig"))["tool"]["unrecurse"]["exclude"]
    except (KeyError, TypeError):
        return []
    except ValueError as error:
        raise SelectionError(f"{file}: {error}") from None
    if not isinstance(patterns, list) or not all(isinstance(item, str) for item in patterns):
        raise SelectionError(f"{file}: `exclude` in [tool.unrecurse] must be a list of strings")
    return [Rules(folder, (os.fsencode(pattern.removeprefix("./")) for pattern in patterns))]


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise SelectionError(f"{file}: {error.strerror}") from None
