"""Tells how many levels the running thread's C stack can still hold, and lets them use it.

Only Linux with the GNU C library can say, on x86-64 and 64-bit Arm.
"""

from __future__ import annotations

import ctypes
import os
import sys

from unrecurse.runtime import memory
from unrecurse.runtime.large_stack import c_stack, this_thread
from unrecurse.runtime.large_stack.sizes import (
    BYTES_PER_CALL,
    BYTES_PER_LEVEL,
    COUNTED_PER_LEVEL,
    MIB,
)
from unrecurse.runtime.large_stack.thread_state import (
    CAN_MOVE_THE_GUARD,
    COMPARES_ADDRESSES,
    COUNTS_C_CALLS,
    ThreadState,
)
from unrecurse.runtime.stack_depth import MOST_ROOM

# Where C calls have a counter of their own, each that a level may count could be the costliest.
_BYTES_PER_LENT_LEVEL = BYTES_PER_CALL * COUNTED_PER_LEVEL if COUNTS_C_CALLS else BYTES_PER_LEVEL
_CAN_USE_MORE = CAN_MOVE_THE_GUARD or not COMPARES_ADDRESSES
_GROWN_SIZE = 80 * MIB  # of addresses, which cost nothing until they are used
_CONTEXT_WORDS = 1024  # more than any processor's `ucontext_t`
_STACK_POINTERS = {"x86_64": 20, "aarch64": 54}  # which of those words holds it

_save_registers, _pointer_at = None, 0
if sys.platform == "linux" and sys.maxsize > 1 << 32 and os.uname().machine in _STACK_POINTERS:
    _save_registers = getattr(ctypes.PyDLL(None), "getcontext", None)
    _pointer_at = _STACK_POINTERS[os.uname().machine]


class CRoom:
    """That of the thread which makes this object."""

    def __init__(self, state: ThreadState):
        self._state = state
        self._context = (ctypes.c_size_t * _CONTEXT_WORDS)()
        self._stack = range(0)  # as the interpreter knows it
        self._may_grow = _CAN_USE_MORE
        self._has_moved_the_guard = False
        self.needs_loan = False  # the interpreter's own guard would stop the next segment

    def is_ample(self) -> bool:
        """Whether a whole segment of the costliest levels would still fit, with a loan or not."""
        if not _save_registers:
            return False
        _save_registers(self._context)
        self._stack = self._stack or c_stack.bounds()
        pointer = self._context[_pointer_at]
        self.needs_loan = not (
            pointer in self._stack
            and pointer - self._stack.start >= MOST_ROOM * BYTES_PER_LEVEL
            and self._state.c_calls_left >= MOST_ROOM * COUNTED_PER_LEVEL
        )
        return not self.needs_loan or self.levels_to_lend() >= MOST_ROOM

    def levels_to_lend(self) -> int:
        """As of the last `is_ample`. The first stack of the process is grown for them, once."""
        if self._may_grow:
            self._may_grow = False
            if len(self._stack) < _GROWN_SIZE and memory.address_space_limit() == memory.UNLIMITED:
                c_stack.grown(_GROWN_SIZE)
        pointer, whole = self._context[_pointer_at], self._whole_stack()
        return (pointer - whole.start) // _BYTES_PER_LENT_LEVEL if pointer in whole else 0

    def lend(self, levels: int) -> int:
        """Have the guard on C calls allow levels that fit. Gives what to take back."""
        if COUNTS_C_CALLS:
            left = self._state.c_calls_left
            loan = max(levels * COUNTED_PER_LEVEL - left, 0)
            self._state.allow_c_calls(left + loan)
            return loan
        if COMPARES_ADDRESSES and not self._has_moved_the_guard:
            whole = self._whole_stack()
            self._has_moved_the_guard = whole is not self._stack and self._state.use_stack(whole)
            return self._has_moved_the_guard
        return 0

    def take_back(self, loan: int) -> None:
        if COUNTS_C_CALLS:
            self._state.allow_c_calls(self._state.c_calls_left - loan)
        elif not this_thread.is_large:  # `install()` may have moved the guard since
            self._has_moved_the_guard = False
            self._state.use_stack(self._stack)

    def _whole_stack(self) -> range:
        grown = c_stack.first_stack
        return grown if _CAN_USE_MORE and self._stack.start in grown else self._stack
