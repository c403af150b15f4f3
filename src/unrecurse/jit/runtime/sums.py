"""`sum` of a generator expression, one item at a time.

A running sum starts as a tagged int. Once it meets another plain number it is a list, which waits
for the builtin, because that rounds floats in its own way. After any other item it is a `Sum` of
the portable runtime. One whose start is no number is a tuple of the total so far.
"""

from unrecurse.jit import layout as at
from unrecurse.jit.llvm.dialect import (
    add_overflows,
    below,
    buffer,
    float_add,
    float_equal,
    float_subtract,
    inline,
    int_to_float,
    on_demand,
    rare,
    shared,
)
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.containers import is_sequence, items_of, make_tuple
from unrecurse.jit.runtime.errors import remove_entry
from unrecurse.jit.runtime.lists import append, make_list
from unrecurse.jit.runtime.values import (
    NOTHING,
    apply_to_two,
    box,
    drop,
    has_type,
    is_object,
    make_float,
    retain,
    small_int,
    tagged,
    type_of,
    wide_int,
)

SUM = c.python("builtins:sum")
_ADDING = c.python("unrecurse.runtime.portable.consumers:Sum.__add__")
_FINISH = c.python("unrecurse.runtime.portable.consumers:Sum.finish")
_RUNNING_SUM = c.callback("running_sum")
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


@on_demand
def sum_of_numbers(items: int) -> int:
    """For a sequence of some ints and then some floats. NOTHING for anything else."""
    if not is_sequence(items):
        return NOTHING
    total = tagged(0)
    for index in range(at.ob_size[items]):
        address = items_of(items) + 8 * index
        number = small_int(at.word[address])
        if not number and below((total >> 1) + (1 << 53), 1 << 54):
            return _add_floats(int_to_float(total >> 1), address, at.ob_size[items] - index)
        if not number or add_overflows(total, number - 1):
            return NOTHING
        total += number - 1
    return total


@inline
def _add_floats(start: int, items: int, count: int) -> int:
    """From 3.12 CPython keeps what each addition but the first has lost, in Neumaier's way."""
    total = start
    lost = 0
    for index in range(count):
        if not has_type(at.word[items + 8 * index], c.FLOAT):
            return NOTHING
        item = at.float_bits[at.word[items + 8 * index]]
        rounded = float_add(total, item)
        if at.MINOR >= 12 and index:
            is_larger = not below(total << 1, item << 1)
            gap = float_subtract(total if is_larger else item, rounded)
            lost = float_add(lost, float_add(gap, item if is_larger else total))
        total = rounded
    is_finite = float_equal(float_subtract(lost, lost), 0)
    return make_float(float_add(total, lost) if lost << 1 and is_finite else total)


@on_demand
def start_sum(start: int) -> int:
    number = wide_int(start)
    if number:
        return number
    return _holding(
        apply_to_two(call_sum, _NO_ITEMS, start), _is_number(start) and type_of(start) != c.BOOL
    )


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
    elif at.ob_type[total] != c.LIST:
        return _without_entry(apply_to_two(c.ADD, total, item), _ADDING)
    waiting = _holding(total, 1) if total & 1 else retain(total)
    if waiting and not _is_number(item):
        running = c.call_with_one(_RUNNING_SUM, waiting)
        result = add_to_sum_slowly(running, item) if running else 0
        drop(running)
    else:
        boxed = box(item) if waiting else 0
        result = retain(waiting) if boxed and append(waiting, boxed) else 0
    drop(waiting)
    return result


@inline
def _without_entry(result: int, method: int) -> int:
    if not result:
        remove_entry(at.func_code[method])
    return result


@inline
def finish_sum(total: int) -> int:
    return finish_other_sum(total) if is_object(total) else total


@on_demand
def finish_other_sum(total: int) -> int:
    if at.ob_type[total] == c.TUPLE:
        return retain(at.tuple_item[total])
    if at.ob_type[total] != c.LIST:
        return _without_entry(c.call_with_one(_FINISH, total), _FINISH)
    result = sum_of_numbers(total) if has_type(at.word[at.list_items[total]], c.INT) else NOTHING
    return _ask_for_sum(total) if result == NOTHING else result


@inline
def _ask_for_sum(total: int) -> int:
    rest = c.list_slice(total, 1, at.ob_size[total])
    result = call_sum(rest, at.word[at.list_items[total]]) if rest else 0
    drop(rest)
    return result
