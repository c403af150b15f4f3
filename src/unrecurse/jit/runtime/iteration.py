"""Loops. Each keeps a source, and a position that it advances after every item.

source             position
a list or tuple    the next index, tagged; and so for a string of ASCII
a range's stop     the next number; both are tagged
an iterator        any even word
a tuple of two     the next index in both, for `zip`
a dict             odd: the next entry, the dict's first size, and how many items are to come
"""

from unrecurse.jit import layout as at
from unrecurse.jit.llvm.dialect import (
    below,
    buffer,
    call_address,
    inline,
    prefetch,
    rare,
    shared,
    unoptimised,
)
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.classes import entries_of
from unrecurse.jit.runtime.containers import character_at, is_sequence, items_of
from unrecurse.jit.runtime.errors import raise_from_callback
from unrecurse.jit.runtime.texts import is_ascii
from unrecurse.jit.runtime.values import (
    EXPECTED,
    NOTHING,
    apply_to_one,
    box_all,
    drop,
    drop_all,
    has_type,
    retain_object,
    small_int,
    tagged,
    type_of,
)

GET_ITERATOR = c.function_address("PyObject_GetIter")
LONGEST_STEP = 1 << 30
# A loop over pairs, or over a dict's values, has one of these in place of a step.
ITEMS, ENUMERATED, VALUES, ZIPPED, STRICTLY_ZIPPED = range(LONGEST_STEP, LONGEST_STEP + 5)
_SIZE_BITS = 18
_SIZE_MASK = (1 << _SIZE_BITS) - 1
DICT_ITEMS, DICT_VALUES = c.python("builtins:dict.items"), c.python("builtins:dict.values")
_VALUES = c.function_address("PyDictValues_Type")
ZIP, _ZIP_KEYWORDS, _UNEVEN = c.python("builtins:zip"), *map(c.callback, ("ZIP_KEYWORDS", "uneven"))
_SIZE_CHANGED, _KEYS_CHANGED = c.callback("size_changed"), c.callback("keys_changed")


@inline
def first_position(iterable: int) -> int:
    is_text = has_type(iterable, c.STR) and is_ascii(iterable)
    return tagged(0) if is_text or is_sequence(iterable) else 0


@inline
def source_of(iterable: int, position: int) -> int:
    if not position:
        return apply_to_one(GET_ITERATOR, iterable)
    if at.ob_size[iterable] > 2 and at.ob_type[iterable] != c.STR:
        prefetch(at.word[items_of(iterable) + 8])
        prefetch(at.word[items_of(iterable) + 16])
    return retain_object(iterable)


@inline
def range_bound(value: int) -> int:
    """Its tagged form if no step can make that overflow, or else 0."""
    number = small_int(value)
    return number if below(number + (1 << 62), (1 << 63) - 1) else 0


@inline
def next_item(source: int, position: int) -> int:
    """NOTHING at the end."""
    if not position & 1:
        return next_from_iterator(source)
    if position >> 1 < at.ob_size[source]:
        if at.ob_type[source] == c.STR:
            return retain_object(character_at(source, position >> 1))
        address = items_of(source) + 4 * (position - 1)
        left = at.ob_size[source] - (position >> 1)
        prefetch(at.word[address + 8 * (3 if left > 3 else left - 1)])
        return retain_object(at.word[address])
    return NOTHING


@inline
def next_in_range(source: int, position: int, step: int) -> int:
    if not source & 1:
        return next_from_other_range(source)
    return position if (position < source if step > 0 else position > source) else NOTHING


@rare
def next_from_other_range(iterator: int) -> int:
    return next_from_iterator(iterator)


@shared
def next_from_iterator(iterator: int) -> int:
    item = call_address(at.tp_iternext[at.ob_type[iterator]], iterator)
    return item if item else NOTHING if not c.error_occurred() or has_stopped() else 0


@shared
def has_stopped() -> int:
    """Whether the exception that is set only ends a loop. If so, it is cleared."""
    if not c.error_matches(at.word[c.STOP_ITERATION]):
        return 0
    c.clear_error()
    return 1


@unoptimised
def as_iterator(source: int, position: int, step: int) -> int:
    """For a loop that has not started."""
    if step >= ITEMS and position & 1:
        if step >= ZIPPED:
            arguments = buffer(3)
            at.word[arguments] = at.tuple_item[source]
            at.word[arguments + 8] = at.tuple_item[source + 8]
            at.word[arguments + 16] = c.TRUE
            pairs = c.vectorcall(ZIP, arguments, 2, 0 if step == ZIPPED else _ZIP_KEYWORDS)
        else:
            maker = (
                c.ENUMERATE if step == ENUMERATED else DICT_ITEMS if step == ITEMS else DICT_VALUES
            )
            pairs = c.call_with_one(maker, source)
        iterator = c.get_iterator(pairs) if pairs else 0
        drop(pairs)
        return iterator
    if not source & 1:
        return c.get_iterator(source) if position & 1 else retain_object(source)
    bounds = buffer(3)
    at.word[bounds] = position
    at.word[bounds + 8] = source
    at.word[bounds + 16] = tagged(step)
    numbers = c.vectorcall(c.RANGE, bounds, 3, 0) if box_all(bounds, 3) else 0
    drop_all(bounds, 3)
    iterator = c.get_iterator(numbers) if numbers else 0
    drop(numbers)
    return iterator


@inline
def expected_if_sequence_class(kind: int) -> int:
    return EXPECTED if kind == c.LIST or kind == c.TUPLE else NOTHING


@inline
def is_plain_iterable(value: int) -> int:
    kind = type_of(value)
    is_table = kind == c.DICT or kind == _VALUES or kind == c.SET or kind == c.FROZENSET
    return is_sequence(value) or is_table or kind == c.RANGE


@inline
def expected_if_iterable(value: int) -> int:
    return EXPECTED if is_plain_iterable(value) else NOTHING


@inline
def as_sequence_class(kind: int, items: int) -> int:
    return retain_object(items) if kind == c.LIST else c.list_to_tuple(items)


@inline
def is_plain_range(callee: int, start: int, stop: int) -> int:
    return callee == EXPECTED and start and stop


@inline
def first_pair(callee: int, source: int, step: int) -> int:
    """The first position in `source.items()` or `enumerate(source)`, or 0 if CPython must loop."""
    if callee != EXPECTED:
        return 0
    if step == ENUMERATED:
        return first_position(source)
    if step >= ZIPPED:
        return first_position(at.tuple_item[source]) & first_position(at.tuple_item[source + 8])
    keys = at.dict_keys[source]
    if at.keys_kind[keys] > at.TEXT_KEYS or at.keys_count[keys] > _SIZE_MASK:
        return 0
    width = 16 if at.keys_kind[keys] else 24
    for index in range(at.keys_count[keys] if at.keys_count[keys] < 8 else 8):
        prefetch(at.word[entries_of(keys) + width * (index + 1) - 16])
        prefetch(at.word[entries_of(keys) + width * (index + 1) - 8])
    return tagged(at.dict_used[source] << _SIZE_BITS | at.dict_used[source])


@inline
def next_pair(source: int, position: int, step: int, pair: int) -> int:
    """Gives the next position, or NOTHING at the end."""
    if step == ITEMS:
        return next_entry(source, position, pair)
    first = at.tuple_item[source] if step >= ZIPPED else source
    second = at.tuple_item[source + 8] if step >= ZIPPED else source
    has_first = position >> 1 < at.ob_size[first]
    has_second = position >> 1 < at.ob_size[second]
    if not (has_first and has_second):
        is_uneven = step == STRICTLY_ZIPPED and has_first != has_second
        return raise_from_callback(_UNEVEN, tagged(has_first)) if is_uneven else NOTHING
    at.word[pair] = next_item(first, position) if step >= ZIPPED else position
    at.word[pair + 8] = next_item(second, position)
    return position + 2


@shared
def next_entry(table: int, position: int, pair: int) -> int:
    to_come = position >> 1 & _SIZE_MASK
    size = position >> 1 + _SIZE_BITS & _SIZE_MASK
    if at.dict_used[table] != size:
        return raise_from_callback(_SIZE_CHANGED, c.NONE)
    keys = at.dict_keys[table]
    width = 16 if at.keys_kind[keys] == at.TEXT_KEYS else 24
    for index in range(position >> 1 + 2 * _SIZE_BITS, at.keys_count[keys]):
        entry = entries_of(keys) + width * (index + 1) - 16
        if at.word[entry + 8]:
            if not to_come:
                return raise_from_callback(_KEYS_CHANGED, c.NONE)
            if index + 8 < at.keys_count[keys]:
                prefetch(at.word[entry + 8 * width])
                prefetch(at.word[entry + 8 * width + 8])
            at.word[pair] = retain_object(at.word[entry])
            at.word[pair + 8] = retain_object(at.word[entry + 8])
            return tagged((index + 1 << _SIZE_BITS | size) << _SIZE_BITS | to_come - 1)
    return NOTHING
