"""Lets a machine step through an unbounded `functools.cache`, which stays the only cache.

The machine reads and fills the cache's own dict, which the garbage collector can show us. It also
counts hits and misses where the cache keeps them, a place that is found by watching a sample cache.
"""

from __future__ import annotations

import ctypes
import functools
from typing import Any

from unrecurse.runtime.portable.caches import Cache, knows_keys, look_into


def real_cache(wrapper: Any, function: Any) -> Cache | None:
    """None for a cache that is bounded or typed, and where the layout is not what we know."""
    is_plain = type(wrapper).cache_info(wrapper).maxsize is None
    places = _places_of_counts()
    if places is None or not is_plain or wrapper.cache_parameters()["typed"]:
        return None
    hits, misses = places
    cache = Cache(function, None, False, None)
    look_into(wrapper, cache)
    cache.counts = _words_of(wrapper)[hits :: misses - hits][:2]
    return cache


def _words_of(wrapper: object) -> memoryview:
    """The memory of the object, which the view keeps alive."""
    memory = (ctypes.c_char * type(wrapper).__basicsize__).from_address(id(wrapper))
    vars(memory)["owner"] = wrapper
    words: memoryview = memoryview(memory).cast("B").cast("n")  # type: ignore[call-overload]
    return words


@functools.cache
def _places_of_counts() -> tuple[int, int] | None:
    """Which words of a cache count its hits and its misses. None if a sample surprises us."""
    if not knows_keys(typed=False):
        return None
    sample = functools.lru_cache(None)(abs)
    # Counts that no other field, such as the number of references, could have.
    for number in [*range(100, 136)] * 3:
        sample(number)
    words, (hits, misses, _, _) = _words_of(sample).tolist(), sample.cache_info()
    if words.count(hits) == words.count(misses) == 1:
        return words.index(hits), words.index(misses)
    return None
