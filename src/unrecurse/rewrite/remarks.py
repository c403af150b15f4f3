"""What `convert` tells the user, at places in the text that they gave."""

import ast
from collections.abc import Collection, Iterator
from typing import NamedTuple

from unrecurse.analysis.scopes import Scope
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.rewrite.decorators import Use
from unrecurse.rewrite.document import Document, Place

NOT_CONVERTED = "is not converted"
PARTLY_CONVERTED = "still has a recursive call"


class Remark(NamedTuple):
    place: Place
    message: str
    help: str
    is_left: bool = True  # whether it tells of recursion that stays


def refused(
    document: Document, refusal: Unsupported, members: list[Scope], verdict: str = NOT_CONVERTED
) -> Remark:
    """Names the member that holds the cause."""
    owners = [scope for scope in functions_around(document, refusal.node) if scope in members]
    return refused_in(document, refusal, next(iter(owners or members), None), len(members), verdict)


def refused_in(
    document: Document, refusal: Unsupported, member: Scope | None, size: int, verdict: str
) -> Remark:
    """For a member of a cycle of `size` functions."""
    subject = f"`{member.qualname}`" if member else "a cycle"
    if size > 1 and verdict == NOT_CONVERTED:
        subject += f" (in a cycle of {size} functions)"
    node = member.node if member and not hasattr(refusal.node, "lineno") else refusal.node
    return Remark(document.origin(node), f"{subject} {verdict}: {refusal.reason}", refusal.remedy)


def functions_around(document: Document, node: ast.AST) -> list[Scope]:
    """Innermost first."""
    if not hasattr(node, "lineno"):
        return []
    offset = document.start(node)
    return [
        scope
        for scope in reversed(document.module.functions)
        if document.outer_start(scope.node) <= offset < document.end(scope.node)
    ]


def on_dropping(
    original: Document, use: Use, converted: Collection[Place], left: Collection[Place]
) -> Iterator[Remark]:
    """Warns of what a dropped `@unrecurse` did that the converted code does not."""
    for keyword in use.unreadable:
        message = f"@unrecurse's `{keyword.arg or '**'}` cannot be read, and is dropped"
        yield Remark(original.origin(keyword), message, "write it as a literal", is_left=False)
    node = use.target.node if use.target else use.node
    start, end = original.origin(node), (getattr(node, "end_lineno", 0) + 1, 0)
    if any(start <= place < end for place in left):
        cause = "the recursion that is left in it"
    elif not any(start <= place < end for place in converted):
        cause = "any recursion through other code"
    else:
        return
    name = f"`{use.target.qualname}`" if use.target else "a function"
    message = f"{name} loses @unrecurse, so the recursion limit applies to {cause}"
    help = "to keep the decorator, convert only the others with --function"
    yield Remark(original.origin(use.node), message, help, is_left=False)
