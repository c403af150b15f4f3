"""The interpreter's own guards against deep recursion, which it keeps for each thread.

    3.11         one counter, for calls of Python and of C
    3.12, 3.13   a counter for each; only the one for C guards the stack
    3.14         a counter for Python, and the stack's addresses for C

The counters say how many more calls are allowed, and are declared in `cpython/pystate.h`. Adding
to one leaves `sys.getrecursionlimit()` alone, and `sys.setrecursionlimit` keeps what was added.
"""

from __future__ import annotations

import ctypes
import sys
from ctypes import c_int, c_size_t, c_ulong, c_void_p, py_object

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HAS_ONE_COUNTER = sys.version_info < (3, 12)
COMPARES_ADDRESSES = sys.version_info >= (3, 14)
COUNTS_C_CALLS = not (HAS_ONE_COUNTER or COMPARES_ADDRESSES)

_INTS_SEARCHED = 32

# Indexing gives a function of our own, whose result type others do not share.
_current = ctypes.pythonapi["PyThreadState_Get"]
_current.restype = c_void_p
_thread_id = ctypes.pythonapi["PyThread_get_thread_ident"]
_thread_id.restype = c_ulong
_protect = getattr(ctypes.pythonapi, "PyUnstable_ThreadState_SetStackProtection", None)
CAN_MOVE_THE_GUARD = _protect is not None  # early releases of 3.14 cannot


class ThreadState:
    """That of the thread which makes this object. It must not be used once that thread ends."""

    def __init__(self) -> None:
        self._address: int = _current()
        self._thread = c_ulong(_thread_id())
        # Python calls left, their limit, and on 3.12 and 3.13 the C calls left.
        self._counters = (c_int * 3).from_address(self._address + _OFFSET)
        self._lift = 0

    @property
    def depth(self) -> int:
        """0 in a greenlet from before the lift: it has a counter of its own, which is still low."""
        left, limit = self._counters[:2]
        return int(limit + self._lift - left) if left > limit else 0

    @property
    def calls_left(self) -> memoryview:
        """A live view whose only item counts the Python calls that are still allowed."""
        return memoryview(self._counters).cast("B").cast("i")[:1]

    @property
    def c_calls_left(self) -> int:
        return int(self._counters[2]) if COUNTS_C_CALLS else sys.maxsize

    @property
    def handled(self) -> BaseException | None:
        """From any thread: what `sys.exception()` would give in this one."""
        found: Any = sys._current_exceptions().get(self._thread.value)
        error: BaseException | None = found[1] if type(found) is tuple else found  # 3.11
        return error

    def lift_python_calls(self, levels: int) -> None:
        """Allow this many beyond the recursion limit."""
        self._counters[0] += levels - self._lift
        self._lift = levels

    def allow_c_calls(self, calls: int) -> None:
        self._counters[2] = calls

    def use_stack(self, stack: range) -> bool:
        """Tell the interpreter where the stack lies now, if it can be told."""
        if _protect is None:
            return False
        _protect(c_void_p(self._address), c_void_p(stack.start), c_size_t(len(stack)))
        return True

    def interrupt(self, error: type[BaseException]) -> None:
        """From any thread: have this one raise `error` when it next runs Python."""
        ctypes.pythonapi["PyThreadState_SetAsyncExc"](self._thread, py_object(error))


def _find_counters() -> int:
    """Prove where in a thread's state the counters are, by watching them move."""
    ints = (c_int * _INTS_SEARCHED).from_address(_current())

    def inside(_: object = None) -> list[int]:
        return ints[:]

    here, in_python, in_c = ints[:], inside(), next(map(inside, [None]))
    for at in range(_INTS_SEARCHED - 2):
        is_python = in_python[at] == here[at] - 1 and here[at + 1] == sys.getrecursionlimit()
        if is_python and (not COUNTS_C_CALLS or 0 < here[at + 2] - in_c[at + 2] < 10):
            return at * ctypes.sizeof(c_int)
    raise ImportError("this interpreter's recursion counters could not be found")


_OFFSET = _find_counters()
