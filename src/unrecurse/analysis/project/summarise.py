"""Reduces one file to its summary."""

import ast
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from unrecurse.analysis.assignments import Variable, last_word
from unrecurse.analysis.calls import CallGraph, OpenCall, Site
from unrecurse.analysis.classes import bases_of
from unrecurse.analysis.flow import Handed, Partial, Target
from unrecurse.analysis.forwarding import only_forwards
from unrecurse.analysis.members import ClassAttribute, Outside
from unrecurse.analysis.project.summary import (
    Binding,
    Call,
    Callback,
    Callee,
    Class,
    Function,
    Lookup,
    Sought,
    Summary,
    Value,
)
from unrecurse.analysis.scopes import Module, Scope
from unrecurse.analysis.signatures import Shape


class Summariser:
    """Makes the `summary` of a file, and remembers the syntax that it stands for."""

    def __init__(self, path: Path, module: Module, skip: Callable[[ast.AST], bool] | None = None):
        self.module = module
        self.graph = CallGraph(module, open_world=True)
        self.flow = self.graph.flow
        self.callers = [*module.functions, module.root]
        self.function_index = {function: index for index, function in enumerate(self.callers)}
        self.function_names = {function.name for function in module.functions}
        self.class_index = {cls: index for index, cls in enumerate(self.flow.hierarchy.classes)}
        self.nodes_of: dict[Call, list[ast.AST]] = {}
        for node, call in self._calls():
            if not (skip and skip(node)):
                self.nodes_of.setdefault(call, []).append(node)
        self.summary = self._summary(path)

    def _summary(self, path: Path) -> Summary:
        root = self.module.root
        functions = [Function(f.qualname, self.flow.signature(f)) for f in self.module.functions]
        return Summary(
            path,
            functions=[*functions, Function("<module>", None)],
            classes=[self._class(cls) for cls in self.class_index],
            calls=list(self.nodes_of),
            variables={
                name: self._binding(root, name, self.flow.place_values(Variable(root, name)))
                for name in root.bindings
            },
            imports=list(dict.fromkeys(self.module.imports.values())),
            star_imports=self.module.star_imports,
            handed_over=list(dict.fromkeys(self._handed_over())),
            registered=list(self._registered()),
        )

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

    def _calls(self) -> Iterator[tuple[ast.AST, Call]]:
        for site, callee, certain, shape in self._edges():
            forwards = not certain and only_forwards(site.node, site.caller, self.flow.receivers)
            caller = self.function_index[site.caller]
            yield site.node, Call(caller, callee, site.kind, certain, forwards, shape)

    def _edges(self) -> Iterator[tuple[Site | OpenCall, Sought, bool, Shape | None]]:
        for site in self.graph.sites:
            for rank, (function, bound) in enumerate(site.targets):
                callee = Callee(self.function_index[function], bound)
                yield site, callee, site.certain and not rank, None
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
