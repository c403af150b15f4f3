"""What `check` keeps of one file: plain data, small enough to send between processes."""

from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from unrecurse.analysis.names import NamePattern
from unrecurse.analysis.signatures import Shape, Signature

Position = tuple[int, int]  # line and column in characters, both from 1


class State(Enum):
    PLAIN = auto()
    DECORATED = auto()
    CONVERTED = auto()
    IGNORED = auto()


class Function(NamedTuple):
    name: str
    position: Position
    signature: Signature | None  # None for the module's own top-level code
    state: State


class Callee(NamedTuple):
    """A function of the same file, by index, and whether a receiver fills its first parameter."""

    function: int
    bound: bool


# A function, the index of a class, or the dotted name of an import.
Value = Callee | int | str


class Binding(NamedTuple):
    """What a variable may hold. It is `certain` if one `def`, `class` or import binds it."""

    values: tuple[Value, ...]
    certain: bool


class Class(NamedTuple):
    bases: tuple[int | str, ...]
    on_instance: dict[str, Binding]
    on_class: dict[str, Binding]


class Lookup(NamedTuple):
    """A method of a class in this file, of an imported class or, given None, of any class."""

    pattern: NamePattern
    cls: int | str | None
    on_instance: bool
    or_subclass: bool
    skips_own: bool


class Callback(NamedTuple):
    """Any function that other files hand to this one."""

    function: int


# The index of a function of this file, or something that linking must find.
Sought = int | str | Lookup | Callback


class Call(NamedTuple):
    caller: int
    callee: Sought
    position: Position
    certain: bool
    convertible: bool
    only_forwards: bool
    shape: Shape | None = None  # None once it is known to fit


class Handler(NamedTuple):
    """Code that catches RecursionError, and the lines of `function` that it covers."""

    function: int
    position: Position
    lines: range


@dataclass(eq=False)
class Summary:
    path: Path
    lines: int
    functions: list[Function] = field(default_factory=list)
    classes: list[Class] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    variables: dict[str, Binding] = field(default_factory=dict)
    imports: list[str] = field(default_factory=list)
    star_imports: list[str] = field(default_factory=list)
    handed_over: list[tuple[str, int]] = field(default_factory=list)  # an import gets a function
    registered: list[tuple[str, int]] = field(default_factory=list)  # through its `.register`
    handlers: list[Handler] = field(default_factory=list)
