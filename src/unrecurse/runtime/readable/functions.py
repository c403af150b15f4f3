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


def _cut_chain(error: BaseException, depth: int) -> None:
    """Shorten a runaway's chain of errors now and then, as every `raise` walks it."""
    first = error.__context__
    for _ in range(100_000 if depth % 1000 == 999 else 0):
        if first is None or type(first) is RecursionError:
            break
        first = first.__context__
    for link in ("__cause__", "__context__") if type(first) is RecursionError else ():
        if getattr(error, link) is error.__context__:
            BaseException.__setattr__(error, link, first)


def _with_parameters(run: Any, steps: Any) -> Any:
    """Call `run` from a function that has the parameters of `steps`, for `getfullargspec`."""
    code = steps.__code__
    names = iter(code.co_varnames)
    plain = [next(names) for _ in range(code.co_argcount)]
    named = [next(names) for _ in range(code.co_kwonlyargcount)]
    rest = ["*" + next(names)] if code.co_flags & 4 else []
    options = ["**" + next(names)] if code.co_flags & 8 else []
    declared = [*plain, *(rest or ["*"] * bool(named)), *named, *options]
    if code.co_posonlyargcount:
        declared.insert(code.co_posonlyargcount, "/")
    passed = [*plain, *rest, *(f"{name}={name}" for name in named), *options]
    source = f"lambda _steps: lambda {', '.join(declared)}: _steps({', '.join(passed)})"
    function = eval(source, globals())(run)
    function.__defaults__ = steps.__defaults__
    function.__kwdefaults__ = {**(steps.__kwdefaults__ or {}), **(run.__kwdefaults__ or {})}
    return function


def _run(steps: Generator[Any, Any, _T]) -> _T:
    """Run a body that yields its calls, with a list for a stack."""
    stack, errors, value = cast(Any, ([steps], [], None))
    while stack:
        try:
            call = stack[-1].throw(errors.pop()) if errors else stack[-1].send(value)
            value = call[0] if type(call) is tuple else stack.append(call)
            if len(stack) > 250_000 and len(stack) > sys.getrecursionlimit():
                raise RecursionError("maximum recursion depth exceeded")
        except StopIteration as done:
            stack.pop()
            value = done.value
        except BaseException as error:
            stack.pop()
            value = None  # only with _handling
            _cut_chain(error, len(stack))  # only with _cut_chain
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

    run = _with_parameters(run, steps)  # only with _with_parameters
    return wraps(steps)(run)


def _call(function: Callable[_P, Any]) -> Callable[_P, Any]:
    """The body of a `_recursive` function. Anything else is simply called."""
    plain = function.__func__ if type(function) is MethodType else function
    if type(plain) is FunctionType and (steps := (plain.__kwdefaults__ or {}).get("_steps")):
        return MethodType(steps, function.__self__) if type(function) is MethodType else steps
    return lambda *args, **kwargs: (function(*args, **kwargs),)
