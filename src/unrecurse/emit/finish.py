"""The last touches to generated syntax: positions, and the spelling of names."""

import ast
from collections.abc import Callable
from typing import Any, cast

from unrecurse.analysis.syntax import CHILD_FIELDS, children, descendants
from unrecurse.ir.syntax import Node, builtin_named

Spelling = Callable[[str], ast.expr | None]


def _as_it_is(name: str) -> None:
    return None


def finish(
    root: Node, origin: ast.AST, builtin: Spelling = _as_it_is, variable: Spelling = _as_it_is
) -> Node:
    """A copy that shares no node with anything, with other spellings where those give one.

    Each new node gets the position of the user's text in it, or else of what comes before it.
    """
    top: list[Any] = [root]
    pending: list[tuple[Any, Any, Any]] = [(top, 0, origin)]
    while pending:
        holder, key, near = pending.pop()
        node = holder[key]
        if "lineno" in node.__dict__:
            near = node
        if type(node) is ast.Name:
            node = variable(node.id) or node
        elif type(node) is ast.Attribute and (name := builtin_named(node)):
            node = builtin(name) or node
        kind: Any = type(node)
        holder[key] = clone = kind.__new__(kind)
        fields = clone.__dict__ = node.__dict__.copy()
        if "lineno" not in fields and kind._attributes:
            fields["lineno"] = fields["end_lineno"] = line = near.lineno
            fields["col_offset"] = near.col_offset
            # CPython reports an attribute at its last line, which here it never reaches.
            is_one_line = near.end_lineno == line
            fields["end_col_offset"] = near.end_col_offset if is_one_line else near.col_offset
        for field in CHILD_FIELDS[kind]:
            value = fields.get(field)
            if type(value) is list:
                fields[field] = value = value.copy()
                for index, item in enumerate(value):
                    if isinstance(item, ast.stmt):
                        near = _first_placed(item) or near
                    if isinstance(item, ast.AST):
                        pending.append((value, index, near))
            elif isinstance(value, ast.AST):
                pending.append((fields, field, near))
    return cast(Node, top[0])


def _first_placed(statement: ast.stmt) -> ast.AST | None:
    # On the line of its first statement, a `try` or `while True` costs no instruction.
    while isinstance(statement, ast.Try | ast.While) and not hasattr(statement, "lineno"):
        statement = statement.body[0]
    if hasattr(statement, "lineno"):
        return statement
    for child in children(statement):
        if isinstance(child, ast.expr) and not isinstance(child, ast.Name | ast.Constant):
            for node in descendants(child):
                if hasattr(node, "lineno") and not isinstance(node, ast.Name | ast.Constant):
                    return node
    return None
