"""Makes the function that takes the place of one that is decorated."""

from __future__ import annotations

from types import CellType, CodeType, FunctionType

from unrecurse.attach.checks.safety_net import protect
from unrecurse.attach.decorator.link import Blueprint, Member
from unrecurse.attach.decorator.partners import Linker, remember
from unrecurse.attach.decorator.source import blueprint_of
from unrecurse.attach.metadata import copy_metadata

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_EMPTY = CellType()


def replacement(
    original: FunctionType,
    max_depth: int | None,
    tail: bool,
    cache: Callable[[Any], Any] | None = None,
) -> Any:
    """`cache` puts an opened cache around the result."""
    blueprint = blueprint_of(original, max_depth, tail)
    if not isinstance(blueprint, Blueprint):
        protected = _protected(original, blueprint, max_depth)
        return cache(protected) if cache else protected
    is_ready = blueprint.is_alone and not _is_named_already(blueprint, original)
    if is_ready and blueprint.needs_only_itself and not cache:
        return blueprint.entry_alone(original)
    return _linked(blueprint, Member(original), is_ready, cache)


def _protected(original: FunctionType, checked: CodeType | None, max_depth: int | None) -> Any:
    function = original
    if checked is not None:
        function = FunctionType(checked, original.__globals__, closure=original.__closure__)
        copy_metadata(function, original)
    protected: Any = protect(function, max_depth)
    protected.__wrapped__ = original
    if any(_holds(cell, original) for cell in original.__closure__ or ()):
        # As another decorator's `wrapper.calls += 1` does, it may use its own attributes.
        protected.__dict__ = original.__dict__
    return protected


def _linked(
    blueprint: Blueprint, own: Member, is_ready: bool, cache: Callable[[Any], Any] | None
) -> Any:
    def dress(function: FunctionType) -> None:
        copy_metadata(function, own.original)
        own.function = function
        if cache:
            own.cached = cache(function)

    if is_ready:
        blueprint.entry([own] + [None] * (len(blueprint.members) - 1), dress)
    else:
        entry = CellType()
        dress(blueprint.front(own.original, entry))
        entry.cell_contents = (
            blueprint.driven(own) if blueprint.kind == "driven" else Linker(blueprint, entry, own)
        )
        remember(own.original, own.cached if cache else own.function)
    return own.cached if cache else own.function


def _is_named_already(blueprint: Blueprint, original: FunctionType) -> bool:
    """As in `unrecurse(f)`, where it is not yet known what the function's name will stand for."""
    name, closure = blueprint.name, original.__closure__
    if type(name) is str:
        return original.__globals__.get(name) is original
    return type(name) is int and closure is not None and _holds(closure[name], original)


def _holds(cell: CellType, value: object) -> bool:
    return cell != _EMPTY and cell.cell_contents is value
