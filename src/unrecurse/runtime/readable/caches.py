"""Calls through a real `functools` cache, which can be neither looked into nor written to.

So a call is made twice. The first is a hit, or else ends in `_Miss` before the body has run. Once
the driver has run the body, the second call is given the result, and the cache stores it.
"""

from __future__ import annotations

import threading
from collections.abc import Generator
from typing import Any, cast

from unrecurse.runtime.readable.functions import _T, _run


class _Miss(BaseException):
    """Leaves a cache without storing, and carries the body to be run."""


_asked = threading.local()


def _run_cached(steps: Generator[Any, Any, _T]) -> _T:
    if (reply := vars(_asked).pop("reply", None)) == ():
        raise _Miss(steps)
    return cast(_T, reply[0]) if reply else _run(steps)


def _counts_once(cache: _T) -> _T:
    """`cache_info` leaves out the calls that only store a value."""
    own: Any = cache
    info, clear, own.stores = own.cache_info, own.cache_clear, 0
    own.cache_info = lambda: info()._replace(misses=info().misses - own.stores)
    own.cache_clear = lambda: clear() or own.__dict__.update(stores=0)
    return cache


def _cached(function: Any, /, *args: Any, _reply: Any = (), **kwargs: Any) -> Any:
    """A call through the cache. After a miss, a second one stores the result."""
    try:
        _asked.reply = _reply
        return (function(*args, **kwargs),)
    except _Miss as miss:
        return _storing(miss.args[0], function, args, kwargs)
    finally:
        _asked.reply = None


def _storing(steps: Any, function: Any, args: Any, kwargs: Any) -> Any:
    reply = ((yield steps),)
    function.stores = getattr(function, "stores", 0) + 1
    return _cached(function, *args, _reply=reply, **kwargs)[0]
