"""The driver for generators, and for the functions that share a cycle with one."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Iterable
from functools import wraps
from types import FunctionType, GeneratorType, MethodType
from typing import TYPE_CHECKING, Any, cast

from unrecurse.runtime.readable.functions import _T, _cut_chain, _with_parameters

if TYPE_CHECKING:
    from unrecurse.runtime.readable.functions import _P


class _Nested:
    """Asks `_drive` to run a generator, to its next item or else to its end."""

    def __init__(self, stack: list[Any], is_looped: bool = True) -> None:
        self.stack, self.is_looped = stack, is_looped
        self.item: Any = None

    def advance(self) -> Generator[Any, Any, bool]:
        yield self
        return bool(self.stack)


def _delegate(stack: list[Any]) -> Generator[Any, Any, Any]:
    return (yield _Nested(stack, is_looped=False))


def _note_stop(error: BaseException, stops: Any) -> None:
    """An error that no frame has seen yet may be a function's StopIteration."""
    if stops is not None and error.__traceback__ and not error.__traceback__.tb_next:
        stops[:] = [error]


def _drive(stack: list[Any], stops: Any = None) -> Generator[Any, Any, Any]:
    """Run a generator, with a list for the stack of those it waits for."""
    loops, errors, value, is_closing = cast(Any, ([], [], None, None))
    while stack:
        while not (top := loops[-1].stack if loops else stack):
            loops.pop()
        try:
            while is_closing and len(stack) > 1:  # As `yield from` does.
                stack[-1].close()
                stack.pop()
            item = top[-1].throw(errors.pop()) if errors else top[-1].send(value)
        except StopIteration as done:
            top.pop()
            value = done.value
        except BaseException as error:
            top.pop()
            _cut_chain(error, len(loops) + len(top))  # only with _cut_chain
            _note_stop(error, stops if top is stack else None)  # only with _run_nested
            if not stack:
                raise
            errors[:], is_closing = [error], None
        else:
            value = is_closing = None
            if type(item) is not _Nested and loops:
                loops.pop().item = item
            elif type(item) is not _Nested:
                try:
                    value = yield item
                except BaseException as error:
                    if not stack:
                        raise
                    errors[:], is_closing = [error], isinstance(error, GeneratorExit)
            elif len(loops) + len(top) >= max(250_000, sys.getrecursionlimit()):
                errors.append(RecursionError("maximum recursion depth exceeded"))
            elif not item.is_looped:  # only with _delegate
                top[len(top) :], item.stack[:] = item.stack, []  # only with _delegate
            else:
                loops.append(item)
    return value


def _recursive_generator(steps: Callable[_P, _T]) -> Callable[_P, _T]:
    """Make an ordinary generator of a body that yields `_Nested` requests."""

    def start(*args: Any, **kwargs: Any) -> Any:
        return _drive([steps(*args, **kwargs)])

    start = _with_parameters(start, steps)  # only with _with_parameters
    return wraps(steps)(start)


def _stack_of(items: Any) -> Any:
    """The stack of a waiting `_drive`, for another one to take over."""
    is_ours = type(items) is GeneratorType and items.gi_code is _drive.__code__
    return is_ours and not items.gi_running and items.gi_frame and items.gi_frame.f_locals["stack"]


def _iterator(items: Any) -> Any:
    """The generator of an object whose `__iter__` may be converted, or else the object."""
    return iter(items) if hasattr(getattr(type(items), "__iter__", None), "__wrapped__") else items


def _nested(items: Iterable[Any]) -> Any:
    """For `yield from`."""
    return _delegate(stack) if (stack := _stack_of(items)) else items


def _each(items: Iterable[Any]) -> Generator[Any, Any, Any]:
    for item in items:  # `yield from` would pass `close` on.
        _ = yield item


def _loop(items: Iterable[Any]) -> _Nested:
    """For a `for`, written as `while (yield from loop.advance())`."""
    return _Nested(_stack_of(items) or [_each(items)])


def _run_nested(steps: Generator[Any, Any, Any]) -> Any:
    """Run a function. Its StopIteration comes as a RuntimeError, in `stops`."""
    stops: list[Any] = []
    try:
        next(_drive([steps], stops))
    except StopIteration as done:
        return done.value
    except RuntimeError as error:
        if error not in stops or not error.__cause__:
            raise
    raise stops.pop().__cause__


def _recursive_nested(steps: Callable[_P, Generator[Any, Any, _T]]) -> Callable[_P, _T]:
    """Make a function of a body that shares its cycle with a generator."""

    def run(*args: Any, _nested_steps: Any = steps, **kwargs: Any) -> Any:
        return _run_nested(_nested_steps(*args, **kwargs))

    run = _with_parameters(run, steps)  # only with _with_parameters
    return wraps(steps)(run)


def _finished(value: Any) -> Generator[Any, Any, Any]:
    yield from ()
    return value


def _call_nested(function: Callable[_P, _T]) -> Callable[_P, Generator[Any, Any, _T]]:
    """For `yield from _call_nested(f)(x)`, where `f` may be any callable."""
    plain = function.__func__ if type(function) is MethodType else function
    is_ours = type(plain) is FunctionType and plain.__globals__ is globals()
    if not (steps := is_ours and (plain.__kwdefaults__ or {}).get("_nested_steps")):
        return lambda *args, **kwargs: _finished(function(*args, **kwargs))
    steps = MethodType(steps, function.__self__) if type(function) is MethodType else steps
    return lambda *args, **kwargs: _delegate([steps(*args, **kwargs)])
