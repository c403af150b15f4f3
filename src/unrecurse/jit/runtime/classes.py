"""The versions of classes, how their instances keep attributes, and `isinstance`.

CPython gives a class a new version whenever it or one of its bases changes, and never reuses one.
So a cache that is keyed on it may borrow what it points at, and need not be told of a change.
"""

from unrecurse.jit import layout as at
from unrecurse.jit.layout import MINOR, Field
from unrecurse.jit.llvm.dialect import (
    Symbol,
    call_address,
    inline,
    rare,
    shared,
    unoptimised,
    unsigned_shift,
)
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.operators import UNKNOWN
from unrecurse.jit.runtime.values import (
    box,
    drop_operands,
    has_type,
    is_object,
    release_object,
    small_int,
    type_of,
)

TABLE_SIZE = 1024
CLASS = c.text("__class__")
_LOOKUPS = Symbol("runtime:lookups", TABLE_SIZE * 3)

_answer = Field(0)  # after the version of the instance's class, plus one
_wanted = Field(8)
_versions = Field(16)  # of a wanted class that has a metaclass, and of that
_token = Field(24)  # of `abc`, for as long as an abstract class keeps its refusal; or else 0
_INSTANCES = Symbol("runtime:instance_tests", TABLE_SIZE * 4)
_INSTANCE_CHECK = c.text("__instancecheck__")
_SUBCLASS_CHECK = c.text("__subclasscheck__")
_ABSTRACT_SUBCLASS_CHECK = c.python("abc:ABCMeta.__subclasscheck__")
_ABSTRACT_INSTANCE_CHECK = c.python("abc:ABCMeta.__instancecheck__")
_GET_TOKEN = c.python("_abc:get_cache_token")


@inline
def is_class(value: int) -> int:
    return at.tp_flags[at.ob_type[value]] & at.TYPE_SUBCLASS


@inline
def slot_for(kind: int, address: int) -> int:
    return at.tp_version[kind] * 37 + unsigned_shift(address, 4) & TABLE_SIZE - 1


@inline
def has_version(kind: int) -> int:
    """Ask just after `type_lookup`, which assigns one if it can."""
    return at.tp_version[kind] and (MINOR >= 13 or at.tp_flags[kind] & at.VALID_VERSION)


@inline
def entries_of(keys: int) -> int:
    return keys + at.keys_indices.offset + (1 << at.keys_log2_index_bytes[keys])


@inline
def lookup(kind: int, name: int) -> int:
    """As `type_lookup`, in a third of the time. `name` must never die."""
    entry = _LOOKUPS + slot_for(kind, name) * 24
    if at.word[entry] == at.tp_version[kind] + 1 and at.word[entry + 8] == name:
        return at.word[entry + 16]
    return learn_lookup(kind, name, entry)


@unoptimised
def learn_lookup(kind: int, name: int, entry: int) -> int:
    found = c.type_lookup(kind, name)
    if has_version(kind):
        at.word[entry] = at.tp_version[kind] + 1
        at.word[entry + 8] = name
        at.word[entry + 16] = found
    return found


@inline
def has_values(owner: int) -> int:
    """Whether the instance has its array of attributes, and no dict has taken its place."""
    if MINOR >= 13:
        return at.values_valid[owner]
    return at.instance_values[owner] if MINOR == 11 else at.instance_values[owner] & 1


@inline
def values_of(owner: int) -> int:
    if MINOR >= 13:
        return owner + at.INLINE_VALUES_START
    return at.instance_values[owner] + (MINOR == 12)


@inline
def shared_keys_of(kind: int) -> int:
    """0 unless its instances start with an array of attributes."""
    flags = at.tp_flags[kind]
    if MINOR >= 13 and not (flags & at.INLINE_VALUES and at.tp_basicsize[kind] == 16):
        return 0
    return at.type_shared_keys[kind] if flags & at.MANAGED_DICT and flags & at.HEAP_TYPE else 0


@shared
def index_of_key(keys: int, name: int) -> int:
    for index in range(at.keys_count[keys]):
        key = at.word[entries_of(keys) + 16 * index]
        if key == name or c.compare_texts(key, name) == 0:
            return index
    return -1


@inline
def known_instance(value: int, wanted: int) -> int:
    """UNKNOWN where a metaclass or a `__class__` of its own has a say."""
    kind = type_of(value)
    if kind == wanted:
        return 1
    if not (is_object(wanted) and is_class(wanted)):
        return UNKNOWN
    entry = _INSTANCES + slot_for(kind, wanted) * 32
    if _answer[entry] >> 1 == at.tp_version[kind] + 1 and _wanted[entry] == wanted:
        if at.ob_type[wanted] == c.TYPE and not _versions[entry]:
            return _answer[entry] & 1
        is_same = _versions[entry] and _versions[entry] == _versions_of(wanted)
        if is_same and (not _token[entry] or _token[entry] == _current_token()):
            return _answer[entry] & 1
    return learn_instance(kind, wanted)


@inline
def _versions_of(wanted: int) -> int:
    return at.tp_version[wanted] << 32 | at.tp_version[at.ob_type[wanted]]


@inline
def _current_token() -> int:
    """Tagged. It changes whenever any abstract class registers another."""
    function = at.c_function[at.builtin_method[_GET_TOKEN]]
    boxed = call_address(function, at.builtin_self[_GET_TOKEN], 0)
    if not boxed:
        c.clear_error()
        return -1
    token = small_int(boxed)
    release_object(boxed)
    return token


@inline
def _is_honest(kind: int) -> int:
    usual = c.type_lookup(c.OBJECT, CLASS)
    return c.type_lookup(kind, CLASS) == usual and at.tp_getattro[kind] == c.GENERIC_GET


@inline
def _remember(kind: int, wanted: int, answer: int, token: int) -> None:
    """The address of a plain `wanted` may be reused only if it is no base, nor is its successor."""
    c.type_lookup(wanted, CLASS)  # which gives it a version
    is_plain = at.ob_type[wanted] == c.TYPE
    if has_version(kind) and (
        is_plain or (has_version(wanted) and has_version(at.ob_type[wanted]))
    ):
        entry = _INSTANCES + slot_for(kind, wanted) * 32
        _answer[entry] = at.tp_version[kind] + 1 << 1 | answer
        _wanted[entry] = wanted
        _versions[entry] = 0 if is_plain else _versions_of(wanted)
        _token[entry] = token


@rare
def learn_instance(kind: int, wanted: int) -> int:
    if c.type_lookup(at.ob_type[wanted], _INSTANCE_CHECK) != c.type_lookup(c.TYPE, _INSTANCE_CHECK):
        return UNKNOWN
    answer = c.is_subtype(kind, wanted)
    if not (_is_honest(kind) or answer):
        return UNKNOWN
    _remember(kind, wanted, answer, 0)
    return answer


@inline
def is_instance(value: int, wanted: int) -> int:
    return 1 if has_type(value, wanted) else is_other_instance(value, wanted)


@shared
def is_other_instance(value: int, wanted: int) -> int:
    known = known_instance(value, wanted)
    return ask_about_instance(value, wanted) if known == UNKNOWN else known


@rare
def ask_about_instance(value: int, wanted: int) -> int:
    """An abstract class keeps its answers, so one can be kept here for just as long."""
    if has_type(wanted, c.TUPLE):
        for index in range(at.ob_size[wanted]):
            known = known_instance(value, at.tuple_item[wanted + 8 * index])
            if known == 1 or (not known and index == at.ob_size[wanted] - 1):
                return known
            if known:
                break
    kind = type_of(value)
    is_abstract = is_object(wanted) and is_class(wanted) and _checks_as_abc_does(wanted)
    version = at.tp_version[kind] if is_abstract and _is_honest(kind) else 0
    token = _current_token() if version else 0
    boxed = box(value)
    classes = box(wanted) if boxed else 0
    answer = c.is_instance(boxed, classes) if classes else -1
    if answer >= 0 and token > 0 and type_of(value) == kind and at.tp_version[kind] == version:
        _remember(kind, wanted, answer, 0 if answer else token)
    drop_operands(boxed, classes)
    return answer


@inline
def _checks_as_abc_does(wanted: int) -> int:
    return (
        c.type_lookup(at.ob_type[wanted], _INSTANCE_CHECK) == _ABSTRACT_INSTANCE_CHECK
        and c.type_lookup(at.ob_type[wanted], _SUBCLASS_CHECK) == _ABSTRACT_SUBCLASS_CHECK
        and not c.type_lookup(wanted, _SUBCLASS_CHECK)
    )
