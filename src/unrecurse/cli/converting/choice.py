"""The functions that `--function` and `--traceback` ask for."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from unrecurse.analysis.scopes import Module, Scope, definition, position
from unrecurse.cli.converting.tracebacks import Frame, files_of, repeating_frames
from unrecurse.cli.files import SelectionError
from unrecurse.rewrite.markers import Markers
from unrecurse.rewrite.selection import closed_scopes, is_named, names_of
from unrecurse.rewrite.source import SourceError, parse


class NotFoundError(SelectionError):
    """What is asked for is in none of the files. Its text reads on with " in PATH"."""


class Function(NamedTuple):
    name: str
    path: Path
    line: int


class Request(NamedTuple):
    """One thing that the user has asked for, and the functions that it means."""

    label: str
    functions: list[Function]
    is_settled: bool  # whether one of them is converted already, or ignored


@dataclass(frozen=True)
class Chosen:
    """The test that `convert_files` takes. Unlike a closure, it can be sent to another process."""

    functions: frozenset[Function]

    @classmethod
    def of(cls, requests: list[Request]) -> "Chosen | None":
        """None, which means every cycle, if nothing is asked for."""
        functions = frozenset(function for each in requests for function in each.functions)
        return cls(functions) if requests else None

    def __call__(self, path: Path, scope: Scope) -> bool:
        return _function(path, scope) in self.functions


def by_name(name: str, texts: Mapping[Path, str]) -> Request:
    """A class means its methods, and a function also those that are nested in it."""
    word = name.rpartition(".")[2]
    found = [
        (path, scope, is_closed)
        for path, text in texts.items()
        if word in text
        for scope, is_closed in _scopes(text)
        if is_named(scope, {name})
    ]
    if not any(name in names_of(scope) for _, scope, _ in found):
        raise NotFoundError(f"no function is named `{name}`")
    return _request(f"`{name}`", found)


def by_traceback(file: Path, texts: Mapping[Path, str]) -> Request:
    try:
        frames = repeating_frames(file.read_text("utf-8", errors="replace"))
    except OSError as error:
        raise SelectionError(f"{file}: {error.strerror}") from None
    if not frames:
        raise SelectionError(f"{file}: no frame repeats: give the whole traceback, saved as UTF-8")
    frames_in: dict[Path, list[Frame]] = {}
    for frame in frames:
        for path in files_of(frame, list(texts)):
            frames_in.setdefault(path, []).append(frame)
    found = []
    for path, its_frames in frames_in.items():
        scopes = dict(_scopes(texts[path]))
        running = (scope for frame in its_frames for scope in _running(frame, scopes))
        found += [(path, scope, scopes[scope]) for scope in dict.fromkeys(running)]
    if not found:
        frame = frames[0]
        where = f"`{frame.function or frame.line}` of {'/'.join(frame.file)}"
        raise NotFoundError(f"{file}: {where} repeats most, and no function that repeats is")
    return _request(f"the cycle in {file}", found)


def syntax_errors(texts: Mapping[Path, str]) -> dict[Path, SourceError]:
    errors = {}
    for path, text in texts.items():
        try:
            parse(text)
        except SourceError as error:
            errors[path] = error
    return errors


def _running(frame: Frame, scopes: Iterable[Scope]) -> list[Scope]:
    """The function around a frame's line or, as the report may be of another version, by name."""
    functions = [scope for scope in scopes if scope.kind in ("function", "lambda")]
    is_named_in_report = frame.function.isidentifier() or frame.function == "<lambda>"
    namesakes = [f for f in functions if f.name == frame.function or not is_named_in_report]
    around = [f for f in namesakes if frame.line in _lines(f)]
    return around[-1:] or (namesakes if frame.function.isidentifier() else [])


def _lines(function: Scope) -> range:
    node = definition(function)
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _scopes(text: str) -> Iterator[tuple[Scope, bool]]:
    """Each with whether `convert` passes over it. A file that does not parse is reported later."""
    try:
        module = Module(parse(text))
    except SourceError:
        return
    closed = closed_scopes(module, Markers(text))
    yield from ((scope, scope in closed) for scope in module.scopes[1:])


def _request(label: str, found: list[tuple[Path, Scope, bool]]) -> Request:
    functions = [_function(path, scope) for path, scope, _ in found]
    return Request(label, functions, any(is_closed for _, _, is_closed in found))


def _function(path: Path, scope: Scope) -> Function:
    return Function(scope.qualname, path, position(scope.node)[0])
