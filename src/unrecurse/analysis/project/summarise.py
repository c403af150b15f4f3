"""Reduces one file to its summary."""

import ast
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path

from unrecurse.analysis.access import ITEM, accesses
from unrecurse.analysis.assignments import Variable, last_word
from unrecurse.analysis.calls import CallGraph, OpenCall
from unrecurse.analysis.classes import bases_of
from unrecurse.analysis.flow import Handed, Partial, Target
from unrecurse.analysis.forwarding import Role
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

    def __init__(
        self,
        path: Path,
        module: Module,
        skip: Callable[[ast.AST], bool] | None = None,
        only: Container[Scope] | None = None,
    ):
        self.path = path
        self.module = module
        self.graph = CallGraph(module, open_world=True, only=only)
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
        shared = cache(lambda signature: signature)  # Equal ones are sent to another process once.
        signatures = (shared(self.flow.signature(function)) for function in self.module.functions)
        functions = map(Function, (f.qualname for f in self.module.functions), signatures)
        return Summary(
            self.path,
            functions=[*functions, Function("<module>", None)],
            classes=[self._class(cls) for cls in self.class_index],
            calls=list(self.nodes_of),
            variables={name: self._variable(name) for name in self.module.root.bindings},
            imports=list(dict.fromkeys(self.module.imports.values())),
            star_imports=self.module.star_imports,
            handed_over=list(dict.fromkeys(self._handed_over())),
            registered=list(self._registered()),
        )

    def _variable(self, name: str) -> Binding:
        root = self.module.root
        match root.bindings[name]:
            case [ast.FunctionDef(decorator_list=[]) as plain]:
                return Binding(
                    (Callee(self.function_index[self.module.scope_of[plain]], False),), True
                )
            case [ast.alias() as imported] if (
                Variable(root, name) not in self.flow.assignments.contents
            ):
                return Binding((self.module.imports[imported],), True)
        return self._binding(root, name, self.flow.place_values(Variable(root, name)))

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
        for name in filter(self.graph.special.properties.__contains__, cls.bindings):
            if getters := self.graph.special.getters(Variable(cls, name)):
                callees = (Callee(self.function_index[getter], True) for getter in getters)
                on_instance[getter_of(name)] = Binding(tuple(callees), False)
        return Class(cls.name, tuple(bases), on_instance, on_class)

    def _attribute(self, cls: Scope, name: str, on_instance: bool) -> Binding | int:
        match cls.bindings[name]:
            case [ast.FunctionDef(decorator_list=[]) as plain] if name not in TAKE_THE_CLASS:
                return self.function_index[self.module.scope_of[plain]]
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
        graph, index = self.graph, self.function_index
        for site in graph.sites:
            caller, role, certain = index[site.caller], graph.role(site), site.certain
            for function, bound in site.targets:
                callee = Callee(index[function], bound)
                yield site.node, Call(caller, callee, site.kind, certain, role, False, None)
                certain = False
        # Equal objects are made one, which saves time in sending a summary to another process.
        sought = cache(self._open_callee)
        shapes: dict[Shape | None, Shape | None] = {}
        for call in graph.open_calls:
            other, shape = sought(call.callee), shapes.setdefault(call.shape, call.shape)
            caller, role = index[call.caller], graph.role(call)
            may_nest = type(other) is Lookup and other.cls is None and self._may_nest(call, role)
            yield call.node, Call(caller, other, call.kind, call.certain, role, may_nest, shape)

    def _may_nest(self, site: OpenCall, role: Role) -> bool:
        """Whether the receiver seems to be a nested object, or is a visitor that gets `self`."""
        match site.node:
            case ast.Call(ast.Attribute(receiver, name), arguments) as call:
                assignments = self.flow.assignments
                scope = assignments.calls[call]
                if self.flow.receivers.describe(receiver, scope).is_link:
                    return True
                if name != site.caller.name:
                    return any(assignments.class_of_receiver(a, scope) for a in arguments[:1])
                ways = [steps for _, steps in accesses(receiver, scope, assignments) if steps]
                return any(ITEM in steps or not role.forwards for steps in ways)
        return False

    def _open_callee(self, callee: str | Outside | Handed) -> Sought:
        match callee:
            case Handed(function):
                return Callback(self.function_index[function])
            case Outside(pattern, cls):
                start = self.class_index[cls] if isinstance(cls, Scope) else cls
                return Lookup(pattern, start, *callee[2:])
        return callee

    def _handed_over(self) -> Iterator[tuple[str, int]]:
        for function in self.module.functions:
            for decorator in getattr(function.node, "decorator_list", ()):
                if origin := self._import(decorator, function.parent or function):
                    yield origin, self.function_index[function]
        for call, scope in self.flow.assignments.calls.items():
            arguments = call.args + [keyword.value for keyword in call.keywords]
            passed = [each for each in arguments if self._looks_like_a_function(each)]
            is_special = scope.host.name in _HANDED_BACK
            if (passed or is_special) and (origin := self._import(call.func, scope)):
                functions = [f for each in passed for f in self.graph.functions(each, scope)]
                functions += [scope.host] * (is_special and self._passes_links(arguments, scope))
                yield from ((origin, self.function_index[function]) for function in functions)

    def _passes_links(self, arguments: list[ast.expr], scope: Scope) -> bool:
        """Whether a call is given a link of `self`, or `self` in a class that has links."""
        assignments, cls = self.flow.assignments, scope.host.defining_class
        fields = (name for name, found in assignments.fields.items() if (name, cls) in found)
        has_links = cls is not None and any(map(is_link, (*cls.bindings, *fields)))
        return any(
            any(map(is_link, steps)) if steps else has_links
            for argument in arguments
            for parameter, steps in accesses(argument, scope, assignments)
            if parameter in assignments.receivers
        )

    def _looks_like_a_function(self, expr: ast.expr) -> bool:
        """Only what is written as a function is followed: most arguments are data."""
        return last_word(expr) in self.function_names or type(expr) in (ast.Lambda, ast.Dict)

    def _import(self, callee: ast.expr, scope: Scope) -> str | None:
        origin = self.module.origin(callee.func if isinstance(callee, ast.Call) else callee, scope)
        return origin if origin and not origin.startswith("builtins.") else None

    def _registered(self) -> Iterator[tuple[str, int]]:
        for registry, functions, scope in self.graph.registrations():
            if origin := self._import(registry, scope):
                yield from ((origin, self.function_index[function]) for function in functions)
