"""What classes hold: constants, static and class methods, properties, and what `super()` finds.

These share one table, which is keyed on a class's version as the caches of `attributes` are.
"""

from unrecurse.jit import layout as at
from unrecurse.jit.layout import Field
from unrecurse.jit.llvm.dialect import (
    Symbol,
    below,
    buffer,
    inline,
    on_demand,
    shared,
    unoptimised,
)
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.classes import (
    TABLE_SIZE,
    has_values,
    has_version,
    index_of_key,
    is_class,
    shared_keys_of,
    slot_for,
)
from unrecurse.jit.runtime.tables import find_in_dict
from unrecurse.jit.runtime.values import NOTHING, drop, has_type, is_object, retain_object

# In place of shared keys, an entry may have the negated offset of its instances' dicts.
_key, _name, _found, _shared_keys, _detail = (Field(8 * index) for index in range(5))
_ENTRY_SIZE = 40
_TABLE = Symbol("runtime:members", TABLE_SIZE * _ENTRY_SIZE // 8)
_OF_INSTANCE, _OF_CLASS, _OF_SUPER = 1, 2, 3
_INHERITED_FUNCTION = c.callback("inherited_function")


@inline
def _key_for(kind: int, way: int) -> int:
    return at.tp_version[kind] << 2 | way


@shared
def member_of(owner: int, name: int) -> int:
    """What decides this attribute, borrowed, if a class holds that. `name` must never die."""
    if not is_object(owner):
        return 0
    kind = at.ob_type[owner]
    if is_class(owner):
        entry = _TABLE + slot_for(owner, name + 16) * _ENTRY_SIZE
        is_known = _key[entry] == _key_for(owner, _OF_CLASS) and _name[entry] == name
        if is_known and _detail[entry] == at.tp_version[kind]:
            return _found[entry]
        return learn_class_member(owner, name, entry)
    entry = _TABLE + slot_for(kind, name) * _ENTRY_SIZE
    if _key[entry] == _key_for(kind, _OF_INSTANCE) and _name[entry] == name:
        keys = _shared_keys[entry]
        if keys < 0:
            table = at.word[owner - keys]
            is_absent = not table or (has_type(table, c.DICT) and not find_in_dict(table, name))
            return _found[entry] if is_absent else 0
        if not keys or at.keys_count[keys] == _detail[entry]:
            return _found[entry] if not keys or has_values(owner) else 0
    return learn_member(kind, name, entry)


@inline
def _record(entry: int, key: int, name: int, found: int, detail: int) -> int:
    _key[entry] = key
    _name[entry] = name
    _found[entry] = found
    _shared_keys[entry] = 0
    _detail[entry] = detail
    return 0


@unoptimised
def learn_member(kind: int, name: int, entry: int) -> int:
    found = c.type_lookup(kind, name)
    if not has_version(kind):
        return 0
    _record(entry, _key_for(kind, _OF_INSTANCE), name, 0, 0)
    if not found or at.tp_getattro[kind] != c.GENERIC_GET:
        return 0
    keys = shared_keys_of(kind)
    has_dict = at.tp_dictoffset[kind] or at.tp_flags[kind] & at.MANAGED_DICT
    if not has_dict or at.ob_type[found] == c.PROPERTY or at.ob_type[found] == c.TUPLE_FIELD:
        _found[entry] = found
        return found
    if keys and index_of_key(keys, name) < 0:
        _found[entry] = found
        _shared_keys[entry] = keys
        _detail[entry] = at.keys_count[keys]
    elif at.tp_dictoffset[kind] > 0:
        _found[entry] = found
        _shared_keys[entry] = -at.tp_dictoffset[kind]
    return 0


@unoptimised
def learn_class_member(owner: int, name: int, entry: int) -> int:
    meta = at.ob_type[owner]
    is_usual = not c.type_lookup(meta, name) and at.tp_getattro[meta] == at.tp_getattro[c.TYPE]
    found = c.type_lookup(owner, name)
    if has_version(owner) and has_version(meta):
        key = _key_for(owner, _OF_CLASS)
        _record(entry, key, name, found if is_usual else 0, at.tp_version[meta])
    return 0


@inline
def is_tuple_field(owner: int, member: int) -> int:
    is_field = at.ob_type[member] == c.TUPLE_FIELD
    return is_field and at.tp_flags[at.ob_type[owner]] & at.TUPLE_SUBCLASS


@inline
def plain_value(owner: int, member: int) -> int:
    """The attribute, borrowed, where no code has to run for it. Otherwise 0."""
    kind = at.ob_type[member]
    is_unbound = (kind == c.FUNCTION or kind == c.SLOT_WRAPPER) and is_class(owner)
    if is_unbound or not at.tp_descr_get[kind]:
        return member
    if is_tuple_field(owner, member):
        index = at.wrapped[member]
        return at.tuple_item[owner + 8 * index] if below(index, at.ob_size[owner]) else 0
    return at.wrapped[member] if kind == c.STATIC_METHOD else 0


@inline
def callee_for(owner: int, member: int, receiver: int) -> int:
    """As `plain_value`, for a call. Its first argument, or NOTHING, is left at `receiver`."""
    function = at.wrapped[member] if at.ob_type[member] == c.CLASS_METHOD else 0
    if function and at.ob_type[function] == c.FUNCTION:
        at.word[receiver] = retain_object(owner if is_class(owner) else at.ob_type[owner])
        return function
    return plain_value(owner, member)


@on_demand
def inherited(after: int, owner: int, name: int) -> int:
    """The plain method that `super(after, owner)` has by this name, or NOTHING."""
    if not (is_object(after) and is_class(after) and is_object(owner)) or is_class(owner):
        return NOTHING
    kind = at.ob_type[owner]
    entry = _TABLE + slot_for(kind, name + after) * _ENTRY_SIZE
    is_known = _key[entry] == _key_for(kind, _OF_SUPER) and _name[entry] == name
    if not (is_known and _detail[entry] == after):
        return learn_inherited(after, kind, name, entry)
    return retain_object(_found[entry]) if _found[entry] else NOTHING


@unoptimised
def learn_inherited(after: int, kind: int, name: int, entry: int) -> int:
    c.type_lookup(kind, name)
    if not has_version(kind) or c.is_finalising():
        return NOTHING
    key = _key_for(kind, _OF_SUPER)  # first, as another thread may change the class meanwhile
    arguments = buffer(3)
    at.word[arguments] = after
    at.word[arguments + 8] = kind
    at.word[arguments + 16] = name
    found = c.vectorcall(_INHERITED_FUNCTION, arguments, 3, 0)
    if found:
        _record(entry, key, name, 0 if found == c.NONE else found, after)
    drop(found)
    return NOTHING if found else 0
