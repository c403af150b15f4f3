"""Turns the parser's positions into lines and columns, and tells installed files apart."""

import ast
import os
import sysconfig
from functools import cache
from pathlib import Path

from unrecurse.check.report import Place

Span = tuple[int, int, int, int]  # as the parser gives it: columns count bytes from 0

TOP_OF_FILE: Span = (1, 0, 1, 0)


def span_of(node: ast.AST) -> Span:
    """For a statement such as `def` or `for`, the span ends with its first line."""
    assert isinstance(node, ast.expr | ast.stmt | ast.ExceptHandler | ast.keyword)
    if isinstance(node, ast.expr) and node.end_lineno and node.end_col_offset:
        return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset
    return node.lineno, node.col_offset, node.lineno, 0


def place_of(path: Path, lines: list[str], span: Span) -> Place:
    line, offset, end_line, end_offset = span
    first, last = (lines[number - 1].rstrip() if lines else "" for number in (line, end_line))
    end = _characters(last, end_offset) if end_offset else len(last)
    return Place(path, line, _characters(first, offset) + 1, end_line, end + 1)


def text_at(lines: list[str], place: Place) -> str:
    """The source of a place, as far as its first line goes."""
    if place.end_line == place.line:
        return lines[place.line - 1][place.column - 1 : place.end_column - 1]
    return lines[place.line - 1][place.column - 1 :].rstrip() + "..."


def _characters(line: str, offset: int) -> int:
    return offset if line.isascii() else len(line.encode()[:offset].decode(errors="ignore"))


@cache
def is_installed(path: Path) -> bool:
    """Whether a file is someone else's, and so not for editing."""
    path = Path(os.path.realpath(path))
    return path.is_relative_to(_standard_library()) or not _INSTALLED.isdisjoint(path.parts)


_INSTALLED = {"site-packages", "dist-packages"}


@cache
def _standard_library() -> str:
    return os.path.realpath(sysconfig.get_path("stdlib"))
