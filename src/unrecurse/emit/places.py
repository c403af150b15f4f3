"""The places in a function where a `yield` may stand, and what surrounds each."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from unrecurse.analysis.syntax import COMPREHENSIONS, Function, children


class Place(NamedTuple):
    """Where a node stands in the function."""

    in_handler: bool = False
    blocks: int = 0  # as Python counts them against its limit on nesting


def placed_nodes(function: Function) -> Iterator[tuple[ast.AST, Place]]:
    """The nodes that run in the function's frame and may hold a `yield`, parents first."""
    body = [function.body] if isinstance(function, ast.Lambda) else function.body
    pending: list[tuple[ast.AST, Place]] = [(node, Place()) for node in body]
    while pending:
        node, place = pending.pop()
        yield node, place
        if isinstance(node, ast.Try | ast.TryStar):
            blocks = place.blocks + bool(node.finalbody)
            inside = place._replace(blocks=blocks + bool(node.handlers))
            pending += [(child, inside) for child in node.body + node.orelse]
            pending += [(child, Place(True, blocks + 2)) for child in node.handlers]
            pending += [(child, Place(True, blocks)) for child in node.finalbody]
            continue
        if isinstance(node, ast.For | ast.AsyncFor | ast.While):
            place = place._replace(blocks=place.blocks + 1)
        elif isinstance(node, ast.With | ast.AsyncWith):
            place = place._replace(blocks=place.blocks + len(node.items))
        pending += [(child, place) for child in _evaluated(node)]


def _evaluated(node: ast.AST) -> list[ast.AST]:
    """The children that belong to the node's own scope. Annotations may not hold a `yield`."""
    if isinstance(node, Function):
        defaults = [default for default in node.args.kw_defaults if default]
        return [*getattr(node, "decorator_list", ()), *node.args.defaults, *defaults]
    if isinstance(node, ast.ClassDef):
        generic = getattr(node, "type_params", None)
        return [*node.decorator_list, *([] if generic else [*node.bases, *node.keywords])]
    if isinstance(node, COMPREHENSIONS):
        return [node.generators[0].iter]
    if isinstance(node, ast.AnnAssign):
        return [node.target, node.value] if node.value else [node.target]
    if type(node).__name__ == "TypeAlias":
        return []
    return children(node)


def intermediates(node: ast.AST) -> list[ast.AST]:
    """The nodes that stand between this one and some of what `_evaluated` gives."""
    if isinstance(node, Function):
        return [node.args]
    return [node.generators[0]] if isinstance(node, COMPREHENSIONS) else []
