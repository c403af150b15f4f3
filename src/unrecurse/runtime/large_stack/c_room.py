"""Tells how full the running thread's C stack is. Only Linux with the GNU C library can say."""

from __future__ import annotations

import ctypes
import sys

from unrecurse.runtime.large_stack import c_stack
from unrecurse.runtime.large_stack.sizes import BYTES_PER_LEVEL, COUNTED_PER_LEVEL
from unrecurse.runtime.large_stack.thread_state import ThreadState
from unrecurse.runtime.stack_depth import MOST_ROOM

_CONTEXT_WORDS = 1024  # more than any processor's `ucontext_t`
_REGISTER_WORDS = 64  # its stack pointer is among these

_save_registers = (
    getattr(ctypes.PyDLL(None), "getcontext", None) if sys.platform == "linux" else None
)


class CRoom:
    """That of the thread which makes this object."""

    def __init__(self, state: ThreadState):
        self._state = state
        self._context = (ctypes.c_size_t * _CONTEXT_WORDS)()
        self._pointer_at: int | None = None
        self._stack = range(0)

    def is_ample(self) -> bool:
        """Whether a whole segment of the costliest levels would still fit."""
        if not _save_registers or self._state.c_calls_left < MOST_ROOM * COUNTED_PER_LEVEL:
            return False
        _save_registers(self._context)
        if self._pointer_at is None:
            self._pointer_at = self._find_pointer()
        pointer = self._context[self._pointer_at]
        return pointer in self._stack and pointer - self._stack.start >= MOST_ROOM * BYTES_PER_LEVEL

    def _find_pointer(self) -> int:
        """Of the registers that point into the stack, the stack pointer is the lowest."""
        self._stack = c_stack.bounds()
        registers = self._context[:_REGISTER_WORDS]
        return registers.index(
            min(filter(self._stack.__contains__, registers), default=registers[0])
        )
