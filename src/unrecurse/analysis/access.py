"""How a value is reached from a parameter: `node`, then `.children`, then an item."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from unrecurse.analysis.assignments import Assignments, Variable, last_word, variable
from unrecurse.analysis.scopes import Scope

# A step is the name of an attribute or of a method that is called, or one of these.
ITEM = "[]"
SLICE = "[:]"
ARITHMETIC = "+"
DIVIDED = "//"
LOOKED_UP = "table()"  # what a table has under the value
COMPUTED = "()"  # the result of a function that was given the value
WRAPPED = "[.]"  # a new container that holds the value

SAME_ITEMS = frozenset(("enumerate", "zip", "sorted", "reversed", "list", "tuple", "iter"))
_VIEWS = frozenset(("values", "items", "copy"))
_TAKE_AN_ITEM = frozenset(("get", "pop", "popleft", "popitem", "getattr", "next"))
_BUDGET = 48  # expressions examined for one value, which keeps the analysis linear

Steps = tuple[str, ...]
_Pending = tuple[ast.expr, Scope, Steps]


class Access(NamedTuple):
    parameter: Variable
    steps: Steps


def accesses(expr: ast.expr, scope: Scope, assignments: Assignments) -> Iterator[Access]:
    """The ways in which `expr` may come from a parameter, through local variables."""
    pending: list[_Pending] = [(expr, scope, ())]
    seen: set[tuple[Variable, Steps]] = set()
    for _, (expr, scope, steps) in zip(range(_BUDGET), pending, strict=False):
        if not isinstance(expr, ast.Name):
            pending += _operands(expr, scope, steps)
            continue
        named = variable(expr.id, scope)
        if named and named.owner.parent and (named, steps) not in seen:
            seen.add((named, steps))
            if ast.arg in map(type, named.owner.bindings.get(named.name, ())):
                yield Access(named, steps)
            for source, where, whole in assignments.values.get(named, ()):
                pending.append((source, where, steps if whole else (ITEM, *steps)))
            for source, where, _ in assignments.contents.get(named, ()):
                pending.append((source, where, _inside(steps)))


def _operands(expr: ast.expr, scope: Scope, steps: Steps) -> list[_Pending]:
    """What `expr` is made from, each with the steps from there to the value that is sought."""
    operands: list[ast.expr]
    match expr:
        case ast.Attribute(value, name):
            operands, steps = [value], (name, *steps)
        case ast.Subscript(value, index):
            if not isinstance(index, ast.Slice):
                return [(value, scope, (ITEM, *steps)), (index, scope, (LOOKED_UP, *steps))]
            bounds = filter(None, (index.lower, index.upper))
            return [(each, scope, (SLICE, *steps)) for each in (value, *bounds)]
        case ast.Starred(value):
            operands, steps = [value], (ITEM, *steps)
        case ast.Call():
            return _of_call(expr, scope, steps)
        case ast.BinOp(left, ast.FloorDiv() | ast.RShift() | ast.Mod()):
            operands, steps = [left], (DIVIDED, *steps)
        case ast.BinOp(left, _, right):
            operands, steps = [left, right], (ARITHMETIC, *steps)
        case ast.IfExp(_, body, orelse):
            operands = [body, orelse]
        case ast.BoolOp(_, values):
            operands = values
        case ast.NamedExpr(_, value) | ast.Await(value) | ast.UnaryOp(_, value):
            operands = [value]
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            operands, steps = items, _inside(steps)
        case ast.ListComp(item) | ast.SetComp(item) | ast.GeneratorExp(item):
            inner = (child for child in scope.children if child.node is expr)
            return [(item, child, _inside(steps)) for child in inner]
        case _:
            return []
    return [(operand, scope, steps) for operand in operands]


def _of_call(call: ast.Call, scope: Scope, steps: Steps) -> list[_Pending]:
    word = last_word(call.func)
    if word in SAME_ITEMS:
        return [(argument, scope, steps) for argument in call.args]
    if isinstance(call.func, ast.Name):
        if word in _TAKE_AN_ITEM or word == "vars":
            step = "__dict__" if word == "vars" else ITEM
            return [(argument, scope, (step, *steps)) for argument in call.args[:1]]
        return [(argument, scope, (COMPUTED, *steps)) for argument in call.args]
    found = [(argument, scope, (COMPUTED, *steps)) for argument in call.args]
    if isinstance(call.func, ast.Attribute):
        taken = () if word in _VIEWS else (ITEM,) if word in _TAKE_AN_ITEM else (f"{word}()",)
        found.insert(0, (call.func.value, scope, (*taken, *steps)))
    return found


def _inside(steps: Steps) -> Steps:
    """Putting a value into a container and taking an item out cancel each other."""
    return steps[1:] if steps[:1] == (ITEM,) else (WRAPPED, *steps)
