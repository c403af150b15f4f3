"""Reads one file for `check`, and keeps only plain data, which a worker process can send back."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.decorators import DECORATOR
from unrecurse.analysis.project.summary import Call, Summary
from unrecurse.analysis.scopes import Scope, outwards
from unrecurse.check.opened import Opened, discard
from unrecurse.check.places import TOP_OF_FILE, Span, span_of
from unrecurse.readable.members import is_driven
from unrecurse.rewrite.collector import no_collections
from unrecurse.rewrite.source import SourceError, read_source
from unrecurse.runtime.portable import PREFIX


class State(Enum):
    PLAIN = auto()
    DECORATED = auto()
    CONVERTED = auto()
    DRIVEN = auto()  # converted to a generator whose calls a driver makes, even to other files
    IGNORED = auto()


class Handler(NamedTuple):
    """Code that catches RecursionError, and the calls that it covers."""

    function: int
    span: Span
    calls: set[Call]


@dataclass
class Survey:
    """A file's summary, and what a report needs besides. Lists follow `summary.functions`."""

    summary: Summary
    text: str
    lines: int
    states: list[State]
    headers: list[Span]
    call_spans: dict[Call, Span]
    driven_calls: set[Call]
    generators: set[int]
    handlers: list[Handler]


@no_collections()
def survey_file(path: Path) -> Survey | SourceError:
    try:
        opened = Opened(path, read_source(path).text)
    except SourceError as error:
        return error
    survey = _Surveyor(opened).survey()
    discard([opened])
    return survey


class _Surveyor:
    def __init__(self, opened: Opened):
        self.opened = opened
        self.module = opened.module
        self.markers = opened.markers
        self.file = opened.summariser
        self.graph = self.file.graph
        self.flow = self.graph.flow

    def survey(self) -> Survey:
        file, states, driven = self.file, self._states(), set(self.opened.driven)
        return Survey(
            file.summary,
            self.opened.document.text,
            len(self.opened.document.lines),
            states=[states[function] for function in file.callers],
            headers=[*(span_of(function.node) for function in self.module.functions), TOP_OF_FILE],
            call_spans={call: span_of(nodes[0]) for call, nodes in file.nodes_of.items()},
            driven_calls={
                call for call, nodes in file.nodes_of.items() if driven.issuperset(nodes)
            },
            generators={index for f, index in file.function_index.items() if f.is_generator},
            handlers=list(self._handlers()) if "RecursionError" in self.module.identifiers else [],
        )

    def _states(self) -> dict[Scope, State]:
        wrapped = set(self._wrapped_by_a_call())
        states = {self.module.root: State.PLAIN}
        for scope in self.module.scopes[1:]:
            state = State.DECORATED if scope in wrapped else self._own_state(scope)
            outer = scope.parent or scope
            # Decorating a function does not cover the recursion of a `def` inside it.
            inherits = scope.kind != "function" or outer.host.kind == "class"
            if state is State.PLAIN and inherits:
                state = states[outer]
            states[scope] = state
        return states

    def _own_state(self, scope: Scope) -> State:
        for decorator in getattr(scope.node, "decorator_list", ()):
            if self._is_our_decorator(decorator, scope.parent or scope):
                return State.DECORATED
        if self.opened.driven and is_driven(scope.node):
            return State.DRIVEN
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

    def _handlers(self) -> Iterator[Handler]:
        for scope, index in self.file.function_index.items():
            for node in scope.nodes:
                for catcher, body in _catchers(node):
                    if not self.markers.is_ignored(catcher):
                        yield Handler(index, span_of(catcher), self._calls_in(body))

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
