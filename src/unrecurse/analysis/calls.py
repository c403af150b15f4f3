"""The call graph of one module, and its cycles.

The graph is a guess: compiled code compares each uncertain callee with its
targets at run time. A missing edge costs depth, and a false one costs speed.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from unrecurse.analysis.assignments import decorator_names, last_word, variable
from unrecurse.analysis.callbacks import TAKE_CALLBACKS, callbacks
from unrecurse.analysis.cycles import cyclic_components
from unrecurse.analysis.decorators import dispatch_decorator, registry_of
from unrecurse.analysis.flow import Handed, Partial, Target, Value, flow_of
from unrecurse.analysis.forwarding import Role, only_wraps, role_of
from unrecurse.analysis.helpers import CallsIn
from unrecurse.analysis.implicit import SpecialMethods
from unrecurse.analysis.members import Outside
from unrecurse.analysis.scopes import Module, Scope, position
from unrecurse.analysis.signatures import Arguments, Shape

__all__ = ["CallGraph", "Cycle", "Site", "Target", "call_sites", "find_cycles"]


class Site(NamedTuple):
    """An expression in `caller` that may run any of `targets`.

    The kind is "call", "map" (the node is `map(f, ...)`), "singledispatch" (the targets are the
    generic function, then its implementations) or "implicit" (something else makes the call). A
    `certain` site names its first target outright; later ones are overrides or implementations.
    """

    node: ast.AST
    caller: Scope
    targets: list[Target]
    kind: str
    certain: bool


class Cycle(NamedTuple):
    """Functions that can reach one another, in source order, and the calls among them."""

    members: list[Scope]
    sites: list[Site]


class OpenCall(NamedTuple):
    """A call whose callee may be in another file."""

    node: ast.AST
    caller: Scope
    callee: str | Outside | Handed
    kind: str
    shape: Shape | None
    certain: bool


def call_sites(module: Module) -> list[Site]:
    """Every site that may run a function of this module, in source order."""
    graph = CallGraph(module)
    forwarded: set[ast.AST] = set()
    for cycle in find_cycles(graph.sites):
        if only_wraps(graph.role(site) for site in cycle.sites):
            forwarded.update(s.node for s in cycle.sites if graph.role(s).forwards)
    return [site for site in graph.sites if site.node not in forwarded]


def find_cycles(sites: Iterable[Site]) -> list[Cycle]:
    """The cycles that these sites form, in source order."""
    sites = list(sites)
    graph: defaultdict[Scope, list[Scope]] = defaultdict(list)
    for site in sites:
        graph[site.caller] += (target.function for target in site.targets)
    cycles = [
        Cycle(sorted(component, key=lambda member: position(member.node)), [])
        for component in cyclic_components(graph)
    ]
    cycle_of = {member: cycle for cycle in cycles for member in cycle.members}
    for site in sites:
        cycle = cycle_of.get(site.caller)
        if cycle and (inside := [t for t in site.targets if cycle_of.get(t.function) is cycle]):
            certain = site.certain and inside[0] == site.targets[0]
            cycle.sites.append(site._replace(targets=inside, certain=certain))
    return sorted(cycles, key=lambda cycle: position(cycle.members[0].node))


class CallGraph:
    """The sites of a module, or of its `only` functions. `open_world` adds calls to other files."""

    def __init__(
        self, module: Module, open_world: bool = False, only: Container[Scope] | None = None
    ):
        self.module = module
        self.only = only
        self.flow = flow_of(module, open_world)
        self.sites: list[Site] = []
        self.open_calls: list[OpenCall] = []
        self.implementations = self._find_implementations()
        tasks = set(_coroutines_made_tasks(self.flow.assignments.calls))
        for call, scope in self.flow.assignments.calls.items():
            if (caller := self._caller(scope)) and call not in tasks:
                self._call(call, scope, caller)
        self.special = SpecialMethods(self.flow, self._calls_by_name())
        if self.flow.hierarchy.classes or open_world:
            for scope in module.scopes:
                if caller := self._caller(scope):
                    for node, values in self.special.calls(scope):
                        self._implicit(node, caller, values)
        self.sites.sort(key=lambda site: position(site.node))

    def role(self, site: Site | OpenCall) -> Role:
        return role_of(site.node, site.caller, site.certain, self.flow.receivers)

    def _calls_by_name(self) -> CallsIn:
        found: defaultdict[Scope, list[tuple[ast.Call, Target]]] = defaultdict(list)
        for node, caller, targets, kind, certain in self.sites:
            if certain and kind == "call" and isinstance(node, ast.Call):
                found[caller] += ((node, target) for target in targets)
        return found

    def _implicit(self, node: ast.AST, caller: Scope, values: list[Value]) -> None:
        if targets := [value for value in values if isinstance(value, Target)]:
            self.sites.append(Site(node, caller, targets, "implicit", False))
        for value in values:
            if isinstance(value, Outside | Handed):
                self.open_calls.append(OpenCall(node, caller, value, "implicit", None, False))

    def _caller(self, scope: Scope) -> Scope | None:
        while scope.parent and scope.kind not in ("function", "lambda"):
            scope = scope.parent
        if self.only is not None:
            return scope if scope in self.only else None
        # Top-level code is on no cycle. Its calls only show what a handler there surrounds.
        has_handlers = self.flow.open_world and "RecursionError" in self.module.identifiers
        return scope if scope.parent or has_handlers else None

    def _call(self, call: ast.Call, scope: Scope, caller: Scope) -> None:
        in_class_body = scope is not caller and scope.host is not caller
        if values := list(self.flow.callees(call.func, scope)):
            given = Arguments(call.args, call.keywords, scope)
            self._add(
                call, call.func, values, given, caller, "implicit" if in_class_body else "call"
            )
        word = last_word(call.func)
        if word == "map" and len(call.args) > 1:
            if self.module.origin(call.func, scope) == "builtins.map":
                given = Arguments(call.args[1:], [], scope)
                kind = "implicit" if in_class_body else "map"
                self._resolve(call, call.args[0], given, caller, kind)
        elif word in TAKE_CALLBACKS:
            for callback in callbacks(call, scope, self.module):
                self._resolve(call, callback, Arguments([], [], scope, True), caller, "implicit")

    def _resolve(
        self, node: ast.Call, callee: ast.expr, given: Arguments, caller: Scope, kind: str
    ) -> None:
        self._add(node, callee, list(self.flow.callees(callee, given.scope)), given, caller, kind)

    def _add(
        self,
        node: ast.Call,
        callee: ast.expr,
        values: list[Value],
        given: Arguments,
        caller: Scope,
        kind: str,
    ) -> None:
        shape = given.shape()
        named = self._named_outright(callee, given.scope) if Target in map(type, values) else None
        targets: list[Target] = []
        hidden: list[Target] = []
        for value in values:
            if isinstance(value, Target):
                if value.function is named:
                    targets.insert(0, value)
                elif self.flow.signature(value.function).accepts(shape, value.bound):
                    targets.append(value)
            elif isinstance(value, Partial):
                hidden.append(value.target)
            elif isinstance(value, Scope):
                hidden += self.flow.constructors(value)
            else:
                certain = self._is_outright(value, callee, given.scope)
                self.open_calls.append(OpenCall(node, caller, value, kind, shape, certain))
        if hidden:
            is_class = self.flow.hierarchy.named(callee, given.scope) is not None
            hidden.reverse()  # `__init__` first, as the likeliest to recurse
            self.sites.append(Site(node, caller, hidden, "implicit", is_class))
        if targets:
            certain = targets[0].function is named
            if self.implementations:
                targets, kind = self._dispatch(targets, kind)
            self.sites.append(Site(node, caller, targets, kind, certain))

    def _dispatch(self, targets: list[Target], kind: str) -> tuple[list[Target], str]:
        generic = [target for target in targets if target.function in self.implementations]
        registered = [
            Target(implementation, bound)
            for function, bound in generic
            for implementation in self.implementations[function]
        ]
        if generic and len(targets) == 1:
            decorator = dispatch_decorator(self.module, generic[0].function)
            is_plain = kind == "call" and decorator == "singledispatch"
            kind = "singledispatch" if is_plain else "implicit"
        return list(dict.fromkeys(targets + registered)), kind

    def _is_outright(self, value: str | Outside | Handed, callee: ast.expr, scope: Scope) -> bool:
        """Whether the callee is written as this import, or as this method of `self`."""
        if not isinstance(value, Outside) or not isinstance(callee, ast.Attribute):
            return value == self.module.origin(callee, scope)
        if value.pattern != (callee.attr, None) or callee.attr in self.module.stored_attributes:
            return False
        return value.cls is not None and value.cls is (
            self.flow.assignments.class_of_receiver(callee.value, scope)
            or self.flow.members.class_of_super(callee.value, scope)
        )

    def _named_outright(self, callee: ast.expr, scope: Scope) -> Scope | None:
        """The function that is the only binding of the name called."""
        if isinstance(callee, ast.Lambda):
            return self.module.scope_of[callee]
        if isinstance(callee, ast.Name):
            owner, name = scope.resolve(callee.id), scope.mangle(callee.id)
        elif isinstance(callee, ast.Attribute):
            name = scope.mangle(callee.attr)
            owner = self._definer(callee.value, name, scope)
        else:
            return None
        bindings = owner.bindings.get(name, ()) if owner else ()
        scopes = (self.module.scope_of.get(binding) for binding in bindings)
        real = [each for each in scopes if not each or "overload" not in decorator_names(each)]
        return real[0] if len(real) == 1 else None

    def _definer(self, receiver: ast.expr, name: str, scope: Scope) -> Scope | None:
        flow = self.flow
        if name not in flow.hierarchy.definers:
            return None
        if cls := flow.members.class_of_super(receiver, scope):
            return flow.hierarchy.definer(cls, name, after=cls)
        cls = flow.assignments.class_of_receiver(receiver, scope)
        cls = cls or flow.hierarchy.named(receiver, scope)
        if cls is None or name in self.module.stored_attributes:
            return None
        if isinstance(receiver, ast.Name):
            named = variable(receiver.id, scope)
            if named is None or len(named.owner.bindings[named.name]) > 1:
                return None
        return flow.hierarchy.definer(cls, name)

    def _find_implementations(self) -> dict[Scope, list[Scope]]:
        """Each `singledispatch` function, with the functions of this file registered on it."""
        found: dict[Scope, list[Scope]] = {
            function: []
            for function in self.module.functions
            if dispatch_decorator(self.module, function)
        }
        for registry, functions, scope in self.registrations() if found else ():
            for generic in self.functions(registry, scope):
                if generic in found:
                    found[generic] += functions
        return found

    def registrations(self) -> Iterator[tuple[ast.expr, list[Scope], Scope]]:
        """Each use of `x.register`, as a decorator or a call: `x`, the functions, the scope."""
        for function in self.module.functions:
            for decorator in getattr(function.node, "decorator_list", ()):
                if registry := registry_of(decorator):
                    yield registry, [function], function.parent or function
        for call, scope in self.flow.assignments.calls.items():
            if call.args and (registry := registry_of(call.func)):
                yield registry, self.functions(call.args[-1], scope), scope

    def functions(self, expr: ast.expr, scope: Scope) -> list[Scope]:
        return [v.function for v in self.flow.values(expr, scope) if isinstance(v, Target)]


def _coroutines_made_tasks(calls: dict[ast.Call, Scope]) -> Iterator[ast.expr]:
    """A task runs on the event loop's stack, and not on top of the one that started it."""
    for call, scope in calls.items():
        if scope.is_async and last_word(call.func) in ("create_task", "ensure_future"):
            yield from call.args[:1]
