"""Generators and coroutines. Their *steps* are an object that holds a stack of suspended frames.

`yield` pushes the running frame on that stack and returns to the consumer. `yield from` of another
compiled generator pushes it too, and starts the callee in its place. To resume, or to finish, pops
the top frame. So an item costs the same at any depth.

In the run's array the steps lie between the link and the frame. On their stack a frame is followed
by its function, and by an odd word with its code, label and size. So all that looks like a pointer
there is one, which is all that the collector needs to know.

Only a loop in machine code or a forwarder ever gets steps. Other code gets a real generator.
"""

from unrecurse.jit import layout as at
from unrecurse.jit import records
from unrecurse.jit.llvm.dialect import (
    buffer,
    call_address,
    inline,
    jump,
    jumping,
    on_demand,
    shared,
    unoptimised,
    unsigned_shift,
)
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime import frames
from unrecurse.jit.runtime.errors import raise_again, take_error
from unrecurse.jit.runtime.iteration import next_item
from unrecurse.jit.runtime.values import (
    EXPECTED,
    NOTHING,
    SETTINGS,
    apply_to_one,
    box,
    drop,
    drop_all,
    has_type,
    into_box,
    is_object,
    release,
    release_if_any,
    release_object,
    retain_object,
)

(
    _base,
    _top,
    _end,
    _is_running,
    _depth,  # of `yield from`
    _mark,  # this and the next two are as in a run
    _budget,
    max_depth,
    closing,  # the level that is being closed, or 0
    returned,  # 0 for None; until the outermost level is closed, its GeneratorExit if one was given
    _first_stack,  # the rest of the object
) = (at.Field(16 + 8 * index) for index in range(11))

MOST_WORDS, MOST_LABELS = 63, 1023  # of a generator's frame and code
_GET_AWAITABLE = c.function_address("_PyCoro_GetAwaitableIter")
_AWAITS, _ALREADY_AWAITED = c.text("cr_await"), c.text("coroutine is being awaited already")
_NOT_A_COROUTINE = c.text("cannot 'yield from' a coroutine object in a non-coroutine generator")
_ALREADY_RUNNING, _THROW, _CLOSE = map(c.text, ("generator already executing", "throw", "close"))


@inline
def are_steps(value: int) -> int:
    return has_type(value, records.steps_class[SETTINGS])


@inline
def expected_if_steps(value: int) -> int:
    return EXPECTED if are_steps(value) else NOTHING


@inline
def is_suspended(steps: int) -> int:
    return _top[steps] != _base[steps]


@inline
def address_of_depth(steps: int) -> int:
    return steps + _depth.offset


@shared
def create(run: int, frame: int, count: int, function: int, code: int) -> int:
    """Consumes the function, and its arguments at `frame`."""
    steps = _empty_steps(frames.max_depth[run])
    if steps and _reserve(steps, count):
        _push(steps, frame, count, function, code, frames.START)
        return steps
    drop(steps)
    drop_all(frame, count)
    release_object(function)
    return 0


@inline
def _empty_steps(most_levels: int) -> int:
    steps = c.new_tracked_object(records.steps_class[SETTINGS])
    if steps:
        _base[steps] = steps + _first_stack.offset
        _top[steps] = steps + _first_stack.offset
        _end[steps] = steps + records.STEPS_SIZE
        _is_running[steps] = 0
        _depth[steps] = 0
        _mark[steps] = frames.first_mark(most_levels)
        _budget[steps] = 0
        max_depth[steps] = retain_object(most_levels)
        closing[steps] = 0
        returned[steps] = 0
        c.track(steps)
    return steps


@inline
def _reserve(steps: int, count: int) -> int:
    return _top[steps] + 8 * (count + 2) <= _end[steps] or grow_steps(steps, count)


@inline
def reserve(frame: int, count: int) -> int:
    """Make sure that so many words of this frame can be suspended."""
    return _reserve(at.word[frame - 8], count)


@unoptimised
def grow_steps(steps: int, count: int) -> int:
    used = _top[steps] - _base[steps]
    size = used + (used >> 1) + 8 * (count + MOST_WORDS) & -8
    is_first = _base[steps] == steps + _first_stack.offset
    memory = c.reallocate(0 if is_first else _base[steps], size)
    if not memory:
        return c.no_memory()
    if is_first:
        _copy(_base[steps], memory, used >> 3)
    _base[steps] = memory
    _top[steps] = memory + used
    _end[steps] = memory + size
    return 1


@inline
def _copy(source: int, target: int, count: int) -> None:
    for index in range(count):
        at.word[target + 8 * index] = at.word[source + 8 * index]


@inline
def _push(steps: int, frame: int, count: int, function: int, code: int, label: int) -> None:
    top = _top[steps]
    _copy(frame, top, count)
    at.word[top + 8 * count] = function
    at.word[top + 8 * count + 8] = code << 17 | label << 7 | count << 1 | 1
    _top[steps] = top + 8 * count + 16


@inline
def _pop(run: int, steps: int, frame: int, value: int) -> None:
    place = at.word[_top[steps] - 8]
    function = at.word[_top[steps] - 16]
    count = place >> 1 & MOST_WORDS
    label = place >> 7 & MOST_LABELS
    _top[steps] -= 8 * count + 16
    if not label:
        _copy(_top[steps], frame, count)
    # Past its start, a function expects a callee's address, and then calls `restore`.
    given = frame + 8 * count + 8 if label else frame
    jump(unsigned_shift(place, 17), run, given, function, value, label)


@inline
def restore(frame: int, count: int) -> None:
    _copy(_top[at.word[frame - 8]], frame, count)


@inline
def without_pointer(position: int) -> int:
    """A loop's position as it is suspended. Any even one means the same as 0."""
    return position if position & 1 else 0


@inline
def start_resuming(run: int, frame: int, steps: int) -> None:
    jump(resume, run, frame, steps, retain_object(c.NONE), frames.START)


@jumping
def resume(run: int, linked: int, steps: int, sent: int, label: int) -> None:
    """Its caller gets an item, NOTHING at the end, or 0. An exception is only sent in a new run."""
    start = linked
    if not frames.descend(run, linked + 8 * MOST_WORDS + 8) and sent:
        start = frames.prepare_level(run, linked, 8 * MOST_WORDS + 8, 0, 0, 0)
    if start and _is_running[steps]:
        c.set_error(at.word[c.VALUE_ERROR], _ALREADY_RUNNING)
    elif start and is_suspended(steps):
        _is_running[steps] = 1
        at.word[start] = steps
        _pop(run, steps, start + 8, sent)
    drop(sent)
    frames.ascend(run)
    frames.follow_link(run, start if start else linked, 0 if c.error_occurred() else NOTHING)


@inline
def begin_level(run: int, frame: int, sent: int) -> int:
    steps = at.word[frame - 8]
    _depth[steps] += 1
    if not sent:
        return 0
    release(sent)
    return frames.poll(run) and (_depth[steps] <= _mark[steps] or look_at_steps(steps))


@unoptimised
def look_at_steps(steps: int) -> int:
    mark = frames.look(_depth[steps], max_depth[steps], steps + _budget.offset)
    if mark:
        _mark[steps] = mark
    return mark


@inline
def _return_to_consumer(run: int, frame: int, value: int) -> None:
    _is_running[at.word[frame - 8]] = 0
    frames.ascend(run)
    frames.follow_link(run, frame - 8, value)


@inline
def give(run: int, frame: int, count: int, function: int, code: int, label: int, item: int) -> None:
    _push(at.word[frame - 8], frame, count, function, code, label)
    _return_to_consumer(run, frame, item)


@inline
def delegate(run: int, frame: int, count: int, function: int, code: int, label: int) -> None:
    """Start the call that has been set up, in place of this frame."""
    _push(at.word[frame - 8], frame, count, function, code, label)
    _copy(frames.next_frame[run], frame, frames.next_count[run])
    jump(frames.next_code[run], run, frame, frames.next_function[run], NOTHING, frames.START)


@inline
def finish(run: int, frame: int, function: int, value: int) -> None:
    steps = at.word[frame - 8]
    release_object(function)
    _depth[steps] -= 1
    if is_suspended(steps):
        if _depth[steps] < closing[steps]:
            value = close_next_level(steps, value)
        _pop(run, steps, frame, frames.polled(run, value))
    if value == c.NONE:
        release_object(value)
    elif value:
        returned[steps] = into_box(value)
    _return_to_consumer(run, frame, NOTHING if value == c.NONE or returned[steps] else 0)


@inline
def ask_to_close(steps: int, error: int) -> None:
    """The next resumption closes the levels. It consumes `error`, which may be 0."""
    closing[steps] = _depth[steps] if _depth[steps] else 1
    _keep_exit(steps, error)


@inline
def _keep_exit(steps: int, error: int) -> None:
    earlier = returned[steps]
    returned[steps] = error
    drop(earlier)


@unoptimised
def close_next_level(steps: int, outcome: int) -> int:
    """`outcome` is that of the level inside it. Any other error of that one is passed on."""
    closing[steps] -= 1
    if outcome or c.error_matches(at.word[c.GENERATOR_EXIT]):
        c.clear_error()
        drop(outcome)
        raise_exit(steps)
    elif closing[steps] == 1:
        _keep_exit(steps, 0)
    return 0


@unoptimised
def drop_stubborn_level(steps: int) -> int:
    """An inner level has yielded as it was closed. It becomes a generator of its own, and dies."""
    cut = _top[steps]
    levels = _depth[steps] - closing[steps] + 1
    for _ in range(levels):
        cut -= 8 * (at.word[cut - 8] >> 1 & MOST_WORDS) + 16
    count = _top[steps] - cut >> 3
    inner = _empty_steps(max_depth[steps])
    is_moved = inner and _reserve(inner, count)
    if is_moved:
        _copy(cut, _base[inner], count)
        _top[inner] += 8 * count
        _depth[inner] = levels
        _top[steps] = cut
        _depth[steps] -= levels
    drop(inner)
    return is_moved


@shared
def raise_exit(steps: int) -> None:
    """As in CPython, each inner level gets a GeneratorExit of its own."""
    if closing[steps] == 1 and returned[steps]:
        raise_again(returned[steps])
        _keep_exit(steps, 0)
    else:
        c.set_error(at.word[c.GENERATOR_EXIT], 0)


@inline
def may_delegate_to(iterable: int) -> int:
    if has_type(iterable, c.COROUTINE):
        c.set_error(at.word[c.TYPE_ERROR], _NOT_A_COROUTINE)
        return 0
    return 1


@on_demand
def take_turn_from(source: int, position: int, sent: int, result: int) -> int:
    """One turn of any other `yield from`: 1 if it yields `result`, 0 if it returns it, or -1."""
    if position & 1 and sent == c.NONE:
        item = next_item(source, position)
        at.word[result] = sent if item == NOTHING else item
        if item != NOTHING:
            release_object(sent)
        return item != NOTHING
    # From 3.15 CPython makes no iterator for a sequence either, which shows in its complaints.
    needs_iterator = position & 1 and sent and at.MINOR < 15
    iterator = c.get_iterator(source) if needs_iterator else retain_object(source)
    status = _pass_on(iterator, sent, result) if iterator else -1
    drop(iterator if iterator else sent)
    return status


@inline
def _pass_on(iterator: int, sent: int, result: int) -> int:
    if sent:
        boxed = box(sent)
        status = c.send(iterator, boxed, result) if boxed else -1
        release(sent)
        release_if_any(boxed)
        return status
    is_closing = c.error_matches(at.word[c.GENERATOR_EXIT])
    error = take_error()
    method = buffer(1)
    status = c.get_optional_attribute(iterator, _CLOSE if is_closing else _THROW, method)
    item = 0
    if status > 0:
        callee = at.word[method]
        item = c.call_with_none(callee) if is_closing else c.call_with_one(callee, error)
        release_object(callee)
    if not status or (item and is_closing):
        drop(item)
        item = 0
        raise_again(error)
    release_object(error)
    at.word[result] = item
    # From 3.12 a StopIteration that the iterator could not be given also ends the loop.
    may_end = (status > 0 and not is_closing) or at.MINOR >= 12
    return 1 if item else c.take_stop_iteration(result) if may_end else -1


@on_demand
def awaited(value: int) -> int:
    """The iterator that `await` runs."""
    if at.MINOR < 13:
        return 0  # coroutines are not compiled
    iterator = apply_to_one(_GET_AWAITABLE, value)
    if not (iterator and at.ob_type[iterator] == c.COROUTINE):
        return iterator
    inner = c.get_attribute(iterator, _AWAITS)
    drop(inner)
    if inner == c.NONE:
        return iterator
    release_object(iterator)
    if inner:
        c.set_error(at.word[c.RUNTIME_ERROR], _ALREADY_AWAITED)
    return 0


@shared
def traverse(steps: int, visit: int, argument: int) -> int:
    for index in range(_top[steps] - _base[steps] >> 3):
        value = at.word[_base[steps] + 8 * index]
        status = (
            call_address(visit, value, argument) << 32 >> 32 if value and is_object(value) else 0
        )
        if status:
            return status
    return 0


@shared
def deallocate(steps: int) -> None:
    if is_suspended(steps) and c.finalise_first(steps):
        return
    c.untrack(steps)
    drop_all(_base[steps], _top[steps] - _base[steps] >> 3)
    if _base[steps] != steps + _first_stack.offset:
        c.free(_base[steps])
    release_if_any(returned[steps])
    release_if_any(_budget[steps])
    release_object(max_depth[steps])
    kind = at.ob_type[steps]
    c.free_tracked_object(steps)
    release_object(kind)
