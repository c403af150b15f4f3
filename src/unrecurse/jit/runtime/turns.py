"""Gives signal handlers, other threads and the cyclic collector their turn.

A run that builds a large result would have it searched for cycles again and again. So after a
collection that frees nothing, the next few are skipped. Each outermost run starts afresh.
"""

from unrecurse.jit import layout as at
from unrecurse.jit import records
from unrecurse.jit.llvm.dialect import Symbol, inline, unoptimised
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.tables import find_in_dict, is_found
from unrecurse.jit.runtime.values import SETTINGS, drop, has_type, small_int, tagged

_TAKE_TURN, _COLLECTED = c.callback("take_turn"), c.text("collected")
_TO_WAIT = Symbol("runtime:turns_to_wait", 1)
_GAP = 32
_LEAST_THRESHOLD = 700  # a program that has lowered it wants its collections


@inline
def note_collection(details: int) -> None:
    """`details` is what the collector gives its callbacks."""
    place = find_in_dict(details, _COLLECTED) if has_type(details, c.DICT) else 0
    is_barren = is_found(place) and small_int(at.word[place]) == tagged(0)
    at.word[_TO_WAIT] = _GAP if is_barren and records.young_generation[SETTINGS] else 0


@inline
def put_off_collection(margin: int) -> None:
    """Skip the collection that is due within so many allocations, if it is one to be skipped."""
    young = records.young_generation[SETTINGS]
    if at.word[_TO_WAIT] and at.gc_count[young] + margin > at.gc_threshold[young]:
        if at.gc_threshold[young] < _LEAST_THRESHOLD or not c.is_collecting():
            return
        at.word[_TO_WAIT] -= 1
        at.gc_count[young] = 0
        if not at.word[_TO_WAIT]:  # the next generation is due, as it would have been
            at.gc_count[young + at.GENERATION_SIZE] += _GAP - 1


@unoptimised
def take_turn() -> int:
    put_off_collection(0)
    result = c.call_with_none(_TAKE_TURN)
    drop(result)
    return result


@inline
def resume_collections() -> None:
    at.word[_TO_WAIT] = 0
