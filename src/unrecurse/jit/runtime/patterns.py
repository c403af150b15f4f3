"""Patterns. What is UNKNOWN here is left to a stub with a real `match`."""

from unrecurse.jit import layout as at
from unrecurse.jit.llvm.dialect import inline, on_demand
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.attributes import get_computed_attribute
from unrecurse.jit.runtime.classes import is_other_instance, known_instance, lookup
from unrecurse.jit.runtime.containers import is_sequence, unpack, unpack_other
from unrecurse.jit.runtime.operators import UNKNOWN
from unrecurse.jit.runtime.tables import find_in_dict, is_found
from unrecurse.jit.runtime.texts import texts_are_equal
from unrecurse.jit.runtime.values import (
    drop_all,
    has_type,
    is_object,
    release_object,
    retain,
    retain_object,
    type_of,
)

_MATCH_ARGS = c.text("__match_args__")


@inline
def match_sequence(subject: int, before: int, after: int, fields: int) -> int:
    """`after` is -1 where the pattern has no star."""
    if not is_sequence(subject):
        return UNKNOWN if at.tp_flags[type_of(subject)] & at.SEQUENCE else 0
    if after < 0:
        return unpack(subject, before, fields)
    return unpack_other(subject, before, after, fields)


@on_demand
def match_mapping(subject: int, keys: int, fields: int) -> int:
    if not has_type(subject, c.DICT):
        return UNKNOWN if at.tp_flags[type_of(subject)] & at.MAPPING else 0
    if at.dict_used[subject] < at.ob_size[keys]:
        return 0
    for index in range(at.ob_size[keys]):
        place = find_in_dict(subject, at.tuple_item[keys + 8 * index])
        if not is_found(place):
            drop_all(fields, index)
            return place
        at.word[fields + 8 * index] = retain_object(at.word[place])
    return 1


@on_demand
def match_class(subject: int, kind: int, count: int, keywords: int, fields: int) -> int:
    """On a match, `fields` gets `count` positional attributes and then those of `keywords`."""
    known = known_instance(subject, kind)
    if not known:
        return 0
    if not (is_object(kind) and at.tp_flags[at.ob_type[kind]] & at.TYPE_SUBCLASS):
        return UNKNOWN
    names = keywords
    total = count + at.ob_size[keywords]
    if count:
        if not _has_usual_attributes(kind):
            return UNKNOWN
        names = lookup(kind, _MATCH_ARGS)
        if not names and known == 1 and total == 1 and at.tp_flags[kind] & at.MATCHES_SELF:
            at.word[fields] = retain(subject)
            return 1
        if not (names and _are_distinct_names(names, count, keywords, total)):
            return UNKNOWN
    retain_object(names)
    outcome = is_other_instance(subject, kind) if known == UNKNOWN else 1
    for index in range(total if outcome == 1 else 0):
        field = get_computed_attribute(subject, _name(names, count, keywords, index))
        at.word[fields + 8 * index] = field
        if not field:
            outcome = 0 if c.error_matches(at.word[c.ATTRIBUTE_ERROR]) else -1
            if not outcome:
                c.clear_error()
            drop_all(fields, index)
            break
    release_object(names)
    return outcome


@inline
def _has_usual_attributes(kind: int) -> int:
    meta = at.ob_type[kind]
    if meta == c.TYPE:
        return 1
    return at.tp_getattro[meta] == at.tp_getattro[c.TYPE] and not lookup(meta, _MATCH_ARGS)


@inline
def _name(names: int, count: int, keywords: int, index: int) -> int:
    return at.tuple_item[names + 8 * index if index < count else keywords + 8 * (index - count)]


@inline
def _are_distinct_names(names: int, count: int, keywords: int, total: int) -> int:
    if not has_type(names, c.TUPLE) or at.ob_size[names] < count:
        return 0
    for index in range(total):
        name = _name(names, count, keywords, index)
        if not has_type(name, c.STR):
            return 0
        for earlier in range(index):
            if texts_are_equal(name, _name(names, count, keywords, earlier)):
                return 0
    return 1
