"""Links a function on its first call, when the other members of its cycle have been defined.

Any function with a member's code will do as that member, if its cells agree with the others':
the guards see to it that the machine stands in for no other.
"""

from __future__ import annotations

import sys
from _weakref import ref
from types import CellType, CodeType, FunctionType

from unrecurse.attach.checks.safety_net import FILENAME
from unrecurse.attach.decorator.link import NOBODY, Blueprint, Member
from unrecurse.runtime.portable import PREFIX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ATTEMPTS = 16  # the calls during which a missing partner is looked for again

# What was last decorated at each place, for the partners that no name leads to.
_latest: dict[tuple[str, int, str], ref[Any]] = {}


def remember(original: FunctionType, visible: Any) -> None:
    _latest[_place(original.__code__)] = ref(visible)


def _place(code: CodeType) -> tuple[str, int, str]:
    return code.co_filename, code.co_firstlineno, code.co_qualname


class Linker:
    """Stands in the forwarder's cell until it has put the real entry there."""

    def __init__(self, blueprint: Blueprint, cell: CellType, own: Member):
        self.blueprint = blueprint
        self.cell = cell
        self.own = own
        self.attempts = 0

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.entry()(*args, **kwargs)

    def __reduce__(self) -> Any:
        return next, (iter([self.entry()]),)

    def entry(self) -> FunctionType:
        members = self._members()
        entry = self.blueprint.entry(members)
        # Under `tail` it never gives up, as an ordinary call of a partner would bring a limit.
        self.attempts += not self.blueprint.tail
        wanted = zip(members, self.blueprint.members, strict=True)
        if self.attempts >= _ATTEMPTS or all(found or not code for found, (code, _, _) in wanted):
            self.cell.cell_contents = entry
        return entry

    def _members(self) -> list[Member | None]:
        described = self.blueprint.members
        members: list[Member | None] = [None] * len(described)
        cells = _cells(self.own.original)
        # After `g = unrecurse(f)` the recursive calls still name the function as written.
        named = self._recognise(
            look_up(self.own.original, described[0][1], cells), described[0][0], cells
        )
        is_own = named is not None and named.original is self.own.original
        members[0] = named if is_own else self.own
        for by_name in (*[True] * len(described), False):
            for index, (code, path, _) in enumerate(described):
                if code and not members[index]:
                    value = (
                        look_up(self.own.original, path, cells)
                        if by_name
                        else _latest.get(_place(code), type(None))()
                    )
                    if found := self._recognise(value, code, cells):
                        members[index] = found
                        cells.update(_cells(found.original))
        return members

    def _recognise(self, value: Any, code: CodeType, cells: dict[str, CellType]) -> Member | None:
        if type(value) is not FunctionType:
            return None
        cached = NOBODY
        if "_ur_cache" in vars(value) or "dispatch" in vars(value):
            if sys.is_finalizing():
                return None  # nothing can be imported
            from unrecurse.runtime.portable.caches import cache_of, is_dispatcher

            if cache := cache_of(value):
                cached, value = value, cache.function
            elif is_dispatcher(value):
                value = vars(value)["registry"][object]
        if type(value) is not FunctionType:
            return None
        original = original_of(value) or value
        if original.__code__ != code:
            return None
        if original.__globals__ is not self.own.original.__globals__:
            return None
        if any(cells.get(name, cell) is not cell for name, cell in _cells(original).items()):
            return None
        return Member(original, value, cached)


def look_up(
    near: FunctionType, path: tuple[bool, tuple[str, ...]], cells: dict[str, CellType] | None = None
) -> Any:
    """What a member's names lead to, from the globals of a function or from these cells."""
    is_global, (first, *rest) = path
    try:
        value = (
            near.__globals__[first] if is_global else (cells or _cells(near))[first].cell_contents
        )
        for name in rest:
            value = vars(value)[name] if isinstance(value, type) else None
    except (KeyError, ValueError):
        return None
    return value.__func__ if type(value) in (classmethod, staticmethod) else value


def original_of(function: FunctionType) -> FunctionType | None:
    """What a function of our making stands for. `wraps` may have put another in `__wrapped__`."""
    code, wrapped = function.__code__, vars(function).get("__wrapped__")
    if "_ur_function" in code.co_freevars and code.co_filename == FILENAME:
        wrapped = Member(function).cell("_ur_function").cell_contents
    elif type(wrapped) is not FunctionType or _place(wrapped.__code__) != _place(code):
        return None
    is_ours = any(name.startswith(PREFIX) for name in code.co_freevars)
    return wrapped if is_ours else None


def _cells(function: FunctionType) -> dict[str, CellType]:
    """The cells that members share: a class's and a type parameter's are each member's own."""
    pairs = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    own = {"__class__", *(p.__name__ for p in getattr(function, "__type_params__", ()))}
    return {name: cell for name, cell in pairs if name not in own}
