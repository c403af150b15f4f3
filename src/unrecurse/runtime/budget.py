"""Ends a runaway recursion by its depth or by its memory, whichever runs out first.

Counting levels is not enough, since each may hold a list that grows. A run that stays within the
interpreter's own limit is never measured, so whatever plain Python can run is not refused.
"""

from __future__ import annotations

import gc
import sys
from _thread import _local
from time import perf_counter

from unrecurse.runtime import memory
from unrecurse.runtime.runaway import out_of_handlers, out_of_levels, out_of_memory

DEFAULT_LEVELS = 6_000_000
DEFAULT_GROWTH = 1 << 30
# On a large stack every level will also need a traceback entry, which is counted in advance. The
# budget is a little higher there, so that 200,000 of the costliest levels through C still fit.
TRACEBACK_BYTES = 256
LARGE_STACK_SHARE = 1.2
MOST_LEVELS_UNSEEN = 1024
# Reading the memory in use costs as much as 200 levels, and little can be filled in this time.
SECONDS_UNSEEN = 0.002
# Finding the limits means reading several files, which is not worth it for less than this.
SMALL_GROWTH = 4 << 20
# Each `raise` walks the chain of exceptions being handled, so time grows as its length squared.
DEFAULT_HANDLERS = 40_000
VERY_DEEP = 1_000_000

process_max_depth: int | None = None  # from `unrecurse run --max-depth`


class Budget:
    """The memory that one run may take. An explicit `max_depth` lifts the defaults."""

    __slots__ = ("_allowed", "_on_large_stack", "_seen_at", "_start", "deepest")

    def __init__(self, on_large_stack: bool = False, within: Budget | None = None) -> None:
        """A machine that starts on a segment goes on `within` the budget of that run."""
        self._on_large_stack = on_large_stack
        self.deepest = 0
        self._seen_at = perf_counter()
        self._start: tuple[int, int] | None = within._start if within else None
        self._allowed: tuple[int, int] | None = None  # half the room that the limits leave

    def check(self, depth: int, max_depth: int | None, handled: BaseException | None) -> None:
        """Raise RecursionError if the run is deeper than ever, and has taken too much.

        `handled` is the exception that its innermost level is handling.
        """
        if depth <= self.deepest or depth <= sys.getrecursionlimit():
            return
        now = perf_counter()
        if now - self._seen_at >= SECONDS_UNSEEN:
            is_default = max_depth is None and process_max_depth is None
            self._check_memory(depth, is_default)
            if is_default and depth > DEFAULT_HANDLERS:
                _check_handlers(handled)
            if depth > VERY_DEEP:
                _postpone_full_collection()
            self._seen_at = now
        self.deepest = depth

    def _check_memory(self, depth: int, is_default: bool) -> None:
        mapped, resident = usage = memory.in_use()
        mapped_before, resident_before = self._start = self._start or usage
        mapped -= mapped_before
        resident -= resident_before
        if max(mapped, resident) < SMALL_GROWTH:
            return
        most_mapped, most_resident = self._allowed = self._allowed or (
            (memory.address_space_limit() - mapped_before) // 2,
            (memory.container_limit() - resident_before) // 2,
        )
        most = DEFAULT_GROWTH
        if self._on_large_stack:
            most = int(most * LARGE_STACK_SHARE) - depth * TRACEBACK_BYTES
        if mapped > most_mapped or resident > most_resident:
            raise out_of_memory(depth, max(mapped, resident), is_system_limit=True)
        if resident > most and is_default:
            raise out_of_memory(depth, resident, is_system_limit=False)


class _Segments(_local):
    budget: Budget | None = None  # which all the segments of a thread share, but the first


segments = _Segments()


def _check_handlers(handled: BaseException | None) -> None:
    for _ in range(DEFAULT_HANDLERS):
        if handled is None:
            return
        handled = handled.__context__
    raise out_of_handlers(DEFAULT_HANDLERS)


def _postpone_full_collection() -> None:
    """Each would walk all the levels again, which is half the time that a runaway takes.

    Freezing is the one way to restart the collector's count that leaves no setting to restore.
    """
    is_near = 0 < gc.get_threshold()[2] // 2 <= gc.get_count()[2]
    if is_near and gc.isenabled() and not gc.get_freeze_count():
        gc.collect(1)
        gc.freeze()
        gc.unfreeze()


def look(depth: int, max_depth: int | None, budget: Budget | None) -> tuple[int, Budget | None]:
    """Raise RecursionError, or give the depth past which to look again and the run's budget.

    A run first looks past `portable.limits.first_look(max_depth)`, and has no budget until then.
    """
    plain = sys.getrecursionlimit()
    limit = max_depth or process_max_depth or max(DEFAULT_LEVELS, plain)
    if depth > limit:
        raise out_of_levels(limit)
    if depth <= plain:
        return min(plain, limit), budget
    budget = budget or Budget(within=segments.budget)
    budget.check(depth, max_depth, sys.exception())
    return min(depth + min(depth // 8, MOST_LEVELS_UNSEEN), limit), budget
