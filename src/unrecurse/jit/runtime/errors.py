"""Tracebacks, and the exception that is being handled."""

from unrecurse.jit import layout as at
from unrecurse.jit.llvm.dialect import buffer, inline, rare, shared, unoptimised
from unrecurse.jit.records import PLACE_FLAGS
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime import frames
from unrecurse.jit.runtime.values import (
    NOTHING,
    box,
    drop,
    drop_all,
    has_type,
    is_object,
    release,
    release_object,
    retain_object,
)
from unrecurse.runtime.portable.tracebacks import CUT_EVERY

# An error that may end a runaway only shows the innermost and the outermost of its levels.
_INNERMOST, _OUTERMOST = 60, 60
_place_code, _blank_frame = at.Field(0), at.Field(8)
PLACE_WORDS = 2
NO_LEVEL_SHOWS = 1  # for `frames.closing_levels`, where nobody can get the GeneratorExit
_MOST_STACK = 2  # of the code of a place
_EMPTY_DICT, _COROUTINE_STOP = c.callback("EMPTY_DICT"), c.callback("coroutine_stop_as_error")
_NOT_CATCHABLE, _STOP_AS_ERROR = c.callback("not_catchable"), c.callback("stop_as_error")
_CLEAR_FRAME = c.python("types:FrameType.clear")
_CUT_CHAIN = c.python("unrecurse.runtime.portable.tracebacks:cut_chain")


@inline
def _fetch(parts: int) -> int:
    """Take the exception's class, value and traceback, and give the last."""
    c.fetch_error(parts, parts + 8, parts + 16)
    return at.word[parts + 16]


@inline
def _restore(parts: int) -> None:
    c.restore_error(at.word[parts], at.word[parts + 8], at.word[parts + 16])


@inline
def _raised(run: int) -> int:
    """The class of the exception that is set."""
    if at.MINOR >= 12:
        return at.ob_type[at.thread_raised[frames.thread[run]]]
    return at.thread_raised[frames.thread[run] - 16]


@inline
def _traceback(run: int) -> int:
    """Of the exception that is set, borrowed; or 0."""
    raised = at.thread_raised[frames.thread[run]]
    traceback = at.error_traceback[raised] if at.MINOR >= 12 else raised
    return 0 if traceback == c.NONE else traceback


@inline
def _may_end_a_runaway(kind: int) -> int:
    return (
        kind == at.word[c.RECURSION_ERROR]
        or kind == at.word[c.MEMORY_ERROR]
        or kind == at.word[c.KEYBOARD_INTERRUPT]
    )


@inline
def _is_full(run: int, traceback: int) -> int:
    if traceback and traceback == frames.full_traceback[run]:
        return 1
    entry = traceback
    for _ in range(_INNERMOST):
        if not entry:
            return 0
        entry = at.traceback_next[entry]
    frames.full_traceback[run] = traceback
    return 1


@rare
def add_entry(run: int, function: int, place: int) -> None:
    """`place` has no code for an exception that is only raised again."""
    earlier = frames.handler_frame[run]
    frames.handler_frame[run] = 0
    if _is_unseen_exit(run) or not _place_code[place]:
        drop(earlier)
        return
    traceback = _traceback(run)
    is_inner = frames.depth(run) > _OUTERMOST
    is_left_out = is_inner and _may_end_a_runaway(_raised(run)) and _is_full(run, traceback)
    frame = 0 if is_left_out else _new_frame(run, function, place)
    if frame:
        if at.MINOR == 12 and not traceback:
            traceback = _traceback_of_stop(run)
        # As real frames do, the inner one holds the outer, and so dies first.
        if traceback and _lacks_its_caller(run, traceback):
            stand_in = at.frame_back[at.traceback_frame[traceback]]
            at.frame_back[at.traceback_frame[traceback]] = retain_object(frame)
            drop(stand_in)
        if earlier and not at.frame_back[earlier]:
            at.frame_back[earlier] = retain_object(frame)
        c.add_traceback(frame)
        release_object(frame)
    drop(earlier)


@inline
def _lacks_its_caller(run: int, traceback: int) -> int:
    """Whether the entry's frame holds nothing, a stub or a forwarder in place of its caller."""
    back = at.frame_back[at.traceback_frame[traceback]]
    if _is_ours(traceback):
        return not back or at.code_flags[_code_of(back)] != PLACE_FLAGS
    thread = frames.thread[run]
    running = at.current_frame[thread if at.MINOR >= 13 else at.thread_c_frame[thread]]
    if back and at.frame_data[back] != running:
        back = at.frame_back[back]  # past a stub
    return back and at.frame_data[back] == running


@inline
def hold_forwarder(traceback: int) -> None:
    """The forwarder's entry is about to go, but its frame leads to those of the run's callers."""
    rest = at.traceback_next[traceback]
    if rest and _is_ours(rest) and not at.frame_back[at.traceback_frame[rest]]:
        at.frame_back[at.traceback_frame[rest]] = retain_object(at.traceback_frame[traceback])


@inline
def _is_unseen_exit(run: int) -> int:
    """Of the levels that GeneratorExit closes, CPython's traceback has only the outermost."""
    levels = frames.closing_levels[run]
    if not (levels and c.error_matches(at.word[c.GENERATOR_EXIT])):
        return 0
    return levels == NO_LEVEL_SHOWS or at.word[levels] != 1 or frames.depth(run) != 1


@inline
def _traceback_of_stop(run: int) -> int:
    """In 3.12 alone, a generator that a StopIteration has ended goes on holding its caller."""
    if _raised(run) != at.word[c.RUNTIME_ERROR]:
        return 0
    cause = at.error_cause[at.thread_raised[frames.thread[run]]]
    is_stop = cause and at.ob_type[cause] == at.word[c.STOP_ITERATION]
    return at.error_traceback[cause] if is_stop and at.error_traceback[cause] != c.NONE else 0


@inline
def _new_frame(run: int, function: int, place: int) -> int:
    """`PyFrame_New` makes a function for each frame, so it only makes one to copy."""
    code = _place_code[place]
    if not _blank_frame[place]:
        parts = buffer(3)
        _fetch(parts)
        _blank_frame[place] = c.new_frame(frames.thread[run], code, _EMPTY_DICT, 0)
        _restore(parts)
        if not _blank_frame[place]:
            return 0
        c.untrack(_blank_frame[place])
    blank = _blank_frame[place]
    frame = c.new_tracked_array(c.FRAME, at.code_locals[code] + _MOST_STACK)
    if not frame:
        return 0
    size = at.frame_data[blank] - blank + at.frame_variables.offset + 8 * at.code_locals[code]
    for index in range(2, size >> 3):
        at.word[frame + 8 * index] = at.word[blank + 8 * index]
    at.frame_data[frame] += frame - blank
    data = at.frame_data[frame]
    if at.MINOR >= 14:
        at.frame_stack[data] += frame - blank
    retain_object(code)
    at.frame_function[data] = retain_object(function)
    at.frame_globals[data] = at.func_globals[function]
    at.frame_builtins[data] = at.func_builtins[function]
    c.track(frame)
    return frame


@inline
def _code_of(frame: int) -> int:
    return at.frame_code[at.frame_data[frame]] & -2


@inline
def _code_at(traceback: int) -> int:
    return _code_of(at.traceback_frame[traceback])


@inline
def _is_ours(traceback: int) -> int:
    return at.code_flags[_code_at(traceback)] == PLACE_FLAGS


@rare
def remove_entry(code: int) -> None:
    """Forget the outermost entry if it is for this code.

    An inner entry's frame may still hold that frame, so its variables are cleared.
    """
    parts = buffer(3)
    traceback = _fetch(parts)
    if traceback and _code_at(traceback) == code:
        rest = at.traceback_next[traceback]
        at.word[parts + 16] = retain_object(rest) if rest else 0
        if at.MINOR >= 12:  # the exception holds its traceback too
            c.set_traceback(at.word[parts + 8], rest if rest else c.NONE)
        if rest:
            drop(c.call_with_one(_CLEAR_FRAME, at.traceback_frame[traceback]))
        _restore(parts)
        release_object(traceback)
    else:
        _restore(parts)


@rare
def abandon(run: int, values: int, count: int, cells: int, iterable: int) -> None:
    """Give a failed activation's variables to its entry in the traceback, as a frame keeps them.

    `cells` has a bit for each of the first 63 that is a cell. A comprehension's first variable is
    its `iterable`, which is only borrowed.
    """
    traceback = _traceback(run)
    frame = 0
    variables = 0
    if traceback and traceback != frames.full_traceback[run] and _is_ours(traceback):
        frame = retain_object(at.traceback_frame[traceback])  # a failed box replaces the error
        if at.code_locals[_code_at(traceback)] == count + (iterable != 0):
            variables = at.frame_data[frame] + at.frame_variables.offset
            _own_variables(at.frame_data[frame], count + (iterable != 0))
    if variables and iterable:
        if at.word[variables] <= 1:
            _keep(variables, box(iterable))
        variables += 8
    for turn in range(count):
        index = count - 1 - turn if at.MINOR >= 14 else turn
        held = at.word[values + 8 * index]
        is_cell = index < 63 and cells >> index & 1 and has_type(held, c.CELL)
        value = at.cell_contents[held] if is_cell else held
        if variables and value and value != NOTHING and at.word[variables + 8 * index] <= 1:
            _keep(variables + 8 * index, box(value))
        at.word[values + 8 * index] = NOTHING
        release(held)
    drop(frame)


@inline
def _own_variables(data: int, count: int) -> None:
    """A handler may have called `frame.clear()`, after which the frame would release none."""
    if at.MINOR >= 14:
        at.frame_stack[data] = data + at.frame_variables.offset + 8 * count
    else:
        at.frame_height[data] = count


@inline
def _keep(address: int, value: int) -> None:
    """From 3.14 a frame marks its references to immortal objects."""
    if value:
        at.word[address] = value | (at.MINOR >= 14 and at.ob_refcnt[value] < 0)


@shared
def raise_quickly(error: int) -> int:
    """`raise` of an exception, or of a class that is written in C. False for anything else."""
    if not is_object(error):
        return 0
    if at.tp_flags[at.ob_type[error]] & at.ERROR_SUBCLASS:
        c.set_error(at.ob_type[error], error)
        return 1
    if not (_is_catchable(error) and at.tp_flags[error] & at.IMMUTABLE):
        return 0
    made = c.call_with_none(error)
    if made:
        c.set_error(error, made)
        release_object(made)
    return 1


@unoptimised
def raise_from_callback(callback: int, argument: int) -> int:
    boxed = box(argument)
    error = c.call_with_one(callback, boxed) if boxed else 0
    if error:
        c.set_error(at.ob_type[error], error)
    drop(error)
    drop(boxed)
    return 0


@unoptimised
def raise_through(raiser: int, argument: int) -> None:
    drop(c.call_with_one(raiser, argument))
    remove_entry(at.func_code[raiser])


@shared
def take_error() -> int:
    """The exception that is set, as one object."""
    if at.MINOR >= 12:
        return c.take_raised_error()
    parts = buffer(3)
    _fetch(parts)
    c.normalise_error(parts, parts + 8, parts + 16)
    error = at.word[parts + 8]
    traceback = at.word[parts + 16]
    c.set_traceback(error, traceback if traceback else c.NONE)
    at.word[parts + 8] = 0
    drop_all(parts, 3)
    return error


@shared
def raise_again(error: int) -> None:
    traceback = at.error_traceback[error]
    if traceback == c.NONE or not traceback:
        traceback = 0
    else:
        retain_object(traceback)
    c.restore_error(retain_object(at.ob_type[error]), retain_object(error), traceback)


@unoptimised
def convert_stop(is_coroutine: int) -> None:
    """What becomes of a StopIteration that leaves a generator."""
    if c.error_matches(at.word[c.STOP_ITERATION]):
        stop = take_error()
        error = c.call_with_one(_COROUTINE_STOP if is_coroutine else _STOP_AS_ERROR, stop)
        release_object(stop)
        if error:
            raise_again(error)
            release_object(error)


@inline
def _handling(run: int) -> int:
    return at.thread_handling[frames.thread[run]]


@inline
def handled(run: int) -> int:
    """Borrowed."""
    return at.handled_error[_handling(run)]


@unoptimised
def _cut_chain(error: int) -> int:
    """Gives the error, or in its place one that has arrived meanwhile, such as Ctrl-C."""
    result = c.call_with_one(_CUT_CHAIN, error)
    if result:
        release_object(result)
        return error
    release_object(error)
    return take_error()


@shared
def begin_handling(run: int) -> int:
    """Gives what was being handled before, for `end_handling`."""
    frames.full_traceback[run] = 0
    error = take_error()
    if frames.depth(run) % CUT_EVERY == CUT_EVERY - 1:
        error = _cut_chain(error)
    outer = handled(run)
    at.handled_error[_handling(run)] = error
    return outer if outer else NOTHING


@rare
def hand_on(run: int, frame: int) -> None:
    """The innermost handler's entry waits for the next one, and those of outer handlers hold it."""
    inner = frames.handler_frame[run]
    if not inner:
        frames.handler_frame[run] = retain_object(frame)
    elif inner != frame and not (at.frame_back[frame] or at.frame_back[inner]):
        at.frame_back[frame] = retain_object(inner)


@shared
def end_handling(run: int, outer: int) -> None:
    error = handled(run)
    # Both errors would share this call's frame, so the first one's entry must hold the second's.
    traceback = at.error_traceback[error] if error and error != c.NONE else 0
    if traceback and traceback != c.NONE and c.error_occurred() and _is_ours(traceback):
        hand_on(run, at.traceback_frame[traceback])
    at.handled_error[_handling(run)] = 0 if outer == NOTHING else outer
    drop(error)


@inline
def _is_catchable(kind: int) -> int:
    is_class = is_object(kind) and at.tp_flags[at.ob_type[kind]] & at.TYPE_SUBCLASS
    return is_class and at.tp_flags[kind] & at.ERROR_SUBCLASS


@shared
def is_caught_by(run: int, kinds: int) -> int:
    is_valid = _is_catchable(kinds)
    if is_object(kinds) and at.tp_flags[at.ob_type[kinds]] & at.TUPLE_SUBCLASS:
        is_valid = 1
        for index in range(at.ob_size[kinds]):
            is_valid &= _is_catchable(at.tuple_item[kinds + 8 * index])
    if not is_valid:
        return raise_from_callback(_NOT_CATCHABLE, c.NONE) - 1
    return c.given_error_matches(handled(run), kinds)


@inline
def traceback_of(error: int) -> int:
    traceback = at.error_traceback[error]
    return retain_object(traceback if traceback else c.NONE)


@shared
def special_method(manager: int, name: int) -> int:
    """NOTHING if the class lacks it."""
    method = c.get_special(manager, name) if is_object(manager) else 0
    return method if method else 0 if c.error_occurred() else NOTHING
