"""One version of a file's text: its tree, where things are in it, and edits to it."""

import ast
import io
import tokenize
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from unrecurse.analysis.scopes import Module
from unrecurse.rewrite.markers import Markers
from unrecurse.rewrite.source import parse, split_lines

Place = tuple[int, int]  # a line and a column, from 1

BLANK = " \t\f"
_LAYOUT_TOKENS = (tokenize.NL, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)


class Edit(NamedTuple):
    """Text for a span of characters. It ends its lines with "\\n", whatever the file does."""

    start: int
    end: int
    text: str = ""


class Comment(NamedTuple):
    start: int
    line: int
    text: str
    stands_alone: bool


@dataclass
class _Tokens:
    comments: list[Comment] = field(default_factory=list)
    lines_in_strings: set[int] = field(default_factory=set)
    logical_lines: list[range] = field(default_factory=list)
    indents: Counter[str] = field(default_factory=Counter)


class Document:
    """Offsets count characters from 0, and lines from 1."""

    def __init__(self, text: str, parent: "Document | None" = None, edits: Iterable[Edit] = ()):
        self.text = text
        self._parent = parent
        self._edits = list(edits)

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(map(len, self.lines))]

    @cached_property
    def tree(self) -> ast.Module:
        return parse(self.text)

    @cached_property
    def module(self) -> Module:
        return Module(self.tree)

    @cached_property
    def markers(self) -> Markers:
        return Markers(self.text)

    @cached_property
    def newline(self) -> str:
        endings = Counter(line[len(line.rstrip("\r\n")) :] for line in self.lines)
        return max(("\n", "\r\n", "\r"), key=endings.__getitem__)

    @cached_property
    def indent_unit(self) -> str:
        indents = self._tokens.indents
        return max(indents, key=indents.__getitem__, default="    ")

    @cached_property
    def code(self) -> str:
        """The text with its comments blanked, in which to search for punctuation."""
        blanks = [Edit(c.start, c.start + len(c.text), " " * len(c.text)) for c in self.comments]
        return _apply(self.text, blanks)

    @property
    def comments(self) -> list[Comment]:
        return self._tokens.comments

    def comments_between(self, start: int, end: int) -> list[Comment]:
        first, last = (bisect_left(self.comments, at, key=lambda c: c.start) for at in (start, end))
        return self.comments[first:last]

    def starts_in_string(self, line: int) -> bool:
        return line in self._tokens.lines_in_strings

    def logical_line(self, line: int) -> range:
        """The physical lines of the logical line that holds `line`, or else of the next one."""
        logical = self._tokens.logical_lines
        index = bisect_right(logical, line, key=lambda lines: lines.stop)
        return logical[min(index, len(logical) - 1)]

    def line_at(self, offset: int) -> int:
        return min(bisect_right(self._line_starts, offset), len(self.lines))

    def line_start(self, line: int) -> int:
        return self._line_starts[line - 1]

    def line_end(self, line: int) -> int:
        """The offset of the line's ending."""
        return self.line_start(line) + len(self.lines[line - 1].rstrip("\r\n"))

    def is_blank(self, line: int) -> bool:
        return 1 <= line <= len(self.lines) and not self.lines[line - 1].strip()

    def skip_blanks(self, line: int) -> int:
        """The first line from this one on that is not blank."""
        while self.is_blank(line):
            line += 1
        return line

    def indentation(self, line: int) -> str:
        text = self.lines[line - 1]
        # A form feed resets the count.
        return text[: len(text) - len(text.lstrip(BLANK))].rpartition("\f")[2]

    def starts_line(self, offset: int) -> bool:
        """Whether nothing stands before `offset` on its logical line."""
        first = self.logical_line(self.line_at(offset)).start
        return not self.text[self.line_start(first) : offset].strip(BLANK)

    def start(self, node: Any) -> int:
        return self._offset(node.lineno, node.col_offset)

    def end(self, node: Any) -> int:
        return self._offset(node.end_lineno, node.end_col_offset)

    def span(self, node: ast.AST) -> tuple[int, int]:
        return self.start(node), self.end(node)

    def outer_start(self, statement: ast.AST) -> int:
        """Where a statement starts, counting its decorators."""
        decorators = getattr(statement, "decorator_list", None)
        return self.at_sign(decorators[0]) if decorators else self.start(statement)

    def at_sign(self, decorator: ast.expr) -> int:
        return self.code.rindex("@", 0, self.start(decorator))

    def colon_before(self, block: list[ast.stmt]) -> int:
        return self.code.rindex(":", 0, self.outer_start(block[0]))

    def top_of_comments(self, line: int) -> int:
        """The first of the comment lines that stand directly above `line`, or else `line`."""
        while line > 1 and self._is_comment(line - 1):
            line -= 1
        return line

    def _is_comment(self, line: int) -> bool:
        found = self.comments_between(self.line_start(line), self.line_start(line + 1))
        return bool(found) and found[0].stands_alone and not _is_file_header(found[0])

    def _offset(self, line: int, byte: int) -> int:
        text = self.lines[line - 1]
        column = byte if text.isascii() else len(text.encode()[:byte].decode(errors="ignore"))
        return self.line_start(line) + column

    def edited(self, edits: Iterable[Edit]) -> "Document":
        ordered = sorted(edits, key=lambda edit: edit[:2])
        spelled = [edit._replace(text=edit.text.replace("\n", self.newline)) for edit in ordered]
        return Document(_apply(self.text, spelled), self, spelled) if spelled else self

    def origin(self, node: ast.AST) -> Place:
        """Where `node` was in the first version; for new text, where what it replaced was."""
        document, offset = self, self.start(node)
        while document._parent:
            offset = _before(document._edits, offset)
            document = document._parent
        line = document.line_at(offset)
        return line, offset - document.line_start(line) + 1

    @cached_property
    def _tokens(self) -> _Tokens:
        found = _Tokens()
        first = 0
        open_strings: list[int] = []
        indents = [""]
        for token in tokenize.generate_tokens(io.StringIO(self.text, newline=None).readline):
            line, kind = token.start[0], tokenize.tok_name[token.type]
            if token.type == tokenize.COMMENT:
                start = self.line_end(line) - len(token.string)
                alone = not self.text[self.line_start(line) : start].strip(BLANK)
                found.comments.append(Comment(start, line, token.string, alone))
            elif token.type == tokenize.NEWLINE:
                found.logical_lines.append(range(first or line, line + 1))
                first = 0
            elif token.type not in _LAYOUT_TOKENS:
                first = first or line
            if token.type == tokenize.STRING:
                found.lines_in_strings.update(range(line + 1, token.end[0] + 1))
            elif kind.endswith("STRING_START"):
                open_strings.append(line)
            elif kind.endswith("STRING_END"):
                found.lines_in_strings.update(range(open_strings.pop() + 1, line + 1))
            elif token.type == tokenize.INDENT:
                indents.append(self.indentation(line))
                found.indents[indents[-1].removeprefix(indents[-2]) or "    "] += 1
            elif token.type == tokenize.DEDENT:
                indents.pop()
        return found


def _is_file_header(comment: Comment) -> bool:
    """A shebang or a coding line, which work only at the top."""
    return comment.line <= 2 and (comment.text.startswith("#!") or "coding" in comment.text)


def _apply(text: str, edits: list[Edit]) -> str:
    parts: list[str] = []
    done = 0
    for start, end, new in edits:
        assert done <= start <= end, "edits overlap"
        parts += text[done:start], new
        done = end
    return "".join(parts) + text[done:]


def _before(edits: list[Edit], offset: int) -> int:
    """Where an offset was before the edits."""
    for start, end, new in edits:
        if offset < start:
            break
        if offset < start + len(new):
            return start
        offset += end - start - len(new)
    return offset
