"""Breaks a line that is too long at its brackets and operators, much as a formatter would."""

import re
from dataclasses import dataclass
from itertools import accumulate

WIDTH = 88

# Stands for a newline inside a string literal, after which no indentation may be added.
STRING_NEWLINE = "\r"


class Open(str):
    """Starts a group. One with no bracket gets parentheses if it needs them to break."""


class Close(str):
    pass


class Break(str):
    """Becomes the end of a line when its group does not fit."""


COMMA = Break(", ")
SPACE = Break(" ")


def indent(text: str, margin: str) -> str:
    """Indent every line but the first."""
    return re.sub(r"\n(?!\n)", "\n" + margin, text)


@dataclass
class _Group:
    closer: str | None  # None where it needs no brackets and no lines of its own
    exploded: bool
    has_comma: bool = False


def wrap(pieces: list[str], margin: str, unit: str) -> str:
    """Join the pieces of a line that will be indented by `margin`."""
    room = WIDTH - _width(margin)
    starts = [0, *accumulate(WIDTH if "\n" in piece else len(piece) for piece in pieces)]
    if starts[-1] <= room:
        return "".join(pieces)
    closes = _match_groups(pieces)
    out: list[str] = []
    groups: list[_Group] = []
    depth = column = index = 0

    def write(text: str) -> None:
        nonlocal column
        text = indent(text, unit * depth)
        out.append(text)
        column = _width(text.rpartition("\n")[2]) + (0 if "\n" in text else column)

    def fits(first: int, stop: int) -> bool:
        return column + starts[stop] - starts[first] <= room

    while index < len(pieces):
        piece = pieces[index]
        if isinstance(piece, Open):
            close = closes[index]
            if close == index + 1 or fits(index, _next_chance(pieces, close + 1)):
                write("".join(pieces[index : close + 1]))
                index = close
            elif piece or not depth:
                depth += 1
                write((piece or "(") + "\n")
                groups.append(_Group(pieces[close] or ")", not fits(index + 1, close)))
            else:
                groups.append(_Group(None, exploded=True))
        elif isinstance(piece, Close):
            group = groups.pop()
            if group.closer:
                depth -= 1
                write("," * group.has_comma + "\n" + group.closer)
        elif isinstance(piece, Break) and groups and groups[-1].exploded:
            groups[-1].has_comma |= piece is COMMA
            write(piece.rstrip() + "\n")
        else:
            write(piece)
        index += 1
    return "".join(out)


def _width(text: str) -> int:
    return len(text.expandtabs(4))


def _match_groups(pieces: list[str]) -> dict[int, int]:
    closes, opens = {}, []
    for index, piece in enumerate(pieces):
        if isinstance(piece, Open):
            opens.append(index)
        elif isinstance(piece, Close):
            closes[opens.pop()] = index
    return closes


def _next_chance(pieces: list[str], index: int) -> int:
    """The next place where the line could end."""
    while index < len(pieces) and not isinstance(pieces[index], Open | Close | Break):
        index += 1
    return index
