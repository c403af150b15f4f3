"""Ends a runaway through segments. A level is one activation of one function."""

from __future__ import annotations

import sys

from unrecurse.runtime import budget
from unrecurse.runtime.runaway import out_of_levels

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

    from unrecurse.runtime.gauge import Census, Segment

DEFAULT_LEVELS = 550_000
FRAMES_PER_LEVEL = 6


def check_depth(segment: Segment, depth: int, frame: FrameType, max_depth: int | None) -> None:
    """Raise RecursionError if the function running in `frame` may go no deeper.

    `depth` counts the calls of all functions in all segments.
    """
    if shared := budget.segments.budget:
        shared.check(depth, max_depth or segment.max_depth or None, sys.exception())
    limit = limit_for(segment, max_depth)
    if depth <= limit:
        return
    census = _count(frame, segment, _census_below(segment))
    if max_depth is None:
        exceeded = max(census.values()) > limit or sum(census.values()) > limit * FRAMES_PER_LEVEL
    else:
        exceeded = census[id(frame.f_code)] > limit
    if exceeded:
        raise out_of_levels(limit)


def limit_for(segment: Segment, max_depth: int | None) -> int:
    if max_depth is None:
        return max(budget.process_max_depth or DEFAULT_LEVELS, segment.limit, segment.max_depth)
    return max_depth


def _census_below(segment: Segment) -> Census:
    """Count the frames of the suspended segments, each of them once however often it is asked."""
    uncounted = []
    while segment.census is None and segment.outer is not None:
        uncounted.append(segment)
        segment = segment.outer
    census = segment.census or {}
    for segment in reversed(uncounted):
        assert segment.outer
        census = segment.census = _count(segment.opened_by, segment.outer, census)
    return census


def _count(frame: FrameType | None, segment: Segment, below: Census) -> Census:
    """Add the frames of `segment`, from its last one outwards."""
    census = below.copy()
    while frame is not None and frame is not segment.opened_by:
        code = id(frame.f_code)
        census[code] = census.get(code, 0) + 1
        frame = frame.f_back
    return census
