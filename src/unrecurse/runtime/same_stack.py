"""Continues a deep call on the same stack, which is much faster than a new greenlet.

The recursion limit is there to keep the C stack from overflowing, but most calls from one Python
function to another take none of that stack. So while it has room for a whole segment of the
costliest levels, the interpreter's count of calls starts again from nothing until the call returns.
"""

from __future__ import annotations

import sys

from unrecurse.runtime import memory
from unrecurse.runtime.gauge import Segment, Stack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# A large chunk for frames takes as long to set up as 300 levels, and holds about 130,000.
_SEGMENTS_BEFORE_A_CHUNK = 4
_SEGMENTS_PER_CHUNK = 320


def has_room(stack: Stack) -> bool:
    """Whether the next segment may lie on the running stack."""
    if not stack.has_c_room:
        stack.find_counter()
    # The count of a large stack is above the limit, and is not ours to change.
    if stack.top.greenlet is not None or stack.calls_left[0] > stack.top.limit:
        return False
    return bool(stack.has_c_room and stack.has_c_room())


def next_segment(stack: Stack) -> Segment:
    return Segment(stack.top)


def call(
    stack: Stack,
    segment: Segment,
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    counter: Any = stack.calls_left
    uncounted = segment.limit - counter[0]
    try:
        counter[0] += uncounted
        if segment.number % _SEGMENTS_PER_CHUNK == _SEGMENTS_BEFORE_A_CHUNK and _may_map_freely():
            from unrecurse.runtime.large_stack.frame_room import in_passing_chunk

            return in_passing_chunk(function, *args, **kwargs)
        return function(*args, **kwargs)
    finally:
        counter[0] -= uncounted
        del args, kwargs  # A traceback holds this frame, and these may hold its exception.


def _may_map_freely() -> bool:
    return not sys.is_finalizing() and memory.address_space_limit() == memory.UNLIMITED
