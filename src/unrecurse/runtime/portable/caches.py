"""`functools.lru_cache` and `singledispatch`, opened so that a loop can step through them.

C's cache wrapper cannot be looked into, so `open_cache` replaces it with an equal function whose
`_ur_cache` attribute is a `Cache`. A call through that function is then three steps:

    key = cache.key(args, kwargs)
    value = cache.lookup(key)
    if value is MISSING:
        value = cache.function(*args, **kwargs)
        cache.store(key, value)

Where `maxsize` is None and `typed` is false, `table` and `counts` may be used directly.
"""

from __future__ import annotations

import collections
import functools
import sys
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


# Markers. They are functions so that pickling keeps their identity, and they add no class.
def MISSING() -> None:
    pass


def KEYWORD_MARK() -> None:
    pass


class Cache:
    """The state of `lru_cache(maxsize=None)`."""

    __slots__ = ("code", "counts", "function", "keyword_mark", "maxsize", "table", "typed")
    code: types.CodeType  # of the function that owns this cache

    def __init__(self, function: Any, maxsize: Any, typed: bool, table: Any) -> None:
        self.function = function
        self.maxsize = maxsize
        self.typed = typed
        self.table = table
        self.counts: Any = [0, 0]  # hits and misses
        self.keyword_mark: object = KEYWORD_MARK  # stands before the keywords in a key

    def key(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        key = args
        if kwargs:
            key += (self.keyword_mark,)
            for item in kwargs.items():
                key += item
        if self.typed:
            return (*key, *map(type, args), *map(type, kwargs.values()))
        if len(key) == 1 and (type(key[0]) is int or type(key[0]) is str):
            return key[0]
        return key

    def lookup(self, key: Any) -> Any:
        try:
            value = self.table.get(key, MISSING)
        except TypeError:
            reword_unhashable()
            raise
        self.counts[value is MISSING] += 1
        return value

    def store(self, key: Any, value: Any) -> None:
        self.table[key] = value

    def info(self) -> Any:
        """Report cache statistics."""
        hits, misses = self.counts
        return functools._CacheInfo(hits, misses, self.maxsize, len(self.table))

    def clear(self) -> None:
        """Clear the cache and cache statistics."""
        self.counts[:] = 0, 0
        self.table.clear()


def reword_unhashable() -> None:
    """From 3.14 a dict rewords the complaint about an unhashable key. C's cache does not."""
    error = sys.exc_info()[1]
    if error is not None and str(error).startswith("cannot use "):
        error.args = (str(error).partition(" as a dict key (")[2][:-1] or error.args[0],)


class BoundedCache(Cache):
    """A cache whose table runs from the least to the most recently used entry.

    It takes no lock: an entry that another thread has just dropped is simply gone.
    """

    __slots__ = ()

    def lookup(self, key: Any) -> Any:
        if not self.maxsize:
            self.counts[1] += 1
            return MISSING
        value = Cache.lookup(self, key)
        if value is not MISSING:
            try:  # noqa: SIM105
                self.table.move_to_end(key)
            except KeyError:
                pass
        return value

    def store(self, key: Any, value: Any) -> None:
        if self.maxsize:
            # An entry that an inner call made for the same key keeps its value and its place.
            self.table.setdefault(key, value)
            if len(self.table) > self.maxsize:
                try:
                    key, value = self.table.popitem(last=False)
                    del key  # it dies before the value, as in C's cache
                except KeyError:
                    pass


def open_cache(cached: Any, typed: bool = False) -> Any:
    """Give a plain function equal to an `lru_cache` wrapper; anything else comes back as it is.

    Before Python 3.9 the wrapper does not tell whether it is `typed`.
    """
    if type(cached) is types.FunctionType:
        # PyPy's wrapper is written in Python.
        if cached.__globals__ is not vars(functools) or "misses" not in cached.__code__.co_freevars:
            return cached
    elif type(cached) is not functools._lru_cache_wrapper:
        return cached
    function = cached.__wrapped__
    maxsize = cached.cache_info().maxsize
    if hasattr(cached, "cache_parameters"):
        typed = cached.cache_parameters()["typed"]
    if maxsize is None:
        cache = Cache(function, None, typed, {})
    else:
        cache = BoundedCache(function, maxsize, typed, collections.OrderedDict())

    table, is_plain = cache.table, maxsize is None and not typed

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if is_plain and len(args) == 1 and type(args[0]) is int and not kwargs:
            value = table.get(args[0], MISSING)
            if value is not MISSING:
                cache.counts[0] += 1
                return value
        key = cache.key(args, kwargs)
        value = cache.lookup(key)
        if value is MISSING:
            value = function(*args, **kwargs)
            cache.store(key, value)
        return value

    cache.code = wrapper.__code__
    attributes = vars(functools.update_wrapper(wrapper, cached))
    attributes["__wrapped__"] = function
    attributes["cache_info"] = cache.info
    attributes["cache_clear"] = cache.clear
    attributes["_ur_cache"] = cache
    return wrapper


def open_typed_cache(cached: Any) -> Any:
    return open_cache(cached, typed=True)


def cache_of(function: Any) -> Cache | None:
    """The cache of a function that our `open_cache` made: no wrapper's, and no other file's."""
    if type(function) is types.FunctionType:
        cache = getattr(function, "_ur_cache", None)
        if isinstance(cache, Cache) and cache.code is function.__code__:
            return cache
    return None


def is_dispatcher(function: Any) -> bool:
    """Whether `functools.singledispatch` made this very function, or one that it stands for."""
    if type(function) is not types.FunctionType:
        return False
    if function.__globals__ is vars(functools):
        code = function.__code__
        return code.co_name == "wrapper" and "dispatch" in code.co_freevars
    return getattr(function, "_ur_dispatcher", None) is function


def stand_for_dispatcher(function: Any) -> Any:
    function._ur_dispatcher = function  # a copy that `functools.wraps` makes is then void
    return function


def implementation(function: Any, argument: Any) -> Any:
    """What a `singledispatch` function runs for this first argument; any other function itself."""
    if is_dispatcher(function):
        return function.dispatch(argument.__class__)
    return function
