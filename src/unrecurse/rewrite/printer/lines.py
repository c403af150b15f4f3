"""Logical lines of output, and the placing of the user's comments among them."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum

from unrecurse.rewrite.document import Comment, Document

# Stands for a newline inside a string literal, after which no indentation may be added.
STRING_NEWLINE = "\r"


class Kinship(IntEnum):
    """How closely a line of output matches one of the user's, from least to most."""

    POSITION = 0
    EXPRESSION = 1
    STATEMENT = 2
    TEXT = 3


@dataclass
class Line:
    margin: str
    text: str
    sources: dict[int, Kinship] = field(default_factory=dict)  # by the user's line numbers
    blanks_above: int = 0
    first_decorator: "Line | None" = None
    above: list[str] = field(default_factory=list)
    beside: list[str] = field(default_factory=list)
    below: list[str] = field(default_factory=list)

    def render(self) -> str:
        text = "\n".join([*self.above, "  ".join([self.text, *self.beside]), *self.below])
        text = (
            "\n" * self.blanks_above + self.margin + re.sub(r"\n(?!\n)", "\n" + self.margin, text)
        )
        return text.replace(STRING_NEWLINE, "\n")


def render(lines: Iterable[Line]) -> str:
    return "\n".join(line.render() for line in lines)


def place_comments(document: Document, comments: Iterable[Comment], lines: list[Line]) -> None:
    """Puts each comment by the output line that best matches its statement, or the next one."""
    heirs: dict[int, tuple[Kinship, Line]] = {}
    for line in lines:
        for source, kinship in line.sources.items():
            key = document.logical_line(source).start
            if key not in heirs or kinship > heirs[key][0]:
                heirs[key] = kinship, line
    keys = sorted(heirs)
    for comment in sorted(comments):
        statement = document.logical_line(comment.line)
        index = bisect_left(keys, statement.start)
        if not keys:
            lines[0].above.append(comment.text)
        elif index and (index == len(keys) or _ends_block(document, comment, statement)):
            previous = heirs[keys[index - 1]][1]
            (previous.above if previous.text.endswith(":") else previous.below).append(comment.text)
        else:
            line = heirs[keys[index]][1]
            ended_statement = keys[index] == statement.start and comment.line == statement[-1]
            top = line.first_decorator or line
            (line.beside if ended_statement else top.above).append(comment.text)


def _ends_block(document: Document, comment: Comment, following: range) -> bool:
    depth, next_depth = (len(document.indentation(n)) for n in (comment.line, following.start))
    return comment.line < following.start and depth > next_depth
