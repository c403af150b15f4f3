"""`sum` of a generator expression, one item at a time.

A running sum is one of three things. It starts as a tagged int. Once it meets another kind of
number it is a list, which waits for the builtin, because that rounds floats in its own way. After
anything else it is a tuple of the total so far.
"""

from unrecurse.jit import layout as at
from unrecurse.jit.llvm.dialect import add_overflows, buffer, inline, rare, shared
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.containers import make_tuple
from unrecurse.jit.runtime.lists import append, make_list
from unrecurse.jit.runtime.values import (
    apply_to_two,
    box,
    drop,
    is_object,
    retain,
    small_int,
    tagged,
    type_of,
    wide_int,
)

SUM = c.python("builtins:sum")
_NO_ITEMS = c.python("unrecurse.jit.callbacks:NO_ARGUMENTS")


@inline
def _is_number(value: int) -> int:
    kind = type_of(value)
    return kind == c.INT or kind == c.FLOAT or kind == c.BOOL or kind == c.COMPLEX


@inline
def _holding(value: int, is_waiting: int) -> int:
    """Consumes `value`, which may be 0."""
    if not value:
        return 0
    values = buffer(1)
    at.word[values] = value
    return make_list(values, 1) if is_waiting else make_tuple(values, 1)


@shared
def call_sum(items: int, start: int) -> int:
    arguments = buffer(2)
    at.word[arguments] = items
    at.word[arguments + 8] = start
    return c.vectorcall(SUM, arguments, 2, 0)


@shared
def start_sum(start: int) -> int:
    number = wide_int(start)
    if number:
        return number
    return _holding(apply_to_two(call_sum, _NO_ITEMS, start), _is_number(start))


@inline
def add_to_sum(total: int, item: int) -> int:
    number = small_int(item)
    if total & number & 1 and not add_overflows(total, number - 1):
        return total + (number - 1)
    return add_to_sum_slowly(total, item)


@rare
def add_to_sum_slowly(total: int, item: int) -> int:
    if total & 1:
        number = tagged(item == c.TRUE) if type_of(item) == c.BOOL else wide_int(item)
        if number and not add_overflows(total, number - 1):
            return total + (number - 1)
    elif at.ob_type[total] == c.TUPLE:
        return _holding(apply_to_two(c.ADD, at.tuple_item[total], item), 0)
    waiting = _holding(total, 1) if total & 1 else retain(total)
    boxed = box(item) if waiting else 0
    if not (boxed and append(waiting, boxed)):
        drop(waiting)
        return 0
    # Among floats, the builtin reads any int as it is.
    is_int = at.tp_flags[type_of(item)] & at.INT_SUBCLASS
    if _is_number(item) or (is_int and _has_float(waiting)):
        return waiting
    result = finish_sum(waiting)
    drop(waiting)
    return _holding(result, 0)


@inline
def _has_float(items: int) -> int:
    for index in range(at.ob_size[items]):
        if at.ob_type[at.word[at.list_items[items] + 8 * index]] == c.FLOAT:
            return 1
    return 0


@shared
def finish_sum(total: int) -> int:
    if not is_object(total):
        return total
    if at.ob_type[total] == c.TUPLE:
        return retain(at.tuple_item[total])
    rest = c.list_slice(total, 1, at.ob_size[total])
    result = call_sum(rest, at.word[at.list_items[total]]) if rest else 0
    drop(rest)
    return result
