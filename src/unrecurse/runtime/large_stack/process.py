"""Gives the calling thread, and each thread that starts later, all the depth that is safe."""

from __future__ import annotations

import _thread
import os
import sys
from types import BuiltinFunctionType

from unrecurse.runtime import large_stack
from unrecurse.runtime.large_stack import c_stack, overflows, this_thread
from unrecurse.runtime.large_stack.sizes import BYTES_PER_CALL, Sizes
from unrecurse.runtime.large_stack.thread_state import (
    COMPARES_ADDRESSES,
    COUNTS_C_CALLS,
    HAS_ONE_COUNTER,
)
from unrecurse.runtime.large_stack.watcher import Run, Watcher, real_thread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

USUAL_LIMIT = 1000
LARGEST_INT = 2**31 - 1

_sizes: Sizes
_watcher: Watcher | None = None
_starting = real_thread.RLock()  # held while the size of new threads is ours


def enlarge(max_depth: int | None) -> None:
    """Enlarge and lift. It may be called again, in another thread or with another depth."""
    global _sizes, _watcher
    _sizes = Sizes(max_depth)
    if _watcher is None:
        _watcher = Watcher()
        _wrap_in_thread_module(_lifting, "start_new_thread", "_start_new_thread")
        _wrap_in_thread_module(_lifting, "start_joinable_thread", "_start_joinable_thread")
        _wrap_in_thread_module(_between_starts, "stack_size", "stack_size")
        _wrap_in_thread_module(overflows.thread_hook, "_excepthook", "excepthook", "__excepthook__")
        hook = overflows.main_hook(sys.excepthook)
        if sys.excepthook is sys.__excepthook__:  # libraries compare them to find a custom hook
            sys.__excepthook__ = hook
        sys.excepthook = hook
        sys.setrecursionlimit = _within_an_int(sys.setrecursionlimit)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=_starting._at_fork_reinit)
    _watcher.has_room = not _sizes.is_tight
    if sys.getrecursionlimit() > LARGEST_INT - _sizes.levels:
        sys.setrecursionlimit(sys.getrecursionlimit())
    _move_onto(c_stack.grown(_sizes.first_stack), _watcher.run_of_this_thread())
    large_stack.is_everywhere = this_thread.is_large and _sizes.all_threads_are_large


def give_back() -> int:
    """Undo `enlarge` for the calling thread, where its stack can shrink and is not in deep use.

    Returns how many bytes of addresses the stacks of running threads still reserve.
    """
    assert _watcher
    _watcher.restart()
    run = _watcher.run_of_this_thread()
    if run.state.depth <= sys.getrecursionlimit() and (stack := c_stack.shrunk()):
        run.state.use_stack(stack)
        _move_onto(stack, run)
    return sum(max(run.stack_size - c_stack.USUAL_SIZE, 0) for run in _watcher.runs.copy())


def _move_onto(stack: range, run: Run) -> None:
    """Let a thread that is already running use all of `stack`."""
    is_usable = not COMPARES_ADDRESSES or (
        len(stack) > c_stack.USUAL_SIZE and run.state.use_stack(stack)
    )
    _lift_counters(run, len(stack))
    this_thread.is_large = is_usable and _sizes.is_large(len(stack))
    this_thread.way_out = _way_out("do the deep work in a new thread")


def _begin_thread(run: Run, stack_size: int) -> None:
    _lift_counters(run, stack_size)
    if _sizes.is_large(stack_size):
        this_thread.is_large = True
    else:
        this_thread.way_out = _way_out("run fewer threads at once")


def _lift_counters(run: Run, stack_size: int) -> None:
    """Allow the running thread as many calls as its stack can hold, and no more."""
    run.stack_size = stack_size
    levels, calls = _sizes.levels, stack_size // BYTES_PER_CALL
    if HAS_ONE_COUNTER:
        levels = min(levels, calls)
    elif COUNTS_C_CALLS:
        # On a small stack this lowers the counter, where Python's own allowance could crash.
        run.state.allow_c_calls(min(calls, _sizes.c_calls))
    run.state.lift_python_calls(max(levels - USUAL_LIMIT, 0))


def _way_out(if_threads_are_large: str) -> str:
    if _sizes.all_threads_are_large:
        return if_threads_are_large
    if sys.platform == "win32":
        return "name the package that recurses, as in --package NAME or install(NAME)"
    return "raise the limit on the process's address space (ulimit -v)"


def _wrap_in_thread_module(wrap: Callable[[Any], Any], name: str, *aliases: str) -> None:
    """`threading` has its own names for it. What gevent or the program has put there is left."""
    threading = sys.modules.get("threading")
    wrappers: dict[object, object] = {}
    for module, attribute in (_thread, name), *((threading, alias) for alias in aliases):
        if type(original := getattr(module, attribute, None)) is BuiltinFunctionType:
            setattr(module, attribute, wrappers.setdefault(original, wrap(original)))


def _lifting(start: Callable[..., Any]) -> Callable[..., Any]:
    assert _watcher
    watcher = _watcher

    def start_on_a_large_stack(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        def lift_and_run(*args: Any, **kwargs: Any) -> Any:
            _begin_thread(watcher.run_of_this_thread(), size or len(c_stack.bounds()))
            return function(*args, **kwargs)

        if not callable(function):
            return start(function, *args, **kwargs)  # which refuses it
        with _starting:
            usual = real_thread.stack_size()  # which also resets it
            try:
                size = _sizes.thread_stack(others=max(len(watcher.runs) - 1, 0))
                # From 3.13 a thread that has failed to start cannot be tried with a smaller stack.
                if size <= (usual or c_stack.USUAL_SIZE) or not _sizes.has_room_for(size):
                    size = usual  # 0 stands for the system's default
                real_thread.stack_size(size)
                return start(lift_and_run, *args, **kwargs)
            finally:
                real_thread.stack_size(usual)

    return start_on_a_large_stack


def _between_starts(set_size: Callable[..., int]) -> Callable[..., int]:
    """Or the program could change the size of a thread that another thread is just starting."""

    def stack_size(*size: int) -> int:
        with _starting:
            return set_size(*size)

    return named_as(set_size, stack_size)


def _within_an_int(set_limit: Callable[[int], None]) -> Callable[[int], None]:
    """`sys.setrecursionlimit(2**31 - 1)` would overflow a lifted counter, and forbid every call."""

    def setrecursionlimit(limit: int, /) -> None:
        highest = LARGEST_INT - _sizes.levels
        set_limit(highest if type(limit) is int and highest < limit <= LARGEST_INT else limit)

    return named_as(set_limit, setrecursionlimit)


def named_as(original: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    """A pool pickles its `initializer` by name, and that may be one of these wrappers."""
    wrapper.__module__ = getattr(original, "__module__", wrapper.__module__)
    wrapper.__qualname__ = getattr(original, "__qualname__", wrapper.__name__)
    return wrapper
