"""Where CPython calls machine code.

A decorated function's own bytecode only forwards to `enter`. Where it can, CPython skips that and
calls `enter_function`. A run that starts inside another may be part of a cycle through other code,
so it goes the long way: the forwarder's frame lets the depth check count it.
"""

from unrecurse.jit import layout as at
from unrecurse.jit import records
from unrecurse.jit.layout import MINOR
from unrecurse.jit.llvm.dialect import (
    Symbol,
    buffer,
    call_address,
    call_jumping,
    inline,
    jumping,
    shared,
)
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime import frames
from unrecurse.jit.runtime.binding import SETTINGS, keyword_count, known_record
from unrecurse.jit.runtime.calls import start_call
from unrecurse.jit.runtime.containers import fill_characters
from unrecurse.jit.runtime.iteration import next_from_iterator
from unrecurse.jit.runtime.stubs import release_stubs
from unrecurse.jit.runtime.values import (
    ENTER,
    NOTHING,
    drop,
    drop_all,
    fill_small_ints,
    into_box,
    release_object,
    replace,
    retain_object,
    wide_int,
)

_RUNS = Symbol("runtime:runs", 1)  # under way, in all threads
_GAUGE, _CROWDED, _HOP = (
    c.python(f"unrecurse.runtime.segments:{name}") for name in ("gauge", "crowded", "hop")
)
_CREDIT = c.text("calls")
_COUNT_MASK = (1 << 63) - 1  # vectorcall keeps a flag in the top bit


@shared
def initialise() -> None:
    fill_small_ints()
    fill_characters()


@shared
def enter_function(function: int, arguments: int, count: int, keywords: int) -> int:
    record = known_record(function)
    if record and not at.word[_RUNS]:
        at.word[_RUNS] = 1
        most_levels = records.max_depth[record]
        result = run_call(most_levels, function, 0, arguments, count & _COUNT_MASK, keywords)
        _end_run()
        if result != NOTHING:
            return result
    return call_address(records.usual_vectorcall[SETTINGS], function, arguments, count, keywords)


@shared
def enter(module: int, arguments: int, count: int, keywords: int) -> int:
    """The builtin `enter(max_depth, callee, in_lists, /, *args, **kwargs)`.

    `in_lists` has a bit for each argument that comes in a list, and is to be taken out of it.
    """
    most_levels = at.word[arguments]
    callee = at.word[arguments + 8]
    is_crowded = _is_crowded() if at.word[_RUNS] else 0
    if is_crowded:
        return _hop(most_levels, arguments, count, keywords) if is_crowded > 0 else 0
    at.word[_RUNS] += 1
    in_lists = wide_int(at.word[arguments + 16]) >> 1
    result = run_call(most_levels, callee, in_lists, arguments + 24, count - 3, keywords)
    if result == NOTHING:
        result = _call_as_written(callee, in_lists, arguments + 24, count - 3, keywords)
    _end_run()
    return result


@inline
def _call_as_written(callee: int, in_lists: int, arguments: int, given: int, keywords: int) -> int:
    count = given + keyword_count(keywords)
    values = c.new_tuple(count)
    if not values:
        return 0
    _copy_arguments(values + at.tuple_item.offset, in_lists, arguments, count)
    result = c.vectorcall(callee, values + at.tuple_item.offset, given, keywords)
    release_object(values)
    return result


@inline
def _copy_arguments(values: int, in_lists: int, arguments: int, count: int) -> None:
    for index in range(count):
        value = at.word[arguments + 8 * index]
        if in_lists and index < records.MOST_IN_LISTS and in_lists >> index & 1:
            value = at.word[at.list_items[value]]
        at.word[values + 8 * index] = retain_object(value)


@inline
def _end_run() -> None:
    at.word[_RUNS] -= 1
    if not at.word[_RUNS]:
        release_stubs()


@inline
def _is_crowded() -> int:
    """The depth check of `runtime.segments`."""
    credit = c.get_attribute(_GAUGE, _CREDIT)
    item = next_from_iterator(credit) if credit else 0
    drop(credit)
    if item == NOTHING:
        item = c.call_with_none(_CROWDED)
    drop(item)
    return item == c.TRUE if item else -1


@inline
def _hop(most_levels: int, arguments: int, count: int, keywords: int) -> int:
    """`hop(enter, max_depth, *arguments)`, for which bound methods put two arguments in front."""
    onward = c.new_method(_HOP, records.entry_builtin[SETTINGS])
    limited = c.new_method(onward, most_levels) if onward else 0
    result = c.vectorcall(limited, arguments, count, keywords) if limited else 0
    drop(limited)
    drop(onward)
    return result


@shared
def run_call(
    most_levels: int, callee: int, in_lists: int, arguments: int, given: int, keywords: int
) -> int:
    """NOTHING if the call is to run as written: a tracer must see its lines, for example."""
    thread = c.current_thread()
    count = given + keyword_count(keywords)
    if at.thread_tracer[thread] or count > frames.MOST_ARGUMENTS:
        return NOTHING
    run = buffer(frames.RUN_WORDS)
    if not frames.open_run(run, thread, most_levels):
        return 0
    frame = frames.array[run] + 16
    frames.link(frame, 0, finish_run, frames.START)
    _copy_arguments(frame, in_lists, arguments, count)
    result = start_call(run, frame, retain_object(callee), count, keywords)
    if result == ENTER:
        for index in range(records.MOST_IN_LISTS if in_lists else 0):
            if in_lists >> index & 1:
                replace(at.list_items[at.word[arguments + 8 * index]], retain_object(c.NONE))
        code = frames.next_code[run]
        function = frames.next_function[run]
        result = call_jumping(code, run, frames.next_frame[run], function, 0, frames.START)
    elif result == NOTHING:
        drop_all(frame, count)
        release_object(callee)
    frames.close_run(run)
    return result if result == NOTHING else into_box(result)


@jumping
def finish_run(run: int, frame: int, function: int, value: int, label: int) -> int:
    return value


@shared
def adopt(module: int, arguments: int, count: int) -> int:
    """The builtin `adopt(forwarder, cache, skips_bytecode)`. The cache, if any, now calls it."""
    function = at.word[arguments]
    cache = at.word[arguments + 8]
    if at.word[arguments + 16] == c.TRUE and MINOR >= 12:
        c.set_vectorcall(function, enter_function)
    elif at.word[arguments + 16] == c.TRUE:
        at.func_vectorcall[function] = enter_function
    if cache != c.NONE:
        replace(cache + at.cache_function.offset, retain_object(function))
    return retain_object(c.NONE)


@shared
def hide_forwarder(module: int, unused: int) -> int:
    """The builtin that takes its caller out of the traceback that it is handling."""
    error = at.handled_error[at.thread_handling[c.current_thread()]]
    traceback = at.error_traceback[error] if error and error != c.NONE else 0
    if traceback and traceback != c.NONE:
        rest = at.traceback_next[traceback]
        c.set_traceback(error, rest if rest else c.NONE)
    return retain_object(c.NONE)
