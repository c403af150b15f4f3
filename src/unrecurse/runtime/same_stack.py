"""Continues a deep call on the same stack, which is much faster than a new greenlet.

The recursion limit is there to keep the C stack from overflowing, but most calls from one Python
function to another take none of that stack. So while it has room for a whole segment of the
costliest levels, the interpreter's count of calls starts again from nothing until the call returns.

A hop takes as long as a hundred small levels, so segments grow longer with the depth, as far as the
C stack could hold them.
"""

from __future__ import annotations

import sys

from unrecurse.runtime import memory
from unrecurse.runtime.gauge import Segment, Stack
from unrecurse.runtime.stack_depth import MOST_ROOM

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Shallower runs would not repay the time that a longer segment, or a large chunk, takes to set up.
_LONGER_FROM = 4000
_CHUNK_FROM = 1500
_FRAMES_PER_CHUNK = 250_000
# Memory is checked only between segments, so each adds at most an eighth to the depth.
_MOST_EXTRA_LEVELS = 4000


def has_room(stack: Stack) -> bool:
    """Whether the next segment may lie on the running stack."""
    if not stack.c_room:
        stack.find_counter()
    # The count of a large stack is above the limit, and is not ours to change.
    if stack.top.greenlet is not None or stack.calls_left[0] > stack.top.most_left:
        return False
    return bool(stack.c_room and stack.c_room.is_ample())


def next_segment(stack: Stack, depth: int, limit: int) -> Segment:
    """For a run that is `depth` calls deep, and must be checked again at `limit`."""
    assert stack.c_room
    if depth < _LONGER_FROM or depth >= limit:
        return Segment(stack.top)
    wanted = MOST_ROOM + min(depth // 8, limit - depth, _MOST_EXTRA_LEVELS)
    length = max(min(wanted, stack.c_room.levels_to_lend()), MOST_ROOM)
    return Segment(stack.top, min(stack.top.limit - length, 0), length)


def call(
    stack: Stack,
    segment: Segment,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    assert stack.c_room and segment.outer
    counter: Any = stack.calls_left
    uncounted, loan = segment.whole - counter[0], 0
    try:
        counter[0] += uncounted
        if segment.length > MOST_ROOM or stack.c_room.needs_loan:
            loan = stack.c_room.lend(segment.length)
        if _chunk_of(segment) > _chunk_of(segment.outer) and _may_map_freely():
            from unrecurse.runtime.large_stack.frame_room import in_passing_chunk

            return in_passing_chunk(function, *args, **kwargs)
        return function(*args, **kwargs)
    finally:
        counter[0] -= uncounted
        del args, kwargs  # A traceback holds this frame, and these may hold its exception.
        if loan:
            stack.c_room.take_back(loan)


def _chunk_of(segment: Segment) -> int:
    return (segment.depth_below - _CHUNK_FROM) // _FRAMES_PER_CHUNK


def _may_map_freely() -> bool:
    return not sys.is_finalizing() and memory.address_space_limit() == memory.UNLIMITED
