"""Finds the live functions of a cycle, at the moment when its machine is needed.

Any function with a member's code will do as that member, if its cells agree with the others'. The
machine's guards see to it that it stands in for no other function: one that is patched, or whose
`__code__` has been replaced, is simply called.
"""

from __future__ import annotations

import sys
from types import CellType, FunctionType

from unrecurse.attach.decorator.blueprint import Loaded, Member, as_written

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from unrecurse.attach.decorator.blueprint import Path

    Cells = dict[str, CellType]
    Live = tuple[FunctionType, Any]  # a member's function, and what callers call: it, or its cache


def find_members(
    loaded: Loaded, own: int, namespace: dict[str, Any], own_cells: Cells, classes: Cells
) -> list[Live | None]:
    """The members that go with member number `own`, which has these globals and cells.

    `classes` has local classes that no cell leads to, by name.
    """
    members = loaded.blueprint.members
    found: list[Live | None] = [None] * len(members)
    # A class's cell and a type parameter's are each member's own. All must agree on the others.
    private = {"__class__", *(variable for _, _, _, variable in loaded.blueprint.symbols)}
    shared = {name: cell for name, cell in own_cells.items() if name not in private}
    missing = [number for number, written in enumerate(loaded.written) if written]

    def recognise(number: int, value: Any) -> bool:
        function = _function_in(value, members[number])
        if (
            function is None
            or function.__globals__ is not namespace
            or as_written(function.__code__) != loaded.written[number]
            or has_lost_defaults(function, members[number])
        ):
            return False
        cells = cells_of(function)
        known = own_cells if number == own else shared
        if any(known.get(name, cell) is not cell for name, cell in cells.items()):
            return False
        found[number] = function, value
        shared.update((name, cell) for name, cell in cells.items() if name not in private)
        missing.remove(number)
        return True

    before = None
    while missing and missing != before:  # a member's cells may lead to further members
        before = missing.copy()
        for number in before:
            recognise(number, look_up(members[number].path, namespace, classes | shared))
    for number in missing.copy():
        if latest := loaded.latest[number]:
            recognise(number, latest())
    return found


def look_up(path: Path, namespace: dict[str, Any], cells: Cells) -> Any:
    """What a member's names lead to, or None."""
    is_global, names = path
    try:
        value = namespace[names[0]] if is_global else cells[names[0]].cell_contents
        for name in names[1:]:
            value = vars(value)[name] if issubclass(type(value), type) else None
    except (KeyError, ValueError):
        return None
    return value.__func__ if type(value) in (classmethod, staticmethod) else value


def cells_of(*functions: FunctionType) -> Cells:
    cells: Cells = {}
    for function in functions:
        if function.__closure__:
            cells.update(zip(function.__code__.co_freevars, function.__closure__, strict=True))
    return cells


def is_cache(value: object) -> bool:
    """By name, as `functools` is slow to import."""
    kind = type(value)
    return kind.__name__ == "_lru_cache_wrapper" and kind.__module__ == "functools"


def function_in_cache(cache: Any) -> FunctionType | None:
    """The function that a cache calls, if `wraps` has not put another in `__wrapped__`."""
    import gc

    function = vars(cache).get("__wrapped__")
    if type(function) is FunctionType and id(function) in map(id, gc.get_referents(cache)):
        return function
    return None


def _function_in(value: Any, member: Member) -> FunctionType | None:
    if member.is_cached:
        return function_in_cache(value) if is_cache(value) and not sys.is_finalizing() else None
    if type(value) is FunctionType and "dispatch" in vars(value) and not sys.is_finalizing():
        from unrecurse.runtime.portable.caches import is_dispatcher

        if is_dispatcher(value):
            value = vars(value)["registry"][object]
    return value if type(value) is FunctionType else None


def has_lost_defaults(function: FunctionType, member: Member) -> bool:
    count, keywords = member.defaults
    if not count and not keywords:
        return False
    given = function.__kwdefaults__ or ()
    return len(function.__defaults__ or ()) < count or any(name not in given for name in keywords)
