"""Whether machine code can run in this interpreter."""

from __future__ import annotations

import ctypes
import functools
import gc
import os
import sys
from collections.abc import Iterator
from typing import Any

from unrecurse.jit import layout as at


@functools.cache
def obstacle() -> str | None:
    """Why it cannot, or None."""
    if sys.implementation.name != "cpython" or not 11 <= at.MINOR <= 15:
        return "machine code needs CPython 3.11 to 3.15"
    if sys.platform != "linux" or os.uname().machine != "x86_64" or sys.maxsize < 2**32:
        return "machine code needs Linux on x86-64"
    if sys.abiflags or sys.int_info.bits_per_digit != at.DIGIT_BITS:
        return "machine code needs a standard build of CPython, with the GIL and not for debugging"
    # Each check may follow pointers that the ones before it have proved.
    for subject, holds in _checks():
        if not holds:
            return f"this build of CPython lays out {subject} in an unknown way"
    return None


def read(field: at.Field, address: int) -> int:
    data = ctypes.string_at(address + field.offset, field.size)
    return int.from_bytes(data, sys.byteorder, signed=field.is_signed)


def _holds(owner: object, *pairs: tuple[at.Field, object]) -> bool:
    """An int stands for itself, and anything else for its address."""
    return all(
        read(field, id(owner)) == (value if type(value) is int else id(value))
        for field, value in pairs
    )


def _checks() -> Iterator[tuple[str, bool]]:
    class Sample:
        def __init__(self) -> None:
            self.first = self.second = Sample

        def method(self, default: int = 0, *, keyword: int = 0) -> type:
            return Sample

    yield "numbers", _holds(12345, (at.ob_type, int), (at.long_digit, 12345))
    yield "numbers", _holds(-(2**40), (at.long_size, 2 * 8 + 2 if at.MINOR >= 12 else -2))
    yield "numbers", _holds(2.0, (at.float_bits, 1 << 62))
    yield "text", _holds("ab", (at.text_hash, hash("ab")), (at.ascii_character, ord("a")))
    states = [read(at.text_state, id(text)) & at.COMPACT_ASCII for text in ("ab", "é")]
    yield "text", states[0] == at.COMPACT_ASCII != states[1]
    states = [read(at.text_state, id(text)) & at.INTERNED for text in ("ab", repr(Sample))]
    yield "text", states[0] > 0 == states[1]
    yield "tuples", _holds((Sample,), (at.ob_size, 1), (at.tuple_item, Sample))
    yield "lists", _holds([Sample] * 3, (at.ob_size, 3), (at.list_allocated, 3))
    yield "sets", _holds({Sample, int}, (at.set_used, 2), (at.set_mask, 7))
    yield "modules", _holds(sys, (at.module_dict, vars(sys)))
    yield "classes", _holds(Sample, (at.tp_flags, Sample.__flags__), (at.type_name, "Sample"))
    instance, function = Sample(), Sample.method
    keys = read(at.type_shared_keys, id(Sample))
    yield "dicts", read(at.keys_count, keys) == 2 and read(at.keys_kind, keys) > at.TEXT_KEYS
    values = id(instance) + at.INLINE_VALUES_START
    if at.MINOR < 13:
        values = read(at.instance_values, id(instance)) + (at.MINOR == 12)
    yield "instances", values > 1 and read(at.word, values + 8) == id(Sample)
    yield "methods", _holds(instance.method, (at.method_function, function))
    wrappers: list[Any] = [property, staticmethod, classmethod]
    for wrapper in wrappers:
        yield "descriptors", _holds(wrapper(function), (at.wrapped, function))
    yield (
        "descriptors",
        _holds(vars(type(functools.cache(abs).cache_info()))["maxsize"], (at.wrapped, 2)),
    )
    parts = "globals", "builtins", "code", "defaults", "kwdefaults", "closure"
    pairs = [(getattr(at, f"func_{part}"), getattr(function, f"__{part}__")) for part in parts]
    yield "functions", _holds(function, *pairs)
    # A class that supports vectorcall says where its instances keep that function.
    yield "functions", _holds(type(function), (at.Field(56), at.func_vectorcall.offset))
    yield "functions", type(function).__weakrefoffset__ == at.func_weak_references.offset
    yield "code", _holds(function.__code__, (at.code_locals, 4))  # with its cell
    yield "threads", _threads_are_known()
    yield "frames", _frames_are_known(Sample)
    yield "caches", _caches_are_known()


def _thread() -> int:
    address: int = ctypes.PYFUNCTYPE(ctypes.c_size_t)(("PyThreadState_Get", ctypes.pythonapi))()
    return address


def _frames_are_known(argument: object) -> bool:
    holder = _thread() if at.MINOR >= 13 else read(at.thread_c_frame, _thread())
    frame = ctypes.c_size_t.from_address(holder + at.current_frame.offset).value  # not in `read`
    own = read(at.frame_function, frame) & -2, read(at.frame_variables, frame) & -2
    return own == (id(_frames_are_known), id(argument))


def _threads_are_known() -> bool:
    thread = _thread()
    if at.MINOR < 13:
        # The recursion limit lies beside the flag, and is easier to recognise.
        limit = at.Field(at.eval_breaker.offset + (8 if at.MINOR == 12 else -4), 4)
        if read(limit, read(at.thread_interpreter, thread)) != sys.getrecursionlimit():
            return False
    try:
        raise LookupError
    except LookupError as error:
        handling = read(at.thread_handling, thread)
        return bool(handling) and read(at.handled_error, handling) == id(error)


def _caches_are_known() -> bool:
    cache: Any = functools.lru_cache(maxsize=7, typed=True)(abs)
    for argument in (1, 1, 1, 2, 3):
        cache(argument)
    counts = (at.cache_hits, 2), (at.cache_misses, 3), (at.cache_maxsize, 7), (at.cache_is_typed, 1)
    if not _holds(cache, (at.cache_function, abs), *counts):
        return False
    oldest = read(at.link_next, id(cache))
    link = (at.link_previous, id(cache)), (at.link_hash, hash((1, int))), (at.link_result, id(1))
    kind = at.ob_type, read(at.cache_link_type, id(cache))
    return all(read(field, oldest) == value for field, value in (*link, kind))


def young_generation() -> int:
    """Its address, or 0 where the collector runs as it allocates, or has no three generations."""
    if at.COLLECTS_AS_IT_ALLOCATES or (3, 14) <= sys.version_info < (3, 14, 5):
        return 0
    words = ctypes.cast(8, ctypes.POINTER(ctypes.c_size_t))  # to index it makes no container
    for _ in range(3):  # a collection or another thread may come between the next two lines
        newest: list[None] = []
        young: int = words[(id(newest) + at.gc_next.offset) // 8 - 1]  # which the ring goes back to
        found = [read(at.gc_threshold, young + index * at.GENERATION_SIZE) for index in range(3)]
        if tuple(found) == gc.get_threshold() and found[0]:
            return young
    return 0


def function_in_cache(cache: object) -> object:
    """What an `lru_cache` wrapper really calls. `wraps` may have changed its `__wrapped__`."""
    return ctypes.py_object.from_address(id(cache) + at.cache_function.offset).value
