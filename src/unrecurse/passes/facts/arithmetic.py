"""The range of an int variable, as the tests before a point have narrowed it."""

import ast
import math
from collections.abc import Container
from typing import NamedTuple

from unrecurse.ir.syntax import load


class Interval(NamedTuple):
    low: float = -math.inf
    high: float = math.inf
    holes: frozenset[int] = frozenset()

    @property
    def is_empty(self) -> bool:
        return self.low > self.high


def constant_of(node: ast.expr) -> int | None:
    match node:
        case ast.Constant(value) if type(value) is int:
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(value)) if type(value) is int:
            return -value
    return None


def offset_of(node: ast.expr) -> tuple[str | None, int]:
    """Read `n - 1 - 2` as ("n", -3). The name is None for anything else."""
    offset = 0
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        step = constant_of(node.right)
        if step is None:
            break
        offset += step if isinstance(node.op, ast.Add) else -step
        node = node.left
    return (node.id, offset) if isinstance(node, ast.Name) else (None, 0)


def number(value: int) -> ast.expr:
    """A negative constant would print without the parentheses that `(-1) ** n` needs."""
    return ast.UnaryOp(ast.USub(), ast.Constant(-value)) if value < 0 else ast.Constant(value)


def with_offset(name: str, offset: int) -> ast.expr:
    if not offset:
        return load(name)
    return ast.BinOp(load(name), ast.Add() if offset > 0 else ast.Sub(), number(abs(offset)))


def is_idle(test: ast.expr, ints: Container[str]) -> bool:
    """Whether the test only compares these ints and constants, so that it may be left out."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return is_idle(operand, ints)
        case ast.BoolOp(_, parts):
            return all(is_idle(part, ints) for part in parts)
        case ast.Compare(left, [operator], [right]) if type(operator) in _OPPOSITES:
            return is_idle(left, ints) and is_idle(right, ints)
    return (
        type(getattr(test, "value", None)) is bool
        or constant_of(test) is not None
        or (offset_of(test)[0] or "") in ints
    )


def narrow(known: Interval, name: str, test: ast.expr, truth: bool) -> Interval:
    """What is known of an int variable once the test has come out this way.

    An empty interval settles the outcome, but the test may still have effects.
    """
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return narrow(known, name, operand, not truth)
        case ast.BoolOp(operator, parts) if isinstance(operator, ast.And) == truth:
            for part in parts:
                known = narrow(known, name, part, truth)
        case ast.Compare(left, [operator], [right]) if type(operator) in _OPPOSITES:
            kind = type(operator) if truth else _OPPOSITES[type(operator)]
            tested, offset = offset_of(left)
            if tested == name and (bound := constant_of(right)) is not None:
                return _compared(known, kind, bound - offset)
        case _ if offset_of(test)[0] == name:
            return _compared(known, ast.NotEq if truth else ast.Eq, -offset_of(test)[1])
    return known


_OPPOSITES: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Lt: ast.GtE,
    ast.GtE: ast.Lt,
    ast.Gt: ast.LtE,
    ast.LtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
}


def _compared(known: Interval, kind: type[ast.cmpop], bound: int) -> Interval:
    low, high, holes = known
    if kind is ast.NotEq:
        holes |= {bound}
    if kind in (ast.Gt, ast.GtE, ast.Eq):
        low = max(low, bound + (kind is ast.Gt))
    if kind in (ast.Lt, ast.LtE, ast.Eq):
        high = min(high, bound - (kind is ast.Lt))
    while low in holes:
        low += 1
    while high in holes:
        high -= 1
    return Interval(low, high, holes)
