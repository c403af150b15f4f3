"""Makes functions from compiled code, with the live function's own cells and globals."""

from __future__ import annotations

import sys
from _operator import itemgetter
from types import CellType, CodeType, FunctionType

from unrecurse.runtime.relays import NAMES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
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
        return self.cached if role == "cached" else cache if role == "cache" else cache.table


class Blueprint:
    """One decorated function's cycle. Member 0 is that function, and function 0 is its entry.

    members: each one's code as written, the names that lead to it, and whether its cache is a dict.
    symbols: the free variables that stand for members, as in `lower.plan.Symbol`.
    helpers: those that stand for our runtime, each with its module and attribute.
    driven: the one for the generator driver's entry, where function 1 is its steps.
    """

    def __init__(self, data: dict[str, Any]):
        self.members = data["members"]
        self.forwarder: CodeType = data["forwarder"]
        self.driven: str = data["driven"]
        self.max_depth: int = data["max_depth"]
        self.functions = [(name, code, _closure_getter(code)) for name, code in data["functions"]]
        self.shared = {name: CellType(_helper(*source)) for name, *source in data["helpers"]}
        self.shared["_ur_LEVELS"] = CellType(range(self.max_depth + 1))
        free = {name for _, code in data["functions"] for name in code.co_freevars}
        self.own = tuple(free.difference(self.shared, self.members[0][0].co_freevars))
        symbols = [symbol for symbol in data["symbols"] if symbol[0] in free]
        self.symbols = [symbol[:3] for symbol in symbols if symbol[1] != "variable"]
        self.variables = [
            (name, index, variable) for name, _, index, variable in symbols if variable
        ]
        self.has_partners = any(code for code, _, _ in self.members[1:])

    def link(
        self, members: list[Member | None], wrap: Callable[[FunctionType], Member] | None = None
    ) -> FunctionType:
        """Give the entry. `wrap` makes member 0 from it, unless that is complete already."""
        cells = self.shared.copy()
        for name in self.own:
            cells[name] = CellType()
        for member in members:
            if member and (closure := member.original.__closure__):
                cells.update(zip(member.original.__code__.co_freevars, closure))  # noqa: B905
        for name, index, variable in self.variables:
            if member := members[index]:
                cells[name] = member.cell(variable)
        assert members[0]
        namespace, made = members[0].original.__globals__, []
        for name, code, closure_from in self.functions:
            made.append(function := FunctionType(code, namespace, None, None, closure_from(cells)))
            if name in cells:
                cells[name].cell_contents = function
        own = members[0] = wrap(made[0]) if wrap else members[0]
        for name, role, index in self.symbols:
            member = members[index]
            if role == "closures":
                cells[name].cell_contents = _helper(_MACHINE_HELPERS, "Closures")()
            else:
                plain = self.members[index][2]
                cells[name].cell_contents = member.part(role, plain) if member else NOBODY
        if self.driven:
            twin = _helper(_DRIVER + "_generators", "driven")(made[1], self.max_depth)
            _helper(_DRIVER, "adopt")(own.function, twin)
            cells[self.driven].cell_contents = twin
        return made[0]


def _closure_getter(code: CodeType) -> Callable[[dict[str, CellType]], Any]:
    names = code.co_freevars
    return itemgetter(*names) if len(names) > 1 else lambda cells: tuple(cells[n] for n in names)


def _helper(module: str, attribute: str) -> Any:
    if not module:
        return NAMES[attribute]
    __import__(module)
    return getattr(sys.modules[module], attribute)
