"""Finds a function's machine code, and turns a call's arguments into the start of its frame."""

from unrecurse.jit import layout as at
from unrecurse.jit import records
from unrecurse.jit.llvm.dialect import (
    below,
    buffer,
    call_address,
    inline,
    shared,
    unoptimised,
)
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime import frames
from unrecurse.jit.runtime.containers import make_tuple
from unrecurse.jit.runtime.tables import find_in_dict, is_found
from unrecurse.jit.runtime.texts import texts_are_equal
from unrecurse.jit.runtime.values import (
    ENTER,
    NOTHING,
    SETTINGS,
    box,
    box_all,
    drop,
    drop_all,
    has_type,
    release_call,
    release_object,
    retain,
    retain_object,
)

_FRAME_START_WORDS = frames.MOST_ARGUMENTS + 2


@inline
def _spare_word(function: int) -> int:
    """Its address, or 0 if the code object has none yet."""
    extra = at.code_extra[at.func_code[function]]
    index = records.spare_word_index[SETTINGS]
    return extra + 8 + 8 * index if extra and index < at.word[extra] else 0


@inline
def known_record(function: int) -> int:
    address = _spare_word(function)
    return at.word[address] if address and not at.word[address] & 1 else 0


@inline
def record_for(function: int) -> int:
    """As `any_record_for`, but NOTHING for a special one."""
    record = any_record_for(function)
    return NOTHING if record > NOTHING and records.special[record] else record


@inline
def any_record_for(function: int) -> int:
    """NOTHING if the function is not compiled. This counts a call, and so may compile it."""
    address = _spare_word(function)
    state = at.word[address] if address else 0
    if state > 1 and state & 1:
        at.word[address] = state - 2
        return NOTHING
    return state if state > 1 else consider(function)


@unoptimised
def consider(function: int) -> int:
    if c.is_finalising():
        return NOTHING
    result = c.call_with_one(records.consider[SETTINGS], function)
    if not result:
        return 0
    release_object(result)
    record = known_record(function)
    return record if record else NOTHING


@inline
def start_function(
    run: int, frame: int, function: int, record: int, count: int, keywords: int
) -> int:
    """Gives ENTER or 0, having consumed the function and the arguments.

    Where they do not fit it gives NOTHING and consumes nothing, and CPython is left to complain.
    """
    if keywords or count != records.simple_count[record]:
        outcome = adapt_arguments(frame, function, record, count, keywords)
        if outcome != ENTER:
            if not outcome:
                release_object(function)
            return outcome
    frames.next_code[run] = records.machine_code[record]
    frames.next_function[run] = function
    frames.next_frame[run] = frame
    return ENTER


@shared
def adapt_arguments(frame: int, function: int, record: int, count: int, keywords: int) -> int:
    wanted = records.simple_count[record]
    is_in_order = not keywords or _are_in_order(record, count, keywords)
    if is_in_order and (count == wanted or _add_defaults(frame, function, count, wanted)):
        return ENTER
    return bind(frame, function, record, count, keywords)


@inline
def _are_in_order(record: int, count: int, keywords: int) -> int:
    """Whether each keyword names the parameter in whose place its argument stands."""
    given = count - at.ob_size[keywords]
    if count > records.simple_count[record] or given < records.positional_only_count[record]:
        return 0
    names = records.parameter_names[record] + 8 * given
    for index in range(at.ob_size[keywords]):
        if at.tuple_item[keywords + 8 * index] != at.tuple_item[names + 8 * index]:
            return 0
    return 1


@inline
def _add_defaults(frame: int, function: int, count: int, wanted: int) -> int:
    defaults = at.func_defaults[function]
    if not (defaults and below(wanted - count, at.ob_size[defaults] + 1)):
        return 0
    for index in range(count, wanted):
        default = at.tuple_item[defaults + 8 * (at.ob_size[defaults] - wanted + index)]
        at.word[frame + 8 * index] = retain_object(default)
    return 1


@inline
def keyword_count(keywords: int) -> int:
    return at.ob_size[keywords] if keywords else 0


@shared
def bind(frame: int, function: int, record: int, count: int, keywords: int) -> int:
    names = records.parameter_names[record]
    total = at.ob_size[names]
    given = count - keyword_count(keywords)
    named = given if given < records.positional_count[record] else records.positional_count[record]
    if given > named and not records.takes_more[record]:
        return NOTHING
    bound = buffer(_FRAME_START_WORDS)  # borrowed, until it is certain that all fit
    for index in range(total):
        at.word[bound + 8 * index] = at.word[frame + 8 * index] if index < named else 0
    for index in range(count - given):
        place = parameter_named(record, at.tuple_item[keywords + 8 * index])
        if place == -1 and records.takes_more_keywords[record]:
            continue
        if place < 0 or at.word[bound + 8 * place]:
            return NOTHING
        at.word[bound + 8 * place] = at.word[frame + 8 * (given + index)]
    for index in range(named, total):
        if not at.word[bound + 8 * index]:
            at.word[bound + 8 * index] = _default(function, record, index)
            if not at.word[bound + 8 * index]:
                return NOTHING
    for index in range(total):
        retain(at.word[bound + 8 * index])
    is_complete = 1
    if records.takes_more[record]:
        more = make_tuple(frame + 8 * named, given - named)
        for index in range(named, given):
            at.word[frame + 8 * index] = NOTHING
        is_complete = more
        at.word[bound + 8 * total] = more
        total += 1
    if records.takes_more_keywords[record]:
        more = _other_keywords(record, keywords, frame + 8 * given) if is_complete else 0
        is_complete = more
        at.word[bound + 8 * total] = more
        total += 1
    drop_all(frame, count)
    if not is_complete:
        drop_all(bound, total)
        return 0
    for index in range(total):
        at.word[frame + 8 * index] = at.word[bound + 8 * index]
    return ENTER


@shared
def parameter_named(record: int, keyword: int) -> int:
    """Its index, or -1 if there is none, or -2 if the keyword is no exact string."""
    if not has_type(keyword, c.STR):
        return -2
    names = records.parameter_names[record]
    for index in range(records.positional_only_count[record], at.ob_size[names]):
        if at.tuple_item[names + 8 * index] == keyword:
            return index
    for index in range(records.positional_only_count[record], at.ob_size[names]):
        if texts_are_equal(at.tuple_item[names + 8 * index], keyword):
            return index
    return -1


@inline
def _default(function: int, record: int, index: int) -> int:
    from_end = records.positional_count[record] - index
    if from_end > 0:
        defaults = at.func_defaults[function]
        if not defaults or at.ob_size[defaults] < from_end:
            return 0
        return at.tuple_item[defaults + 8 * (at.ob_size[defaults] - from_end)]
    table = at.func_kwdefaults[function]
    name = at.tuple_item[records.parameter_names[record] + 8 * index]
    place = find_in_dict(table, name) if table else 0
    return at.word[place] if is_found(place) else 0


@inline
def _other_keywords(record: int, keywords: int, values: int) -> int:
    table = c.new_dict()
    for index in range(keyword_count(keywords)):
        keyword = at.tuple_item[keywords + 8 * index]
        if table and parameter_named(record, keyword) < 0:
            value = box(at.word[values + 8 * index])
            if not value or c.dict_set(table, keyword, value):
                release_object(table)
                table = 0
            drop(value)
    return table


@shared
def call_directly(callee: int, values: int, count: int, keywords: int) -> int:
    return call_here(callee, values, count, keywords)


@inline
def call_here(callee: int, values: int, count: int, keywords: int) -> int:
    """Consumes the callee, which is an object, and the values."""
    given = count - keyword_count(keywords)
    result = _call_objects(callee, values, given, keywords) if box_all(values, count) else 0
    release_call(callee, values, count)
    return result


@inline
def _call_objects(callee: int, values: int, given: int, keywords: int) -> int:
    """A function or method that is written in C is called without its wrapper."""
    kind = at.ob_type[callee]
    arguments = values
    count = given
    if kind == c.BUILTIN:
        method = at.builtin_method[callee]
        owner = at.builtin_self[callee]
    elif kind == c.C_METHOD and given and has_type(at.word[values], at.descriptor_type[callee]):
        method = at.descriptor_method[callee]
        owner = at.word[values]
        arguments += 8
        count -= 1
    else:
        return c.vectorcall(callee, values, given, keywords)
    convention = at.c_convention[method] & -1 - at.COEXISTS
    if convention == at.FAST_CALL_WITH_KEYWORDS or (convention == at.FAST_CALL and not keywords):
        return call_address(at.c_function[method], owner, arguments, count, keywords)
    wanted = at.ONE_ARGUMENT if count == 1 else at.NO_ARGUMENTS
    if convention == wanted and count < 2 and not keywords:
        return call_address(at.c_function[method], owner, at.word[arguments] if count else 0)
    return c.vectorcall(callee, values, given, keywords)


@inline
def shift(values: int, count: int, words: int) -> None:
    """Move values up the array, to make room before them."""
    for index in range(count):
        address = values + 8 * (count - 1 - index)
        at.word[address + 8 * words] = at.word[address]
