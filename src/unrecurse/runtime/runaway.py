"""Ends a recursion through segments that would otherwise take all the memory there is."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType, TracebackType

    from unrecurse.runtime.gauge import Segment

    Census = dict[int, int]  # live activations, by the id of their code

# A level is one activation of one function, and costs 1 to 2 KB on most paths through C.
DEFAULT_LEVELS = 550_000
FRAMES_PER_LEVEL = 6
# On a few it costs far more: 6 KB through a sort key.
DEFAULT_SAVED_BYTES = 1_400_000_000
FRAMES_SHOWN = 12
MARK = "_unrecurse_runaway"


def check_depth(segment: Segment, frame: FrameType, max_depth: int | None) -> None:
    """Raise RecursionError if the function running in `frame` may go no deeper."""
    limit = limit_for(segment, max_depth)
    if limit == DEFAULT_LEVELS and max_depth is None and segment.saved_bytes > DEFAULT_SAVED_BYTES:
        raise runaway_error(max(_census_below(segment).values()))
    if (segment.number + 1) * segment.limit <= limit:
        return
    census = _count(frame, _census_below(segment))
    if max_depth is None:
        exceeded = max(census.values()) > limit or sum(census.values()) > limit * FRAMES_PER_LEVEL
    else:
        exceeded = census[id(frame.f_code)] > limit
    if exceeded:
        raise runaway_error(limit)


def limit_for(segment: Segment, max_depth: int | None) -> int:
    if max_depth is None:
        return max(DEFAULT_LEVELS, segment.limit, segment.max_depth)
    return max_depth


def shorten(error: BaseException) -> None:
    """Keep only the innermost frames of a runaway's traceback, which would fill the memory too."""
    if is_runaway(error):
        entries = []
        entry = error.__traceback__
        while entry is not None:
            entries.append(entry)
            entry = entry.tb_next
        if len(entries) > FRAMES_SHOWN:
            error.__traceback__ = entries[-FRAMES_SHOWN]


def is_runaway(error: BaseException) -> bool:
    return type(error) is RecursionError and hasattr(error, MARK)


def runaway_error(limit: int) -> RecursionError:
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = _print_shortened
    runaway = RecursionError(
        f"maximum recursion depth exceeded: more than max_depth={limit} levels; look for a missing"
        " base case or cyclic data, or allow more with @unrecurse(max_depth=...)"
    )
    setattr(runaway, MARK, True)
    return runaway


def _census_below(segment: Segment) -> Census:
    """Count the frames of the suspended segments, each of them once however often it is asked."""
    uncounted = []
    while segment.census is None and segment.outer is not None:
        uncounted.append(segment)
        segment = segment.outer
    census = segment.census or {}
    for segment in reversed(uncounted):
        assert segment.greenlet is not None and segment.greenlet.parent is not None
        census = segment.census = _count(segment.greenlet.parent.gr_frame, census)
    return census


def _count(frame: FrameType | None, below: Census) -> Census:
    census = below.copy()
    while frame is not None:
        code = id(frame.f_code)
        census[code] = census.get(code, 0) + 1
        frame = frame.f_back
    return census


def _print_shortened(
    kind: type[BaseException], error: BaseException, traceback: TracebackType | None
) -> None:
    # No code of ours need run while the error climbs the thread's first segment.
    shorten(error)
    sys.__excepthook__(kind, error, error.__traceback__ if is_runaway(error) else traceback)
