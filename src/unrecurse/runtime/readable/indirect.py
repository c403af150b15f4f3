"""Calls that something else would make: a property, a builtin, an operator or a wrapper."""

from __future__ import annotations

from collections.abc import Callable, Generator
from functools import singledispatch
from types import FunctionType
from typing import Any

from unrecurse.runtime.readable.functions import _call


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
