"""Globals, builtins and cells.

The keys of a dict have a version, which CPython takes away when one is added or removed. A cache
holds that version and the place of a name's value, so assignments do not disturb it. Only CPython
can give out versions, which it does once the stub that reads the name has run a few times.
"""

from unrecurse.jit import layout as at
from unrecurse.jit.layout import Field
from unrecurse.jit.llvm.dialect import inline, rare, shared
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.stubs import STUB_WORDS, run_stub
from unrecurse.jit.runtime.tables import find_in_dict, is_found
from unrecurse.jit.runtime.values import (
    EXPECTED,
    NOTHING,
    box,
    drop,
    has_type,
    into_box,
    overwrite,
    release_object,
    retain_object,
)

# After its stub, a cache has these. Each version is stored plus one, so that 0 matches nothing.
cached_name, _if_global, _if_not_global, _if_builtin, _place = (
    Field(8 * (STUB_WORDS + index)) for index in range(5)
)
CACHE_WORDS = STUB_WORDS + 5


@inline
def _version(table: int) -> int:
    return at.keys_version[at.dict_keys[table]] + 1


@inline
def peek(function: int, cache: int, is_builtin: int) -> int:
    table = at.func_globals[function]
    if not is_builtin:
        is_valid = _version(table) == _if_global[cache]
        return at.word[at.dict_keys[table] + _place[cache]] if is_valid else 0
    builtins = at.func_builtins[function]
    if _version(table) == _if_not_global[cache] and _version(builtins) == _if_builtin[cache]:
        return at.word[at.dict_keys[builtins] + _place[cache]]
    return 0


@inline
def load_global(function: int, cache: int, is_builtin: int) -> int:
    """`is_builtin` is a guess."""
    value = peek(function, cache, is_builtin)
    return retain_object(value) if value else load_global_slowly(function, cache, 0)


@inline
def load_expected(function: int, cache: int, is_builtin: int, expected: int) -> int:
    if peek(function, cache, is_builtin) == expected:
        return EXPECTED
    return load_global_slowly(function, cache, expected)


@rare
def load_global_slowly(function: int, cache: int, expected: int) -> int:
    value = peek(function, cache, 0) | peek(function, cache, 1)
    if value:
        retain_object(value)
    else:
        value = run_stub(cache, function, 0, 0)
        if not value:
            return 0
        _learn(function, cache, value)
    return recognised(value, expected)


@inline
def recognised(value: int, expected: int) -> int:
    """Consumes `value`."""
    if value != expected:
        return value
    release_object(value)
    return EXPECTED


@inline
def unless_expected(value: int, expected: int) -> int:
    """`value` is an object."""
    return EXPECTED if value == expected else retain_object(value)


@inline
def expected_as(value: int, expected: int) -> int:
    """Undoes `recognised`."""
    return retain_object(expected) if value == EXPECTED else value


@inline
def _is_cacheable(table: int) -> int:
    if not has_type(table, c.DICT):
        return 0
    return at.keys_kind[at.dict_keys[table]] == at.TEXT_KEYS and _version(table) > 1


@inline
def _learn(function: int, cache: int, value: int) -> None:
    table = at.func_globals[function]
    builtins = at.func_builtins[function]
    if not (_is_cacheable(table) and has_type(builtins, c.DICT)):
        return
    holder = table
    place = find_in_dict(table, cached_name[cache])
    if not place and _is_cacheable(builtins):
        holder = builtins
        place = find_in_dict(builtins, cached_name[cache])
    if is_found(place) and at.word[place] == value:
        _if_global[cache] = _version(table) if holder == table else 0
        _if_not_global[cache] = 0 if holder == table else _version(table)
        _if_builtin[cache] = _version(builtins)
        _place[cache] = place - at.dict_keys[holder]


@shared
def store_global(function: int, name: int, value: int) -> int:
    """Consumes `value`, which is an object."""
    status = c.dict_set(at.func_globals[function], name, value)
    release_object(value)
    return status == 0


@inline
def free_cell(function: int, index: int) -> int:
    return at.tuple_item[at.func_closure[function] + 8 * index]


@inline
def store_cell(cell: int, value: int) -> int:
    """Consumes `value`."""
    if at.cell_contents[cell]:
        return overwrite(cell + at.cell_contents.offset, value)
    at.cell_contents[cell] = into_box(value)
    return at.cell_contents[cell]


@inline
def empty_cell(cell: int) -> None:
    old = at.cell_contents[cell]
    at.cell_contents[cell] = 0
    drop(old)


@shared
def make_cell(value: int) -> int:
    if value == NOTHING:
        return c.new_cell(0)
    boxed = box(value)
    cell = c.new_cell(boxed) if boxed else 0
    drop(boxed)
    return cell


@shared
def make_function(function: int, code: int, closure: int) -> int:
    made = c.new_function(code, at.func_globals[function])
    if made and closure and at.ob_size[closure]:
        c.set_closure(made, closure)
    return made
