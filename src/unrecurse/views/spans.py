"""Where a piece of syntax stands. Copies of a tree, and its bytecode, agree on that."""

import ast
from typing import NamedTuple


class Span(NamedTuple):
    """Each end is a line and an offset in bytes."""

    start: tuple[int, int]
    end: tuple[int, int]

    def holds(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end


NOWHERE = Span((0, 0), (0, 0))


def span_of(node: ast.AST | None) -> Span:
    """A node that the compiler made up is NOWHERE."""
    line, offset, end_line, end_offset = (
        getattr(node, field, None) or 0
        for field in ("lineno", "col_offset", "end_lineno", "end_col_offset")
    )
    return Span((line, offset), (end_line, end_offset))
