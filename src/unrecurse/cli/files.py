"""Finds the Python files that a command line means."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

SUFFIXES = (".py", ".pyw")
FOREIGN_FOLDERS = frozenset({"__pycache__", "node_modules", "site-packages"})


class SelectionError(Exception):
    """A folder or a setting that cannot be read. Its text is one line that names the place."""


class _Rules(NamedTuple):
    """Patterns in the syntax of .gitignore, relative to a folder."""

    folder: Path
    patterns: "GitIgnoreSpec"

    def verdict(self, path: Path, is_folder: bool) -> bool | None:
        """True to leave the path out, False to keep it, None if no pattern speaks of it."""
        relative = path.relative_to(self.folder).as_posix() + "/" * is_folder
        return self.patterns.check_file(relative).include


def python_files(paths: Iterable[str | Path], *, force_exclude: bool = False) -> list[Path]:
    """The named files, and the Python files under the named folders, each once and in order.

    What is named is always taken, and a missing file is for its reader to report. With
    `force_exclude`, for hooks that pass every changed file, `exclude` covers named files too.
    """
    found: dict[str, Path] = {}
    for path in map(Path, paths):
        if os.path.isdir(path):
            files = sorted(_walk(path))
        else:
            files = [] if force_exclude and _is_excluded(path) else [path]
        for file in files:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def _walk(top: Path) -> Iterator[Path]:
    root = top.resolve()
    above = _project_folders(root)
    pending = [(top, root, _inherited(_ignores, above, root), _inherited(_excludes, above, root))]
    while pending:
        shown, folder, ignores, excludes = pending.pop()
        ignores = [*ignores, *_ignores(folder)]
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


def _is_excluded(file: Path) -> bool:
    path = file.parent.resolve() / file.name
    rules = [rule for folder in _project_folders(path) for rule in _excludes(folder)]
    return _match(rules, path, is_folder=False)


def _match(rules: list[_Rules], path: Path, is_folder: bool) -> bool:
    """As in git, the nearest file with an opinion decides."""
    verdicts = (rule.verdict(path, is_folder) for rule in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _project_folders(path: Path) -> list[Path]:
    """The folders above `path`, from the root of its repository or else of its project."""
    folders = [path, *path.parents]
    for landmark in (".git", "pyproject.toml"):
        for height, folder in enumerate(folders):
            if os.path.exists(folder / landmark):
                return folders[height:0:-1]
    return []


def _inherited(read: Callable[[Path], list[_Rules]], above: list[Path], root: Path) -> list[_Rules]:
    """The rules from above a named folder, but for those that would hide all of it."""
    return [rule for folder in above for rule in read(folder) if not rule.verdict(root, True)]


def _ignores(folder: Path) -> list[_Rules]:
    file = folder / ".gitignore"
    if not os.path.isfile(file):
        return []
    lines = _read(file).decode("utf-8-sig", "surrogateescape").splitlines()
    return [_rules(file, lines)]


def _excludes(folder: Path) -> list[_Rules]:
    file = folder / "pyproject.toml"
    if not os.path.isfile(file) or b"unrecurse" not in (data := _read(file)):
        return []
    import tomllib

    try:
        patterns = tomllib.loads(data.decode("utf-8-sig"))["tool"]["unrecurse"]["exclude"]
    except (KeyError, TypeError):
        return []
    except ValueError as error:
        raise SelectionError(f"{file}: {error}") from None
    if not isinstance(patterns, list) or not all(isinstance(item, str) for item in patterns):
        raise SelectionError(f"{file}: `exclude` in [tool.unrecurse] must be a list of strings")
    return [_rules(file, [pattern.removeprefix("./") for pattern in patterns])]


def _rules(file: Path, lines: list[str]) -> _Rules:
    from pathspec import GitIgnoreSpec

    try:
        return _Rules(file.parent, GitIgnoreSpec.from_lines(lines))
    except ValueError as error:
        raise SelectionError(f"{file}: {error}") from None


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise SelectionError(f"{file}: {error.strerror}") from None
