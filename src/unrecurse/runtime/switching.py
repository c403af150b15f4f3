"""Runs a call on a fresh greenlet. It keeps its caller's context and handled exception."""

from __future__ import annotations

import sys
from contextvars import copy_context

from unrecurse.runtime.budget import Budget
from unrecurse.runtime.collector import current_collection
from unrecurse.runtime.errors import raise_unchanged
from unrecurse.runtime.gauge import Segment, Stack
from unrecurse.runtime.stack_depth import room_left

try:
    from greenlet import GreenletExit, getcurrent, greenlet

    from unrecurse.runtime.scheduler import Scheduler
except ImportError:
    HAVE_GREENLET = False
else:
    HAVE_GREENLET = True

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

FRAMES_TO_SWITCH = 5


def refusal(segment: Segment) -> str | None:
    """Why no switch is allowed here, if it is not."""
    if not HAVE_GREENLET:
        return "greenlet cannot be imported"
    # These tie thread-locals and locks to the current greenlet, so a segment would not see them.
    gevent = sys.modules.get("gevent.monkey")
    if gevent is not None and gevent.is_anything_patched():
        return "gevent has patched this process"
    eventlet = sys.modules.get("eventlet.patcher")
    if eventlet is not None and eventlet.already_patched:
        return "eventlet has patched this process"
    current = getcurrent()
    if current is not segment.greenlet and (segment.outer or current.parent is not None):
        return "it is running in another library's greenlet"
    return None


def call_on_new_segment(
    stack: Stack,
    max_depth: int | None,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    outer = stack.top
    handled = sys.exception()
    exits: list[BaseException] = []

    def run() -> Any:
        try:
            if handled is None:
                return function(*args, **kwargs)
            traceback = handled.__traceback__
            try:
                # The only way to make it the exception that is being handled here as well.
                raise handled
            except BaseException:
                BaseException.with_traceback(handled, traceback)
                return function(*args, **kwargs)
        except GreenletExit as error:
            exits.append(error)  # greenlet would turn it into a value

    fresh = greenlet(run)
    copy_context()  # gives a thread that has no context yet one to share
    fresh.gr_context = getcurrent().gr_context
    # The collector keeps list heads on the C stack, so its segment must stay where it is.
    collection = current_collection()
    shared = outer.scheduler if collection is None or collection is outer.collection else None
    scheduler = shared or Scheduler(_depth_in(outer) + FRAMES_TO_SWITCH)
    segment = Segment(outer, scheduler.base)
    segment.greenlet = fresh
    segment.collection = collection
    segment.scheduler = scheduler
    segment.max_depth = max(outer.max_depth, max_depth or 0)
    segment.budget = outer.budget or Budget()
    outer.outgrown = True
    try:
        stack.top = segment
        stack.grant(0)
        result = _run_to_the_end(fresh, scheduler)
    finally:
        stack.top = outer
        stack.grant(0)
        # A traceback holds this frame, and these may hold its exception.
        handled, args, kwargs = None, (), {}
        if not fresh:
            fresh.gr_context = None
        if shared is None:
            scheduler.stop()
    if exits:
        raise_unchanged(exits)
    if not segment.outgrown:
        outer.note_brief_hop()
    return result


def _depth_in(segment: Segment) -> int:
    """The depth that the interpreter has counted, in the running segment."""
    return segment.limit - room_left(segment.limit - segment.base)


def _run_to_the_end(fresh: greenlet, scheduler: Scheduler) -> Any:
    """Run `fresh`, and pass on to it what other code sends or throws to the waiting greenlet."""
    resume: Callable[[Any], Any] = scheduler.start
    box: list[Any] = [fresh]
    while True:
        try:
            box.append(resume(box.pop()))
        except BaseException as error:
            if not fresh:
                raise
            box.append(error)
            resume = fresh.throw
        else:
            if not fresh:
                return box.pop()
            resume = fresh.switch
