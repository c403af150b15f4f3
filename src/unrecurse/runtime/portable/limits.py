"""The depth limit of converted source, which only counts levels.

Beside unrecurse itself, `look` is the one in `runtime.budget`, which also measures memory.
"""

from __future__ import annotations

import sys

CONVERTED_LEVELS = 250_000
FIRST_LOOK = 1000
# A loop starts sooner, and runs faster, over this than over a range.
FIRST_TURNS = (None,) * FIRST_LOOK


def first_look(max_depth: int | None) -> int:
    """The depth past which a run first calls `look`."""
    return FIRST_LOOK if max_depth is None or max_depth > FIRST_LOOK else max_depth


def look(depth: int, max_depth: int | None, budget: None) -> tuple[int, None]:
    """Raise RecursionError, or give the depth past which to look again."""
    limit = max_depth or max(CONVERTED_LEVELS, sys.getrecursionlimit())
    if depth > limit:
        raise too_many_levels(limit, is_default=max_depth is None)
    return limit, budget


def too_many_levels(limit: int, is_default: bool) -> RecursionError:
    hint = "; sys.setrecursionlimit allows more" if is_default else ""
    return RecursionError(f"maximum recursion depth exceeded (max_depth={limit}){hint}")
