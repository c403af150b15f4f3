"""The last touches to generated syntax: positions, and the spelling of names."""

import ast
from collections.abc import Callable

from unrecurse.ir.syntax import Node, builtin_named, children, copy, descendants, placed

_POSITIONED = (ast.stmt, ast.expr, ast.pattern, ast.excepthandler, ast.arg, ast.keyword)


def respell(
    root: Node,
    builtin: Callable[[str], ast.expr | None],
    variable: Callable[[str], ast.expr | None],
) -> Node:
    """A copy that shares no node with anything, with other spellings where those give one."""
    replacements: dict[ast.AST, ast.AST] = {}
    for node in descendants(root):
        if type(node) is ast.Name:
            spelled = variable(node.id)
        else:
            spelled = builtin(name) if (name := builtin_named(node)) else None
        if spelled is not None:
            replacements[node] = placed(spelled, node)
    return copy(copy(root, replacements)) if replacements else copy(root)


def locate(root: ast.AST, origin: ast.AST, into_placed: bool = True) -> None:
    """Give each new node the position of the user's text in it, or else of what comes before it."""
    pending = [(root, origin)]
    while pending:
        node, near = pending.pop()
        if isinstance(node, _POSITIONED):
            if not hasattr(node, "lineno"):
                placed(node, near)
            near = node
        for child in children(node):
            if not into_placed and hasattr(child, "lineno"):
                continue
            if isinstance(child, ast.stmt):
                if not hasattr(child, "lineno"):
                    placed(child, _first_placed(child) or near)
                near = child
            pending.append((child, near))


def _first_placed(statement: ast.stmt) -> ast.AST | None:
    for child in children(statement):
        if not isinstance(child, ast.stmt | ast.excepthandler):
            for node in descendants(child):
                if hasattr(node, "lineno") and not isinstance(node, ast.Name | ast.Constant):
                    return node
    return None
