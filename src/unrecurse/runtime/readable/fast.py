"""How the `fast` style finds a callee's steps. These replace the definitions of the same names."""

from __future__ import annotations

from types import FunctionType, MethodType
from typing import Any

from unrecurse.runtime.readable.embedded import _own_steps, _steps_in
from unrecurse.runtime.readable.generators import _delegate, _drive, _finished


def _steps_of(function: Any, name: str) -> Any:
    """The steps of a function or method: those nested in it, or those that it is a wrapper for."""
    plain = function.__func__ if type(function) is MethodType else function
    if type(plain) is not FunctionType:
        return None
    # Generators' steps only work with the driver that they were written beside.
    if name != "_steps" and plain.__globals__.get("_own_steps") is not _own_steps:
        return None
    steps = _steps_in(plain, "_deep" + name) or (plain.__kwdefaults__ or {}).get(name)
    return MethodType(steps, function.__self__) if steps and plain is not function else steps


def _call(function: Any) -> Any:
    """The steps of a converted function. Anything else, such as a mock, is simply called."""
    return _steps_of(function, "_steps") or (lambda *args, **kwargs: (function(*args, **kwargs),))


def _call_generator(function: Any) -> Any:
    """A generator function whose generators `_drive` can take over."""
    if steps := _steps_of(function, "_generator_steps"):
        return lambda *args, **kwargs: _drive([steps(*args, **kwargs)])
    return function


def _call_nested(function: Any) -> Any:
    """For `yield from _call_nested(f)(x)`, in a cycle with a generator."""
    if steps := _steps_of(function, "_nested_steps"):
        return lambda *args, **kwargs: _delegate([steps(*args, **kwargs)])
    return lambda *args, **kwargs: _finished(_call_generator(function)(*args, **kwargs))
