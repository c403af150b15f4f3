"""Items, slices, membership and displays, with fast paths for the exact built-in types."""

from unrecurse.jit import layout as at
from unrecurse.jit.llvm.dialect import (
    Symbol,
    below,
    inline,
    likely,
    on_demand,
    rare,
    shared,
    unoptimised,
)
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.lists import copy_items, new_list, slice_of_list
from unrecurse.jit.runtime.operators import UNKNOWN
from unrecurse.jit.runtime.spares import new_tuple
from unrecurse.jit.runtime.tables import (
    CONTAINS,
    GET_ITEM,
    NO_HASH,
    find_in_dict,
    find_name,
    is_found,
    is_set,
    needs_no_tracking,
    quick_hash,
    reads_as_dict,
    scalars_are_equal,
    search_set,
    store_in_dict,
)
from unrecurse.jit.runtime.texts import is_ascii, substring
from unrecurse.jit.runtime.values import (
    apply_to_two,
    box,
    box_all,
    drop,
    drop_all,
    drop_operands,
    has_type,
    into_box,
    is_object,
    make_int,
    overwrite,
    release,
    release_if_any,
    release_object,
    retain,
    retain_object,
    small_int,
    tagged,
)

_CHARACTERS = Symbol("runtime:characters", 128)


@unoptimised
def fill_characters() -> None:
    for code in range(128):
        at.word[_CHARACTERS + 8 * code] = c.new_character(code)


@inline
def character_at(text: int, index: int) -> int:
    return at.word[_CHARACTERS + 8 * at.ascii_character[text + index]]


@inline
def is_sequence(value: int) -> int:
    return is_object(value) and (at.ob_type[value] == c.LIST or at.ob_type[value] == c.TUPLE)


@inline
def items_of(sequence: int) -> int:
    is_list = at.ob_type[sequence] == c.LIST
    return at.list_items[sequence] if is_list else sequence + at.tuple_item.offset


@inline
def _from_start(index: int, size: int) -> int:
    """`index` is tagged."""
    return (index >> 1) + size if index < 0 else index >> 1


@inline
def get_item(container: int, key: int) -> int:
    item = peek(container, key)
    return retain_object(item) if item else ask_for_item(container, key)


@rare
def ask_for_item(container: int, key: int) -> int:
    return apply_to_two(c.GET_ITEM, container, key)


@inline
def peek(container: int, key: int) -> int:
    """The item, borrowed, if it can be found without running other code. Otherwise 0."""
    if has_type(container, c.LIST):
        index = small_int(key)
        if index and likely(below(index >> 1, at.ob_size[container]) != 0):
            return at.word[at.list_items[container] + 4 * (index - 1)]
    elif has_type(container, c.TUPLE) and key & 1 and below(key >> 1, at.ob_size[container]):
        return at.tuple_item[container + 4 * (key - 1)]
    return peek_other_item(container, key)


@shared
def peek_by_name(container: int, name: int) -> int:
    place = find_name(container, name) if reads_as_dict(container, GET_ITEM) else 0
    return at.word[place] if is_found(place) else 0


@inline
def get_by_name(container: int, name: int) -> int:
    item = peek_by_name(container, name)
    return retain_object(item) if item else ask_for_item(container, name)


@shared
def contains_name(name: int, container: int) -> int:
    place = find_name(container, name) if has_type(container, c.DICT) else UNKNOWN
    return contains(name, container) if place == UNKNOWN else place != 0


@shared
def peek_other_item(container: int, key: int) -> int:
    if reads_as_dict(container, GET_ITEM):
        place = find_in_dict(container, key)
        return at.word[place] if is_found(place) else 0
    index = small_int(key)
    is_text = has_type(container, c.STR) and is_ascii(container)
    if not (index and (is_text or is_sequence(container))):
        return 0
    position = _from_start(index, at.ob_size[container])  # a string's length lies in that place
    if not below(position, at.ob_size[container]):
        return 0
    return (
        character_at(container, position)
        if is_text
        else at.word[items_of(container) + 8 * position]
    )


@inline
def peek_length(genuine: int, callee: int, value: int) -> int:
    if callee != genuine or not is_object(value):
        return 0
    kind = at.ob_type[value]
    has_size = kind == c.LIST or kind == c.STR or kind == c.TUPLE or kind == c.DICT
    return tagged(at.ob_size[value]) if has_size else 0


@inline
def set_item(container: int, key: int, item: int) -> int:
    """Consumes `item`."""
    if has_type(container, c.LIST):
        index = small_int(key)
        if index and below(index >> 1, at.ob_size[container]):
            return overwrite(at.list_items[container] + 4 * (index - 1), item)
    return set_other_item(container, key, item)


@inline
def _store_pair(table: int, key: int, value: int) -> int:
    hashed = quick_hash(key)
    if hashed == NO_HASH:
        return c.dict_set(table, key, value)
    return store_in_dict(table, key, hashed, value)


@shared
def set_other_item(container: int, key: int, item: int) -> int:
    stored = into_box(item)
    holder = box(container) if stored else 0
    boxed = box(key) if holder else 0
    status = -1
    if boxed:
        is_dict = at.ob_type[holder] == c.DICT
        status = (
            _store_pair(holder, boxed, stored) if is_dict else c.set_item(holder, boxed, stored)
        )
    release_if_any(stored)
    drop_operands(holder, boxed)
    return status == 0


@on_demand
def delete_item(container: int, key: int) -> int:
    holder = box(container)
    boxed = box(key) if holder else 0
    status = c.delete_item(holder, boxed) if boxed else -1
    drop(holder)
    drop(boxed)
    return status == 0


@inline
def _bound(value: int, default: int, size: int) -> int:
    """A slice's start or stop, or -1 if it is no small int."""
    if value == c.NONE:
        return default
    index = small_int(value)
    if not index:
        return -1
    position = _from_start(index, size)
    return 0 if position < 0 else size if position > size else position


@shared
def get_slice(container: int, lower: int, upper: int) -> int:
    if is_sequence(container) or has_type(container, c.STR) or has_type(container, c.BYTES):
        size = at.ob_size[container]  # a string's length lies in the same place
        start = _bound(lower, 0, size)
        stop = _bound(upper, size, size)
        if start >= 0 and stop >= 0:
            if at.ob_type[container] == c.LIST:
                return slice_of_list(container, start, stop)
            if at.ob_type[container] == c.TUPLE:
                return c.tuple_slice(container, start, stop)
            if at.ob_type[container] == c.STR:
                return substring(container, start, stop)
            if start <= stop and stop - start < size:  # the whole is the same object
                return c.new_bytes(c.bytes_of(container) + start, stop - start)
    key = make_slice(lower, upper, c.NONE)
    result = apply_to_two(c.GET_ITEM, container, key) if key else 0
    drop(key)
    return result


@shared
def make_slice(lower: int, upper: int, step: int) -> int:
    start = box(lower)
    stop = box(upper) if start else 0
    stride = box(step) if stop else 0
    result = c.new_slice(start, stop, stride) if stride else 0
    drop(start)
    drop(stop)
    drop(stride)
    return result


@shared
def contains(item: int, container: int) -> int:
    known = UNKNOWN
    if reads_as_dict(container, CONTAINS):
        place = find_in_dict(container, item)
        known = 1 if is_found(place) else place
    elif is_set(container):
        known = search_set(container, item, -1, quick_hash(item))
    elif has_type(container, c.STR) and has_type(item, c.STR):
        is_short = is_ascii(container) and at.text_length[container] < 32
        if not (is_short and is_ascii(item) and at.text_length[item] == 1):
            return c.text_contains(container, item)
        for index in range(at.text_length[container]):
            if at.ascii_character[container + index] == at.ascii_character[item]:
                return 1
        return 0
    elif is_sequence(container):
        known = 0
        for index in range(at.ob_size[container]):
            known = scalars_are_equal(at.word[items_of(container) + 8 * index], item)
            if known:
                break
    if known != UNKNOWN:
        return known
    holder = box(container)
    boxed = box(item) if holder else 0
    answer = c.contains(holder, boxed) if boxed else -1
    drop_operands(boxed, holder)
    return answer


@inline
def length(value: int) -> int:
    if has_type(value, c.LIST) or has_type(value, c.STR):
        return tagged(at.ob_size[value])
    return length_of_other(value)


@shared
def length_of_other(value: int) -> int:
    if has_type(value, c.TUPLE) or has_type(value, c.DICT):
        return tagged(at.ob_size[value])
    if is_set(value):
        return tagged(at.set_used[value])
    boxed = box(value)
    size = c.size_of(boxed) if boxed else -1
    drop(boxed)
    return 0 if size < 0 else make_int(size)


@shared
def add_to_set(items: int, item: int) -> int:
    """Consumes `item`, which is an object."""
    status = c.set_add(items, item)
    release_object(item)
    return status == 0


@inline
def add_pair(table: int, pair: int) -> int:
    """Consumes `pair`, which is a tuple of two."""
    status = set_other_item(table, at.tuple_item[pair], retain_object(at.tuple_item[pair + 8]))
    release_object(pair)
    return status


@shared
def get_or_default(table: int, key: int, default: int) -> int:
    place = find_in_dict(table, key)
    if place != UNKNOWN:
        return retain(at.word[place] if place else default)
    boxed = box(key)
    value = c.dict_get(table, boxed) if boxed else 0
    result = retain(value) if value else 0 if c.error_occurred() else retain(default)
    drop(boxed)
    return result


@shared
def make_tuple(values: int, count: int) -> int:
    """Consumes the values, as do the other makers below."""
    if not count:
        return c.new_tuple(0)
    made = new_tuple(count) if box_all(values, count) else 0
    if not made:
        drop_all(values, count)
        return 0
    holds_container = 0
    for index in range(count):
        item = at.word[values + 8 * index]
        at.tuple_item[made + 8 * index] = item
        holds_container |= not needs_no_tracking(item)
    if holds_container:  # or the collector would stop tracking it, on first meeting it
        c.track(made)
    return made


@on_demand
def make_set(values: int, count: int) -> int:
    made = c.new_set(0) if box_all(values, count) else 0
    for index in range(count):
        if made and c.set_add(made, at.word[values + 8 * index]):
            release_object(made)
            made = 0
    drop_all(values, count)
    return made


@shared
def make_dict(values: int, count: int) -> int:
    made = c.new_dict() if box_all(values, count) else 0
    for index in range(count >> 1):
        pair = values + 16 * index
        if made and _store_pair(made, at.word[pair], at.word[pair + 8]):
            release_object(made)
            made = 0
    for index in range(count):  # from the last, as in CPython
        release(at.word[values + 8 * (count - 1 - index)])
    return made


@shared
def merge_dict(table: int, other: int) -> int:
    return c.dict_update(table, other) == 0


@inline
def unpack(sequence: int, count: int, fields: int) -> int:
    """Put the items of a list or tuple of this length in `fields`. False for anything else."""
    if not (is_sequence(sequence) and at.ob_size[sequence] == count):
        return 0
    copy_items(items_of(sequence), count, fields)
    return 1


@shared
def unpack_other(sequence: int, before: int, after: int, fields: int) -> int:
    """As `unpack`, also for a named tuple. Gives -1 for an error.

    Unless `after` is -1, a list of the rest comes between the two groups.
    """
    is_tuple = is_object(sequence) and at.tp_iter[at.ob_type[sequence]] == at.tp_iter[c.TUPLE]
    if not (is_tuple or has_type(sequence, c.LIST)):
        return 0
    size = at.ob_size[sequence]
    if size != before if after < 0 else size < before + after:
        return 0
    items = items_of(sequence)
    copy_items(items, before, fields)
    if after < 0:
        return 1
    copy_items(items + 8 * (size - after), after, fields + 8 * before + 8)
    if is_tuple:
        rest = new_list(size - before - after)
        if rest:
            copy_items(items + 8 * before, size - before - after, at.list_items[rest])
    else:
        rest = slice_of_list(sequence, before, size - after)
    at.word[fields + 8 * before] = rest
    if rest:
        return 1
    drop_all(fields, before + after + 1)
    return -1


@inline
def spread(made: int, fields: int) -> None:
    """Consumes a tuple, and puts its items in `fields`."""
    unpack(made, at.ob_size[made], fields)
    release_object(made)


@on_demand
def make_around(values: int, count: int, star: int, is_list: int) -> int:
    """Consumes the values, which are objects. The one at `star` is a sequence, to be spread."""
    sequence = at.word[values + 8 * star]
    size = at.ob_size[sequence]
    made = new_list(count - 1 + size) if is_list else c.new_tuple(count - 1 + size)
    if not made:
        drop_all(values, count)
        return 0
    items = items_of(made)
    unpack(sequence, size, items + 8 * star)
    for index in range(count - 1):
        is_later = index >= star
        at.word[items + 8 * (index + size * is_later)] = at.word[values + 8 * (index + is_later)]
    release_object(sequence)
    return made


@shared
def extend(items: int, sequence: int) -> int:
    return c.list_set_slice(items, at.ob_size[items], at.ob_size[items], sequence) == 0
