"""What linking needs to know of one file: plain data, small enough to send between processes."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from unrecurse.analysis.forwarding import Role
from unrecurse.analysis.names import NamePattern
from unrecurse.analysis.signatures import Shape, Signature


class Function(NamedTuple):
    name: str
    signature: Signature | None  # None for the module's own top-level code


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
    """Most attributes are plain methods, and for each of those only its index is kept."""

    name: str
    bases: tuple[int | str, ...]
    on_instance: dict[str, Binding | int]
    on_class: dict[str, Binding | int]


class Lookup(NamedTuple):
    """A method of a class in this file, of an imported class or, given None, of any class."""

    pattern: NamePattern
    cls: int | str | None
    on_instance: bool
    or_subclass: bool
    skips_own: bool
    class_name: str  # as in `Outside`


class Callback(NamedTuple):
    """Any function that other files hand to this one."""

    function: int


# A function of this file, or something that linking must find.
Sought = Callee | str | Lookup | Callback


class Call(NamedTuple):
    """Stands for all the calls in one function that agree in these fields."""

    caller: int
    callee: Sought
    kind: str  # as in `Site`
    certain: bool
    role: Role
    may_nest: bool  # for a method sought by name: the source suggests a nested structure
    shape: Shape | None  # None once it is known to fit


@dataclass(eq=False)
class Summary:
    path: Path
    functions: list[Function]
    classes: list[Class]
    calls: list[Call]
    variables: dict[str, Binding]
    imports: list[str]
    star_imports: list[str]
    handed_over: list[tuple[str, int]]  # an import, and a function that is passed to it
    registered: list[tuple[str, int]]  # an import, and a function that its `.register` is given
