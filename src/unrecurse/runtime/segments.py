"""Stack segments: when the stack is crowded, a call continues on a fresh greenlet."""

from __future__ import annotations

import sys
from types import GeneratorType

from unrecurse.runtime.gauge import crowded, gauge
from unrecurse.runtime.hopping import call_with_room

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, ParamSpec, TypeVar

    Parameters = ParamSpec("Parameters")
    Result = TypeVar("Result")


def hop(
    function: Callable[..., Result], max_depth: int | None, /, *args: Any, **kwargs: Any
) -> Result:
    """Call `function` with room to go on. `max_depth` is the user's, or None for the default."""
    try:
        result: Any = call_with_room(function, max_depth, *args, **kwargs)
    finally:
        del args, kwargs  # A traceback holds this frame, and these may hold its exception.
    if type(result) is GeneratorType and _is_unstarted_expression(result):
        # `return (x for child in children for x in walk(child))` recurses only when it is read,
        # so it needs a bridge. Swapping one in is safe if nobody else holds the generator.
        unshared = object()
        if _same_reference_count(result, unshared):
            from unrecurse.runtime.delegation import stand_in

            result = stand_in(result, max_depth)
    return result  # type: ignore[no-any-return]


def any_depth(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Make a recursive function of our own stack-safe. It must not be a generator."""

    def checked(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        if () not in gauge.calls and crowded():
            return hop(function, None, *args, **kwargs)
        return function(*args, **kwargs)

    # Not `functools.wraps`, which is slow to import.
    for name in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(checked, name, getattr(function, name, None))
    vars(checked)["__wrapped__"] = function
    return checked


def _is_unstarted_expression(generator: GeneratorType[Any, Any, Any]) -> bool:
    return generator.gi_code.co_name == "<genexpr>" and not generator.gi_suspended


def _same_reference_count(*values: object) -> bool:
    return hasattr(sys, "getrefcount") and len(set(map(sys.getrefcount, values))) == 1
