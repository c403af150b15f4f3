"""An index of what is stored where in a file, whatever the order of its statements."""

from __future__ import annotations

import ast
from collections import defaultdict
from typing import NamedTuple

from unrecurse.analysis.scopes import Module, Scope, definition
from unrecurse.analysis.syntax import COMPREHENSIONS

_ADDS_TO_CONTAINER = frozenset(
    ("append", "appendleft", "add", "insert", "extend", "update", "setdefault", "put")
)
_NAMESPACES = ("types.SimpleNamespace", "argparse.Namespace")


class Variable(NamedTuple):
    owner: Scope
    name: str


class Field(NamedTuple):
    """An attribute stored through `self` in class `owner`, or through anything else (None)."""

    name: str
    owner: Scope | None


class Source(NamedTuple):
    """A stored expression. Unless `whole`, it is unpacked first or goes inside a container."""

    expr: ast.expr
    scope: Scope
    whole: bool = True


Place = Variable | Field


def variable(name: str, scope: Scope) -> Variable | None:
    if name in scope.bindings and name[:2] != "__":
        return Variable(scope, name)
    owner = scope.resolve(name)
    return Variable(owner, scope.mangle(name)) if owner else None


def decorator_names(function: Scope) -> list[str]:
    """The last word of each decorator: `setter` for `@size.setter`."""
    written = getattr(function.node, "decorator_list", ())
    return [last_word(d.func if isinstance(d, ast.Call) else d) for d in written]


def is_declared_recursive(module: Module, function: Scope) -> bool:
    scopes = filter(None, (function, function.defining_class))
    return any(s in module.declared_recursive or "unrecurse" in decorator_names(s) for s in scopes)


def last_word(expr: ast.AST) -> str:
    if isinstance(expr, ast.Attribute):
        return expr.attr
    return expr.id if isinstance(expr, ast.Name) else ""


class Assignments:
    def __init__(self, module: Module):
        self.values: defaultdict[Place, list[Source]] = defaultdict(list)
        self.contents: defaultdict[Place, list[Source]] = defaultdict(list)
        self.annotations: defaultdict[Place, list[Source]] = defaultdict(list)
        self.fields: defaultdict[str, dict[Field, None]] = defaultdict(dict)
        self.results: defaultdict[Scope, list[Source]] = defaultdict(list)
        self.calls: dict[ast.Call, Scope] = {}  # each with the scope that evaluates it
        self.receivers: dict[Variable, Scope] = {}  # `self` or `cls` -> its method
        self._module = module
        self._classes_of_receivers: dict[tuple[str, Scope], Scope | None] = {}
        self._twins: defaultdict[Place, list[ast.expr]] = defaultdict(list)
        self._insertions: list[tuple[ast.expr, Source]] = []

        for function in module.functions:
            self._find_receiver(function)
        for scope in module.scopes:
            self._index(scope)
        for container, source in self._insertions:
            for place in self._aliases(container, source.scope):
                self.contents[place].append(source)

    def class_of_receiver(self, expr: ast.AST, scope: Scope) -> Scope | None:
        """The class in which `expr` is written as `self` or `cls`."""
        if not isinstance(expr, ast.Name):
            return None
        key = expr.id, scope
        if key not in self._classes_of_receivers:
            named = variable(*key)
            method = self.receivers.get(named) if named else None
            self._classes_of_receivers[key] = method.defining_class if method else None
        return self._classes_of_receivers[key]

    def place(self, expr: ast.AST, scope: Scope) -> Place | None:
        if isinstance(expr, ast.Name):
            return variable(expr.id, scope)
        if isinstance(expr, ast.Attribute):
            return self.field(scope.mangle(expr.attr), self.class_of_receiver(expr.value, scope))
        return None

    def field(self, name: str, owner: Scope | None) -> Field:
        field = Field(name, owner)
        self.fields[name][field] = None
        return field

    def _find_receiver(self, function: Scope) -> None:
        if function.defining_class and "staticmethod" not in decorator_names(function):
            arguments = definition(function).args
            for first in (arguments.posonlyargs or arguments.args)[:1]:
                self.receivers[Variable(function, function.mangle(first.arg))] = function

    def _index(self, scope: Scope) -> None:
        if isinstance(scope.node, ast.Lambda):
            self.results[scope].append(Source(scope.node.body, scope))
        for node in [node for node in scope.nodes if type(node) in _STORING]:
            if type(node) is ast.Call:
                self._call(node, scope)
            elif isinstance(node, ast.Assign):
                self._assign(node, scope)
            elif isinstance(node, ast.Return | ast.Yield | ast.YieldFrom):
                if node.value:
                    self.results[scope].append(Source(node.value, scope))
            elif isinstance(node, ast.AnnAssign):
                if place := self.place(node.target, scope):
                    self.annotations[place].append(Source(node.annotation, scope))
                if node.value:
                    self._store(node.target, scope, Source(node.value, scope))
            elif isinstance(node, ast.NamedExpr):
                self._store(node.target, scope, Source(node.value, scope))
            elif isinstance(node, ast.AugAssign):
                self._insertions.append((node.target, Source(node.value, scope, False)))
            elif isinstance(node, ast.For | ast.AsyncFor):
                self._store(node.target, scope, Source(node.iter, scope, False))
            elif isinstance(node, ast.Match):
                self._captures(node, scope)
            elif isinstance(node, ast.withitem):
                if node.optional_vars:
                    self._store(node.optional_vars, scope, Source(node.context_expr, scope))
            elif isinstance(node, COMPREHENSIONS):
                inner = self._module.scope_of[node]
                for index, clause in enumerate(node.generators):
                    items = Source(clause.iter, inner if index else scope, False)
                    self._store(clause.target, inner, items)

    def _call(self, call: ast.Call, scope: Scope) -> None:
        self.calls[call] = scope
        callee = call.func
        if type(callee) is ast.Attribute and callee.attr in _ADDS_TO_CONTAINER:
            for added in (*call.args[-1:], *(keyword.value for keyword in call.keywords)):
                self._insertions.append((callee.value, Source(added, scope, False)))
        elif call.keywords and self._module.origin(callee, scope) in _NAMESPACES:
            for keyword in call.keywords:
                if keyword.arg:
                    self.values[self.field(keyword.arg, None)].append(Source(keyword.value, scope))
        elif type(callee) is ast.Name and callee.id == "setattr":
            match call.args:
                case [receiver, ast.Constant(value=str(name)), value]:
                    field = self.field(name, self.class_of_receiver(receiver, scope))
                    self.values[field].append(Source(value, scope))

    def _assign(self, node: ast.Assign, scope: Scope) -> None:
        for target in node.targets:
            self._store(target, scope, Source(node.value, scope))
            if len(node.targets) > 1 and (place := self.place(target, scope)):
                self._twins[place] += node.targets

    def _captures(self, node: ast.Match, scope: Scope) -> None:
        for case in node.cases:
            for pattern in ast.walk(case.pattern):
                if isinstance(pattern, ast.MatchAs | ast.MatchStar) and pattern.name:
                    self._store(ast.Name(pattern.name), scope, Source(node.subject, scope, False))

    def _store(self, target: ast.expr, scope: Scope, source: Source) -> None:
        pending = [(target, source)]
        while pending:
            target, source = pending.pop()
            if isinstance(target, ast.Tuple | ast.List):
                pending += zip(target.elts, _unpack(source, len(target.elts)), strict=True)
            elif isinstance(target, ast.Starred):
                pending.append((target.value, source._replace(whole=False)))
            elif isinstance(target, ast.Subscript):
                self._insertions.append((target.value, source._replace(whole=False)))
            elif place := self.place(target, scope):
                self.values[place].append(source)

    def _aliases(self, container: ast.expr, scope: Scope) -> list[Place]:
        """Where a container lives: `d[k] = f` also fills `table` after `d = table`."""
        place = self.place(_outermost_container(container), scope)
        if place is None:
            return []
        others = [Source(twin, scope) for twin in self._twins.get(place, ())]
        if isinstance(place, Variable):
            others += self.values.get(place, [])[:4]
        places = (self.place(_outermost_container(other.expr), other.scope) for other in others)
        return list(dict.fromkeys([place, *filter(None, places)]))


def _outermost_container(expr: ast.expr) -> ast.expr:
    while True:
        if isinstance(expr, ast.Subscript):
            expr = expr.value
        elif isinstance(expr, ast.Call) and isinstance(expr.func, ast.Attribute):
            if expr.func.attr != "setdefault":
                return expr
            expr = expr.func.value
        else:
            return expr


def _unpack(source: Source, count: int) -> list[Source]:
    value = source.expr
    if source.whole and isinstance(value, ast.Tuple | ast.List) and len(value.elts) == count:
        return [Source(item, source.scope) for item in value.elts]
    return [source._replace(whole=False)] * count


_STORING = frozenset(
    (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.NamedExpr, ast.For, ast.AsyncFor, ast.Match)
) | {
    *(ast.Return, ast.Yield, ast.YieldFrom, ast.withitem, ast.Call),
    *COMPREHENSIONS,
}
