"""Recognises the nodes that are still as the user wrote them, and gives their text."""

import ast
import re
from collections.abc import Iterable
from typing import TypeVar

from unrecurse.rewrite.document import BLANK, Comment, Document
from unrecurse.rewrite.printer.lines import STRING_NEWLINE

Node = TypeVar("Node", bound=ast.AST)

# A comment that tells a tool about its line belongs on every copy of that line.
DIRECTIVE = re.compile(r"#\s*(noqa\b|type:\s*ignore|pyright:|pylint:|pragma\b|nosec\b|unrecurse:)")

_SPELLED_ALIKE = frozenset({"ctx", "kind", "type_comment"})
_NOT_IN_HEADER = frozenset({"body", "orelse", "decorator_list"})


class Originals:
    """The nodes under some roots of a document, and the comments that have yet to be printed."""

    def __init__(self, document: Document, roots: Iterable[ast.AST], comments: Iterable[Comment]):
        self.document = document
        self.unprinted = set(comments)
        self._movable = frozenset(self.unprinted)
        self._by_place: dict[object, ast.AST] = {}
        self._shapes: dict[object, int] = {}
        self._numbers: dict[ast.AST, int] = {}
        pending = list(roots)
        while pending:
            node = pending.pop()
            if hasattr(node, "lineno"):
                self._by_place[_place(node)] = node
            # The parts of an f-string are not text that could stand elsewhere.
            if type(node).__name__ not in ("JoinedStr", "TemplateStr"):
                pending.extend(ast.iter_child_nodes(node))

    def counterpart(self, node: Node) -> Node | None:
        """The user's node of the same type at the same place."""
        original = self._by_place.get(_place(node))
        return original if isinstance(original, type(node)) else None

    def unchanged(self, node: Node) -> Node | None:
        original = self.counterpart(node)
        if original is None or original is node:
            return original
        return original if self._number(original) == self._number(node) else None

    def same_header(self, node: Node) -> Node | None:
        original = self.counterpart(node)
        if original is None:
            return None
        for name in set(node._fields) - _NOT_IN_HEADER - _SPELLED_ALIKE:
            if self._shape(getattr(node, name, None)) != self._shape(getattr(original, name, None)):
                return None
        return original

    def text(self, start: int, end: int) -> str:
        """The text of a span, without its indentation. Only the first copy keeps the comments."""
        document = self.document
        first, last = document.line_at(start), document.line_at(end - 1)
        if first == last:
            return document.text[start:end]
        comments = {comment.line: comment for comment in document.comments_between(start, end)}
        margin = len(document.indentation(first))
        parts = []
        for line in range(first, last + 1):
            begin, stop = max(start, document.line_start(line)), min(end, document.line_end(line))
            text = document.text[begin:stop]
            comment = comments.get(line)
            # In an f-string's `=` field even the blanks before a comment are part of the value.
            if comment and not self._claim(comment) and not document.starts_in_string(line + 1):
                if comment.stands_alone:
                    continue
                text = document.text[begin : comment.start].rstrip(BLANK)
            if line == first:
                parts.append(text)
            elif document.starts_in_string(line):
                parts.append(STRING_NEWLINE + text)
            else:
                code = text.lstrip(BLANK)
                parts.append("\n" + (code and document.indentation(line)[margin:] + code))
        return "".join(parts)

    def directives(self, line: int) -> list[Comment]:
        """The directive that ends a line, if there is one."""
        document = self.document
        found = document.comments_between(document.line_start(line), document.line_end(line))
        return [comment for comment in found if self._repeats(comment)]

    def _claim(self, comment: Comment) -> bool:
        is_first = comment in self.unprinted
        self.unprinted.discard(comment)
        return is_first or self._repeats(comment)

    def _repeats(self, comment: Comment) -> bool:
        return comment in self._movable and bool(DIRECTIVE.search(comment.text))

    def _number(self, root: ast.AST) -> int:
        """A number that equal trees share, so that comparing at every level stays linear."""
        order, pending = [], [root]
        while pending:
            node = pending.pop()
            if node not in self._numbers:
                order.append(node)
                pending.extend(ast.iter_child_nodes(node))
        for node in reversed(order):
            names = (name for name in node._fields if name not in _SPELLED_ALIKE)
            shape = type(node), *(self._shape(getattr(node, name, None)) for name in names)
            self._numbers[node] = self._shapes.setdefault(shape, len(self._shapes))
        return self._numbers[root]

    def _shape(self, value: object) -> object:
        if isinstance(value, ast.AST):
            return self._numbers[value] if value in self._numbers else self._number(value)
        if isinstance(value, list):
            return tuple(map(self._shape, value)) or None
        if isinstance(value, float | complex | tuple):
            return type(value), repr(value)  # 0.0 equals -0.0
        return None if value is None else (type(value), value)


def _place(node: ast.AST) -> object:
    return type(node), *(getattr(node, name, None) for name in node._attributes)
