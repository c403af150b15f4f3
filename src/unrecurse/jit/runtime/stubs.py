"""Runs stubs: tiny Python functions that have the user's name, position and globals.

A stub does what has no fast path, so that CPython words the errors. One also makes each call of
other Python code, which may look at its caller's frame, as `logging` and `warnings` do.
"""

from unrecurse.jit import layout as at
from unrecurse.jit.layout import Field
from unrecurse.jit.llvm.dialect import Symbol, inline, rare, shared
from unrecurse.jit.runtime import cpython as c
from unrecurse.jit.runtime.errors import remove_entry
from unrecurse.jit.runtime.values import (
    box_all,
    drop,
    release_arguments,
    release_object,
    replace,
    retain_object,
)

stub_code, _function, _next = map(Field, (0, 8, 16))
STUB_WORDS = 3
# A stub's function only holds the user's globals while some run is under way.
_IN_USE = Symbol("runtime:stubs_in_use", 1)  # a list, whose links have their low bit set
_NO_GLOBALS = c.callback("EMPTY_DICT")


@shared
def run_stub(stub: int, function: int, values: int, count: int) -> int:
    """Consumes the values."""
    made = _function[stub]
    if made and at.func_globals[made] == at.func_globals[function]:
        retain_object(made)
    else:
        made = make_stub_function(stub, function)
    result = c.vectorcall(made, values, count, 0) if made and box_all(values, count) else 0
    if not result:
        remove_entry(stub_code[stub])
    drop(made)
    release_arguments(values, count)
    return result


@rare
def make_stub_function(stub: int, function: int) -> int:
    idle = _function[stub]
    if idle and at.func_globals[idle] == _NO_GLOBALS:
        _lend(idle, at.func_globals[function], at.func_builtins[function])
        _note_use(stub)
        return retain_object(idle)
    made = c.new_function(stub_code[stub], at.func_globals[function])
    if made:
        replace(made + at.func_builtins.offset, retain_object(at.func_builtins[function]))
        old = _function[stub]
        _function[stub] = retain_object(made)
        _note_use(stub)
        drop(old)
    return made


@inline
def _note_use(stub: int) -> None:
    if not _next[stub]:
        _next[stub] = at.word[_IN_USE] | 1
        at.word[_IN_USE] = stub


@inline
def _lend(made: int, table: int, builtins: int) -> None:
    replace(made + at.func_builtins.offset, retain_object(builtins))
    replace(made + at.func_globals.offset, retain_object(table))


@inline
def release_stubs() -> None:
    if at.word[_IN_USE]:
        release_used_stubs()


@shared
def release_used_stubs() -> None:
    while at.word[_IN_USE]:
        stub = at.word[_IN_USE]
        at.word[_IN_USE] = _next[stub] - 1
        _next[stub] = 0
        made = _function[stub]
        if at.ob_refcnt[made] == 1:
            _lend(made, _NO_GLOBALS, at.func_builtins[made])
        else:  # a frame has outlived its call
            _function[stub] = 0
            release_object(made)
