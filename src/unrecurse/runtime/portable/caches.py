"""`functools.lru_cache` and `singledispatch`, opened so that a loop can step through them.

`open_cache` gives a wrapper a `Cache` as its `_ur_cache` attribute. On CPython that works on
the wrapper's own dict, which the garbage collector can show us, so plain calls keep their speed.
Elsewhere the wrapper is replaced by an equal function. A call through the cache is three steps:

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
import gc
import sys
import types
from _thread import get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


# Markers. They are functions so that pickling keeps their identity, and they add no class.
def MISSING() -> None:
    pass


def KEYWORD_MARK() -> None:
    pass


# Nobody can tell how often these run.
QUIET_HASHES: set[Any] = {
    kind.__hash__ for kind in (int, float, str, bytes, frozenset, type(None), object)
}


class StoredKey(tuple):  # type: ignore[type-arg]
    """What a `NewKey` becomes in the table, where C compares it as any tuple."""


class NewKey(StoredKey):
    """A key whose items are hashed once for the look-up and the store together, as in C's cache."""

    def __hash__(self) -> int:
        if known := vars(self):
            self.__class__ = StoredKey  # type: ignore[assignment]
            return known.pop("hash")  # type: ignore[no-any-return]
        try:
            return known.setdefault("hash", tuple.__hash__(self))  # type: ignore[no-any-return]
        finally:
            del self  # a traceback must not hold the arguments

    def __eq__(self, stored: Any) -> bool:
        """Python asks a subclass first, which would swap the operands."""
        return isinstance(stored, tuple) and tuple.__eq__(stored, self)


def hashed_once(key: tuple[Any, ...]) -> tuple[Any, ...]:
    """The key itself, which is quicker, unless hashing it again could run the program's code."""
    for item in key:
        for part in item if type(item) is tuple else (item,):
            if type(part) is not int and type(part).__hash__ not in QUIET_HASHES:
                return NewKey(key)
    return key


class Cache:
    """The state of `lru_cache(maxsize=None)`."""

    __slots__ = ("counts", "function", "keyword_mark", "maxsize", "table", "typed")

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
            key = (*key, *map(type, args), *map(type, kwargs.values()))
        elif len(key) == 1 and (type(key[0]) is int or type(key[0]) is str):
            return key[0]
        return hashed_once(key)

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


class RealBoundedCache(Cache):
    """Only C's own wrapper can keep its entries in order, so a hit or a store is a call of it."""

    __slots__ = ("replies", "wrapper")
    replies: dict[int, Any]  # by thread: what the function under the wrapper is to give back
    wrapper: Any

    def key(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return Cache.key(self, args, kwargs), args, kwargs

    def lookup(self, key: Any) -> Any:
        if self.maxsize and self.holds(key[0]):
            return self.wrapper(*key[1], **key[2])
        self.counts[1] += 1
        return MISSING

    def holds(self, key: Any) -> bool:
        try:
            return key in self.table
        except TypeError:
            reword_unhashable()
            raise

    def store(self, key: Any, value: Any) -> None:
        if self.maxsize and not self.holds(key[0]):
            self.replies[get_ident()] = [*map(id, key[1])], value
            try:
                self.wrapper(*key[1], **key[2])
            finally:  # The wrapper has counted a miss or, if another thread was first, a hit.
                self.counts[self.replies.pop(get_ident(), None) is None] -= 1


def look_into(wrapper: Any, cache: Cache) -> bool:
    """Point a `Cache` at the dict of C's wrapper. False if that is not laid out as we know it."""
    held, attributes = gc.get_referents(wrapper), vars(wrapper)
    tables = [each for each in held if type(each) is dict and each is not attributes]
    marks = [each for each in held if type(each) is object]
    if len(tables) == len(marks) == 1:
        cache.table, cache.keyword_mark = tables[0], marks[0]
    return len(tables) == len(marks) == 1


@functools.lru_cache(maxsize=None)  # noqa: UP033 - Python 3.8 has no `cache`
def knows_keys(typed: bool) -> bool:
    """Whether `Cache.key` makes the keys that C's wrapper does."""
    sample: Any = functools.lru_cache(None, typed)(lambda *args, **kwargs: None)
    cache = Cache(None, None, typed, {})
    calls: Any = [((), {}), ((1,), {}), (("a",), {}), ((2.5,), {}), ((1, 2), {}), ((1,), {"b": 2})]
    if type(sample) is types.FunctionType or not look_into(sample, cache):
        return False
    for args, kwargs in calls:
        sample(*args, **kwargs)
    return list(cache.table) == [cache.key(args, kwargs) for args, kwargs in calls]


def open_real_cache(wrapper: Any, maxsize: Any, typed: bool) -> Any:
    function = wrapper.__wrapped__
    cache = Cache(function, None, typed, None)
    if maxsize is not None:
        cache = RealBoundedCache(function, maxsize, typed, None)
        replies: dict[int, Any] = {}

        def call_or_reply(*args: Any, **kwargs: Any) -> Any:
            if replies and replies.get(get_ident(), [None])[0] == [*map(id, args)]:
                return replies.pop(get_ident())[1]
            try:
                return function(*args, **kwargs)
            finally:
                del args, kwargs  # a traceback must not hold what C's wrapper would have freed

        wrapper = functools.update_wrapper(
            functools.lru_cache(maxsize, typed)(call_or_reply), wrapper
        )
        wrapper.__wrapped__, cache.wrapper, cache.replies = function, wrapper, replies
    look_into(wrapper, cache)
    real_info, real_clear, counts = wrapper.cache_info, wrapper.cache_clear, cache.counts

    def cache_info() -> Any:
        """Report cache statistics."""
        info = real_info()
        return info._replace(hits=info.hits + counts[0], misses=info.misses + counts[1])

    def cache_clear() -> None:
        """Clear the cache and cache statistics."""
        counts[:] = 0, 0
        real_clear()

    wrapper.cache_info, wrapper.cache_clear, wrapper._ur_cache = cache_info, cache_clear, cache
    return wrapper


def open_cache(cached: Any, typed: bool = False) -> Any:
    """Give an equal of an `lru_cache` wrapper that has a `Cache`. Anything else is left as it is.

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
    if knows_keys(typed):
        return open_real_cache(cached, maxsize, typed)
    if maxsize is None:
        cache = Cache(function, None, typed, {})
    else:
        cache = BoundedCache(function, maxsize, typed, collections.OrderedDict())

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        key = cache.key(args, kwargs)
        value = cache.lookup(key)
        if value is MISSING:
            value = function(*args, **kwargs)
            cache.store(key, value)
        return value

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
    if type(function) is types.FunctionType or type(function) is functools._lru_cache_wrapper:
        cache = getattr(function, "_ur_cache", None)
        if isinstance(cache, Cache) and cache.function is vars(function).get("__wrapped__"):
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
