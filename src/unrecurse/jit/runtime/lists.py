"""Makes lists, where it can from the short ones that `spares` has kept."""

from unrecurse.jit import layout as at
from unrecurse.jit.llvm.dialect import Symbol, buffer, inline, on_demand, rare, shared
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.spares import spare_list
from unrecurse.jit.runtime.values import (
    NOTHING,
    apply_to_two,
    box,
    box_all,
    drop,
    drop_all,
    has_type,
    release_object,
    retain_object,
)

_POP, _SORT = c.python("builtins:list.pop"), c.python("builtins:list.sort")
_SORT_KEYWORDS, _KEY = c.callback("SORT_KEYWORDS"), c.text("key")
_NEXT_RANK = Symbol("runtime:next_rank_method", 4)  # a `PyMethodDef`


@inline
def new_list(size: int) -> int:
    """Its items must be written before any other code runs."""
    made = spare_list(size)
    return made if made else c.new_list(size)


@inline
def copy_items(items: int, count: int, target: int) -> None:
    for index in range(count):
        at.word[target + 8 * index] = retain_object(at.word[items + 8 * index])


@inline
def slice_of_list(items: int, start: int, stop: int) -> int:
    made = spare_list(stop - start if stop > start else 0)
    if not made:
        return c.list_slice(items, start, stop)
    copy_items(at.list_items[items] + 8 * start, stop - start, at.list_items[made])
    return made


@on_demand
def copy_of_list(items: int) -> int:
    is_plain = has_type(items, c.LIST) and not at.COLLECTS_AS_IT_ALLOCATES
    return slice_of_list(items, 0, at.ob_size[items]) if is_plain else NOTHING


@inline
def join_lists(left: int, right: int) -> int:
    made = spare_list(at.ob_size[left] + at.ob_size[right])
    if not made:
        return apply_to_two(c.ADD, left, right)
    copy_items(at.list_items[left], at.ob_size[left], at.list_items[made])
    copy_items(at.list_items[right], at.ob_size[right], at.list_items[made] + 8 * at.ob_size[left])
    return made


@inline
def append(items: int, item: int) -> int:
    """Consumes `item`, which is an object."""
    size = at.ob_size[items]
    if size < at.list_allocated[items]:
        at.word[at.list_items[items] + 8 * size] = item
        at.ob_size[items] = size + 1
        return 1
    return append_and_grow(items, item)


@rare
def append_and_grow(items: int, item: int) -> int:
    status = c.list_append(items, item)
    release_object(item)
    return status == 0


@inline
def pop(items: int) -> int:
    size = at.ob_size[items] - 1
    if size >= 0 and size >= at.list_allocated[items] >> 1:  # a smaller list gives memory back
        at.ob_size[items] = size
        return at.word[at.list_items[items] + 8 * size]
    return c.call_with_one(_POP, items)


@shared
def make_list(values: int, count: int) -> int:
    """Consumes the values."""
    made = new_list(count) if box_all(values, count) else 0
    if made:
        for index in range(count):
            at.word[at.list_items[made] + 8 * index] = at.word[values + 8 * index]
    else:
        drop_all(values, count)
    return made


@shared
def sort(items: int, key: int, reverse: int) -> int:
    arguments = buffer(3)
    at.word[arguments] = items
    at.word[arguments + 8] = box(key)
    at.word[arguments + 16] = reverse
    result = c.vectorcall(_SORT, arguments, 1, _SORT_KEYWORDS) if at.word[arguments + 8] else 0
    drop(at.word[arguments + 8])
    drop(result)
    return result


@on_demand
def sort_by_ranks(items: int, ranks: int, reverse: int) -> int:
    """The key that CPython is given hands the ranks over, one for each call."""
    if at.ob_size[items] < 2:
        return 1
    c.reverse_list(ranks)
    at.word[_NEXT_RANK] = _KEY + at.ascii_character.offset
    at.c_function[_NEXT_RANK] = next_rank
    at.c_convention[_NEXT_RANK] = at.ONE_ARGUMENT
    key = c.new_builtin(_NEXT_RANK, ranks, 0)
    result = sort(items, key, reverse) if key else 0
    drop(key)
    return result


@shared
def next_rank(ranks: int, item: int) -> int:
    if not at.ob_size[ranks]:
        return pop(ranks)  # which raises
    at.ob_size[ranks] -= 1
    return at.word[at.list_items[ranks] + 8 * at.ob_size[ranks]]
