"""Simplifies one node of an expression, whose operands have been simplified.

7 % 4             =>    3
n - 1 - 2 < 2     =>    n < 5
k - 2 == n - 3    =>    k == n - 1
"""

import ast
import operator
from collections.abc import Callable

from unrecurse.ir.syntax import changed, placed
from unrecurse.passes.facts.arithmetic import constant_of, number, offset_of, with_offset

_OPERATIONS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_LARGEST_CONSTANT = 2**60

IsInt = Callable[[str | None], bool]  # whether a variable holds an exact int


def simplified(node: ast.AST, is_int: IsInt) -> ast.AST | None:
    match node:
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            first, second = constant_of(left), constant_of(right)
            if first is not None and second is not None:
                return _computed(node, type(op), first, second)
            if is_int(offset_of(left)[0]):
                if isinstance(node, ast.Compare):
                    return _compared(node, is_int)
                name, offset = offset_of(node)
                if name and isinstance(left, ast.BinOp):
                    return placed(with_offset(name, offset), node)
    return None


def _computed(node: ast.AST, kind: type, first: int, second: int) -> ast.expr | None:
    if kind not in _OPERATIONS or (kind in (ast.FloorDiv, ast.Mod) and not second):
        return None
    value = _OPERATIONS[kind](first, second)
    return placed(number(value), node) if abs(value) < _LARGEST_CONSTANT else None


def _compared(node: ast.Compare, is_int: IsInt) -> ast.expr | None:
    (name, offset), kind, right = offset_of(node.left), type(node.ops[0]), node.comparators[0]
    assert name
    if kind not in _OPERATIONS or not isinstance(node.left, ast.BinOp):
        return None
    other, step = offset_of(right)
    if (bound := constant_of(right)) is not None:
        right = number(bound - offset)
    elif other and is_int(other):
        right = with_offset(other, step - offset)
    else:
        return None
    return changed(node, left=with_offset(name, 0), comparators=[right])
