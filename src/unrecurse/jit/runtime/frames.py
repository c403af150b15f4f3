"""A run, which is one call from outside, and the array that holds all its frames.

A frame holds a function's variables, then the temporaries that wait for a call, then a link. The
callee's frame starts after the link, with its arguments. There are two kinds of link:

    [distance << 16 | label]                        a function has called itself
    [distance << 48 | caller] [code << 16 | label]  it has called another

The caller, a function object, goes on at that label of that code. The link before this one ends
`distance` words earlier.

Compiled functions only jump to each other, so the C stack does not grow. Nothing points into the
array, so it can move. When it is full, the older frames are packed into a *chunk*, and the
first link then leads to the code that unpacks them.
"""

from unrecurse.jit import layout as at
from unrecurse.jit.layout import MINOR, Field
from unrecurse.jit.llvm.dialect import (
    Symbol,
    buffer,
    inline,
    jump,
    jumping,
    unoptimised,
    unsigned_shift,
)
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime import packing
from unrecurse.jit.runtime.turns import take_turn
from unrecurse.jit.runtime.values import (
    box_number,
    drop,
    drop_all,
    release_object,
    retain_object,
    small_int,
    tagged,
)
from unrecurse.runtime.portable.limits import FIRST_LOOK

(
    array,
    capacity,  # in bytes
    limit,  # a frame that ends past this address must make the array grow
    levels_left,  # before the depth reaches `mark`
    mark,  # the depth past which to look for a runaway
    max_depth,
    budget,  # what `look` keeps between its calls
    thread,
    breaker,
    next_code,  # these four describe a call that has been set up
    next_function,
    next_frame,
    next_count,  # of its arguments, if it is a generator
    closing_levels,  # the address of the depth of a generator that is being closed, or 0
    full_traceback,  # see `errors.add_entry`
    handler_frame,  # see `errors.end_handling`
    newest_chunk,
    results,  # the rest of the run
) = _FIELDS = [Field(8 * index) for index in range(18)]
MOST_RESULTS = 7  # a label's low bits say how many items the code there unpacks, if any
RUN_WORDS = len(_FIELDS) + MOST_RESULTS

LABEL_BITS = 16
START = 0  # the label of a function's first statement
MOST_ARGUMENTS = 64
# Past a frame there is room to set up any call: defaults, a spread list, a cache's own frame.
_MARGIN = 8 * (MOST_ARGUMENTS + 16)
# A cycle through other code has a run for each level, so an array starts small.
_FIRST_CAPACITY = 2 * _MARGIN
_MOST_KEPT, _MOST_IN_ALL = 1 << 17, 1 << 21  # bytes in arrays that wait for the next run
# In bytes. Some frames stay unpacked, or a loop of calls could pack and unpack on every turn.
_CHUNK_SIZE, _LEFT_UNPACKED = 1 << 16, 1 << 12
_POINTER_BITS = 48
# The last two are for a link of one word, which names neither.
_older_chunk, _chunk_size, _chunk_code, _chunk_function, _packed = map(Field, range(0, 40, 8))
# Helpers that do not recurse also count as levels, and must not use up the user's `max_depth`.
_SPARE_LEVELS = 16

_SPARES = Symbol("runtime:spare_arrays", 2)  # the head of their list, and the bytes in all of them
_next_spare, _spare_bytes = Field(0), Field(8)
_LOOK = c.python("unrecurse.runtime.budget:look")


@inline
def first_mark(most_levels: int) -> int:
    given = small_int(most_levels)
    return _SPARE_LEVELS + (given >> 1 if given and given < tagged(FIRST_LOOK) else FIRST_LOOK)


@inline
def open_run(run: int, this_thread: int, most_levels: int) -> int:
    """False, with no exception set, if there is no memory."""
    memory = _next_spare[_SPARES]
    if memory:
        size = _spare_bytes[memory]
        _next_spare[_SPARES] = _next_spare[memory]
        _spare_bytes[_SPARES] -= size
    else:
        size = _FIRST_CAPACITY
        memory = c.reallocate(0, size)
        if not memory:
            return 0
    _use_array(run, memory, size)
    levels = first_mark(most_levels)
    mark[run] = levels
    levels_left[run] = levels
    max_depth[run] = most_levels
    budget[run] = 0
    full_traceback[run] = 0
    closing_levels[run] = 0
    handler_frame[run] = 0
    newest_chunk[run] = 0
    thread[run] = this_thread
    breaker[run] = this_thread if MINOR >= 13 else at.thread_interpreter[this_thread]
    return 1


@inline
def close_run(run: int) -> None:
    if capacity[run] <= _MOST_KEPT and _spare_bytes[_SPARES] < _MOST_IN_ALL:
        _next_spare[array[run]] = _next_spare[_SPARES]
        _spare_bytes[array[run]] = capacity[run]
        _next_spare[_SPARES] = array[run]
        _spare_bytes[_SPARES] += capacity[run]
    else:
        c.free(array[run])
    if budget[run]:
        release_object(budget[run])


@inline
def _use_array(run: int, memory: int, size: int) -> None:
    array[run] = memory
    capacity[run] = size
    limit[run] = memory + size - _MARGIN


@inline
def depth(run: int) -> int:
    return mark[run] - levels_left[run]


@inline
def is_wanted_elsewhere(run: int) -> int:
    return at.eval_breaker[breaker[run]]


@inline
def poll(run: int) -> int:
    return not is_wanted_elsewhere(run) or take_turn()


@unoptimised
def take_turn_while_returning(value: int) -> int:
    """Gives the value, or 0 if either an exception was passing or a new one takes its place."""
    parts = buffer(3)
    c.fetch_error(parts, parts + 8, parts + 16)
    if take_turn():
        c.restore_error(at.word[parts], at.word[parts + 8], at.word[parts + 16])
        return value
    drop_all(parts, 3)
    drop(value)
    return 0


@inline
def polled(run: int, value: int) -> int:
    """For a long way back up, on which no function starts and no loop turns."""
    return take_turn_while_returning(value) if is_wanted_elsewhere(run) else value


@inline
def descend(run: int, frame_end: int) -> int:
    """Count a level. False if `prepare_level` must run before the function does."""
    left = levels_left[run] - 1
    levels_left[run] = left
    return left >= 0 and frame_end <= limit[run] and not is_wanted_elsewhere(run)


@inline
def ascend(run: int) -> None:
    levels_left[run] += 1


@unoptimised
def prepare_level(
    run: int, frame: int, frame_size: int, count: int, code: int, function: int
) -> int:
    """Gives the frame's address, which may have changed. Without its `code`, nothing is packed."""
    if not poll(run) or (levels_left[run] < 0 and not _move_mark(run)):
        return 0
    if frame + frame_size <= limit[run]:
        return frame
    used = frame - array[run]
    if code and used >= _CHUNK_SIZE and used < packing.MOST_WORDS and frame_size < _LEFT_UNPACKED:
        return _pack_below(run, frame, count, code, function)
    size = capacity[run]
    size += frame_size + _MARGIN + (size if size < _CHUNK_SIZE else size >> 2)
    memory = c.reallocate(array[run], size)
    if not memory:
        return c.no_memory()
    _use_array(run, memory, size)
    return memory + used


@inline
def _has_short_link(frame: int) -> int:
    return not unsigned_shift(at.word[frame - 8], 2 * LABEL_BITS)


@inline
def _caller(frame: int) -> int:
    return at.word[frame - 16] & (1 << _POINTER_BITS) - 1


@inline
def _pack_below(run: int, top: int, count: int, code: int, function: int) -> int:
    frame = top
    while top - frame < _LEFT_UNPACKED:
        if _has_short_link(frame):
            frame -= 8 * (at.word[frame - 8] >> LABEL_BITS)
        else:
            code = unsigned_shift(at.word[frame - 8], LABEL_BITS)
            function = _caller(frame)
            frame -= 8 * unsigned_shift(at.word[frame - 16], _POINTER_BITS)
    used = frame - array[run]
    roomy = c.reallocate(0, _packed.offset + packing.most_bytes(used >> 3))
    if not roomy:
        return c.no_memory()
    chunk = c.reallocate(roomy, packing.pack(array[run], used >> 3, roomy + _packed.offset) - roomy)
    if not chunk:
        chunk = roomy
    _older_chunk[chunk] = newest_chunk[run]
    _chunk_size[chunk] = used
    _chunk_code[chunk] = code
    _chunk_function[chunk] = function
    newest_chunk[run] = chunk
    if _has_short_link(frame):
        retain_object(function)  # which a return through a long link releases
    moved = array[run] + 16
    for index in range((top - frame >> 3) + count):
        at.word[moved + 8 * index] = at.word[frame + 8 * index]
    link(moved, 0, resume_packed, START, 0)
    return moved + (top - frame)


@jumping
def resume_packed(run: int, unused: int, nothing: int, value: int, label: int) -> None:
    chunk = newest_chunk[run]
    frame = array[run] + _chunk_size[chunk]
    code = _chunk_code[chunk]
    function = _chunk_function[chunk]
    packing.unpack_words(chunk + _packed.offset, _chunk_size[chunk] >> 3, array[run])
    newest_chunk[run] = _older_chunk[chunk]
    c.free(chunk)
    value = polled(run, value)
    if _has_short_link(frame):
        jump(code, run, frame, function, value, at.word[frame - 8] & (1 << LABEL_BITS) - 1)
    follow_link(run, frame, value)


@inline
def _move_mark(run: int) -> int:
    levels = depth(run)
    new_mark = look(levels, max_depth[run], run + budget.offset)
    if new_mark:
        mark[run] = new_mark
        levels_left[run] = new_mark - levels
    return new_mark


@unoptimised
def look(levels: int, most_levels: int, budget_address: int) -> int:
    """Look for a runaway, and give the next mark."""
    if c.is_finalising():  # by then the budget's module may have been emptied
        return levels + FIRST_LOOK
    arguments = buffer(3)
    boxed = box_number(tagged(levels - _SPARE_LEVELS))
    at.word[arguments] = boxed
    at.word[arguments + 8] = most_levels
    at.word[arguments + 16] = at.word[budget_address] if at.word[budget_address] else c.NONE
    pair = c.vectorcall(_LOOK, arguments, 3, 0) if boxed else 0
    drop(boxed)
    if not pair:
        return 0
    new_mark = c.int_value(at.tuple_item[pair]) + _SPARE_LEVELS
    drop(at.word[budget_address])
    at.word[budget_address] = retain_object(at.tuple_item[pair + 8])
    release_object(pair)
    return new_mark


@inline
def link(frame: int, caller: int, code: int, label: int, distance: int) -> None:
    """Write the link of the second kind that comes before `frame`."""
    at.word[frame - 16] = distance << _POINTER_BITS | caller
    at.word[frame - 8] = code << LABEL_BITS | label


@inline
def unpacks(frame: int, count: int) -> int:
    return at.word[frame - 8] & MOST_RESULTS == count


@inline
def start_callee(run: int) -> None:
    jump(next_code[run], run, next_frame[run], next_function[run], 0, START)


@inline
def return_to_other(run: int, frame: int, function: int, value: int) -> None:
    """The callee's function object was held for the length of the call, and is now released."""
    release_object(function)
    follow_link(run, frame, value)


@inline
def follow_link(run: int, frame: int, value: int) -> None:
    place = at.word[frame - 8]
    label = place & (1 << LABEL_BITS) - 1
    # The caller is given the address that its callee would have after a link of one word.
    jump(unsigned_shift(place, LABEL_BITS), run, frame - 8, _caller(frame), value, label)
