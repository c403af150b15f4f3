"""Stack segments: when the stack is crowded, a call continues on a fresh greenlet.

Checked code starts with `if TEST: return _ur_hop(function, max_depth, *arguments)`, where
`_ur_NAME` stands for NAME in this module.
"""

from __future__ import annotations

import sys
from builtins import next  # noqa: UP029 - exported, as a module may give the name another meaning
from types import GeneratorType

from unrecurse.runtime.gauge import crowded, current_stack, gauge, native_levels
from unrecurse.runtime.runaway import check_depth, shorten

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any, ParamSpec, TypeVar

    Parameters = ParamSpec("Parameters")
    Result = TypeVar("Result")

__all__ = [
    "CALL_TEST",
    "any_depth",
    "crowded",
    "gauge",
    "hop",
    "native_levels",
    "next",
    "shorten",
]

CALL_TEST = "_ur_next(_ur_gauge.calls, True) and _ur_crowded()"

_WHY_NOT = "; unrecurse could not continue on a new stack segment, because "
# Where no switch is allowed each look costs a frame, and only serves to explain the error.
_CREDIT_WITHOUT_SEGMENTS = (False,) * 100


def hop(
    function: Callable[..., Result], max_depth: int | None, /, *args: Any, **kwargs: Any
) -> Result:
    """Call `function` on a new segment, or on this one where no switch is allowed.

    `max_depth` is the user's limit on activations of the caller, or None for the default.
    """
    stack = current_stack()
    # Importing runs other people's code, which may hold checks: they must not come back here.
    stack.grant(_CREDIT_WITHOUT_SEGMENTS, _CREDIT_WITHOUT_SEGMENTS)
    if sys.is_finalizing():  # greenlet may be gone, and nothing can be imported
        refusal = "the interpreter is shutting down"
    else:
        switching = _switching or _import_switching()
        refusal = switching.refusal(stack.top)
    try:
        if refusal:
            return function(*args, **kwargs)
        check_depth(stack.top, _checked_frame(), max_depth)
        result: Any = switching.call_on_new_segment(stack, max_depth, function, args, kwargs)
    except RecursionError as error:
        shorten(error)
        if refusal and len(error.args) == 1 and _WHY_NOT not in str(error):
            error.args = (f"{error}{_WHY_NOT}{refusal}",)
        raise
    finally:
        del args, kwargs  # A traceback holds this frame, and these may hold its exception.
    if type(result) is GeneratorType and _is_unstarted_expression(result):
        # `return (x for child in children for x in walk(child))` does its recursing later. A
        # relay may stand for the generator if no one else has a reference to it.
        unshared = object()
        if _same_reference_count(result, unshared):
            from unrecurse.runtime.delegation import stand_in

            result = stand_in(result, max_depth)
    return result  # type: ignore[no-any-return]


def any_depth(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Make a recursive function of our own stack-safe. It must not be a generator."""

    def checked(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        if next(gauge.entries, True) and crowded():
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


_switching: Any = None


def _import_switching() -> Any:
    global _switching
    from unrecurse.runtime import switching

    _switching = switching
    return switching


def _checked_frame() -> FrameType:
    """The frame that asked for the hop, directly or through a relay."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__") == "unrecurse.runtime.delegation":
        frame = frame.f_back
    return frame
