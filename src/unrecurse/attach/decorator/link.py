"""Makes functions from compiled code, with the live function's own cells and globals."""

from __future__ import annotations

import sys
from _operator import itemgetter
from types import CellType, CodeType, FunctionType

from unrecurse.attach.metadata import copy_metadata
from unrecurse.runtime.portable import HELPER
from unrecurse.runtime.relays import NAMES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

_MACHINE_HELPERS = "unrecurse.runtime.portable.machine"
_DRIVER = "unrecurse.runtime.portable.driver"

NOBODY = object()  # what a guard compares with in place of a member that cannot be found


class Member:
    """A live member of a cycle: its function as written, and what callers call."""

    __slots__ = ("cached", "function", "original")

    def __init__(self, original: FunctionType, function: Any = NOBODY, cached: Any = NOBODY):
        self.original = original
        self.function = function
        self.cached = cached

    def cell(self, variable: str) -> CellType:
        assert self.original.__closure__
        return self.original.__closure__[self.original.__code__.co_freevars.index(variable)]

    def part(self, role: str, is_plain_cache: bool) -> Any:
        if role == "function":
            return self.function
        if self.cached is NOBODY:
            return NOBODY
        cache = self.cached._ur_cache
        if is_plain_cache and (cache.maxsize is not None or cache.typed):
            return NOBODY
        return (
            self.cached if role == "cached" else cache if role == "cache" else getattr(cache, role)
        )


class Blueprint:
    """One decorated function's cycle, as `compiler.decorate` describes it. It is member 0.

    codes: the code that defines its entry, and the code that defines its front.
    members: each one's code as written, the names that lead to it, and whether its cache is a dict.
    symbols: the free variables that stand for members, as in `lower.plan.Symbol`.
    """

    def __init__(self, data: dict[str, Any]):
        self.kind: str = data["kind"]
        self.members = data["members"]
        self.max_depth: int | None = data["max_depth"]
        self.is_cached: bool = data["is_cached"]
        self.tail: bool = data["tail"]
        self._entry, self._front = map(_Maker, data["codes"])
        self._symbols = [symbol[:3] for symbol in data["symbols"] if symbol[1] != "variable"]
        self._variables = [symbol for symbol in data["symbols"] if symbol[1] == "variable"]
        free = set(self._entry.code.co_freevars)
        written, (is_global, names), _ = self.members[0]
        self._own = tuple(free.difference(written.co_freevars))
        # Whether it can be linked at once, and whether its code names nothing but the entry.
        self.is_alone = self.kind == "direct" and not any(code for code, _, _ in self.members[1:])
        self.needs_only_itself = len(self._own) == 1 and data["symbols"] == (
            (self._own[0], "function", 0, ""),
        )
        if self.needs_only_itself:
            given = (*written.co_freevars, *self._own)
            self._arrange = _getter([given.index(name) for name in self._entry.code.co_freevars])
        # The global that it calls itself by, or else the place of that variable in its closure.
        self.name: str | int | None = None
        if data["is_recursive"] and is_global:
            self.name = names[0]
        elif data["is_recursive"] and names[0] in written.co_freevars:
            self.name = written.co_freevars.index(names[0])

    def front(self, original: FunctionType, entry: CellType) -> FunctionType:
        cells = {"_ur_entry": entry}
        cells.update(zip(original.__code__.co_freevars, original.__closure__ or ()))  # noqa: B905
        return self._front.make(original, cells)

    def entry(
        self, members: list[Member | None], dress: Callable[[FunctionType], None] | None = None
    ) -> FunctionType:
        """`dress` completes member 0, where the entry itself is what the user will see."""
        cells = {}
        for name in self._own:
            cells[name] = CellType()
        for member in members:
            if member and (closure := member.original.__closure__):
                cells.update(zip(member.original.__code__.co_freevars, closure))  # noqa: B905
        for name, _, index, variable in self._variables:
            if member := members[index]:
                cells[name] = member.cell(variable)
        assert members[0]
        entry = self._entry.make(members[0].original, cells)
        if dress:
            dress(entry)
        for name, role, index in self._symbols:
            if role == "closures":
                value = _helper(_MACHINE_HELPERS, "Closures")()
            else:
                member = members[index]
                value = member.part(role, self.members[index][2]) if member else NOBODY
            cells[name].cell_contents = value
        return entry

    def entry_alone(self, original: FunctionType) -> FunctionType:
        """`entry`, in half the time, for one that `needs_only_itself`."""
        cell = CellType()
        closure = self._arrange((*(original.__closure__ or ()), cell))
        maker = FunctionType(self._entry.code, original.__globals__, None, None, closure)
        entry: FunctionType = maker()
        copy_metadata(entry, original)
        cell.cell_contents = entry
        return entry

    def driven(self, own: Member) -> Any:
        """Run the entry's steps in the generator driver, also where `own` is called from steps."""
        steps = self.entry([own])
        twin = _helper(_DRIVER + "_generators", "driven")(steps, self.max_depth)
        _helper(_DRIVER + "_calls", "adopt")(own.function, twin)
        return twin


class _Maker:
    def __init__(self, code: CodeType):
        self.code = _with_helpers(code)
        self.closure = _getter(code.co_freevars)

    def make(self, original: FunctionType, cells: dict[str, CellType]) -> FunctionType:
        maker = FunctionType(self.code, original.__globals__, None, None, self.closure(cells))
        made: FunctionType = maker()
        return made


def _getter(keys: Sequence[object]) -> Callable[[Any], tuple[CellType, ...]]:
    if len(keys) > 1:
        return itemgetter(*keys)
    return lambda cells: (cells[keys[0]],) if keys else ()


def _with_helpers(constant: Any) -> Any:
    kind = type(constant)
    if kind is str and constant.startswith(HELPER):
        return _helper(*constant.removeprefix(HELPER).split(":"))
    if kind is CodeType:
        return constant.replace(co_consts=tuple(map(_with_helpers, constant.co_consts)))
    return constant


def _helper(module: str, attribute: str) -> Any:
    if module == "segments":
        return NAMES[attribute]
    __import__(module)
    return getattr(sys.modules[module], attribute)
