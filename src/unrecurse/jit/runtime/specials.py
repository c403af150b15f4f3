"""Special methods and properties that have machine code, whose calls only push a frame."""

from unrecurse.jit import layout as at
from unrecurse.jit import records
from unrecurse.jit.llvm.dialect import call_address, inline, on_demand, shared
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.binding import any_record_for
from unrecurse.jit.runtime.classes import is_class, lookup
from unrecurse.jit.runtime.containers import is_sequence
from unrecurse.jit.runtime.lists import append
from unrecurse.jit.runtime.members import member_of
from unrecurse.jit.runtime.operators import EQUAL
from unrecurse.jit.runtime.texts import EMPTY_TEXT
from unrecurse.jit.runtime.values import (
    NOTHING,
    boolean,
    box,
    drop,
    has_type,
    is_object,
    release_object,
    replace,
    retain_object,
    small_int,
    type_of,
)

_FORMAT = c.text("__format__")
_USUAL_FORMAT = c.python("builtins:object.__format__")
_COMMA, _OPEN_LIST, _CLOSE_LIST = map(c.text, (", ", "[", "]"))
_OPEN_TUPLE, _CLOSE_TUPLE, _CLOSE_SINGLE = map(c.text, ("(", ")", ",)"))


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


@inline
def compares_items(left: int, right: int) -> int:
    """Unlike tuples, lists of different lengths compare none."""
    if not (is_sequence(left) and has_type(right, at.ob_type[left])):
        return 0
    return at.ob_type[left] == c.TUPLE or at.ob_size[left] == at.ob_size[right]


@inline
def has_ended(left: int, right: int, position: int) -> int:
    return position >> 1 >= at.ob_size[left] or position >> 1 >= at.ob_size[right]


@inline
def ended_together(left: int, right: int, position: int) -> int:
    return boolean(at.ob_size[left] == at.ob_size[right] and has_ended(left, right, position))


@inline
def start_showing(value: int) -> int:
    """0 for a list or tuple whose items are to be shown. `leave_repr` must then follow."""
    return c.enter_repr(value) if is_sequence(value) and at.ob_size[value] else 1


@on_demand
def add_shown(parts: int, text: int) -> int:
    """A comma goes before each text. An instance of a subclass of `str` must not be kept alive."""
    exact = c.exact_text(text) if append(parts, retain_object(_COMMA)) else 0
    return exact and append(parts, exact)


@on_demand
def finish_showing(parts: int, value: int) -> int:
    is_list = at.ob_type[value] == c.LIST
    if not at.ob_size[parts]:  # another thread has emptied the list
        return c.concatenate(_OPEN_LIST, _CLOSE_LIST)
    replace(at.list_items[parts], retain_object(_OPEN_LIST if is_list else _OPEN_TUPLE))
    end = _CLOSE_LIST if is_list else _CLOSE_SINGLE if at.ob_size[value] == 1 else _CLOSE_TUPLE
    return c.join(EMPTY_TEXT, parts) if append(parts, retain_object(end)) else 0
