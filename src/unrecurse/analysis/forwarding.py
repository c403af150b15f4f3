"""Tells a wrapper's `return self._socket.listen(backlog)` from a step down a structure.

A cycle of nothing but such calls and calls on `self` is seldom real, so it is neither reported nor
compiled.
"""

import ast
from collections.abc import Iterable
from enum import IntEnum, auto

from unrecurse.analysis.access import ITEM, accesses
from unrecurse.analysis.assignments import is_declared_recursive, last_word
from unrecurse.analysis.classes import Hierarchy
from unrecurse.analysis.receivers import Receiver, Receivers
from unrecurse.analysis.scopes import Scope

# An object that gives its content one of these names is meant to be nested.
_LAYERS = frozenset(
    (
        *("inner", "wrapped", "decorated", "component", "base", "fallback"),
        *("link", "more", "expr", "expression", "body", "tree"),
    )
)
_NEUTRAL_BASES = {"builtins.object", "abc.ABC", "typing.Generic"}


class Role(IntEnum):
    FORWARDS = auto()  # passes the caller's job on to an object of what seems another class
    STAYS = auto()  # calls another method of `self`
    OTHER = auto()


def only_wraps(roles: Iterable[Role]) -> bool:
    """Whether a cycle with these calls is a wrapper, whose forwarding calls are to be dropped."""
    return Role.OTHER not in roles


def role_of(call: ast.AST, caller: Scope, certain: bool, receivers: Receivers) -> Role:
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute):
        return Role.OTHER
    if receivers.assignments.class_of_receiver(call.func.value, receivers.assignments.calls[call]):
        return Role.STAYS
    forwards = not certain and _forwards(call, call.func, caller, receivers)
    return Role.FORWARDS if forwards else Role.OTHER


def _forwards(call: ast.Call, method: ast.Attribute, caller: Scope, receivers: Receivers) -> bool:
    own, receiver = caller.defining_class, method.value
    is_own_name = method.attr == caller.name
    if not is_own_name and not (own and receivers.hierarchy.definer(own, method.attr)):
        return False
    if last_word(receiver).strip("_") in _LAYERS or is_declared_recursive(receivers.module, caller):
        return False
    scope = receivers.assignments.calls[call]
    found = receivers.describe(receiver, scope)
    if found.is_link or found.is_part:
        return False
    family = receivers.hierarchy.family(own) if own else {}
    known = [*found.instances, *found.classes]
    if any(cls in family or not own for cls in known):
        return False
    if own and _seems_another_class(method, own, found, receivers.hierarchy):
        return True
    if not is_own_name:
        ways = list(accesses(receiver, scope, receivers.assignments))
        if any(parameter not in receivers.assignments.receivers for parameter, _ in ways):
            return False
        if any(ITEM in steps for _, steps in ways):
            return False
    return _passes_on_once(call, method, caller)


def _seems_another_class(
    method: ast.Attribute, own: Scope, found: Receiver, hierarchy: Hierarchy
) -> bool:
    """The receiver is made from, declared as or named after a class that is unrelated to `own`."""
    if found.instances or found.classes:
        return True
    # An imported class may share an imported base with this one.
    if found.imported and not set(hierarchy.imported_bases(own)) - _NEUTRAL_BASES:
        return True
    word = last_word(method.value).replace("_", "").lower()
    namesakes = [cls for cls in hierarchy.definers.get(method.attr, ()) if word in cls.name.lower()]
    return len(word) > 3 and bool(namesakes) and hierarchy.family(own).keys().isdisjoint(namesakes)


def _passes_on_once(call: ast.Call, method: ast.Attribute, caller: Scope) -> bool:
    """Whether the call is a whole statement that runs once, with its arguments unchanged."""
    receiver = method.value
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
        elif isinstance(node, ast.Call) and _is_on_another_part(node.func, method):
            return False
    return is_whole_statement


def _tests_for_the_end(test: ast.expr, receiver: str) -> bool:
    """Whether a test looks for the end of a chain, as `if self.fallback is None` does."""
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
    """Whether two calls differ in their receiver, as `self.a.size` and `self.b.size` do."""
    match other:
        case ast.Attribute(ast.Attribute(_, part), name):
            return name == method.attr and part != last_word(method.value)
    return False
