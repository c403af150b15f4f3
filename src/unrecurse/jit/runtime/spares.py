"""Frees objects, but keeps some small ones to be used again, as CPython's own free lists do.

Each kind and size has a shelf: a count, and then that many objects. These still have a count of
one, hold nothing, and are unknown to the collector. Its next collection frees them.
"""

from unrecurse.jit import layout as at
from unrecurse.jit.layout import MINOR
from unrecurse.jit.llvm.dialect import Symbol, below, inline, rare, unoptimised
from unrecurse.jit.runtime import cpython as c

_ROOM = 15  # on a shelf
_LONGEST_LIST, _LONGEST_TUPLE, _LONGEST_TEXT = 16, 8, 80
_LISTS, _FLOATS, _INTS = range(3)
_TUPLES, _TEXTS = _INTS, _INTS + _LONGEST_TUPLE  # to which a length is added
_COUNT = _TEXTS + _LONGEST_TEXT + 1
_SHELVES = Symbol("runtime:spares", (1 + _ROOM) * _COUNT)
_LAST_ASCII, _KIND_OF_TEXT = 127, at.COMPACT_ASCII | at.INTERNED


@inline
def _shelf(number: int) -> int:
    return _SHELVES + 8 * (1 + _ROOM) * number


@inline
def _take(number: int) -> int:
    shelf = _shelf(number)
    count = at.word[shelf]
    if not count:
        return 0
    at.word[shelf] = count - 1
    return at.word[shelf + 8 * count]


@inline
def _keep(number: int, value: int) -> int:
    shelf = _shelf(number)
    count = at.word[shelf] + 1
    if count > _ROOM:
        return 0
    at.word[shelf] = count
    at.word[shelf + 8 * count] = value
    return 1


@inline
def _keep_scalar(value: int) -> int:
    kind = at.ob_type[value]
    if kind == c.STR:
        # In 3.11 a string may own a second buffer.
        is_plain = MINOR >= 12 and at.text_state[value] & _KIND_OF_TEXT == at.COMPACT_ASCII
        fits = is_plain and below(at.text_length[value] - 2, _LONGEST_TEXT - 1)
        return fits and _keep(_TEXTS + at.text_length[value], value)
    if kind == c.INT:
        return at.long_size[value] == at.ONE_DIGIT and _keep(_INTS, value)
    return kind == c.FLOAT and _keep(_FLOATS, value)


@rare
def free(value: int) -> None:
    kind = at.ob_type[value]
    if kind == c.LIST or kind == c.TUPLE:
        is_list = kind == c.LIST
        size = at.ob_size[value]
        fits = (
            below(at.list_allocated[value], _LONGEST_LIST + 1)
            if is_list
            else below(size - 1, _LONGEST_TUPLE)
        )
        number = _LISTS if is_list else _TUPLES + size
        items = at.list_items[value] if is_list else value + at.tuple_item.offset
        if fits and at.word[_shelf(number)] < _ROOM and _try_to_empty(items, size):
            if at.gc_next[value]:
                c.untrack(value)
            _keep(number, value)
            return
    elif _keep_scalar(value):
        return
    at.new_refcnt[value] = 0
    c.dealloc(value)


@inline
def _try_to_empty(items: int, size: int) -> int:
    """Goes from the end, as CPython does, but leaves it any item whose death could run code."""
    for index in range(size):
        place = items + 8 * (size - 1 - index)
        item = at.word[place]
        count = at.ob_refcnt[item]
        if count == 1:
            if not _keep_scalar(item):
                return 0
        elif MINOR < 12 or count >= 0:
            at.new_refcnt[item] = count - 1
        at.word[place] = 0
    return 1


@unoptimised
def free_spares(module: int, arguments: int, count: int) -> int:
    """The builtin in `gc.callbacks`."""
    for number in range(_COUNT):
        while at.word[_shelf(number)]:
            spare = _take(number)
            at.new_refcnt[spare] = 0
            c.dealloc(spare)
    if MINOR < 12:
        at.new_refcnt[c.NONE] = at.ob_refcnt[c.NONE] + 1
    return c.NONE


@inline
def spare_list(size: int) -> int:
    """Its items are yet to be written. Gives 0 if there is none that is long enough."""
    shelf = _shelf(_LISTS)
    if not at.word[shelf] or at.list_allocated[at.word[shelf + 8 * at.word[shelf]]] < size:
        return 0
    made = _take(_LISTS)
    at.ob_size[made] = size
    c.track(made)
    return made


@inline
def new_tuple(size: int) -> int:
    """Its items are yet to be written, and the collector does not track it. `size` is not 0."""
    made = _take(_TUPLES + size) if size <= _LONGEST_TUPLE else 0
    if not made:
        made = c.new_tracked_array(c.TUPLE, size)
    if made and MINOR >= 14:
        at.tuple_hash[made] = -1
    return made


@inline
def new_text(length: int) -> int:
    """Its characters, at least two and all of ASCII, are yet to be written."""
    made = _take(_TEXTS + length) if length <= _LONGEST_TEXT else 0
    if not made:
        return c.new_text(length, _LAST_ASCII)
    at.text_hash[made] = -1
    return made


@inline
def new_float(bits: int) -> int:
    made = _take(_FLOATS)
    if not made:
        return c.new_float(bits)
    at.float_bits[made] = bits
    return made


@inline
def new_int(number: int) -> int:
    """For one that is not among those that CPython shares."""
    made = _take(_INTS) if below(number, 1 << at.DIGIT_BITS) else 0
    if not made:
        return c.new_int(number)
    at.long_digit[made] = number
    return made
