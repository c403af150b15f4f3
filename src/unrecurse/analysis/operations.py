"""Which special methods each piece of syntax calls: `a == b` calls `__eq__` on `a`."""

import ast
from collections.abc import Iterator, Sequence

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.scopes import Module, Scope
from unrecurse.analysis.syntax import COMPREHENSIONS

_OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Mod: "mod"},
    **{ast.FloorDiv: "floordiv", ast.Pow: "pow", ast.MatMult: "matmul", ast.BitOr: "or"},
    **{ast.BitAnd: "and", ast.BitXor: "xor", ast.LShift: "lshift", ast.RShift: "rshift"},
    **{ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert", ast.Not: "bool"},
    **{ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
}
_BUILTINS = {
    **{name: name for name in ("repr", "str", "len", "hash", "iter", "next", "bool", "abs")},
    **{name: name for name in ("format", "int", "float", "bytes", "reversed", "deepcopy", "copy")},
    **dict.fromkeys(("list", "tuple", "set", "sorted", "sum", "any", "all"), "iter"),
}
# Outside a `__call__`, only a call of one of these names applies an operation.
CALLED_WORDS = frozenset((*_BUILTINS, "map", "getattr", "self"))
_SUBSCRIPTS = {ast.Load: "getitem", ast.Store: "setitem", ast.Del: "delitem"}
_ARITHMETIC = [name for kind, name in _OPERATORS.items() if issubclass(kind, ast.operator)]
# Calls and f-strings aside, the operations that each kind of syntax may apply.
OPERATIONS_OF: dict[type, Sequence[str]] = {
    ast.Compare: ("contains", "eq", "ne", "lt", "le", "gt", "ge"),
    ast.Subscript: list(_SUBSCRIPTS.values()),
    ast.BinOp: (*_ARITHMETIC, "repr", "str"),
    ast.AugAssign: [f"i{name}" for name in _ARITHMETIC],
    ast.With: ("enter",),
    ast.UnaryOp: ("neg", "pos", "invert", "bool"),
    **dict.fromkeys((ast.For, ast.YieldFrom, ast.Starred, *COMPREHENSIONS), ("iter",)),
}

# An operand, the special method without its underscores, and whether it is applied to each item.
Operation = tuple[ast.expr, str, bool]


def operations(node: ast.AST, scope: Scope, module: Module) -> Iterator[Operation]:
    """The special methods that evaluating this node calls."""
    if isinstance(node, ast.Call):
        yield from _of_call(node, scope, module)
    elif isinstance(node, ast.Compare):
        lefts = [node.left, *node.comparators]
        for left, operator, right in zip(lefts, node.ops, node.comparators, strict=False):
            if isinstance(operator, ast.In | ast.NotIn):
                yield right, "contains", False
            elif type(operator) in _OPERATORS and not isinstance(right, ast.Constant):
                yield from _each_of(left, _OPERATORS[type(operator)])
    elif isinstance(node, ast.Subscript):
        yield node.value, _SUBSCRIPTS[type(node.ctx)], False
    elif isinstance(node, ast.BinOp):
        if isinstance(node.op, ast.Mod) and isinstance(node.left, ast.Constant):
            if last_word(node.right) != "self":  # That would be a tuple of fields.
                for mark, conversion in ("%r", "repr"), ("%s", "str"):
                    if isinstance(node.left.value, str) and mark in node.left.value:
                        yield from _each_of(node.right, conversion)
        else:
            yield node.left, _OPERATORS[type(node.op)], False
    elif isinstance(node, ast.UnaryOp):
        yield node.operand, _OPERATORS[type(node.op)], False
    elif isinstance(node, ast.FormattedValue):
        yield node.value, "repr" if node.conversion == ord("r") else "str", False
    elif isinstance(node, ast.YieldFrom | ast.Starred):
        either = node.value
        for items in (either.body, either.orelse) if isinstance(either, ast.IfExp) else [either]:
            yield items, "iter", False
    elif isinstance(node, ast.For):
        yield node.iter, "iter", False
    elif isinstance(node, ast.With):
        yield from ((item.context_expr, "enter", False) for item in node.items)
    elif isinstance(node, ast.AugAssign):
        yield node.target, f"i{_OPERATORS[type(node.op)]}", False
    elif isinstance(node, COMPREHENSIONS):
        yield node.generators[0].iter, "iter", False


def _of_call(call: ast.Call, scope: Scope, module: Module) -> Iterator[Operation]:
    word = last_word(call.func)
    if word in _BUILTINS and call.args and module.origin(call.func, scope):
        yield from _each_of(call.args[0], _BUILTINS[word])
        if word in ("any", "all"):
            yield call.args[0], "bool", True
    elif word == "getattr" and call.args and scope.host.name == "__getattr__":
        if not isinstance(call.args[0], ast.Name):  # Not `self`: that finds an ordinary attribute.
            yield call.args[0], "getattr", False
    elif word == "map" and len(call.args) == 2 and last_word(call.args[0]) in _BUILTINS:
        yield call.args[1], _BUILTINS[last_word(call.args[0])], True
    elif isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Constant):
        form = call.func.value.value
        if word == "format" and isinstance(form, str) and "{0." not in form:
            conversion = "repr" if "!r" in form else "str"
            yield from ((argument, conversion, False) for argument in call.args)
    elif scope.host.name == "__call__" or word == "self":
        yield call.func, "call", False


def _each_of(operand: ast.expr, operation: str) -> Iterator[Operation]:
    """A tuple hands comparing, hashing and printing on to its items."""
    if isinstance(operand, ast.Tuple) and operation not in ("iter", "len"):
        yield from ((item, operation, False) for item in operand.elts)
    else:
        yield operand, operation, False
