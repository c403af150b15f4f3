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
    OTHER = auto()
    STAYS = auto()  # calls another method of `self`, and passes only the caller's own parameters
    STAYS_WITH_PARTS = auto()  # calls one with other arguments, which may be parts of a structure
    FORWARDS = auto()  # passes the caller's job on to an object that seems to be of another class
    FORWARDS_TO_PARAMETER = auto()  # passes it on to an object that the caller was given

    @property
    def forwards(self) -> bool:
        return self >= Role.FORWARDS


def only_wraps(roles: Iterable[Role]) -> bool:
    """Whether a cycle with these calls is a wrapper, whose forwarding calls are to be dropped."""
    found = set(roles)
    may_descend = {Role.STAYS_WITH_PARTS, Role.FORWARDS_TO_PARAMETER} <= found
    return Role.OTHER not in found and not may_descend


def role_of(call: ast.AST, caller: Scope, certain: bool, receivers: Receivers) -> Role:
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute):
        return Role.OTHER
    scope = receivers.assignments.calls[call]
    if receivers.assignments.class_of_receiver(call.func.value, scope):
        for argument in _arguments(call):
            if not _is_parameter(argument, caller):
                return Role.STAYS_WITH_PARTS
        return Role.STAYS
    return Role.OTHER if certain else _role_of_guess(call, call.func, scope, receivers)


def _arguments(call: ast.Call) -> list[ast.expr]:
    return call.args + [keyword.value for keyword in call.keywords]


def _is_parameter(expr: ast.expr, function: Scope) -> bool:
    bindings = function.bindings.get(expr.id, ()) if isinstance(expr, ast.Name) else ()
    return len(bindings) == 1 and isinstance(bindings[0], ast.arg)


def _role_of_guess(
    call: ast.Call, method: ast.Attribute, scope: Scope, receivers: Receivers
) -> Role:
    caller, receiver, assignments = scope.host, method.value, receivers.assignments
    own, is_own_name = caller.defining_class, method.attr == caller.name
    if not is_own_name and not (own and receivers.hierarchy.definer(own, method.attr)):
        return Role.OTHER
    if last_word(receiver).strip("_") in _LAYERS or is_declared_recursive(receivers.module, caller):
        return Role.OTHER
    found = receivers.describe(receiver, scope)
    family = receivers.hierarchy.family(own) if own else {}
    is_related = any(cls in family or not own for cls in (*found.instances, *found.classes))
    if found.is_link or found.is_part or is_related:
        return Role.OTHER
    if _is_from_a_factory(receiver) or (
        own and _seems_another_class(method, own, found, receivers.hierarchy)
    ):
        return Role.FORWARDS
    if not is_own_name:
        if _is_parameter(receiver, caller):
            passes_self = any(assignments.class_of_receiver(a, scope) for a in _arguments(call))
            return Role.OTHER if passes_self else Role.FORWARDS_TO_PARAMETER
        ways = accesses(receiver, scope, assignments)
        if any(start not in assignments.receivers or ITEM in steps for start, steps in ways):
            return Role.OTHER
    return Role.FORWARDS if _passes_on_once(call, method, caller) else Role.OTHER


def _is_from_a_factory(receiver: ast.expr) -> bool:
    """Whether it is a call like `default_client()`, which is given no structure to descend."""
    match receiver:
        case ast.Call(ast.Name(name), [], []):
            return name != "super"
    return False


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
    if any(isinstance(argument, ast.BinOp | ast.Attribute) for argument in _arguments(call)):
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
