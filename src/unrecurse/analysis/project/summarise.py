"""Reduces one file to its summary."""

import ast
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from unrecurse.analysis.access import ITEM, accesses
from unrecurse.analysis.assignments import Variable, last_word
from unrecurse.analysis.calls import CallGraph, OpenCall, Site
from unrecurse.analysis.classes import bases_of
from unrecurse.analysis.flow import Handed, Partial, Target
from unrecurse.analysis.implicit import HANDED_BACK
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
from unrecurse.analysis.properties import getter_of
from unrecurse.analysis.receivers import TAKE_THE_CLASS, is_link
from unrecurse.analysis.scopes import Module, Scope
from unrecurse.analysis.signatures import Shape

_HANDED_BACK = [f"__{operation}__" for operation in HANDED_BACK]


class Summariser:
    """Makes the `summary` of a file, and remembers the syntax that it stands for."""

    def __init__(self, path: Path, module: Module, skip: Callable[[ast.AST], bool] | None = None):
        self.path = path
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

    @cached_property
    def summary(self) -> Summary:
        root = self.module.root
        functions = [Function(f.qualname, self.flow.signature(f)) for f in self.module.functions]
        return Summary(
            self.path,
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
        for name in cls.bindings:
            if getters := self.graph.special.getters(Variable(cls, name)):
                callees = (Callee(self.function_index[getter], True) for getter in getters)
                on_instance[getter_of(name)] = Binding(tuple(callees), False)
        return Class(tuple(bases), on_instance, on_class)

    def _attribute(self, cls: Scope, name: str, on_instance: bool) -> Binding:
        match cls.bindings[name]:
            case [ast.FunctionDef(decorator_list=[]) as plain] if name not in TAKE_THE_CLASS:
                index = self.function_index[self.module.scope_of[plain]]
                return Binding((Callee(index, on_instance),), True)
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
        # Equal objects are made one, which saves time in sending a summary to another process.
        sought: dict[tuple[type, Sought], Sought] = {}
        shapes: dict[Shape | None, Shape | None] = {}
        for site, callee, certain, shape in self._edges():
            callee = sought.setdefault((type(callee), callee), callee)
            shape = shapes.setdefault(shape, shape)
            caller, role = self.function_index[site.caller], self.graph.role(site)
            may_nest = type(callee) is Lookup and callee.cls is None and self._may_nest(site)
            yield site.node, Call(caller, callee, site.kind, certain, role, may_nest, shape)

    def _may_nest(self, site: Site | OpenCall) -> bool:
        """The call is on a link, gives its own job to a part, or dispatches back with `self`."""
        match site.node:
            case ast.Call(ast.Attribute(receiver, name), arguments) as call:
                assignments = self.flow.assignments
                scope = assignments.calls[call]
                if self.flow.receivers.describe(receiver, scope).is_link:
                    return True
                if name != site.caller.name:
                    return any(assignments.class_of_receiver(a, scope) for a in arguments[:1])
                ways = [steps for _, steps in accesses(receiver, scope, assignments) if steps]
                is_forward = self.graph.role(site).forwards
                return any(ITEM in steps or not is_forward for steps in ways)
        return False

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
        for call, scope in self.flow.assignments.calls.items():
            if origin := self._import(call.func, scope):
                for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
                    for function in self._functions_named(argument, scope):
                        yield origin, self.function_index[function]
                if scope.host.name in _HANDED_BACK and self._passes_links(call, scope):
                    yield origin, self.function_index[scope.host]

    def _passes_links(self, call: ast.Call, scope: Scope) -> bool:
        """Whether a call is given a link of `self`, or `self` in a class that has links."""
        assignments, cls = self.flow.assignments, scope.host.defining_class
        fields = (name for name, found in assignments.fields.items() if (name, cls) in found)
        has_links = cls is not None and any(map(is_link, (*cls.bindings, *fields)))
        return any(
            any(map(is_link, steps)) if steps else has_links
            for argument in (*call.args, *(keyword.value for keyword in call.keywords))
            for parameter, steps in accesses(argument, scope, assignments)
            if parameter in assignments.receivers
        )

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
