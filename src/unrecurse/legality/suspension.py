"""When a chain of generators or coroutines may run as one.

Closing a chain closes each level separately, so a level that swallows GeneratorExit does not stop
its callers from being closed. A machine has one frame, so it takes only cycles where no level can.
"""

import ast
from collections.abc import Sequence

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.scopes import Scope, statements_of
from unrecurse.analysis.syntax import descendants, own_nodes
from unrecurse.analysis.unsupported import Unsupported

_SUSPENDS = (ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFor, ast.AsyncWith)
_JUMPS = (ast.Return, ast.Break, ast.Continue)


def require_simple_suspension(cycle: Cycle) -> None:
    if not (cycle.members[0].is_generator or cycle.members[0].is_async):
        return
    calls = {site.node for site in cycle.sites}
    bodies = {member: list(own_nodes(statements_of(member))) for member in cycle.members}
    may_fail = any(_may_fail_to_close(node, calls) for nodes in bodies.values() for node in nodes)
    cleans_up = any(_cleans_up(node) for nodes in bodies.values() for node in nodes)
    for member, nodes in bodies.items():
        for node in nodes:
            if may_swallow_close(member, node, may_fail):
                raise Unsupported(node, "it may swallow the GeneratorExit that closes its callers")
            if cleans_up and isinstance(node, ast.ExceptHandler) and _holds(node.body, _SUSPENDS):
                reason = "closing it here would show its callers the exception that it handles"
                raise Unsupported(node, reason)


def _holds(statements: Sequence[ast.AST], kinds: tuple[type[ast.AST], ...]) -> bool:
    return any(isinstance(node, kinds) for node in own_nodes(statements))


def _may_fail_to_close(node: ast.AST, calls: set[ast.AST]) -> bool:
    """Whether a clean-up runs here on closing, and so may raise an ordinary error."""
    if isinstance(node, ast.YieldFrom | ast.Await):
        return node.value not in calls
    return _cleans_up(node)


def _cleans_up(node: ast.AST) -> bool:
    has_finally = isinstance(node, ast.Try | ast.TryStar) and bool(node.finalbody)
    return has_finally and _holds([node], _SUSPENDS)


def may_swallow_close(member: Scope, node: ast.AST, may_fail: bool) -> bool:
    """`may_fail` says that closing may raise an ordinary error, which any handler may catch."""
    if isinstance(node, ast.AsyncWith):
        return True
    if isinstance(node, ast.With):
        return _holds([node], _SUSPENDS)
    if not isinstance(node, ast.Try | ast.TryStar) or not _holds([node], _SUSPENDS):
        return False
    return _holds(node.finalbody, _SUSPENDS + _JUMPS) or any(
        handler.type is None
        or _may_be_base_exception(member, handler.type)
        or (may_fail and _holds(node.body, _SUSPENDS) and _may_recover(handler))
        for handler in node.handlers
    )


def _may_recover(handler: ast.ExceptHandler) -> bool:
    return not isinstance(handler.body[-1], ast.Raise) or _holds(handler.body, _SUSPENDS + _JUMPS)


def _may_be_base_exception(member: Scope, caught: ast.expr) -> bool:
    for part in descendants(caught):
        if not isinstance(part, ast.Name | ast.Attribute | ast.Tuple):
            return True
        if getattr(part, "id", getattr(part, "attr", "")) in ("BaseException", "GeneratorExit"):
            return True
        # A class of this file is what it seems, but its attribute may be any tuple.
        is_attribute = isinstance(part, ast.Attribute)
        name = getattr(getattr(part, "value", part), "id", "")
        owner = member.resolve(name) if name else None
        known = (ast.alias,) if is_attribute else (ast.alias, ast.ClassDef)
        if owner and not all(isinstance(node, known) for node in owner.bindings.get(name, ())):
            return True
    return False
