"""Measures the running stack without overflowing it. A greenlet sees only its own frames."""

import sys
from types import FrameType

# Python 3.11 also charges calls inside C to the recursion limit, so counting frames is not enough.
C_CALLS_COUNT = sys.version_info < (3, 12) and sys.implementation.name == "cpython"

# From 3.13 a call of a class may push a second frame under `__init__`, which counts but is hidden.
CONSTRUCTORS_COUNT_TWICE = sys.version_info >= (3, 13)

# However high the limit is set, a stack is planned as if it were this, because the C stack does
# not grow with the limit. The first releases of 3.12 allow very little recursion in C.
MOST_ROOM = 500 if (3, 12) <= sys.version_info < (3, 12, 3) else 1000

_nests: list[tuple[object, ...]] = []


def is_past(edge: int, spare: int) -> bool:
    """Whether more than `edge` levels are in use, which leaves room for fewer than `spare`."""
    try:
        frame: FrameType | None = sys._getframe(edge // 2 if CONSTRUCTORS_COUNT_TWICE else edge)
    except ValueError:
        return C_CALLS_COUNT and not has_room(spare)
    if not CONSTRUCTORS_COUNT_TWICE:
        return True
    # Counting is slow, and matters only where constructors are a good part of the stack.
    for _ in range(4):
        if frame is None:
            return False
        if frame.f_code.co_name == "__init__":
            return frames_in_use(edge + 1) > edge
        frame = frame.f_back
    try:
        sys._getframe(edge)
    except ValueError:
        return False
    return True


def frames_in_use(most: int) -> int:
    """Counting stops at `most`, since a large stack may hold millions."""
    frames = 0
    frame = sys._getframe().f_back
    while frame is not None and frames < most:
        frames += 2 if CONSTRUCTORS_COUNT_TWICE and frame.f_code.co_name == "__init__" else 1
        frame = frame.f_back
    return frames


def has_room(levels: int) -> bool:
    """Whether `levels` more calls fit, where C calls count. `isinstance` recurses on tuples."""
    if not _nests:
        nests: list[tuple[object, ...]] = [()]
        for _ in range(MOST_ROOM):
            nests.append((nests[-1],))
        _nests[:] = nests
    try:
        isinstance(None, _nests[levels])  # type: ignore[arg-type]
    except RecursionError:
        return False
    return True


def room_left(room: int) -> int:
    """How many more calls fit on a stack that had `room` for that many when it was empty."""
    left = max(room - frames_in_use(room), 0)
    if C_CALLS_COUNT and not has_room(min(left, MOST_ROOM)):
        left, too_many = 0, min(left, MOST_ROOM)
        while too_many - left > 1:
            middle = (left + too_many) // 2
            left, too_many = (middle, too_many) if has_room(middle) else (left, middle)
    return left
