"""Runs a call on a fresh greenlet. It keeps its caller's context and handled exception."""

from __future__ import annotations

import sys
from contextvars import copy_context

from unrecurse.runtime.collector import current_collection
from unrecurse.runtime.errors import raise_unchanged
from unrecurse.runtime.gauge import Segment, Stack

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

FRAMES_TO_SWITCH = 6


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
    is_ours = current.parent is None if segment.greenlet is None else current is segment.greenlet
    if not is_ours:
        return "it is running in another library's greenlet"
    return None


def next_segment(stack: Stack) -> Segment:
    outer = stack.top
    # The collector keeps list heads on the C stack, so its segment must stay where it is.
    collection = current_collection()
    shared = outer.scheduler if collection is None or collection is outer.collection else None
    scheduler = shared or Scheduler(stack.counted() + FRAMES_TO_SWITCH)
    segment = Segment(outer, scheduler.base)
    segment.collection, segment.scheduler = collection, scheduler
    return segment


def call(
    stack: Stack,
    segment: Segment,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    outer, scheduler = segment.outer, segment.scheduler
    assert outer and scheduler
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
    segment.greenlet = fresh
    try:
        result = _run_to_the_end(fresh, scheduler)
    finally:
        # A traceback holds this frame, and these may hold its exception.
        handled, args, kwargs = None, (), {}
        if not fresh:
            fresh.gr_context = None
        if scheduler is not outer.scheduler:
            scheduler.stop()
    if exits:
        raise_unchanged(exits)
    return result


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
