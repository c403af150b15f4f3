"""Gives the calling thread, and each thread that starts later, all the depth that is safe."""

from __future__ import annotations

import _thread
import os
import sys
from types import BuiltinFunctionType

from unrecurse.runtime import large_stack
from unrecurse.runtime.large_stack import c_stack, overflows, this_thread
from unrecurse.runtime.large_stack.sizes import BYTES_PER_CALL, Sizes
from unrecurse.runtime.large_stack.thread_state import COMPARES_ADDRESSES, HAS_ONE_COUNTER
from unrecurse.runtime.large_stack.watcher import Watcher, real_thread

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
    _lift(_watcher, c_stack.grown(_sizes.first_stack), is_new=False)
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
        _lift(_watcher, stack, is_new=False)
    return sum(run.reserved for run in _watcher.runs.copy())


def _lift(watcher: Watcher, stack: range, is_new: bool) -> None:
    """Lift the running thread's guards as far as `stack` is safe, and no further."""
    run = watcher.run_of_this_thread()
    state = run.state
    run.reserved = max(len(stack) - c_stack.USUAL_SIZE, 0)
    levels, calls = _sizes.levels, len(stack) // BYTES_PER_CALL
    is_large = _sizes.is_large(len(stack))
    if COMPARES_ADDRESSES:
        is_large &= is_new or (len(stack) > c_stack.USUAL_SIZE and state.use_stack(stack))
    elif HAS_ONE_COUNTER:
        levels = min(levels, calls)
    elif calls > USUAL_LIMIT:
        # On a small stack this lowers the counter: it was safe only while Python's was low too.
        state.allow_c_calls(min(calls, _sizes.c_calls))
    else:
        levels = 0
    state.lift_python_calls(max(levels - USUAL_LIMIT, 0))
    this_thread.is_large = is_large
    this_thread.way_out = None if is_large else _way_out(is_new)


def _way_out(is_new_thread: bool) -> str:
    if not _sizes.all_threads_are_large:
        if sys.platform == "win32":
            return "name the package that recurses, as in --package NAME or install(NAME)"
        return "raise the limit on the process's address space (ulimit -v)"
    if is_new_thread:
        return "run fewer threads at once"
    also = ", or raise the hard limit on the stack (ulimit -Hs)" if sys.platform == "linux" else ""
    return f"do the deep work in a new thread{also}"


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
            _lift(watcher, c_stack.bounds(), is_new=True)
            return function(*args, **kwargs)

        if not callable(function):
            return start(function, *args, **kwargs)  # which refuses it
        with _starting:
            usual = real_thread.stack_size()  # which also resets it
            try:
                size = _sizes.thread_stack(others=max(len(watcher.runs) - 1, 0))
                if size > (usual or c_stack.USUAL_SIZE):
                    try:
                        real_thread.stack_size(size)
                        return start(lift_and_run, *args, **kwargs)
                    except RuntimeError:
                        pass  # a usual stack may still fit
                real_thread.stack_size(usual)
                return start(lift_and_run, *args, **kwargs)
            finally:
                real_thread.stack_size(usual)

    return start_on_a_large_stack


def _within_an_int(set_limit: Callable[[int], None]) -> Callable[[int], None]:
    """`sys.setrecursionlimit(2**31 - 1)` would overflow a lifted counter, and forbid every call."""

    def setrecursionlimit(limit: int, /) -> None:
        highest = LARGEST_INT - _sizes.levels
        set_limit(highest if type(limit) is int and highest < limit <= LARGEST_INT else limit)

    # Pools pickle it by name, as their `initializer`.
    setrecursionlimit.__module__, setrecursionlimit.__qualname__ = "sys", "setrecursionlimit"
    return setrecursionlimit
