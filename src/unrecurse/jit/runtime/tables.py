"""Finds a key in a dict or a set without boxing it, and without running other code.

The searches follow CPython's order of slots. They give UNKNOWN where only a key's own `__hash__` or
`__eq__` could decide, and their callers then ask CPython.
"""

from unrecurse.jit import layout as at
from unrecurse.jit.llvm.dialect import (
    Symbol,
    below,
    inline,
    on_demand,
    prefetch,
    shared,
    unsigned_shift,
)
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.classes import entries_of, lookup
from unrecurse.jit.runtime.operators import UNKNOWN
from unrecurse.jit.runtime.texts import texts_are_equal
from unrecurse.jit.runtime.values import (
    has_type,
    is_object,
    overwrite,
    retain_object,
    small_int,
    type_of,
    wide_int,
)

NO_HASH = -1
_MODULUS = (1 << 61) - 1
# The constants of xxHash, with which CPython hashes tuples.
_PRIME_1, _PRIME_2, _PRIME_5 = 11400714785074694791, 14029467366897019727, 2870177450012600261
GET_ITEM, CONTAINS = c.python("builtins:dict.__getitem__"), c.python("builtins:dict.__contains__")
_EMPTY = -1
_LINEAR_PROBES = 9
_FREE_SLOT = Symbol("runtime:free_slot", 1)  # at which the latest search of a dict gave up


@inline
def hash_of_scalar(key: int) -> int:
    number = small_int(key)
    if number:
        if below((number >> 1) + _MODULUS - 1, 2 * _MODULUS - 1):
            return -2 if number == -1 else number >> 1
        return NO_HASH
    if not is_object(key):
        return NO_HASH
    kind = at.ob_type[key]
    if kind == c.STR:
        return at.text_hash[key] if at.text_hash[key] != NO_HASH else c.hash_of(key)
    if kind == c.BOOL:
        return key == c.TRUE
    is_by_address = at.tp_hash[kind] == at.tp_hash[c.OBJECT]
    return unsigned_shift(key, 4) | key << 60 if is_by_address else NO_HASH


@inline
def hash_of_items(items: int, count: int) -> int:
    """The hash that a tuple of these values would have."""
    total = _PRIME_5
    for index in range(count):
        part = hash_of_scalar(at.word[items + 8 * index])
        if part == NO_HASH:
            return NO_HASH
        total += part * _PRIME_2
        total = (total << 31 | unsigned_shift(total, 33)) * _PRIME_1
    return total + (count ^ _PRIME_5 ^ 3527539)


@inline
def quick_hash(key: int) -> int:
    return hash_of_tuple(key) if has_type(key, c.TUPLE) else hash_of_scalar(key)


@shared
def hash_of_tuple(key: int) -> int:
    return hash_of_items(key + at.tuple_item.offset, at.ob_size[key])


@inline
def scalars_are_equal(left: int, right: int) -> int:
    """As containers compare: an object equals itself."""
    if left == right:
        return 1
    x = small_int(left)
    y = small_int(right)
    return x == y if x and y else other_scalars_are_equal(left, right)


@inline
def _is_int_text_or_none(value: int) -> int:
    return value == c.NONE or type_of(value) == c.INT or type_of(value) == c.STR


@shared
def other_scalars_are_equal(left: int, right: int) -> int:
    if has_type(left, c.STR) and has_type(right, c.STR):
        return texts_are_equal(left, right)
    if not (_is_int_text_or_none(left) and _is_int_text_or_none(right)):
        return UNKNOWN
    if type_of(left) != type_of(right):
        return 0
    x = wide_int(left)
    y = wide_int(right)
    return x == y if x and y else UNKNOWN


@shared
def equals_items(stored: int, items: int, count: int) -> int:
    return _equals_items(stored, items, count)


@inline
def _equals_items(stored: int, items: int, count: int) -> int:
    if not has_type(stored, c.TUPLE) or at.ob_size[stored] != count:
        return UNKNOWN
    for index in range(count):
        same = scalars_are_equal(at.tuple_item[stored + 8 * index], at.word[items + 8 * index])
        if same != 1:
            return same
    return 1


@inline
def _keys_are_equal(stored: int, key: int, count: int) -> int:
    """With a `count` that is not negative, `key` is the address of a tuple's items."""
    if count >= 0:
        return _equals_items(stored, key, count)
    if stored != key and has_type(key, c.TUPLE):
        return equals_items(stored, key + at.tuple_item.offset, at.ob_size[key])
    return scalars_are_equal(stored, key)


@inline
def _place_of_value(table: int, kind: int, entry: int, index: int) -> int:
    if kind <= at.TEXT_KEYS:
        return entry + 8
    place = at.dict_values[table] + at.first_value.offset + 8 * index
    return place if at.word[place] else 0


@inline
def search_dict(table: int, key: int, count: int, hashed: int) -> int:
    """The address of the key's value, or 0."""
    keys = at.dict_keys[table]
    kind = at.keys_kind[keys]
    bits = at.keys_log2_size[keys]
    if hashed == NO_HASH or bits > 31:
        return UNKNOWN
    if kind and (count >= 0 or not has_type(key, c.STR)):
        return 0  # no other key that has a quick hash equals a string
    indices = keys + at.keys_indices.offset
    entries = entries_of(keys)
    slot = hashed
    perturbation = hashed
    while True:
        slot &= (1 << bits) - 1
        if bits < 8:
            index = at.int8[indices + slot]
        else:
            index = at.int16[indices + 2 * slot] if bits < 16 else at.int32[indices + 4 * slot]
        if index == _EMPTY:
            at.word[_FREE_SLOT] = slot
            return 0
        if index >= 0:
            entry = entries + 16 * index if kind else entries + 24 * index + 8
            stored = at.word[entry]
            if stored == key:
                return _place_of_value(table, kind, entry, index)
            if hashed == (at.text_hash[stored] if kind else at.word[entry - 8]):
                same = _keys_are_equal(stored, key, count)
                if same:
                    return _place_of_value(table, kind, entry, index) if same == 1 else UNKNOWN
        perturbation = unsigned_shift(perturbation, 5)
        slot = slot * 5 + perturbation + 1


@shared
def find_in_dict(table: int, key: int) -> int:
    return search_dict(table, key, -1, quick_hash(key))


@inline
def find_name(table: int, name: int) -> int:
    """As `find_in_dict`, for a string in the source. A small record mostly has that very object."""
    keys = at.dict_keys[table]
    if at.keys_kind[keys] == at.TEXT_KEYS and at.keys_log2_size[keys] < 8:
        prefetch(keys + 80)
        mask = (1 << at.keys_log2_size[keys]) - 1
        slot = at.text_hash[name]
        perturbation = slot
        while perturbation != NO_HASH:
            index = at.int8[keys + at.keys_indices.offset + (slot & mask)]
            if index == _EMPTY:
                return 0
            if index >= 0:
                entry = keys + at.keys_indices.offset + mask + 1 + 16 * index
                if at.word[entry] == name:
                    return entry + 8
                if at.text_hash[at.word[entry]] == at.text_hash[name]:
                    break
            perturbation = unsigned_shift(perturbation, 5)
            slot = slot * 5 + perturbation + 1
    return find_in_dict(table, name)


@inline
def needs_no_tracking(value: int) -> int:
    kind = at.ob_type[value]
    return not at.tp_flags[kind] & at.HAS_GC or (kind == c.TUPLE and not at.gc_next[value])


@shared
def store_in_dict(table: int, key: int, hashed: int, value: int) -> int:
    """As `dict_set_hashed`, which is left whatever would resize the dict or concern others.

    In 3.11 that is every store, as each takes a new version from a counter that is out of reach.
    """
    keys = at.dict_keys[table]
    kind = at.keys_kind[keys]
    fits = kind == at.GENERAL_KEYS or (kind == at.TEXT_KEYS and has_type(key, c.STR))
    is_known = at.gc_next[table] or (needs_no_tracking(key) and needs_no_tracking(value))
    place = UNKNOWN
    if at.MINOR >= 12 and fits and is_known and not at.dict_watchers[table]:
        place = search_dict(table, key, -1, hashed)
    if is_found(place):
        overwrite(place, retain_object(value))
        return 0
    if place or at.keys_usable[keys] <= 0:
        return c.dict_set_hashed(table, key, value, hashed)
    index = at.keys_count[keys]
    indices = keys + at.keys_indices.offset
    if at.keys_log2_size[keys] < 8:
        at.int8[indices + at.word[_FREE_SLOT]] = index
    elif at.keys_log2_size[keys] < 16:
        at.int16[indices + 2 * at.word[_FREE_SLOT]] = index
    else:
        at.int32[indices + 4 * at.word[_FREE_SLOT]] = index
    entry = entries_of(keys) + (16 * index if kind else 24 * index + 8)
    if not kind:
        at.word[entry - 8] = hashed
    at.word[entry] = retain_object(key)
    at.word[entry + 8] = retain_object(value)
    at.keys_version[keys] = 0
    at.keys_usable[keys] -= 1
    at.keys_count[keys] = index + 1
    at.dict_used[table] += 1
    return 0


@inline
def is_found(outcome: int) -> int:
    return outcome > 0


@inline
def search_set(table: int, key: int, count: int, hashed: int) -> int:
    if hashed == NO_HASH:
        return UNKNOWN
    mask = at.set_mask[table]
    slot = hashed & mask
    perturbation = hashed
    while True:
        for step in range(_LINEAR_PROBES + 1 if slot + _LINEAR_PROBES <= mask else 1):
            entry = at.set_table[table] + 16 * (slot + step)
            if not at.word[entry]:
                return 0
            if at.word[entry + 8] == hashed:
                same = _keys_are_equal(at.word[entry], key, count)
                if same:
                    return same
        perturbation = unsigned_shift(perturbation, 5)
        slot = slot * 5 + perturbation + 1 & mask


@inline
def reads_as_dict(value: int, method: int) -> int:
    """Whether it is a dict whose class leaves this method as it is."""
    if not is_object(value) or not at.tp_flags[at.ob_type[value]] & at.DICT_SUBCLASS:
        return 0
    kind = at.ob_type[value]
    return kind == c.DICT or inherits_from_dict(kind, method)


@shared
def inherits_from_dict(kind: int, method: int) -> int:
    return lookup(kind, at.descriptor_name[method]) == method


@shared
def find_parts(table: int, items: int, count: int) -> int:
    return search_dict(table, items, count, hash_of_items(items, count))


@inline
def value_for_parts(table: int, items: int, count: int) -> int:
    """Borrowed, or UNKNOWN."""
    place = find_parts(table, items, count) if reads_as_dict(table, GET_ITEM) else 0
    return at.word[place] if is_found(place) else UNKNOWN


@on_demand
def has_parts(table: int, items: int, count: int) -> int:
    if is_set(table):
        return search_set(table, items, count, hash_of_items(items, count))
    place = find_parts(table, items, count) if reads_as_dict(table, CONTAINS) else UNKNOWN
    return 1 if is_found(place) else place


@inline
def is_set(value: int) -> int:
    return is_object(value) and (at.ob_type[value] == c.SET or at.ob_type[value] == c.FROZENSET)
