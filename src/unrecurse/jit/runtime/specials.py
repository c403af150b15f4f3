"""Special methods and properties that have machine code, whose calls only push a frame."""

from unrecurse.jit import layout as at
from unrecurse.jit import records
from unrecurse.jit.llvm.dialect import call_address, inline, on_demand, shared
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.binding import any_record_for
from unrecurse.jit.runtime.classes import is_class, lookup
from unrecurse.jit.runtime.members import member_of
from unrecurse.jit.runtime.operators import EQUAL
from unrecurse.jit.runtime.values import (
    NOTHING,
    boolean,
    box,
    drop,
    is_object,
    release_object,
    retain_object,
    small_int,
    type_of,
)

_FORMAT = c.text("__format__")
_USUAL_FORMAT = c.python("builtins:object.__format__")


@inline
def may_have_own(value: int) -> int:
    return is_object(value) and at.tp_flags[at.ob_type[value]] & at.HEAP_TYPE


@inline
def is_given_to(value: int, callee: int, builtin: int) -> int:
    return callee == builtin and may_have_own(value)


@inline
def formats_as_text(value: int) -> int:
    return may_have_own(value) and lookup(at.ob_type[value], _FORMAT) == _USUAL_FORMAT


@inline
def compares_first(left: int, right: int) -> int:
    if not may_have_own(left):
        return 0
    return type_of(right) == at.ob_type[left] or not c.is_subtype(type_of(right), at.ob_type[left])


@inline
def _if_compiled(function: int, special: int) -> int:
    if not function or at.ob_type[function] != c.FUNCTION:
        return NOTHING
    record = any_record_for(retain_object(function))
    if record > NOTHING and records.special[record] == special:
        return function
    release_object(function)
    return NOTHING if record else 0


@shared
def special_function(owner: int, name: int, special: int) -> int:
    """NOTHING unless it is compiled, as a function of that kind."""
    return _if_compiled(lookup(at.ob_type[owner], name), special)


@on_demand
def property_function(owner: int, name: int, special: int) -> int:
    member = member_of(owner, name)
    is_property = member and at.ob_type[member] == c.PROPERTY and not is_class(owner)
    return _if_compiled(at.wrapped[member], special) if is_property else NOTHING


@inline
def is_text(value: int) -> int:
    return at.tp_flags[type_of(value)] & at.TEXT_SUBCLASS


@inline
def is_length(value: int) -> int:
    return small_int(value) > 0


@on_demand
def equality_from_right(left: int, right: int) -> int:
    """What `==` gives once the left operand's method has declined."""
    boxed = box(right)
    result = call_address(at.tp_richcompare[at.ob_type[boxed]], boxed, left, EQUAL) if boxed else 0
    drop(boxed)
    if result != c.NOT_IMPLEMENTED:
        return result
    release_object(result)
    return boolean(left == right)
