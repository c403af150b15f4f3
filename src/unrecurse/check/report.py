"""What `check` has found, as plain data."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Literal, NamedTuple

Remedy = Literal["convert", "decorate", "package"]


class Depth(IntEnum):
    """How deep a cycle may go, the deepest first."""

    INPUT = 0
    UNKNOWN = 1
    SHALLOW = 2


class Place(NamedTuple):
    """Lines and columns count characters from 1. The end is the column after the last."""

    path: Path
    line: int
    column: int
    end_line: int
    end_column: int


class Member(NamedTuple):
    name: str
    module: str
    place: Place
    id: str  # stays the same when lines move, and wherever the command is run


class Step(NamedTuple):
    caller: Member
    callee: Member
    place: Place
    certain: bool


class Note(NamedTuple):
    place: Place
    text: str


@dataclass(frozen=True)
class Finding:
    members: list[Member]  # No function is in two findings. The centre of the cycle comes first.
    path: list[Step]  # from the centre back to it
    certain: bool  # whether some of its functions call one another by name
    depth: Depth
    sign: Note | None  # the call that shows how deep it may go
    remedy: Remedy
    obstacle: Note | None  # why `convert` would leave the cycle, or a call in it
    is_known: bool  # from the baseline


class Catch(NamedTuple):
    """A handler of RecursionError around a cycle. A `deep` cycle is converted or decorated."""

    place: Place
    around: Member
    deep: bool


@dataclass(frozen=True)
class Report:
    findings: list[Finding]
    catches: list[Catch]
    files: int
    lines: int
    known: int = 0  # findings that the baseline has taken out
