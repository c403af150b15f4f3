"""Continues a call on a new segment, if the depth limit and the surroundings allow it."""

from __future__ import annotations

import sys
from types import FunctionType

from unrecurse.runtime import budget, memory, same_stack
from unrecurse.runtime.gauge import Stack, current_stack
from unrecurse.runtime.large_stack import this_thread
from unrecurse.runtime.portable.tracebacks import cut_chain
from unrecurse.runtime.runaway import shorten
from unrecurse.runtime.segment_limit import check_depth, limit_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

_WHY_NOT = "; unrecurse could not continue on a new stack segment, because "
# Where no switch is allowed each look costs a frame, and only serves to explain the error.
_CREDIT_WITHOUT_SEGMENTS = 100
_GO_BETWEENS = {
    f"unrecurse.runtime.{name}"
    for name in (
        "delegation",
        "depth_check",
        "errors",
        "hopping",
        "large_stack.frame_room",
        "same_stack",
        "segments",
        "switching",
    )
}


def call_with_room(
    function: Callable[..., Any], max_depth: int | None, /, *args: Any, **kwargs: Any
) -> Any:
    """Call `function` on a new segment, or on this one where no switch is allowed.

    `max_depth` is the user's limit on activations of the caller, or None for the default.
    """
    stack = current_stack()
    stack.grant(_CREDIT_WITHOUT_SEGMENTS)
    refusal: str | None = None
    switching = None
    stays = max_depth is None and this_thread.is_large and stack.top.greenlet is None
    if stays:
        pass  # only a segment could count levels, and nobody has asked for that
    elif sys.is_finalizing():  # greenlet may be gone, and nothing can be imported
        refusal = "the interpreter is shutting down"
    elif stack in _importing:
        refusal = "it was importing the code that switches"
    # The step of a generator is no function, and needs a whole segment for the chain below it.
    elif type(function) is not FunctionType or not may_stay_on(stack):
        try:
            switching = _switching or import_ahead()
        except RecursionError:
            refusal = "the stack was too full to import the code that switches"
        else:
            refusal = switching.refusal(stack.top)
    try:
        if stays or refusal:
            return function(*args, **kwargs)
        outer, frame = stack.top, _checked_frame()
        depth = outer.depth_below + outer.used()
        check_depth(outer, depth, frame, max_depth)
        if switching:
            segment = switching.next_segment(stack)
        else:
            segment = same_stack.next_segment(stack, depth, limit_for(outer, max_depth))
        segment.opened_by, segment.depth_below = frame, depth
        segment.max_depth = max(outer.max_depth, max_depth or 0)
        shared = budget.segments.budget
        try:
            budget.segments.budget = shared or budget.Budget()
            stack.top = segment
            stack.grant(0)
            result = (switching or same_stack).call(stack, segment, function, args, kwargs)
        finally:
            stack.top, budget.segments.budget = outer, shared
            stack.grant(0)
        outer.note_hop(segment)
        return result
    except Exception as error:
        shorten(error)
        if not stays:
            cut_chain(error)
        is_overflow = isinstance(error, RecursionError) and len(error.args) == 1
        if refusal and is_overflow and _WHY_NOT not in str(error):
            error.args = (f"{error}{_WHY_NOT}{refusal}",)
        raise
    finally:
        del args, kwargs  # A traceback holds this frame, and these may hold its exception.


def may_stay_on(stack: Stack) -> bool:
    """Whether the next segment needs no greenlet. All greenlets of a thread share its `Stack`."""
    if not same_stack.has_room(stack):
        return False
    if sys.modules.get("greenlet") is None:
        return True
    return stack not in _importing and not (_switching or import_ahead()).refusal(stack.top)


_switching: Any = None
_importing: set[Stack] = set()  # an import runs other people's code, which may hold checks


def import_ahead() -> Any:
    """Import all that hopping needs. A program that stays shallow never pays for this."""
    global _switching
    stack = current_stack()
    try:
        _importing.add(stack)
        from unrecurse.runtime import switching

        memory.in_use()
    finally:
        _importing.discard(stack)
    _switching = switching
    return switching


def is_go_between(frame: FrameType) -> bool:
    """Whether the frame only carries a call from one segment to the next."""
    name = frame.f_globals.get("__name__")
    return type(name) is str and name in _GO_BETWEENS


def _checked_frame() -> FrameType:
    """The frame whose depth check led here."""
    frame = sys._getframe(2)
    while frame.f_back and is_go_between(frame):
        frame = frame.f_back
    return frame
