"""Holds each lifted thread to the memory budget, from a thread of its own.

Nothing else sees every runaway at no cost to a call. The collector does not run for one whose
levels hold only strings, and a timer's signal would interrupt the program's system calls.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` is slow to import
import atexit
import gc
import os
import sys
from importlib.machinery import BuiltinImporter, ModuleSpec

from unrecurse.runtime.budget import Budget
from unrecurse.runtime.large_stack.thread_state import ThreadState
from unrecurse.runtime.memory import PROC, read_text
from unrecurse.runtime.portable.tracebacks import cut_chain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# A runaway can fill 2 MB in a millisecond.
PAUSE = 0.01
PAUSE_WITH_ROOM = 0.05
LONGEST_START = 2.0


def _unpatched_thread_module() -> Any:
    """gevent and eventlet turn the threads and locks of the usual one into greenlets."""
    module: Any = BuiltinImporter.create_module(ModuleSpec("_thread", None))
    BuiltinImporter.exec_module(module)
    return module


real_thread = _unpatched_thread_module()


class Run:
    """What the watcher knows of one thread."""

    def __init__(self, state: ThreadState) -> None:
        self.state = state
        self.budget: Budget | None = None
        self.stack_size = 0

    def look(self) -> bool:
        """Tell whether the thread is deep."""
        depth = self.state.depth
        if depth <= sys.getrecursionlimit():
            self.budget = None
            return False
        if self.budget and depth < self.budget.deepest:
            cut_chain(self.state.handled)
        if self.budget is None or depth < self.budget.deepest // 2:
            self.budget = Budget(on_large_stack=True)
        try:
            self.budget.check(depth, None, self.state.handled)
        except RecursionError as error:
            self.budget.deepest = depth  # so that it is not interrupted again while it unwinds
            self.state.interrupt(_standing_for(error.with_traceback(None)))
        return True


def _standing_for(error: RecursionError) -> type[RecursionError]:
    """A class whose call gives `error`. Python can raise only a class in another thread."""
    box = [error]  # the class outlives the error, and must not keep its frames alive

    def hand_over(_class: type, *made: RecursionError) -> RecursionError:
        return made[0] if made else box.pop()  # 3.11 may call again, with the first answer

    return type("RecursionError", (RecursionError,), {"__new__": hand_over})


class _Farewell:
    """Tells the watcher that a thread is ending, just before Python frees that thread's state."""

    def __init__(self, watcher: Watcher, run: Run) -> None:
        self.watcher, self.run = watcher, run

    def __del__(self) -> None:
        self.watcher.forget(self.run)


class Watcher:
    def __init__(self) -> None:
        self.has_room = True
        self.runs: set[Run] = set()
        self.lock = real_thread.RLock()  # held while the runs' thread states are read
        self._changing = real_thread.RLock()  # held while our thread starts or stops
        self._own = real_thread._local()
        self._threads: list[_Thread] = []
        self._is_over = False
        atexit.register(self._end)
        if hasattr(os, "register_at_fork"):
            # Python warns of a fork in a process that has threads.
            os.register_at_fork(
                before=self._before_fork,
                after_in_parent=self._after_fork,
                after_in_child=self._after_fork_in_child,
            )

    def run_of_this_thread(self) -> Run:
        """The thread is watched from the first call until it ends."""
        if not hasattr(self._own, "farewell"):
            self._own.farewell = _Farewell(self, Run(ThreadState()))
            with self._changing:
                self.runs.add(self._own.farewell.run)
                self._start()
        run: Run = self._own.farewell.run
        return run

    def forget(self, run: Run) -> None:
        """A child that a thread has forked exits with its last thread, so ours must not stay."""
        if not self._is_over:
            with self._changing:
                with self.lock:
                    self.runs.discard(run)
                if not self.runs:
                    self._stop()

    def restart(self) -> None:
        """The C library keeps the stacks of dead threads mapped until another thread ends."""
        with self._changing:
            self._stop()
            self._start()

    def _look(self) -> float:
        """Gives the time until the next look."""
        # A collection here would run the program's finalisers in a thread that it does not know.
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            with self.lock:
                is_deep = [run.look() for run in list(self.runs)]
            return PAUSE_WITH_ROOM if self.has_room and not any(is_deep) else PAUSE
        except (MemoryError, RecursionError):
            return PAUSE  # a limit that the program has set leaves no room, but that may change
        finally:
            if was_enabled:
                gc.enable()

    def _start(self) -> None:
        if self.runs and not self._threads and not self._is_over:
            try:  # noqa: SIM105 - `contextlib` is slow to import
                self._threads.append(_Thread(self._look))
            except (RuntimeError, MemoryError):
                pass  # with no thread to spare, only levels are counted

    def _stop(self) -> None:
        while self._threads:
            self._threads.pop().stop()

    def _end(self) -> None:
        with self._changing:
            self._stop()
            self._is_over = True

    def _before_fork(self) -> None:
        self._changing.acquire()
        self._stop()
        self.lock.acquire()  # or a thread that the child lacks could be holding it

    def _after_fork(self) -> None:
        self.lock.release()
        self._start()
        self._changing.release()

    def _after_fork_in_child(self) -> None:
        own = getattr(self._own, "farewell", None)
        self.runs = {own.run} if own else set()
        self._after_fork()


class _Thread:
    """Calls `step` again and again, and waits for as long as that says."""

    def __init__(self, step: Callable[[], float]) -> None:
        self._go_on, self._alive = real_thread.allocate_lock(), real_thread.allocate_lock()
        self._go_on.acquire()
        self._alive.acquire()
        self._native_id = 0
        # It inherits the mask, so that each signal goes to one of the program's own threads.
        set_mask = getattr(_signal, "pthread_sigmask", None)
        usual = set_mask and set_mask(_signal.SIG_BLOCK, _signal.valid_signals())
        try:
            real_thread.start_new_thread(self._run, (step,))
        finally:
            if set_mask:
                set_mask(_signal.SIG_SETMASK, usual)

    def _run(self, step: Callable[[], float]) -> None:
        try:
            self._native_id = real_thread.get_native_id()
            pause = PAUSE
            while not self._go_on.acquire(True, pause):
                pause = step()
        finally:
            self._alive.release()

    def stop(self) -> None:
        self._go_on.release()
        # One that has not begun may have died for lack of memory, and would never answer.
        self._alive.acquire(timeout=-1 if self._native_id else LONGEST_START)
        while read_text(f"{PROC}/self/task/{self._native_id}/comm"):
            self._alive.acquire(timeout=0.0001)  # the kernel counts the thread a moment longer
