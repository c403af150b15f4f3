"""Gives signal handlers, other threads and the cyclic collector their turn.

A run that builds a large result would have it searched for cycles again and again. So after a
collection that frees nothing, the next few are skipped. Each outermost run starts afresh.
"""

from unrecurse.jit import layout as at
from unrecurse.jit import records
from unrecurse.jit.llvm.dialect import Symbol, inline, unoptimised
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.values import SETTINGS, drop, small_int

_TAKE_TURN, _COUNT_COLLECTED = c.callback("take_turn"), c.callback("count_collected")
_TO_WAIT, _COLLECTED = Symbol("runtime:turns_to_wait", 1), Symbol("runtime:collected", 1)
_GAP = 32
_LEAST_THRESHOLD = 700  # a program that has lowered it wants its collections


@inline
def _is_collection_due(young: int) -> int:
    if not young or at.gc_count[young] <= at.gc_threshold[young]:
        return 0
    return at.gc_threshold[young] >= _LEAST_THRESHOLD and c.is_collecting()


@unoptimised
def take_turn() -> int:
    young = records.young_generation[SETTINGS]
    collects = _is_collection_due(young) and not c.is_finalising()
    if collects and at.word[_TO_WAIT] > 1:
        collects = 0
        at.word[_TO_WAIT] -= 1
        at.gc_count[young] = 0
    elif collects and at.word[_TO_WAIT]:  # the next generation is due, as it would have been
        at.gc_count[young + at.GENERATION_SIZE] += _GAP - 1
    result = c.call_with_none(_COUNT_COLLECTED if collects else _TAKE_TURN)
    if collects and result:
        at.word[_TO_WAIT] = _GAP if small_int(result) == at.word[_COLLECTED] else 0
        at.word[_COLLECTED] = small_int(result)
    drop(result)
    return result


@inline
def resume_collections() -> None:
    at.word[_TO_WAIT] = 0
