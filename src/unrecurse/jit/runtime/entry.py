"""Where CPython calls machine code: from a forwarder, or through the methods of `generators`.

A run that starts inside another may be part of a cycle through other code, so it checks the depth.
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
    unoptimised,
)
from unrecurse.jit.runtime import attributes, errors, frames, generators
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.binding import known_record
from unrecurse.jit.runtime.containers import fill_characters
from unrecurse.jit.runtime.iteration import next_from_iterator
from unrecurse.jit.runtime.lists import make_list
from unrecurse.jit.runtime.names import make_function
from unrecurse.jit.runtime.stubs import release_stubs
from unrecurse.jit.runtime.turns import resume_collections
from unrecurse.jit.runtime.values import (
    NOTHING,
    SETTINGS,
    drop,
    drop_all,
    fill_small_ints,
    into_box,
    release_object,
    replace,
    retain_object,
    small_int,
)

_RUNS = Symbol("runtime:runs", 1)  # under way, in all threads
_GAUGE, _CROWDED, _HOP = (
    c.python(f"unrecurse.runtime.segments:{name}") for name in ("gauge", "crowded", "hop")
)
_CREDIT, _CREDIT_CACHE = c.text("calls"), Symbol("runtime:credit_cache", attributes.CACHE_WORDS)
_SEND, _THROW = c.text("send"), c.text("throw")
_RAISE_AS_THROWN = c.python("unrecurse.jit.callbacks:FINISHED_GENERATOR.throw")
_STEP_IN_A_FRAME, _IGNORED_EXIT = c.callback("step"), c.text("generator ignored GeneratorExit")
_MOST_UNCOUNTED_RUNS, _MOST_RUNS_AT_EXIT = 16, 200
_TO_CLOSE = Symbol("runtime:steps_to_close", 1)  # a list, linked through `returned`
_COUNT_MASK = (1 << 63) - 1  # vectorcall keeps a flag in the top bit
_count, _max_depth, _positional_code = (at.Field(at.tuple_item.offset + 8 * i) for i in range(3))


@shared
def initialise() -> None:
    fill_small_ints()
    fill_characters()


@inline
def _take_reference(address: int) -> int:
    """From one of CPython's frames, where from 3.14 the low bit marks a borrowed reference."""
    held = at.word[address]
    at.word[address] = MINOR >= 14
    return retain_object(held - 1) if MINOR >= 14 and held & 1 else held


@shared
def enter(module: int, plan: int) -> int:
    """The builtin that a forwarder calls."""
    thread = c.current_thread()
    frame = at.current_frame[thread if MINOR >= 13 else at.thread_c_frame[thread]]
    function = at.frame_function[frame] & -2
    variables = frame + at.frame_variables.offset
    is_crowded = _is_crowded()
    if is_crowded:
        return enter_elsewhere(plan, function, variables) if is_crowded > 0 else 0
    return start_run(thread, plan, function, variables)


@shared
def enter_from_slot(function: int, arguments: int, flagged_count: int, keywords: int) -> int:
    """Skips a special method's forwarder. CPython holds the arguments of such a call in any case.

    The depth check only counts Python frames, so a long cycle has to go through the forwarder.
    """
    thread = c.current_thread()
    count = flagged_count & _COUNT_MASK
    record = known_record(function)
    is_plain = record and count == records.simple_count[record] and not records.special[record]
    run = buffer(frames.RUN_WORDS)
    is_near = at.word[_RUNS] < _MOST_UNCOUNTED_RUNS and not at.thread_tracer[thread]
    if not (is_plain and is_near and not keywords and _open(run, thread, c.NONE)):
        usual = records.usual_vectorcall[SETTINGS]
        return call_address(usual, function, arguments, flagged_count, keywords)
    frame = frames.array[run] + 16
    for index in range(count):
        at.word[frame + 8 * index] = retain_object(at.word[arguments + 8 * index])
    return _run_function(run, frame, function, records.machine_code[record])


@inline
def _run_function(run: int, frame: int, function: int, code: int) -> int:
    frames.link(frame, 0, finish_run, frames.START, 0)
    return _close(run, call_jumping(code, run, frame, retain_object(function), 0, frames.START))


@unoptimised
def enter_elsewhere(plan: int, function: int, variables: int) -> int:
    values = buffer(frames.MOST_ARGUMENTS + 2)
    count = c.int_value(_count[plan])
    at.word[values] = retain_object(plan)
    at.word[values + 8] = retain_object(function)
    _move(variables, values + 16, count)
    call = make_list(values, count + 2)
    at.word[values] = call
    result = hop(records.enter_again[SETTINGS], _max_depth[plan], values, 1) if call else 0
    drop(call)
    return result


@shared
def enter_again(module: int, call: int) -> int:
    """The builtin that starts a call on a new segment, from the list of `enter_elsewhere`."""
    items = at.list_items[call]
    at.ob_size[call] = 2  # the arguments are taken out of it
    return start_run(c.current_thread(), at.word[items], at.word[items + 8], items + 16)


@inline
def _move(variables: int, values: int, count: int) -> None:
    for index in range(count):
        at.word[values + 8 * index] = _take_reference(variables + 8 * index)


@shared
def start_run(thread: int, plan: int, function: int, variables: int) -> int:
    count = small_int(_count[plan]) >> 1
    record = known_record(function)
    run = buffer(frames.RUN_WORDS)
    if not record or at.thread_tracer[thread] or not _open(run, thread, _max_depth[plan]):
        return run_as_written(plan, function, variables, count)
    frame = frames.array[run] + 16
    _move(variables, frame, count)
    code = records.machine_code[record]
    if records.special[record]:
        return _close(run, generators.create(run, frame, count, retain_object(function), code))
    return _run_function(run, frame, function, code)


@unoptimised
def run_as_written(plan: int, function: int, variables: int, count: int) -> int:
    """For a tracer, which must see the lines, or for a forwarder that has been unpickled."""
    values = buffer(frames.MOST_ARGUMENTS)
    _move(variables, values, count)
    closure = at.func_closure[function]
    written = make_function(function, _positional_code[plan], closure)
    at.word[_RUNS] += 1
    result = c.vectorcall(written, values, count, 0) if written else 0
    _end_run()
    drop_all(values, count)
    drop(written)
    return result


@inline
def _open(run: int, thread: int, most_levels: int) -> int:
    if not frames.open_run(run, thread, most_levels):
        return 0
    at.word[_RUNS] += 1
    return 1


@inline
def _end_run() -> None:
    at.word[_RUNS] -= 1
    if not at.word[_RUNS]:
        release_stubs()
        resume_collections()


@inline
def _close(run: int, result: int) -> int:
    frames.close_run(run)
    _end_run()
    return result if result == NOTHING else into_box(result)


@jumping
def finish_run(run: int, frame: int, function: int, value: int, label: int) -> int:
    return value


@inline
def _is_crowded() -> int:
    return is_stack_crowded() if at.word[_RUNS] else 0


@shared
def is_stack_crowded() -> int:
    """The depth check of `runtime.segments`."""
    credit = attributes.get_attribute(_GAUGE, _CREDIT, _CREDIT_CACHE)
    item = next_from_iterator(credit) if credit else 0
    drop(credit)
    if item == NOTHING:
        item = c.call_with_none(_CROWDED)
    drop(item)
    return item == c.TRUE if item else -1


@unoptimised
def hop(callee: int, most_levels: int, arguments: int, count: int) -> int:
    """`hop(callee, max_depth, *arguments)`, for which bound methods put two arguments in front."""
    onward = c.new_method(_HOP, callee)
    limited = c.new_method(onward, most_levels) if onward else 0
    result = c.vectorcall(limited, arguments, count, 0) if limited else 0
    drop(limited)
    drop(onward)
    return result


@unoptimised
def hop_to_method(steps: int, name: int, is_crowded: int, arguments: int, count: int) -> int:
    method = c.get_attribute(steps, name) if is_crowded > 0 else 0
    result = hop(method, generators.max_depth[steps], arguments, count) if method else 0
    drop(method)
    return result


@shared
def advance(steps: int, sent: int, closing_levels: int) -> int:
    """The next item, or NOTHING. It consumes `sent`, and throws in the exception if that is 0."""
    run = buffer(frames.RUN_WORDS)
    if not _open(run, c.current_thread(), generators.max_depth[steps]):
        drop(sent)
        return c.no_memory()
    frames.closing_levels[run] = closing_levels
    frame = frames.array[run] + 16
    frames.link(frame, 0, finish_run, frames.START, 0)
    return _close(run, call_jumping(generators.resume, run, frame, steps, sent, frames.START))


@inline
def _send(steps: int, value: int) -> int:
    if generators.closing[steps]:
        return close_levels(steps)
    return advance(steps, retain_object(value), 0)


@unoptimised
def close_levels(steps: int) -> int:
    """As `advance`. The outermost level may yield or return, and its forwarder passes that on."""
    may_show = generators.returned[steps]
    generators.raise_exit(steps)
    levels = generators.address_of_depth(steps) if may_show else errors.NO_LEVEL_SHOWS
    item = advance(steps, 0, levels)
    while item and item != NOTHING and generators.closing[steps] > 1:
        release_object(item)
        item = 0
        if generators.drop_stubborn_level(steps):
            c.set_error(at.word[c.RUNTIME_ERROR], _IGNORED_EXIT)
            item = advance(steps, generators.close_next_level(steps, 0), levels)
    generators.closing[steps] = 0
    return item


@inline
def _item_or_stop(steps: int, item: int) -> int:
    if item != NOTHING:
        return item
    returned = generators.returned[steps]
    generators.returned[steps] = 0
    c.set_stop_iteration(returned if returned else c.NONE)
    drop(returned)
    return 0


@shared
def itself(steps: int) -> int:
    return retain_object(steps)


@shared
def next_step(steps: int) -> int:
    is_crowded = _is_crowded()
    if is_crowded:
        none = buffer(1)
        at.word[none] = c.NONE
        return hop_to_method(steps, _SEND, is_crowded, none, 1)
    item = _send(steps, c.NONE)
    return 0 if item == NOTHING and not generators.returned[steps] else _item_or_stop(steps, item)


@shared
def send(steps: int, value: int) -> int:
    is_crowded = _is_crowded()
    if is_crowded:
        sent = buffer(1)
        at.word[sent] = value
        return hop_to_method(steps, _SEND, is_crowded, sent, 1)
    return _item_or_stop(steps, _send(steps, value))


@unoptimised
def throw(steps: int, arguments: int, count: int) -> int:
    is_crowded = _is_crowded()
    if is_crowded:
        return hop_to_method(steps, _THROW, is_crowded, arguments, count)
    c.vectorcall(_RAISE_AS_THROWN, arguments, count, 0)
    return _item_or_stop(steps, advance(steps, 0, 0))


@shared
def finalise(steps: int) -> None:
    """Each loop over a generator closes the next, and the depth check only counts Python frames."""
    if not generators.is_suspended(steps):
        return
    generators.ask_to_close(steps, 0)
    if at.word[_RUNS] > _MOST_RUNS_AT_EXIT and c.is_finalising():  # when there are no segments
        generators.returned[steps] = at.word[_TO_CLOSE]
        at.word[_TO_CLOSE] = retain_object(steps)
        return
    parts = buffer(3)
    c.fetch_error(parts, parts + 8, parts + 16)
    _close_quietly(steps)
    while at.word[_TO_CLOSE]:
        waiting = at.word[_TO_CLOSE]
        at.word[_TO_CLOSE] = generators.returned[waiting]
        generators.returned[waiting] = 0
        _close_quietly(waiting)
        release_object(waiting)
    c.restore_error(at.word[parts], at.word[parts + 8], at.word[parts + 16])


@inline
def _close_quietly(steps: int) -> None:
    is_nested = at.word[_RUNS] > _MOST_UNCOUNTED_RUNS and not c.is_finalising()
    item = c.call_with_one(_STEP_IN_A_FRAME, steps) if is_nested else next_step(steps)
    if item:
        release_object(item)
        c.set_error(at.word[c.RUNTIME_ERROR], _IGNORED_EXIT)
    if c.error_matches(at.word[c.GENERATOR_EXIT]) or c.error_matches(at.word[c.STOP_ITERATION]):
        c.clear_error()
    elif c.error_occurred():
        c.write_unraisable(steps)


@shared
def forward(module: int, arguments: int, count: int) -> int:
    """The builtin `forward(function, code, cache, is_special)`, which gives a twin with that code.

    The cache, if it is not None, calls the twin from now on.
    """
    function = at.word[arguments]
    code = at.word[arguments + 8]
    cache = at.word[arguments + 16]
    twin = c.new_function(code, at.func_globals[function])
    if not twin:
        return 0
    for index in range(at.func_builtins.offset >> 3, at.func_vectorcall.offset >> 3):
        if index != at.func_code.offset >> 3 and index != at.func_weak_references.offset >> 3:
            old = at.word[twin + 8 * index]
            value = at.word[function + 8 * index]
            at.word[twin + 8 * index] = retain_object(value) if value else 0
            drop(old)
    if at.word[arguments + 24] == c.TRUE:
        records.usual_vectorcall[SETTINGS] = at.func_vectorcall[twin]
        at.func_vectorcall[twin] = enter_from_slot
    elif MINOR >= 13:  # as `def` does, or CPython would never specialise calls of it
        at.func_version[twin] = at.code_version[code]
    if cache != c.NONE:
        replace(cache + at.cache_function.offset, retain_object(twin))
    return twin


@unoptimised
def hide_forwarder(module: int, steps: int) -> int:
    """The builtin that takes its caller out of the traceback that it is handling.

    Steps have no `close` method, so a GeneratorExit leaves them suspended. Then this hands it to
    them and gives True, and the caller resumes them.
    """
    error = at.handled_error[at.thread_handling[c.current_thread()]]
    traceback = at.error_traceback[error] if error and error != c.NONE else 0
    if traceback and traceback != c.NONE:
        if steps == c.NONE:  # a generator's frame holds no caller
            errors.hold_forwarder(traceback)
        rest = at.traceback_next[traceback]
        c.set_traceback(error, rest if rest else c.NONE)
    is_open = generators.are_steps(steps) and generators.is_suspended(steps)
    if is_open and c.given_error_matches(error, at.word[c.GENERATOR_EXIT]):
        generators.ask_to_close(steps, retain_object(error))
        return retain_object(c.TRUE)
    return retain_object(c.NONE)
