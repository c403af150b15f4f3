"""The tests that must come out a certain way for a call to be reached."""

import ast
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from unrecurse.analysis.scopes import Scope
from unrecurse.analysis.syntax import descendants, path_of
from unrecurse.legality.placement import parents_in

_NEAREST = 12  # how many of a call's conditions are read; all would be slow under many `elif`s
_LEAVES = (ast.Return, ast.Raise, ast.Continue, ast.Break)


class Condition(NamedTuple):
    test: ast.expr
    outcome: bool
    branch: list[ast.stmt]  # what runs on that outcome


class Conditions:
    def __init__(self, function: Scope):
        self.function = function

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return parents_in(self.function.node)

    def rules_out(self, call: ast.AST, constants: Mapping[str, object]) -> bool:
        """Whether the call cannot be reached while these variables have these values."""
        conditions = islice(self._around(call), _NEAREST)
        return any(_value(test, constants) is (not outcome) for test, outcome, _ in conditions)

    def tested_names(self, call: ast.AST) -> set[str]:
        """The names, and attributes of names, in the nearest test."""
        nearest = islice(self._around(call), 1)
        return {path for each in nearest for n in descendants(each.test) if (path := path_of(n))}

    def changes_what_it_tested(self, call: ast.AST) -> bool:
        """True for the call in `if not self.ready: self.ready = True; self.run()`."""
        stored = (
            path_of(target)
            for condition in islice(self._around(call), 1)
            for statement in condition.branch
            if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Constant)
            for target in statement.targets
        )
        return not self.tested_names(call).isdisjoint(stored)

    def _around(self, node: ast.AST) -> Iterator[Condition]:
        """The conditions under which a node is reached, the nearest first."""
        while parent := self.parents.get(node):
            for field in ("body", "orelse"):
                held = getattr(parent, field, None)
                block = held if isinstance(held, list) else []
                if node in block:
                    for earlier in reversed(block[: block.index(node)]):
                        if isinstance(earlier, ast.If) and isinstance(earlier.body[-1], _LEAVES):
                            yield Condition(earlier.test, False, block)
                if isinstance(parent, ast.If | ast.IfExp) and (node is held or node in block):
                    yield Condition(parent.test, field == "body", block)
            node = parent


def _value(test: ast.expr, constants: Mapping[str, object]) -> bool | None:
    """The truth of a simple test, or of `and` and `or` over simple tests, if it is known."""
    if not isinstance(test, ast.BoolOp):
        return _simple_value(test, constants)
    values = {_simple_value(operand, constants) for operand in test.values}
    decisive = isinstance(test.op, ast.Or)
    return decisive if decisive in values else None if None in values else not decisive


def _simple_value(test: ast.expr, constants: Mapping[str, object]) -> bool | None:
    match test:
        case ast.Name(name) if name in constants:
            return bool(constants[name])
        case ast.UnaryOp(ast.Not(), ast.Name(name)) if name in constants:
            return not constants[name]
        case ast.Compare(ast.Name(name), [operator], [ast.Constant(other)]) if name in constants:
            if isinstance(operator, ast.Is | ast.Eq | ast.IsNot | ast.NotEq):
                return (constants[name] == other) == isinstance(operator, ast.Is | ast.Eq)
    return None
