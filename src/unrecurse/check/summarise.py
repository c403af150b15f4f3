"""Reduces one file to its summary. This is the part of `check` that runs on every core."""

import ast
from collections.abc import Iterable, Iterator
from pathlib import Path

from unrecurse.analysis.assignments import Variable, last_word
from unrecurse.analysis.calls import CallGraph, OpenCall, Site, Target, find_cycles
from unrecurse.analysis.classes import bases_of
from unrecurse.analysis.decorators import DECORATOR
from unrecurse.analysis.flow import Handed, Partial
from unrecurse.analysis.forwarding import only_forwards
from unrecurse.analysis.members import ClassAttribute, Outside
from unrecurse.analysis.scopes import Module, Scope, outwards
from unrecurse.analysis.signatures import Shape
from unrecurse.check.memory import one_collection
from unrecurse.check.summary import (
    Binding,
    Call,
    Callback,
    Callee,
    Class,
    Function,
    Handler,
    Lookup,
    Position,
    Sought,
    State,
    Summary,
    Value,
)
from unrecurse.legality.introspection import reads_own_frame
from unrecurse.rewrite.markers import Markers
from unrecurse.rewrite.selection import off_limits
from unrecurse.rewrite.source import SourceError, column_of, parse, read_source, split_lines
from unrecurse.runtime.portable import PREFIX


def summarise_file(path: Path) -> Summary | SourceError:
    try:
        return summarise(path, read_source(path).text)
    except SourceError as error:
        return error


@one_collection()
def summarise(path: Path, text: str) -> Summary:
    return _Summariser(text).summary(path)


class _Summariser:
    def __init__(self, text: str):
        self.module = Module(parse(text))
        self.lines = split_lines(text)
        self.markers = Markers(text)
        self.has_handlers = "RecursionError" in self.module.identifiers
        self.graph = CallGraph(self.module, open_world=True)
        self.flow = self.graph.flow
        callers = [*self.module.functions, self.module.root]
        self.function_index = {function: index for index, function in enumerate(callers)}
        self.function_names = {function.name for function in self.module.functions}
        self.class_index = {cls: index for index, cls in enumerate(self.flow.hierarchy.classes)}

    def summary(self, path: Path) -> Summary:
        root = self.module.root
        return Summary(
            path,
            len(self.lines),
            functions=self._functions(),
            classes=[self._class(cls) for cls in self.class_index],
            calls=list(self._calls()),
            variables={
                name: self._binding(root, name, self.flow.place_values(Variable(root, name)))
                for name in root.bindings
            },
            imports=list(dict.fromkeys(self.module.imports.values())),
            star_imports=self.module.star_imports,
            handed_over=list(dict.fromkeys(self._handed_over())),
            registered=list(self._registered()),
            handlers=list(self._handlers()) if self.has_handlers else [],
        )

    def _position(self, node: ast.AST) -> Position:
        line: int = vars(node)["lineno"]
        return line, column_of(self.lines[line - 1], node)

    def _functions(self) -> list[Function]:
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
        return [
            *(
                Function(f.qualname, self._position(f.node), self.flow.signature(f), states[f])
                for f in self.module.functions
            ),
            Function("<module>", (1, 1), None, State.PLAIN),
        ]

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
            for call, scope in self.flow.assignments.calls:
                if call.args and self._is_our_decorator(call.func, scope):
                    yield from self.graph.functions(call.args[0], scope)

    def _class(self, cls: Scope) -> Class:
        bases = [
            self.class_index[base] if isinstance(base, Scope) else base
            for written in bases_of(cls)
            for base in self.flow.values(written, cls.parent or cls)
            if isinstance(base, Scope | str)
        ]
        on_instance, on_class = (
            {name: self._attribute(cls, name, bound) for name in cls.bindings}
            for bound in (True, False)
        )
        return Class(tuple(bases), on_instance, on_class)

    def _attribute(self, cls: Scope, name: str, on_instance: bool) -> Binding:
        member = ClassAttribute(Variable(cls, name), on_instance)
        return self._binding(cls, name, self.flow.member_values([member]))

    def _binding(self, owner: Scope, name: str, values: Iterable[object]) -> Binding:
        kept: list[Value] = []
        for value in values:
            if isinstance(value, Partial):
                value = value.target
            if isinstance(value, Target):
                kept.append(Callee(self.function_index[value.function], value.bound))
            elif isinstance(value, Scope):
                kept.append(self.class_index[value])
            elif isinstance(value, str):
                kept.append(value)
        is_assigned = any(isinstance(node, ast.Name) for node in owner.bindings[name])
        return Binding(tuple(kept), len(kept) == 1 and not is_assigned)

    def _calls(self) -> Iterator[Call]:
        """One call for each edge; all of them where a handler may cover just one."""
        seen = set()
        left = self._left_as_written()
        for site, callee, certain, shape in self._edges():
            forwards = not certain and only_forwards(site.node, site.caller, self.flow.receivers)
            convertible = isinstance(site, Site) and site.kind != "implicit"
            convertible &= site.caller not in left
            key = site.caller, callee, certain, convertible, forwards, shape
            if (self.has_handlers or key not in seen) and not self.markers.is_ignored(site.node):
                seen.add(key)
                caller, position = self.function_index[site.caller], self._position(site.node)
                yield Call(caller, callee, position, certain, convertible, forwards, shape)

    def _left_as_written(self) -> set[Scope]:
        resolved = {site.node for site in self.graph.sites}
        recursive = [member for cycle in find_cycles(self.graph.sites) for member in cycle.members]
        readers = {member for member in recursive if reads_own_frame(self.module, member, resolved)}
        return readers.union(off_limits(self.module, self.markers) if recursive else ())

    def _edges(self) -> Iterator[tuple[Site | OpenCall, Sought, bool, Shape | None]]:
        for site in self.graph.sites:
            for rank, target in enumerate(site.targets):
                yield site, self.function_index[target.function], site.certain and not rank, None
        for call in self.graph.open_calls:
            yield call, self._open_callee(call), call.certain, call.shape

    def _open_callee(self, call: OpenCall) -> Sought:
        match call.callee:
            case Handed(function):
                return Callback(self.function_index[function])
            case Outside(pattern, cls, on_instance, or_subclass, skips_own):
                start = self.class_index[cls] if isinstance(cls, Scope) else cls
                return Lookup(pattern, start, on_instance, or_subclass, skips_own)
        return call.callee

    def _handed_over(self) -> Iterator[tuple[str, int]]:
        for function in self.module.functions:
            for decorator in getattr(function.node, "decorator_list", ()):
                if origin := self._import(decorator, function.parent or function):
                    yield origin, self.function_index[function]
        for call, scope in self.flow.assignments.calls:
            if origin := self._import(call.func, scope):
                for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
                    for function in self._functions_named(argument, scope):
                        yield origin, self.function_index[function]

    def _functions_named(self, expr: ast.expr, scope: Scope) -> list[Scope]:
        """Only what is written as a function is followed: most arguments are data."""
        wanted = last_word(expr) in self.function_names or type(expr) in (ast.Lambda, ast.Dict)
        return self.graph.functions(expr, scope) if wanted else []

    def _import(self, callee: ast.expr, scope: Scope) -> str | None:
        origin = self.module.origin(callee.func if isinstance(callee, ast.Call) else callee, scope)
        return origin if origin and not origin.startswith("builtins.") else None

    def _registered(self) -> Iterator[tuple[str, int]]:
        for registry, functions, scope in self.graph.registrations():
            if origin := self._import(registry, scope):
                yield from ((origin, self.function_index[function]) for function in functions)

    def _handlers(self) -> Iterator[Handler]:
        for scope, index in self.function_index.items():
            for node in scope.nodes:
                for catcher, body in _catchers(node):
                    if not self.markers.is_ignored(catcher):
                        lines = range(body[0].lineno, (body[-1].end_lineno or 0) + 1)
                        yield Handler(index, self._position(catcher), lines)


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
