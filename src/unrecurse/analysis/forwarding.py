"""Tells a wrapper's `return self._socket.listen(backlog)` from a step down a structure.

A cycle of nothing but such calls is seldom real, and is neither reported nor compiled.
"""

import ast

from unrecurse.analysis.assignments import is_declared_recursive, last_word
from unrecurse.analysis.receivers import Receivers
from unrecurse.analysis.scopes import Scope

# Objects that name their content so are made to be nested.
_LAYERS = frozenset(
    (
        *("inner", "wrapped", "decorated", "component", "base", "fallback"),
        *("link", "more", "expr", "expression", "body", "tree"),
    )
)


def only_forwards(call: ast.AST, caller: Scope, receivers: Receivers) -> bool:
    """Whether a function passes its own job on, once and unchanged, to something unknown."""
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute):
        return False
    if call.func.attr != caller.name:
        return False
    receiver = call.func.value
    if last_word(receiver).strip("_") in _LAYERS or is_declared_recursive(receivers.module, caller):
        return False
    found = receivers.describe(receiver, caller)
    if found.instances or found.classes or found.is_link or found.is_part:
        return False
    arguments = (*call.args, *(keyword.value for keyword in call.keywords))
    if any(isinstance(argument, ast.BinOp | ast.Attribute) for argument in arguments):
        return False

    is_whole_statement = False
    for node in caller.nodes:
        if isinstance(node, ast.Return | ast.Expr | ast.Assign | ast.Await):
            is_whole_statement |= node.value is call
        elif isinstance(node, ast.If | ast.IfExp):
            if _tests_for_the_end(node.test, last_word(receiver)):
                return False
        elif isinstance(node, ast.For):
            if last_word(node.target) == last_word(receiver):
                return False
        elif isinstance(node, ast.Call) and _is_on_another_part(node.func, call.func):
            return False
    return is_whole_statement


def _tests_for_the_end(test: ast.expr, receiver: str) -> bool:
    """As `if self.fallback is None` does, at the end of a chain."""
    pending = [test]
    while pending:
        match pending.pop():
            case ast.BoolOp(_, operands):
                pending += operands
            case ast.UnaryOp(_, operand) | ast.Compare(operand):
                pending.append(operand)
            case tested if receiver and last_word(tested) == receiver:
                return True
    return False


def _is_on_another_part(other: ast.expr, method: ast.Attribute) -> bool:
    """As `self.second.size` is, beside `self.first.size`."""
    match other:
        case ast.Attribute(ast.Attribute(_, part), name):
            return name == method.attr and part != last_word(method.value)
    return False
