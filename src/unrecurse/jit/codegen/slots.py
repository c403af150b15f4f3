"""Gives each variable of a function, and of the comprehensions that run in its frame, a slot."""

import ast
from dataclasses import dataclass
from types import CodeType

from unrecurse.analysis.scopes import Module, Scope, inwards, position, statements_of
from unrecurse.jit.codegen.fusion import fused_source
from unrecurse.jit.layout import MINOR


@dataclass(frozen=True)
class Slot:
    index: int
    name: str
    is_cell: bool  # a closure shares the variable
    may_change: bool  # by `:=`, while an expression that has read it is still being evaluated
    may_be_deleted: bool


class Slots:
    """Parameters come first, in the order of `co_varnames`."""

    def __init__(self, module: Module, function: Scope, code: CodeType):
        self._function = function
        fused = {
            module.scope_of.get(source)
            for scope in inwards(function)
            for node in scope.nodes
            if (source := fused_source(module, scope, node))
        }
        fused |= {module.scope_of.get(n.value) for n in function.nodes if type(n) is ast.YieldFrom}
        self._inline = [function]
        for outer in self._inline:
            self._inline += (
                inner
                for inner in outer.children
                if (inner in fused and inner.kind == "comprehension")
                or (inner.kind == "comprehension" and not inner.is_generator)
            )
        nodes = [node for scope in self._inline for node in scope.nodes]
        self._assigned_in_expressions = {n.target for n in nodes if isinstance(n, ast.NamedExpr)}
        order = {name: None for name in (*code.co_varnames, *code.co_cellvars)}
        self._of_scope: dict[Scope, dict[str, Slot]] = {}
        self.count = 0
        for scope in self._inline:
            known = [name for name in order if name in scope.bindings and scope is function]
            self._of_scope[scope] = slots = {}
            for name in dict.fromkeys([*known, *scope.bindings]):
                slots[name] = self._slot(scope, name)
                self.count += 1

    def _slot(self, owner: Scope, name: str) -> Slot:
        bindings = owner.bindings[name]
        readers = [inner for inner in inwards(owner)[1:] if inner.free.get(name) is owner]
        is_cell = any(
            inner not in self._inline
            or (inner.is_generator and not self._is_final(bindings, inner))
            for inner in readers
        )
        is_deleted = any(
            isinstance(node, ast.ExceptHandler) or isinstance(getattr(node, "ctx", None), ast.Del)
            for node in bindings
        )
        may_change = not self._assigned_in_expressions.isdisjoint(bindings)
        return Slot(self.count, name, is_cell, may_change, is_deleted)

    def _is_final(self, bindings: list[ast.AST], reader: Scope) -> bool:
        """Whether a generator that has to be made after all can be given a copy of the variable."""
        only, *others = bindings
        assigned_once = (
            target
            for node in statements_of(self._function)
            if isinstance(node, ast.Assign) and (node.end_lineno or 0) < position(reader.node)[0]
            for target in node.targets
        )
        return not others and (isinstance(only, ast.arg) or any(only is t for t in assigned_once))

    def find(self, scope: Scope, name: str) -> Slot | None:
        owner = scope.resolve(name)
        return self._of_scope[owner][scope.mangle(name)] if owner in self._of_scope else None

    def of(self, scope: Scope) -> list[Slot]:
        return list(self._of_scope[scope].values())

    def in_order_of_death(self, scope: Scope) -> list[Slot]:
        return self.of(scope)[:: -1 if MINOR >= 14 else 1]
