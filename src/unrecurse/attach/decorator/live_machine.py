"""Makes a cycle's machine for one hand-over, with the cells and guards of the live members."""

from __future__ import annotations

from types import CellType, FunctionType

from unrecurse.attach.decorator.blueprint import Loaded
from unrecurse.attach.decorator.members import cells_of, has_lost_defaults, look_up

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from unrecurse.attach.decorator.members import Cells, Live

NOBODY = object()  # what a guard compares with in place of a member that cannot be found


def machine_entry(
    loaded: Loaded,
    own: int,
    namespace: dict[str, Any],
    own_cells: Cells,
    found: list[Live | None],
    closures: dict[str, object],
) -> FunctionType:
    """The function that runs member number `own`, which has these globals and cells.

    `closures` keeps what recognises the machine's closures, for later machines with the same cells.
    """
    assert loaded.machine
    cells_by_member = [cells_of(live[0]) if live else {} for live in found]
    cells_by_member[own] = own_cells
    cells = {name: cell for held in cells_by_member for name, cell in held.items()}
    caches: dict[int, object] = {}
    for name, role, number, variable in loaded.blueprint.symbols:
        if role == "closures":
            from unrecurse.runtime.portable.machine import Closures

            cells[name] = CellType(closures.setdefault(name, Closures()))
        elif role != "variable":
            cells[name] = CellType(_value_of(role, found[number], caches))
        elif variable in cells_by_member[number]:
            cells[name] = cells_by_member[number][variable]
    closure = tuple([cells.get(name) or CellType() for name in loaded.machine.co_freevars])
    entries: list[FunctionType] = FunctionType(loaded.machine, namespace, None, None, closure)()
    return entries[own]


class Kept:
    """An entry that is used again for as long as its members' names lead to the same code.

    It holds itself, so that a door can keep it by a weak reference until the next collection.
    """

    __slots__ = ("__weakref__", "_cells", "_itself", "_members", "entry")

    def __init__(self, entry: FunctionType, loaded: Loaded, found: list[Live | None], cells: Cells):
        """`cells` are those of a nested member, whose other definitions need other machines."""
        self.entry = entry
        self._cells = cells
        self._itself: Kept | None = self
        self._members = [
            (member, live, live and live[0].__code__)
            for member, live in zip(loaded.blueprint.members, found, strict=True)
            if member.written
        ]

    def holds_in(self, namespace: dict[str, Any], holders: tuple[FunctionType, ...]) -> bool:
        if self._cells and any(self._cells[k] is not v for k, v in cells_of(*holders).items()):
            return False
        for member, live, code in self._members:
            if (
                not live
                or look_up(member.path, namespace, self._cells) is not live[1]
                or live[0].__code__ is not code
                or has_lost_defaults(live[0], member)
            ):
                self._itself = None
                return False
        return self.entry.__globals__ is namespace


def _value_of(role: str, live: Live | None, caches: dict[int, object]) -> object:
    """What a symbol of the machine stands for. See `lower.plan.Role`."""
    if live is None:
        return NOBODY
    function, visible = live
    if role == "function":
        return function
    if id(visible) not in caches:
        caches[id(visible)] = _opened(visible, function)
    if (cache := caches[id(visible)]) is None:
        return NOBODY
    return visible if role == "cached" else cache if role == "cache" else getattr(cache, role)


def _opened(wrapper: Any, function: FunctionType) -> object | None:
    try:
        from unrecurse.attach.decorator.real_cache import real_cache
    except ImportError:  # some builds of Python lack `ctypes`
        return None
    return real_cache(wrapper, function)
