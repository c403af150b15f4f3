"""Reads one file for `check`. This is the part that runs on every core."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.calls import find_cycles
from unrecurse.analysis.decorators import DECORATOR
from unrecurse.analysis.project.summarise import Summariser
from unrecurse.analysis.project.summary import Call, Summary
from unrecurse.analysis.scopes import Module, Scope, outwards, position
from unrecurse.check.memory import one_collection
from unrecurse.legality.introspection import reads_own_frame
from unrecurse.rewrite.markers import Markers
from unrecurse.rewrite.selection import off_limits
from unrecurse.rewrite.source import SourceError, column_of, parse, read_source, split_lines
from unrecurse.runtime.portable import PREFIX

Position = tuple[int, int]  # line and column in characters, both from 1


class State(Enum):
    PLAIN = auto()
    DECORATED = auto()
    CONVERTED = auto()
    IGNORED = auto()


class Handler(NamedTuple):
    """Code that catches RecursionError, and the calls that it covers."""

    function: int
    position: Position
    calls: set[Call]


@dataclass
class Survey:
    """A file's summary, and what a report needs besides. Lists follow `summary.functions`."""

    summary: Summary
    lines: int
    states: list[State]
    headers: list[Position]
    call_positions: dict[Call, Position]
    left_as_written: set[int]
    handlers: list[Handler]


def survey_file(path: Path) -> Survey | SourceError:
    try:
        return survey(path, read_source(path).text)
    except SourceError as error:
        return error


@one_collection()
def survey(path: Path, text: str) -> Survey:
    return _Surveyor(path, text).survey()


class _Surveyor:
    def __init__(self, path: Path, text: str):
        self.module = Module(parse(text))
        self.lines = split_lines(text)
        self.markers = Markers(text)
        self.file = Summariser(path, self.module, skip=self.markers.is_ignored)
        self.graph = self.file.graph
        self.flow = self.graph.flow
        self._left = self._left_as_written()

    def survey(self) -> Survey:
        file, states = self.file, self._states()
        return Survey(
            file.summary,
            len(self.lines),
            states=[states[function] for function in file.callers],
            headers=[*(self._position(f.node) for f in self.module.functions), (1, 1)],
            call_positions={c: self._position(nodes[0]) for c, nodes in file.nodes_of.items()},
            left_as_written={i for f, i in file.function_index.items() if f in self._left},
            handlers=list(self._handlers()) if "RecursionError" in self.module.identifiers else [],
        )

    def _position(self, node: ast.AST) -> Position:
        line = position(node)[0]
        return line, column_of(self.lines[line - 1], node)

    def _states(self) -> dict[Scope, State]:
        wrapped = set(self._wrapped_by_a_call())
        states = {self.module.root: State.PLAIN}
        for scope in self.module.scopes[1:]:
            state = State.DECORATED if scope in wrapped else self._own_state(scope)
            outer = scope.parent or scope
            # A nested `def` has a cycle of its own, which decorating the outer one leaves alone.
            inherits = scope.kind != "function" or outer.host.kind == "class"
            if state is State.PLAIN and inherits:
                state = states[outer]
            states[scope] = state
        return states

    def _own_state(self, scope: Scope) -> State:
        for decorator in getattr(scope.node, "decorator_list", ()):
            if self._is_our_decorator(decorator, scope.parent or scope):
                return State.DECORATED
        helpers = (outer for outer in outwards(scope) if outer.name.startswith(PREFIX))
        if any(map(self.markers.is_generated, (scope, *helpers))):
            return State.CONVERTED
        return State.IGNORED if self.markers.is_ignored(scope.node) else State.PLAIN

    def _is_our_decorator(self, expr: ast.expr, scope: Scope) -> bool:
        named = expr.func if isinstance(expr, ast.Call) else expr
        # The flow also sees through `try: import ... except ImportError: ...`.
        values = self.flow.values(named, scope)
        return DECORATOR in values or (
            "*.unrecurse" in values and "unrecurse" in self.module.star_imports
        )

    def _wrapped_by_a_call(self) -> Iterator[Scope]:
        """The functions in `walk = unrecurse(walk)`."""
        origins = (*self.module.star_imports, *self.module.imports.values())
        if any(origin.startswith("unrecurse") for origin in origins):
            for call, scope in self.flow.assignments.calls.items():
                if call.args and self._is_our_decorator(call.func, scope):
                    yield from self.graph.functions(call.args[0], scope)

    def _left_as_written(self) -> set[Scope]:
        resolved = {site.node for site in self.graph.sites}
        recursive = [member for cycle in find_cycles(self.graph.sites) for member in cycle.members]
        readers = {member for member in recursive if reads_own_frame(self.module, member, resolved)}
        return readers.union(off_limits(self.module, self.markers) if recursive else ())

    def _handlers(self) -> Iterator[Handler]:
        for scope, index in self.file.function_index.items():
            for node in scope.nodes:
                for catcher, body in _catchers(node):
                    if not self.markers.is_ignored(catcher):
                        yield Handler(index, self._position(catcher), self._calls_in(body))

    def _calls_in(self, body: list[ast.stmt]) -> set[Call]:
        inside = {node for statement in body for node in ast.walk(statement)}
        return {call for call, nodes in self.file.nodes_of.items() if not inside.isdisjoint(nodes)}


def _catchers(node: ast.AST) -> Iterator[tuple[ast.AST, list[ast.stmt]]]:
    """`except RecursionError`, `with suppress(RecursionError)` and the like, with their bodies."""
    if isinstance(node, ast.Try | ast.TryStar):
        yield from ((each, node.body) for each in node.handlers if _names_the_error(each.type))
    elif isinstance(node, ast.With | ast.AsyncWith):
        for manager in (item.context_expr for item in node.items):
            if isinstance(manager, ast.Call) and any(map(_names_the_error, manager.args)):
                yield manager, node.body


def _names_the_error(expr: ast.expr | None) -> bool:
    listed = expr.elts if isinstance(expr, ast.Tuple) else [expr]
    return any(each and last_word(each) == "RecursionError" for each in listed)
