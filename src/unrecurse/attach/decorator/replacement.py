"""Makes the function that takes the place of one that is decorated."""

from __future__ import annotations

from types import CellType, FunctionType

from unrecurse.attach.checks.safety_net import protect
from unrecurse.attach.decorator import ways
from unrecurse.attach.decorator.blueprint import as_written
from unrecurse.attach.decorator.door import front_for
from unrecurse.attach.decorator.members import function_in_cache
from unrecurse.attach.decorator.source import compiled_form

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Maker = Callable[[FunctionType], FunctionType]

_EMPTY = CellType()


def front_maker(original: FunctionType, max_depth: int | None, tail: bool) -> Maker | None:
    """What gives a front to a function with this code, if each comes straight from its `def`."""
    code = original.__code__
    if found := compiled_form(original, as_written(code), max_depth, tail):
        loaded, number = found
        member = loaded.blueprint.members[number]
        is_unseen = member.is_innermost and code == loaded.written[number]
        if member.front and is_unseen and not loaded.blueprint.needs_wrapper:
            return front_for(code, loaded, number).in_place_of
    return None


def replacement(original: FunctionType, max_depth: int | None, tail: bool) -> FunctionType:
    if maker := front_maker(original, max_depth, tail):
        return maker(original)
    code = original.__code__
    found = compiled_form(original, as_written(code), max_depth, tail)
    if found is None:
        return _wrapped(original, original, max_depth)
    loaded, number = found
    blueprint, member = loaded.blueprint, loaded.blueprint.members[number]
    if not member.front:
        return _wrapped(original, original, max_depth) if blueprint.needs_wrapper else original
    front = front_for(code, loaded, number)
    if blueprint.needs_wrapper:
        return _wrapped(front.copy_of(original), original, max_depth)
    if member.has_other_decorators:
        front.put_in(original, original)
        return original
    # Other code may hold the original, and its recursive calls may go on naming it.
    if blueprint.starts_plain:
        front.put_in(original, original)
    copy = front.copy_of(original)
    copy.__dict__ = original.__dict__
    front.door.welcome(copy, copy)
    return copy


def cached_replacement(cached: Any, max_depth: int | None, tail: bool) -> Any:
    """The cache stays, with its entries, and the function inside it gets a front."""
    function = function_in_cache(cached)
    if function is None:
        return _around_cache(cached, max_depth)
    found = compiled_form(function, as_written(function.__code__), max_depth, tail)
    if found is None or found[0].blueprint.needs_wrapper:
        return _around_cache(cached, max_depth)
    loaded, number = found
    if loaded.blueprint.members[number].front:
        front_for(function.__code__, loaded, number).put_in(function, cached)
    return cached


def is_compiled(function: FunctionType, max_depth: int | None) -> bool:
    """Whether the decorator would give the function a machine or a driver."""
    found = compiled_form(function, as_written(function.__code__), max_depth, False)
    return bool(found and (found[0].machine or found[0].blueprint.members[found[1]].steps))


def _wrapped(function: FunctionType, original: FunctionType, max_depth: int | None) -> FunctionType:
    ways.note(original.__qualname__, "segments")
    wrapper = protect(function, max_depth)
    if any(
        cell != _EMPTY and cell.cell_contents is original for cell in original.__closure__ or ()
    ):
        # As another decorator's `wrapper.calls += 1` does, it may use its own attributes.
        wrapper.__dict__ = original.__dict__
    else:
        wrapper.__dict__ = {**original.__dict__, "__wrapped__": original}
    return wrapper


def _around_cache(cached: Any, max_depth: int | None) -> Any:
    """For a cache whose function cannot have a front, as where it has no source."""
    from functools import update_wrapper

    def through(*args: Any, **kwargs: Any) -> Any:
        return cached(*args, **kwargs)

    around: Any = update_wrapper(through, cached)
    vars(around).update(cache_info=cached.cache_info, cache_clear=cached.cache_clear)
    wrapper = protect(around, max_depth)
    vars(wrapper)["__wrapped__"] = cached.__wrapped__
    return wrapper
