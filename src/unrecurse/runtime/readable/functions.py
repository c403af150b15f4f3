"""The driver for plain functions."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator
from functools import wraps
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, TypeVar, cast

_T = TypeVar("_T")

if TYPE_CHECKING:
    from typing import ParamSpec

    _P = ParamSpec("_P")

if TYPE_CHECKING:
    _Steps = Generator[Any, _T, _T]
else:  # Signatures show what a call returns.
    _Steps = type("_Steps", (), {"__class_getitem__": lambda _, result: result})

if TYPE_CHECKING:  # The recursive calls return other types than the function.
    _AnySteps = Generator[Any, Any, _T | Any]
else:
    _AnySteps = _Steps

if TYPE_CHECKING:  # The function returns None, but its recursive calls do not.
    _NoneSteps = Generator[Any, Any, None]
else:
    _NoneSteps = None


def _run(steps: Generator[Any, Any, _T]) -> _T:
    """Run a body that yields its calls, with a list for a stack."""
    limit, value = max(250_000, sys.getrecursionlimit()), None
    errors: list[BaseException] = []
    stack: Any = [steps]
    while stack:
        try:
            call = stack[-1].throw(errors.pop()) if errors else stack[-1].send(value)
            value = call[0] if type(call) is tuple else stack.append(call)
            if len(stack) > limit:
                raise RecursionError("maximum recursion depth exceeded")
        except StopIteration as done:
            stack.pop()
            value = done.value
        except BaseException as error:
            stack.pop()
            error.with_traceback(error.__traceback__ and error.__traceback__.tb_next)
            if error.__traceback__ and not stack:
                raise
            # A StopIteration comes as a RuntimeError with no traceback.
            errors.append(error if error.__traceback__ else error.__cause__ or error)
    return cast(_T, steps.throw(errors.pop()) if errors else value)


def _recursive(steps: Callable[_P, Generator[Any, Any, _T]]) -> Callable[_P, _T]:
    """Make a function of a body whose calls are `yield _call(f)(x)`."""

    def run(*args: Any, _steps: Any = steps, **kwargs: Any) -> Any:
        return _run(_steps(*args, **kwargs))

    return wraps(steps)(run)


def _call(function: Callable[_P, Any]) -> Callable[_P, Any]:
    """The body of a `_recursive` function. Anything else is simply called."""
    method = function if type(function) is MethodType else None
    plain = method.__func__ if method else function
    hidden = type(plain) is FunctionType and plain.__kwdefaults__
    if hidden and (steps := hidden.get("_steps")):
        return MethodType(steps, method.__self__) if method else steps
    return lambda *args, **kwargs: (function(*args, **kwargs),)
