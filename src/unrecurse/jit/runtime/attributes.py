"""Attributes and methods, behind caches that are keyed on the version of the class.

Each name that a function uses has a cache of several entries, among which the version chooses.
Before them lies a copy of the one that an attribute used last. Its address is fixed, so the
processor can read the attribute while it is still waiting for the version.
"""

from unrecurse.jit import layout as at
from unrecurse.jit.layout import MINOR, Field
from unrecurse.jit.llvm.dialect import (
    Symbol,
    below,
    buffer,
    inline,
    likely,
    on_demand,
    rare,
    shared,
    unoptimised,
)
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.classes import (
    CLASS,
    TABLE_SIZE,
    has_values,
    has_version,
    index_of_key,
    is_class,
    lookup,
    shared_keys_of,
    slot_for,
    values_of,
)
from unrecurse.jit.runtime.members import callee_for, is_tuple_field, member_of, plain_value
from unrecurse.jit.runtime.tables import find_in_dict, is_found
from unrecurse.jit.runtime.texts import is_ascii, texts_are_equal
from unrecurse.jit.runtime.values import (
    NOTHING,
    box,
    drop,
    has_type,
    into_box,
    is_object,
    overwrite,
    release_object,
    retain,
    retain_object,
)

# The version plus one, so that an empty entry matches no class. Negated if CPython must be asked.
_key = Field(0)
_place = Field(8)  # the offset of an attribute or of the dict that has it; or a method
_shared_keys = Field(16)  # the class's, or 0 where its instances have slots or no attributes
_detail = Field(24)  # how many shared keys were seen to lack a method's name; or a computed name
_ENTRY_SIZE, _WAYS = 32, 8
CACHE_WORDS = (1 + _WAYS) * _ENTRY_SIZE // 8

_BY_NAME = Symbol("runtime:computed_attributes", TABLE_SIZE * _ENTRY_SIZE // 8)
_NAMES = Symbol("runtime:computed_names", TABLE_SIZE)
_NAME = c.text("__name__")
_OBJECT_SETATTR = c.python("builtins:object.__setattr__")
_OF_TUPLE = 1 << 40  # in the key of the first entry, whose place is then a named tuple's index
_PAST_THE_CLASS = 2  # a store by `object.__setattr__`


@inline
def _entry_for(owner: int, cache: int) -> int:
    return cache + (1 + (at.tp_version[at.ob_type[owner]] & _WAYS - 1)) * _ENTRY_SIZE


@inline
def _bring_forward(owner: int, cache: int) -> int:
    entry = _entry_for(owner, cache)
    if _key[entry] != _key_for(owner):
        return 0
    for index in range(_detail.offset >> 3):
        at.word[cache + 8 * index] = at.word[entry + 8 * index]
    return 1


@inline
def _key_for(owner: int) -> int:
    return at.tp_version[at.ob_type[owner]] + 1


@inline
def _address_in(owner: int, entry: int) -> int:
    """Where this instance keeps the entry's attribute, or 0."""
    if likely(_key[entry] == _key_for(owner)):
        if not _shared_keys[entry]:
            return owner + _place[entry]
        if likely(has_values(owner) != 0):
            return values_of(owner) + _place[entry]
    return 0


@inline
def _is_plain_slot(found: int, kind: int) -> int:
    if at.ob_type[found] != c.MEMBER or not c.is_subtype(kind, at.descriptor_type[found]):
        return 0
    member = at.descriptor_member[found]
    return at.member_type[member] == at.OBJECT_MEMBER and at.member_flags[member] == 0


@inline
def _is_generic(kind: int, is_store: int) -> int:
    if is_store == _PAST_THE_CLASS:
        return at.tp_new[kind] == at.tp_new[c.OBJECT]  # so no base that is written in C objects
    return (
        at.tp_setattro[kind] == c.GENERIC_SET if is_store else at.tp_getattro[kind] == c.GENERIC_GET
    )


@unoptimised
def learn_attribute(kind: int, name: int, entry: int, is_store: int) -> None:
    found = c.type_lookup(kind, name)
    if not has_version(kind):
        return
    key = at.tp_version[kind] + 1
    _key[entry] = -key
    _place[entry] = 0
    if not _is_generic(kind, is_store):
        return
    keys = shared_keys_of(kind)
    if name == CLASS and not is_store and found == c.type_lookup(c.OBJECT, name):
        _place[entry] = at.ob_type.offset
        _shared_keys[entry] = 0
        _key[entry] = key
    elif found and _is_plain_slot(found, kind):
        _place[entry] = at.member_offset[at.descriptor_member[found]]
        _shared_keys[entry] = 0
        _key[entry] = key
    elif keys and (not found or _never_takes_priority(at.ob_type[found])):
        index = index_of_key(keys, name)
        if index >= 0:
            _place[entry] = 8 * index
            _shared_keys[entry] = keys
            _key[entry] = key
        elif is_store or not found:
            _key[entry] = 0  # an instance may be about to get this attribute
    elif not found and at.tp_dictoffset[kind] > 0:
        _place[entry] = at.tp_dictoffset[kind]


@inline
def _never_takes_priority(kind: int) -> int:
    """Whether what a class holds under a name can never hide an instance's own attribute."""
    return at.tp_flags[kind] & at.IMMUTABLE and not at.tp_descr_set[kind]


@inline
def _is_stale(entry: int, owner: int) -> int:
    return _key[entry] != _key_for(owner) and _key[entry] != -_key_for(owner)


@inline
def _peek_own(owner: int, entry: int) -> int:
    if likely(_key[entry] == _key_for(owner)):
        if not _shared_keys[entry]:
            return at.word[owner + _place[entry]]
        if likely(has_values(owner) != 0):
            return at.word[values_of(owner) + _place[entry]]
    return 0


@inline
def peek(owner: int, name: int, cache: int) -> int:
    """The attribute, borrowed, if it can be found without running other code. Otherwise 0."""
    if is_object(owner):
        value = _peek_own(owner, cache)
        if likely(value != 0):
            return value
    return peek_elsewhere(owner, name, cache)


@rare
def peek_elsewhere(owner: int, name: int, cache: int) -> int:
    if not is_object(owner):
        return 0
    if _key[cache] == _key_for(owner) + _OF_TUPLE and below(_place[cache], at.ob_size[owner]):
        return at.tuple_item[owner + 8 * _place[cache]]
    return peek_further(owner, name, cache)


@rare
def peek_further(owner: int, name: int, cache: int) -> int:
    value = _peek_own(owner, cache) if _bring_forward(owner, cache) else 0
    if value:
        return value
    if at.ob_type[owner] == c.MODULE:
        return _from_module(owner, name)
    if name == _NAME and at.ob_type[owner] == c.TYPE and at.tp_flags[owner] & at.HEAP_TYPE:
        return at.type_name[owner]
    member = member_of(owner, name)
    if not member:
        return _from_dict(owner, name, _entry_for(owner, cache))
    if is_tuple_field(owner, member):
        _key[cache] = _key_for(owner) + _OF_TUPLE
        _place[cache] = at.wrapped[member]
    return plain_value(owner, member)


@inline
def get_attribute(owner: int, name: int, cache: int) -> int:
    value = peek(owner, name, cache)
    return retain_object(value) if value else ask_for_attribute(owner, name, cache)


@rare
def ask_for_attribute(owner: int, name: int, cache: int) -> int:
    member = 0 if at.COLLECTS_AS_IT_ALLOCATES else member_of(owner, name)
    if member and at.ob_type[member] == c.FUNCTION and not is_class(owner):
        return c.new_method(member, owner)
    boxed = box(owner)
    if not boxed:
        return 0
    if _is_stale(_entry_for(boxed, cache), boxed):
        learn_attribute(at.ob_type[boxed], name, _entry_for(boxed, cache), 0)
    result = c.get_attribute(boxed, name)
    release_object(boxed)
    return result


@inline
def _from_dict(owner: int, name: int, entry: int) -> int:
    """For an instance with a real dict: one of a class written in C, or one that was unpickled."""
    if _key[entry] == -_key_for(owner) and _place[entry]:
        table = at.word[owner + _place[entry]]
    elif _key[entry] == _key_for(owner) and _shared_keys[entry] and not has_values(owner):
        table = at.instance_dict[owner]
    else:
        return 0
    place = find_in_dict(table, name) if table and has_type(table, c.DICT) else 0
    return at.word[place] if is_found(place) else 0


@inline
def _from_module(module: int, name: int) -> int:
    if (
        not is_ascii(name) or at.ascii_character[name] == 95
    ):  # a name with an underscore first may be the class's
        return 0
    place = find_in_dict(at.module_dict[module], name)
    if not is_found(place) or (MINOR >= 15 and at.ob_type[at.word[place]] == c.LAZY_IMPORT):
        return 0
    return at.word[place]


@shared
def get_computed_attribute(owner: int, name: int) -> int:
    """For a name that is only known at run time. `name` is an exact string."""
    if not is_object(owner):
        return get_attribute_of_number(owner, name)
    entry = _BY_NAME + slot_for(at.ob_type[owner], name) * _ENTRY_SIZE
    if _detail[entry] != name or _is_stale(entry, owner):
        old = _detail[entry]
        _detail[entry] = retain_object(name)  # or another name could take its address
        drop(old)
        _key[entry] = 0
        learn_attribute(at.ob_type[owner], name, entry, 0)
    value = _peek_own(owner, entry) if _detail[entry] == name else 0
    if not value and _detail[entry] == name:
        value = _from_dict(owner, name, entry)
    return retain_object(value) if value else c.get_attribute(owner, name)


@on_demand
def get_named_attribute(owner: int, name: int, default: int) -> int:
    """`getattr` of an exact string. `default` may be NOTHING."""
    familiar = _familiar_name(name)
    if default == NOTHING:
        result = get_computed_attribute(owner, familiar)
    else:
        found = buffer(1)
        boxed = box(owner)
        status = c.get_optional_attribute(boxed, familiar, found) if boxed else -1
        result = at.word[found] if status > 0 else 0 if status else retain(default)
        drop(boxed)
    release_object(familiar)
    return result


@inline
def _familiar_name(name: int) -> int:
    """An equal string that has been seen before, as CPython's own caches go by its address."""
    if not (is_ascii(name) and below(at.text_length[name] - 2, 64)):
        return retain(name)
    length = at.text_length[name]
    mixed = at.ascii_character[name + length - 1] * 31 + at.ascii_character[name + length - 2]
    mixed = (mixed * 31 + at.ascii_character[name + (length >> 1)]) * 31 + length
    place = _NAMES + 8 * (mixed & TABLE_SIZE - 1)
    if not (at.word[place] and texts_are_equal(at.word[place], name)):
        drop(at.word[place])
        at.word[place] = retain_object(name)
    return retain_object(at.word[place])


@unoptimised
def get_attribute_of_number(owner: int, name: int) -> int:
    boxed = box(owner)
    result = c.get_attribute(boxed, name) if boxed else 0
    drop(boxed)
    return result


@inline
def _has_no_dict(owner: int, entry: int) -> int:
    """From 3.13 a dict may share the array, and may be watched."""
    return MINOR < 13 or not _shared_keys[entry] or not at.instance_dict[owner]


@inline
def set_attribute(owner: int, name: int, cache: int, value: int) -> int:
    """Consumes `value`."""
    address = _address_in(owner, cache) if is_object(owner) else 0
    if address and _has_no_dict(owner, cache):
        return _store(owner, cache, address, value)
    return set_attribute_slowly(owner, name, cache, value)


@inline
def can_set_past_class(callee: int, receiver: int, owner: int, name: int, cache: int) -> int:
    """Whether `set_attribute`, with this cache, does what `callee(owner, name, value)` would."""
    if callee != _OBJECT_SETATTR or receiver != NOTHING or not is_object(owner):
        return 0
    entry = _entry_for(owner, cache)
    if _is_stale(entry, owner):
        learn_attribute(at.ob_type[owner], name, entry, _PAST_THE_CLASS)
    return _address_in(owner, entry) and _has_no_dict(owner, entry)


@inline
def _store(owner: int, entry: int, address: int, value: int) -> int:
    """An array of attributes also records the order in which they were first set."""
    if at.word[address]:
        return overwrite(address, value)
    at.word[address] = into_box(value)
    if not at.word[address]:
        return 0
    if not _shared_keys[entry]:
        return 1
    values = address - _place[entry]
    if MINOR >= 13:
        order = values + 8 * at.values_capacity[owner]
        at.byte[order + at.values_used[owner]] = _place[entry] >> 3
        at.values_used[owner] += 1
    else:
        at.byte[values - 2] += 1
        at.byte[values - 2 - at.byte[values - 2]] = _place[entry] >> 3
    return 1


@rare
def set_attribute_slowly(owner: int, name: int, cache: int, value: int) -> int:
    address = _address_in(owner, cache) if is_object(owner) and _bring_forward(owner, cache) else 0
    if address and _has_no_dict(owner, cache):
        return _store(owner, cache, address, value)
    stored = into_box(value)
    boxed = box(owner) if stored else 0
    status = -1
    if boxed:
        if _is_stale(_entry_for(boxed, cache), boxed):
            learn_attribute(at.ob_type[boxed], name, _entry_for(boxed, cache), 1)
        status = c.set_attribute(boxed, name, stored)
    drop(stored)
    drop(boxed)
    return status == 0


@shared
def delete_attribute(owner: int, name: int) -> int:
    boxed = box(owner)
    status = c.set_attribute(boxed, name, 0) if boxed else -1
    drop(boxed)
    return status == 0


@inline
def known_method(owner: int, cache: int) -> int:
    """The function that a call of this attribute would pass `owner` to, borrowed; or 0."""
    if is_object(owner):
        entry = _entry_for(owner, cache)
        if _key[entry] == _key_for(owner):
            keys = _shared_keys[entry]
            if not keys or (at.keys_count[keys] == _detail[entry] and has_values(owner)):
                return _place[entry]
    return 0


@rare
def find_method(owner: int, name: int, cache: int, receiver: int) -> int:
    """What to call. At `receiver` it leaves the first argument, which may be NOTHING."""
    at.word[receiver] = NOTHING
    if not is_object(owner):
        return get_attribute_of_number(owner, name)
    if at.ob_type[owner] == c.MODULE:
        value = _from_module(owner, name)
        return retain_object(value) if value else c.get_attribute(owner, name)
    entry = _entry_for(owner, cache)
    if _key[entry] != -_key_for(owner):
        _learn_method(at.ob_type[owner], name, entry)
    member = member_of(owner, name)
    value = callee_for(owner, member, receiver) if member else 0
    if value:
        return retain_object(value)
    if member and at.ob_type[member] == c.FUNCTION:
        at.word[receiver] = retain_object(owner)
        return retain_object(member)
    if _key[entry] == -_key_for(owner) and not lookup(at.ob_type[owner], name):
        return get_computed_attribute(owner, name)  # the instance may hold what is to be called
    found = buffer(1)
    at.word[found] = 0
    if c.get_method(owner, name, found):
        at.word[receiver] = retain(owner)
    return at.word[found]


@inline
def _learn_method(kind: int, name: int, entry: int) -> None:
    found = c.type_lookup(kind, name)
    keys = shared_keys_of(kind)
    key = at.tp_version[kind] + 1
    is_known = _key[entry] == key and keys and at.keys_count[keys] == _detail[entry]
    if is_known or not has_version(kind):
        return
    _key[entry] = -key
    if not found or at.tp_getattro[kind] != c.GENERIC_GET:
        return
    binds = at.ob_type[found] == c.CACHE or at.tp_flags[at.ob_type[found]] & at.METHOD_DESCRIPTOR
    has_dict = at.tp_dictoffset[kind] or at.tp_flags[kind] & at.MANAGED_DICT
    if binds and (index_of_key(keys, name) < 0 if keys else not has_dict):
        _place[entry] = found
        _shared_keys[entry] = keys
        _detail[entry] = at.keys_count[keys] if keys else 0
        _key[entry] = key
