"""Takes statements out of a text, and imports that an edit has left unused."""

import ast
import re
from collections.abc import Callable, Iterator
from typing import Any

from unrecurse.analysis.scopes import Module, Scope
from unrecurse.analysis.syntax import Import, docstring_in, path_of
from unrecurse.rewrite.document import Document, Edit
from unrecurse.rewrite.splice import block_of, drop_lines

Selector = Callable[[Import, ast.alias], list[str]]  # the names that an alias of interest binds
_CODING = re.compile(r"[ \t\f]*#.*coding[:=]")


def imports_of(document: Document, names: Selector) -> Iterator[tuple[Import, set[ast.alias]]]:
    """Each statement that has an alias of interest, with those that nothing uses."""
    module = document.module
    for scope in module.scopes:
        for node in (node for node in scope.nodes if isinstance(node, Import)):
            if bound := {alias: found for alias in node.names if (found := names(node, alias))}:
                yield node, {alias for alias in bound if not _is_used(module, scope, bound[alias])}


def _is_used(module: Module, scope: Scope, names: list[str]) -> bool:
    return not _exported(scope).isdisjoint(names) or any(
        name in user.used and user.resolve(name) is scope.resolve(name)
        for user in module.scopes
        for name in names
    )


def _exported(scope: Scope) -> set[object]:
    lists = (n for n in scope.nodes if isinstance(n, ast.stmt) and "__all__" in _targets(n))
    return {part.value for n in lists for part in ast.walk(n) if isinstance(part, ast.Constant)}


def _targets(statement: ast.stmt) -> list[str | None]:
    match statement:
        case ast.Assign(targets):
            return [*map(path_of, targets)]
        case ast.AugAssign(target) | ast.AnnAssign(target):
            return [path_of(target)]
    return []


def _with_encoding_of(original: Document, document: Document) -> Document:
    """A comment that has moved up to the first two lines may read as a coding line."""
    line = _coding_line(document)
    if not line or _coding_line(original):
        return document
    start = document.line_start(line)
    return document.edited([Edit(start, start, "\n" * (3 - line))])


def _coding_line(document: Document) -> int | None:
    for number, line in enumerate(document.lines[:2], 1):
        if _CODING.match(line):
            return number
        if line.partition("#")[0].strip():
            break
    return None


def without_unused(document: Document, selected: Selector, original: Document) -> Document:
    while found := next((pair for pair in imports_of(document, selected) if pair[1]), None):
        statement, unused = found
        names = statement.names
        if len(unused) == len(names):
            edit = drop_statement(document, statement)
        else:
            edit = _drop_item(document, names, min(map(names.index, unused)))
        document = document.edited([edit])
    return _with_encoding_of(original, document)


def _drop_item(document: Document, items: list[Any], index: int) -> Edit:
    """Remove one of several things that a comma or a semicolon separates."""
    if index + 1 < len(items):
        return Edit(document.start(items[index]), document.start(items[index + 1]))
    return Edit(document.end(items[index - 1]), document.end(items[index]))


def drop_statement(document: Document, statement: ast.stmt) -> Edit:
    block = block_of(document, statement)
    bares_a_docstring = block[0] is statement and docstring_in(block[1:])
    if bares_a_docstring or (len(block) == 1 and block is not document.tree.body):
        return Edit(document.start(statement), document.end(statement), "pass")
    lines = document.logical_line(statement.lineno)
    sharing = [other for other in block if other.lineno in lines]
    if len(sharing) > 1:
        return _drop_item(document, sharing, sharing.index(statement))
    # A statement between blank lines takes one side's blank lines with it.
    start, stop = lines.start, lines.stop
    if start == 1:
        stop = document.skip_blanks(stop)
    elif document.is_blank(stop):
        while document.is_blank(start - 1):
            start -= 1
    edit = drop_lines(document, lines)
    return edit if edit.text else Edit(document.line_start(start), document.line_start(stop))
