"""Any call that machine code makes, other than a function's plain call of itself.

The callee is looked at as the call is made. If it leads to a compiled function, through a bound
method, a cache or a class, the call only pushes a frame. Anything else is left to CPython.
"""

from unrecurse.jit import layout as at
from unrecurse.jit import records
from unrecurse.jit.layout import Field
from unrecurse.jit.llvm.dialect import (
    buffer,
    call_address,
    inline,
    jump,
    jumping,
    on_demand,
    shared,
    unoptimised,
)
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime import frames, generators
from unrecurse.jit.runtime.binding import (
    any_record_for,
    call_directly,
    call_here,
    keyword_count,
    known_record,
    record_for,
    shift,
    start_function,
)
from unrecurse.jit.runtime.caches import start_cached
from unrecurse.jit.runtime.classes import entries_of, lookup
from unrecurse.jit.runtime.containers import is_sequence, make_tuple, unpack
from unrecurse.jit.runtime.errors import raise_from_callback
from unrecurse.jit.runtime.lists import make_list
from unrecurse.jit.runtime.specials import may_have_own, special_function
from unrecurse.jit.runtime.stubs import STUB_WORDS, run_stub, stub_code
from unrecurse.jit.runtime.tables import find_in_dict
from unrecurse.jit.runtime.values import (
    DELEGATE,
    ENTER,
    NOTHING,
    box_all,
    drop,
    drop_all,
    has_type,
    into_box,
    is_object,
    release,
    release_call,
    release_object,
    retain,
    retain_object,
    small_int,
)

# What is known of one call in the source. Four stubs follow: a method adds an argument, and an
# argument may have to be given away.
(
    site_place,
    site_keywords,
    site_needs_frame,
    site_use,  # an int object: LOOPED_OVER, or what it delegates to; 0 if other code may get that
    site_code,  # of the first compiled function that it called with no arguments to bind
    site_target,  # that function's machine code
) = _SITE = [Field(8 * index) for index in range(6)]
LOOPED_OVER = 4
FIRST_STUB = len(_SITE)
SITE_WORDS = FIRST_STUB + 4 * STUB_WORDS

_INIT, _NEW, _CALL = map(c.text, ("__init__", "__new__", "__call__"))
_NO_KEYWORDS = c.callback("EMPTY_DICT")
_NO_ARGUMENTS = c.python("unrecurse.jit.callbacks:NO_ARGUMENTS")
_CALL_STUB, _INIT_RETURNED = c.callback("call_stub"), c.callback("init_returned")


@inline
def is_usual_callee(site: int, callee: int, receiver: int) -> int:
    if not has_type(callee, c.FUNCTION):
        return 0
    return at.func_code[callee] == site_code[site] and receiver != NOTHING


@inline
def may_be_compiled(callee: int) -> int:
    return has_type(callee, c.FUNCTION) or has_type(callee, c.METHOD) or has_type(callee, c.CACHE)


@inline
def start_usual_callee(run: int, site: int, frame: int, callee: int) -> None:
    jump(site_target[site], run, frame, callee, 0, frames.START)


@shared
def invoke(run: int, function: int, site: int, frame: int, callee: int, count: int) -> int:
    """Consumes the callee, and the arguments at `frame`. Gives ENTER or the result.

    The first argument is NOTHING where an attribute has turned out to be no method.
    """
    if count and at.word[frame] == NOTHING:
        _close_gap(frame, count - 1)
        if is_object(callee) and _is_written_in_c(callee) and not site_needs_frame[site]:
            return call_directly(callee, frame, count - 1, site_keywords[site])
        return invoke_other(run, function, site, frame, callee, count - 1)
    if has_type(callee, c.FUNCTION):
        record = known_record(callee)
        is_plain = record and not (records.special[record] | site_keywords[site])
        if is_plain and count == records.simple_count[record]:
            if not site_code[site]:
                site_code[site] = retain_object(at.func_code[callee])
                site_target[site] = records.machine_code[record]
            return start_function(run, frame, callee, record, records.simple_count[record], 0)
    elif has_type(callee, c.CACHE):
        outcome = start_cached(run, frame, callee, count, site_keywords[site])
        return call_plainly(function, site, frame, callee, count) if outcome == NOTHING else outcome
    elif is_object(callee) and _is_written_in_c(callee) and not site_needs_frame[site]:
        return call_here(callee, frame, count, site_keywords[site])
    return invoke_other(run, function, site, frame, callee, count)


@shared
def invoke_other(run: int, function: int, site: int, frame: int, given: int, count: int) -> int:
    callee = into_box(given)
    if not callee:
        drop_all(frame, count)
        return 0
    if at.ob_type[callee] == c.METHOD:
        shift(frame, count, 1)
        at.word[frame] = retain_object(at.method_self[callee])
        count += 1
        callee = retain_object(at.method_function[given])
        release_object(given)
    if not _is_written_in_c(callee):
        outcome = _start_call(run, site, frame, callee, count, site_keywords[site])
        if outcome != NOTHING:
            return outcome
    return call_plainly(function, site, frame, callee, count)


@inline
def _start_generator(
    run: int, site: int, frame: int, callee: int, record: int, count: int, keywords: int
) -> int:
    use = small_int(site_use[site]) >> 1 if site_use[site] else 0
    if records.special[record] != (records.GENERATOR if use == LOOPED_OVER else use):
        return NOTHING
    outcome = start_function(run, frame, callee, record, count, keywords)
    if outcome != ENTER:
        return outcome
    total = at.ob_size[records.parameter_names[record]]
    total += (records.takes_more[record] != 0) + (records.takes_more_keywords[record] != 0)
    if use == LOOPED_OVER:
        return generators.create(run, frame, total, callee, records.machine_code[record])
    frames.next_count[run] = total
    return DELEGATE


@shared
def call_plainly(function: int, site: int, frame: int, callee: int, count: int) -> int:
    """As `invoke`, but the call never gets a frame in the array."""
    if is_object(callee):
        needs_no_frame = (
            _is_written_in_c(callee) or _is_made_in_c(callee)
        ) and not site_needs_frame[site]
        if needs_no_frame or c.is_finalising():
            return call_here(callee, frame, count, site_keywords[site])
        # To make a generator runs none of its code.
        if has_type(callee, c.FUNCTION) and at.code_flags[at.func_code[callee]] & at.GENERATOR:
            return call_directly(callee, frame, count, site_keywords[site])
    gives_away = _has_last_reference(frame, count)
    stub = site + 8 * (FIRST_STUB + STUB_WORDS * (count & 1 | gives_away << 1))
    values = frame - 8
    at.word[values] = callee  # over the link, which is not needed
    if not stub_code[stub] and not make_call_stub(site, stub, count, gives_away):
        drop_all(values, count + 1)
        return 0
    return _run_call_stub(stub, function, values, count + 1, gives_away)


@inline
def _run_call_stub(stub: int, function: int, values: int, count: int, gives_away: int) -> int:
    """A stub that gives its operands away takes them out of a list."""
    if not gives_away:
        return run_stub(stub, function, values, count)
    at.word[values] = make_list(values, count)
    return run_stub(stub, function, values, 1) if at.word[values] else 0


@inline
def _has_last_reference(values: int, count: int) -> int:
    """Whether an argument would be seen to die late, if it were held for the length of the call."""
    for index in range(count):
        value = at.word[values + 8 * index]
        if is_object(value) and at.ob_refcnt[value] == 1:
            kind = at.ob_type[value]
            if kind != c.INT and kind != c.FLOAT and kind != c.STR:
                return 1
    return 0


@on_demand
def invoke_spread(run: int, function: int, site: int, frame: int, callee: int, count: int) -> int:
    """As `invoke`, for `callee(*items, name=value, **more)`. Only the items must be there.

    The site's first stub holds the operands for the length of the call, and its second does not.
    """
    operands = buffer(8)
    for index in range(count):
        at.word[operands + 8 * index] = at.word[frame + 8 * index]
    items = at.word[frame]
    named = keyword_count(site_keywords[site])
    more = at.word[frame + 8 * count - 8] if count > named + 1 else _NO_KEYWORDS
    is_plain = is_object(callee) and is_sequence(items) and has_type(more, c.DICT)
    if is_plain and at.ob_size[items] + named + at.dict_used[more] < frames.MOST_ARGUMENTS:
        # CPython only lets go of the operands early when it can push a frame itself.
        is_held = at.MINOR < 12 or at.ob_type[callee] != c.FUNCTION
        holder = _tuple_to_hold(callee, operands, count) if is_held else 0
        inner = frame + 16 * (holder != 0)
        outcome = 0
        if holder:
            frames.link(inner, holder, resume_callable, frames.START, 2)
        if holder or not is_held:
            outcome = _start_spread(run, site, inner, callee, operands, more)
        if outcome != ENTER:
            drop(holder)
        if outcome != NOTHING:
            release_call(callee, operands, count)
            return outcome
    for index in range(count):
        at.word[frame + 8 * index] = at.word[operands + 8 * index]
    at.word[frame - 8] = callee
    cpython_holds = is_plain and count == 1 and _is_written_in_c(callee)
    gives_away = not cpython_holds and _has_last_reference(frame, count)
    stub = site + 8 * (FIRST_STUB + STUB_WORDS * (gives_away != 0))
    return _run_call_stub(stub, function, frame - 8, count + 1, gives_away)


@inline
def _tuple_to_hold(callee: int, operands: int, count: int) -> int:
    """Its items die from the last, and so in the order in which CPython's operands would."""
    items = buffer(frames.MOST_ARGUMENTS + 2)
    for index in range(count + 1):
        operand = at.word[operands + 8 * index - 8] if index else callee
        at.word[items + 8 * (index if at.MINOR >= 14 else count - index)] = retain(operand)
    return make_tuple(items, count + 1)


@inline
def _start_spread(run: int, site: int, frame: int, callee: int, operands: int, more: int) -> int:
    """Borrows all that it is given."""
    keywords = site_keywords[site]
    named = keyword_count(keywords)
    for index in range(named):
        if find_in_dict(more, at.tuple_item[keywords + 8 * index]):
            return NOTHING
    if _is_written_in_c(callee) or (at.dict_used[more] and not _has_text_keys(more)):
        return NOTHING
    is_bound = at.ob_type[callee] == c.METHOD
    if is_bound:
        at.word[frame] = retain_object(at.method_self[callee])
    count = at.ob_size[at.word[operands]]
    unpack(at.word[operands], count, frame + 8 * is_bound)
    count += is_bound
    for index in range(named):
        at.word[frame + 8 * count] = retain(at.word[operands + 8 + 8 * index])
        count += 1
    if at.dict_used[more]:
        names = buffer(frames.MOST_ARGUMENTS)
        for index in range(named):
            at.word[names + 8 * index] = retain_object(at.tuple_item[keywords + 8 * index])
        for index in range(at.keys_count[at.dict_keys[more]]):
            entry = entries_of(at.dict_keys[more]) + 16 * index
            if at.word[entry + 8]:
                at.word[names + 8 * named] = retain_object(at.word[entry])
                at.word[frame + 8 * count] = retain_object(at.word[entry + 8])
                named += 1
                count += 1
        keywords = make_tuple(names, named)
        if not keywords:
            return _fail(0, frame, count)
    target = retain_object(at.method_function[callee] if is_bound else callee)
    outcome = _start_call(run, site, frame, target, count, keywords)
    if outcome == NOTHING:
        _fail(target, frame, count)
    if keywords != site_keywords[site]:
        release_object(keywords)
    return outcome


@inline
def _has_text_keys(table: int) -> int:
    return at.keys_kind[at.dict_keys[table]] == at.TEXT_KEYS


@inline
def _is_made_in_c(callee: int) -> int:
    """For a class of exceptions that adds no constructor of its own."""
    if at.ob_type[callee] != c.TYPE or not at.tp_flags[callee] & at.ERROR_SUBCLASS:
        return 0
    base = at.word[c.BASE_EXCEPTION]
    return at.tp_new[callee] == at.tp_new[base] and at.tp_init[callee] == at.tp_init[base]


@inline
def _is_written_in_c(callee: int) -> int:
    kind = at.ob_type[callee]
    is_class = kind == c.TYPE and at.tp_flags[callee] & at.IMMUTABLE
    return kind == c.BUILTIN or kind == c.C_METHOD or is_class


@unoptimised
def make_call_stub(site: int, stub: int, count: int, gives_away: int) -> int:
    arguments = buffer(4)
    at.word[arguments + 24] = c.TRUE if gives_away else c.FALSE
    at.word[arguments] = site_place[site]
    at.word[arguments + 8] = c.new_int(count)  # a small int, which cannot fail
    at.word[arguments + 16] = site_keywords[site] if site_keywords[site] else _NO_ARGUMENTS
    code = c.vectorcall(_CALL_STUB, arguments, 4, 0)
    release_object(at.word[arguments + 8])
    if code:
        stub_code[stub] = code
    return code


@inline
def _start_call(run: int, site: int, frame: int, callee: int, count: int, keywords: int) -> int:
    """Gives NOTHING, and consumes nothing, if the callee leads to no compiled function."""
    kind = at.ob_type[callee]
    if kind == c.CACHE:
        return start_cached(run, frame, callee, count, keywords)
    if kind != c.FUNCTION:
        is_class = at.tp_call[kind] == at.tp_call[c.TYPE] and at.tp_flags[kind] & at.TYPE_SUBCLASS
        if is_class:
            return start_instance(run, frame, callee, count, keywords)
        return start_callable(run, frame, callee, count, keywords)
    record = any_record_for(callee)
    if record == NOTHING or not record:
        return record if record else _fail(callee, frame, count)
    if records.special[record]:
        return _start_generator(run, site, frame, callee, record, count, keywords)
    return start_function(run, frame, callee, record, count, keywords)


@inline
def _fail(callee: int, values: int, count: int) -> int:
    drop_all(values, count)
    drop(callee)
    return 0


@shared
def start_instance(run: int, frame: int, kind: int, count: int, keywords: int) -> int:
    if at.tp_flags[kind] & at.TUPLE_SUBCLASS:
        return make_named_tuple(run, frame, kind, count, keywords)
    new = at.tp_new[kind]
    is_plain = new == at.tp_new[c.OBJECT] or new == at.tp_new[c.DICT] or new == at.tp_new[c.LIST]
    init = lookup(kind, _INIT) if is_plain else 0
    if not init or at.ob_type[init] != c.FUNCTION:
        return NOTHING
    record = record_for(retain_object(init))
    if record == NOTHING:
        release_object(init)
        return NOTHING
    instance = call_address(new, kind, _NO_ARGUMENTS, 0) if record else 0
    release_object(kind)
    if not instance:
        return _fail(init, frame, count)
    return _start_method(run, frame, instance, init, record, count, keywords, resume_instance)


@shared
def start_callable(run: int, frame: int, callee: int, count: int, keywords: int) -> int:
    method = special_function(callee, _CALL, 0) if may_have_own(callee) else NOTHING
    if method <= NOTHING:
        return method if method else _fail(callee, frame, count)
    record = known_record(method)
    return _start_method(run, frame, callee, method, record, count, keywords, resume_callable)


@jumping
def resume_callable(run: int, inner: int, callee: int, value: int, label: int) -> None:
    frames.return_to_other(run, inner - 8, callee, value)


@inline
def _start_method(
    run: int,
    frame: int,
    owner: int,
    method: int,
    record: int,
    count: int,
    keywords: int,
    resume: int,
) -> int:
    """Consumes `owner`, which a frame holds under that of its `__call__` or `__init__`.

    CPython holds the arguments of such a call. Where that could show, another frame holds them.
    """
    is_call = resume == resume_callable
    holder = 0
    if (is_call or records.assigns[record]) and _has_last_reference(frame, count):
        holder = _tuple_to_hold(owner if is_call else c.NONE, frame, count)
        if not holder:
            release_object(owner)
            return _fail(method, frame, count)
    inner = frame + (32 if holder else 16)
    shift(frame, count, (inner - frame >> 3) + 1)
    if holder:
        frames.link(inner - 16, holder, resume_callable, frames.START, 2)
    frames.link(inner, owner, resume, frames.START, 2)
    at.word[inner] = retain_object(owner)
    outcome = start_function(run, inner, method, record, count + 1, keywords)
    if outcome == ENTER:
        return ENTER
    if outcome == NOTHING:
        outcome = call_directly(method, inner, count + 1, keywords)
    result = outcome if is_call else _initialised(owner, outcome)
    release_object(owner)
    drop(holder)
    return result


@shared
def make_named_tuple(run: int, frame: int, kind: int, count: int, keywords: int) -> int:
    new = lookup(kind, _NEW) if at.tp_init[kind] == at.tp_init[c.OBJECT] else 0
    maker = at.wrapped[new] if new and at.ob_type[new] == c.STATIC_METHOD else 0
    if not (maker and at.ob_type[maker] == c.FUNCTION):
        return NOTHING
    record = known_record(maker)
    if not record:
        record = any_record_for(retain_object(maker))
        release_object(maker)
        return NOTHING if record else _fail(kind, frame, count)
    if records.special[record] != records.TUPLE_MAKER:
        return NOTHING
    shift(frame, count, 1)
    at.word[frame] = NOTHING  # in place of the class
    if start_function(run, frame, maker, record, count + 1, keywords) == NOTHING:
        _close_gap(frame, count)
        return NOTHING
    size = records.simple_count[record] - 1
    made = call_address(at.tp_alloc[kind], kind, size) if box_all(frame + 8, size) else 0
    for index in range(size if made else 0):
        at.tuple_item[made + 8 * index] = at.word[frame + 8 + 8 * index]
    if made and at.MINOR >= 14:
        at.tuple_hash[made] = -1
    drop_all(frame + 8, 0 if made else size)
    release_object(kind)
    return made


@inline
def _close_gap(frame: int, count: int) -> None:
    for index in range(count):
        at.word[frame + 8 * index] = at.word[frame + 8 * index + 8]


@jumping
def resume_instance(run: int, inner: int, instance: int, value: int, label: int) -> None:
    frames.return_to_other(run, inner - 8, instance, _initialised(instance, value))


@inline
def _initialised(instance: int, value: int) -> int:
    if not value:
        return 0
    result = (
        retain_object(instance) if value == c.NONE else raise_from_callback(_INIT_RETURNED, value)
    )
    release(value)
    return result
