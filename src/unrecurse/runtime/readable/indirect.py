"""Calls that something else would make: a property, a builtin, an operator or a wrapper."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator
from functools import singledispatch
from types import FunctionType
from typing import Any, cast

from unrecurse.runtime.readable.functions import _T, _call, _run


def _attribute(owner: object, name: str) -> Any:
    """The call that reads an attribute, which may be a property."""
    kind = type(owner)
    found = getattr(kind, name, None)
    is_hooked = hasattr(kind, "__getattr__") or "__getattribute__" in vars(kind)
    if type(found) is property and found.fget and not is_hooked:
        return _call(found.fget)(owner)
    return (getattr(owner, name),)


class _Answer:
    """Lets a builtin check what a special method has returned."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def give(self) -> Any:
        return self.value

    __repr__ = __str__ = __len__ = __hash__ = give


def _special(builtin: Any, value: object) -> Generator[Any, Any, Any]:
    """The call `repr(value)`, or that of `str`, `len` or `hash`."""
    method = getattr(type(value), f"__{builtin.__name__}__", None)
    if method is object.__str__:
        method = type(value).__repr__
    if type(method) is not FunctionType:
        return builtin(value)
    return builtin(_Answer((yield _call(method)(value))))


def _field(value: object) -> Any:
    """The call that `f"{value}"` makes."""
    return _special(str, value) if type(value).__format__ is object.__format__ else (value,)


def _equal(left: Any, right: Any) -> Generator[Any, Any, Any]:
    """The call `left == right`."""
    method = type(left).__eq__
    if type(left) is not type(right) or type(method) is not FunctionType:
        return left == right
    for first, second in (left, right), (right, left):
        if (verdict := (yield _call(method)(first, second))) is not NotImplemented:
            return verdict
    return left is right


_DISPATCHER = getattr(singledispatch(repr), "__code__", None)


def _dispatch(generic: Any) -> Callable[..., Any]:
    """As `_call`, for a `singledispatch` function."""
    if getattr(generic, "__code__", None) is not _DISPATCHER:
        return _call(generic)
    return lambda *args, **kwargs: _call(generic.dispatch(args[0].__class__))(*args, **kwargs)


class _Miss(BaseException):
    """Leaves a cache without storing, and carries the body to be run."""


_replies = threading.local()


def _run_cached(steps: Generator[Any, Any, _T]) -> _T:
    if (reply := vars(_replies).pop("reply", None)) == []:
        raise _Miss(steps)
    return cast(_T, reply[0]) if reply else _run(steps)


def _counts_once(cache: _T) -> _T:
    """`cache_info` leaves out the calls that only store a value."""
    own: Any = cache
    info, clear, own.stores = own.cache_info, own.cache_clear, []
    own.cache_info = lambda: info()._replace(misses=info().misses - len(own.stores))
    own.cache_clear = lambda: clear() or own.stores.clear()
    return cache


def _cached(function: Any, /, *args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
    """A call through the cache. After a miss, a second one stores."""
    reply: list[Any] = []
    while True:
        try:
            _replies.reply = reply
            return function(*args, **kwargs)
        except _Miss as miss:
            (steps,) = miss.args
        finally:
            vars(_replies).clear()
        reply = [(yield steps)]
        getattr(function, "stores", []).append(None)


class _Sum:
    """`sum`, term by term. Plain numbers wait, to be rounded together."""

    def __init__(self, start: Any = 0) -> None:
        self.terms = [sum((), start)]

    def add(self, term: Any) -> None:
        self.terms.append(term)
        if not {type(self.terms[0]), type(term)} <= {bool, int, float, complex}:
            self.terms = [self.total()]

    def total(self) -> Any:
        return sum(self.terms[1:], self.terms[0])
