"""The operands of a node in the order of their evaluation, each with a way to replace it."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from unrecurse.analysis.syntax import Comprehension
from unrecurse.ir.syntax import LOAD, pack, placed


@dataclass(frozen=True)
class Operand:
    parent: ast.AST
    field: str
    index: int | None = None  # where the field holds a list
    unpacking: Literal["", "*", "**"] = ""  # what CPython does with it as soon as it has its value

    @property
    def node(self) -> ast.expr:
        held = getattr(self.parent, self.field)
        node: ast.expr = held if self.index is None else held[self.index]
        return node

    def replace(self, node: ast.expr) -> None:
        if self.index is None:
            setattr(self.parent, self.field, node)
        else:
            getattr(self.parent, self.field)[self.index] = node

    def unpacked(self, value: ast.expr) -> ast.expr:
        """An expression that does the unpacking now, into a tuple or a dict."""
        if self.unpacking == "*":
            return placed(pack([ast.Starred(value, LOAD)]), value)
        return placed(ast.Dict([None], [value]), value) if self.unpacking else value


def operands_of(node: ast.AST) -> Iterator[Operand]:
    """Only those that are evaluated whenever the node is."""
    match node:
        case ast.Call(args=[ast.Starred() as lone]):
            # CPython unpacks a lone star only when it makes the call.
            yield from (Operand(node, "func"), Operand(lone, "value"), *keywords_of(node))
        case ast.Call():
            yield from (Operand(node, "func"), *_in_field(node, "args"), *keywords_of(node))
        case ast.Dict():
            for index, key in enumerate(node.keys):
                if key:
                    yield Operand(node, "keys", index)
                yield Operand(node, "values", index, "" if key else "**")
        case ast.Lambda() | ast.FunctionDef() | ast.AsyncFunctionDef():
            yield from _in_field(node, "decorator_list")
            yield from (*_in_field(node.args, "defaults"), *_in_field(node.args, "kw_defaults"))
        case ast.NamedExpr() | ast.AnnAssign() | ast.Assign():
            yield Operand(node, "value")
        case _ if isinstance(node, Comprehension):
            yield Operand(node.generators[0], "iter")
        case _:
            for field in node._fields:
                yield from _in_field(node, field)


def keywords_of(call: ast.Call) -> list[Operand]:
    return [Operand(each, "value", None, "" if each.arg else "**") for each in call.keywords]


def _in_field(parent: ast.AST, field: str) -> Iterator[Operand]:
    held = getattr(parent, field, None)
    for index, item in enumerate(held) if isinstance(held, list) else [(None, held)]:
        if not isinstance(item, ast.expr):
            continue
        if isinstance(item, ast.Starred):
            yield Operand(item, "value", None, "*")
        elif _only_stands_here(item, field):
            yield from operands_of(item)
        else:
            yield Operand(parent, field, index)


def _only_stands_here(item: ast.AST, field: str) -> bool:
    """Whether it is a slice or a format spec, which cannot be assigned to a temporary."""
    if isinstance(item, ast.Tuple):
        return any(isinstance(part, ast.Slice) for part in item.elts)
    is_spec = isinstance(item, ast.JoinedStr) and field == "format_spec"
    return is_spec or isinstance(item, ast.Slice)
