"""Finds the running thread's C stack, and grows it where the system allows."""

from __future__ import annotations

import ctypes
import os
import sys
from _thread import get_native_id
from ctypes import byref, c_size_t, c_void_p

from unrecurse.runtime import memory

_RLIMIT_STACK = 3  # `resource` is not imported, as programs often have a module of that name
_READ_WRITE = 0x3
_NEW_MEMORY = 0x2 | 0x20  # MAP_PRIVATE, MAP_ANONYMOUS
_STACK_AT_ADDRESS = _NEW_MEMORY | 0x100 | 0x100000  # MAP_GROWSDOWN, MAP_FIXED_NOREPLACE
_MAP_FAILED = c_void_p(-1).value
_MIB = 1 << 20
USUAL_SIZE = 8 * _MIB
_GUARD_GAP = 4 * _MIB  # the kernel keeps a stack 256 pages away from the mapping below it

first_stack = range(0)  # the addresses of the process's first stack, once its size has changed

if sys.platform != "win32":
    _libc = ctypes.PyDLL(None)
    _libc.pthread_self.restype = _libc.mmap.restype = c_void_p


def bounds() -> range:
    """The addresses of the running thread's stack, or none where they cannot be found."""
    low, size = c_size_t(), c_size_t()
    if sys.platform == "win32":
        high = c_size_t()
        ctypes.windll.kernel32.GetCurrentThreadStackLimits(byref(low), byref(high))
        return range(low.value, high.value)
    thread = c_void_p(_libc.pthread_self())
    if sys.platform == "darwin":
        _libc.pthread_get_stackaddr_np.restype = _libc.pthread_get_stacksize_np.restype = c_size_t
        top = _libc.pthread_get_stackaddr_np(thread)
        return range(top - _libc.pthread_get_stacksize_np(thread), top)
    attributes = (c_size_t * 32)()  # more than any system's `pthread_attr_t`
    if sys.platform == "linux" and _libc.pthread_getattr_np(thread, attributes) == 0:
        _libc.pthread_attr_getstack(attributes, byref(low), byref(size))
        _libc.pthread_attr_destroy(attributes)
    return range(low.value, low.value + size.value)


def grown(size: int) -> range:
    """The running thread's stack, after growing it towards `size` bytes.

    Only the first stack of a Linux process can grow. Its pages cost nothing until they are used.
    """
    global first_stack
    stack = bounds()
    if sys.platform != "linux" or sys.maxsize < 1 << 32:
        return stack
    floor, mapped = _first_stack()
    if stack.stop - 1 not in mapped:
        return stack
    size = min(max(size, USUAL_SIZE), mapped.stop - floor - _GUARD_GAP)
    while size > len(mapped) + _MIB and not _grow(mapped, size // _MIB * _MIB):
        size //= 2
    first_stack = _first_stack()[1]
    return first_stack


def _grow(mapped: range, size: int) -> bool:
    """The kernel grows a stack up to its hard limit. The rest is mapped right below that."""
    usual = (ctypes.c_uint64 * 2)()
    _libc.getrlimit(_RLIMIT_STACK, usual)
    hard = usual[1]
    if min(size, hard) > len(mapped):
        _libc.setrlimit(_RLIMIT_STACK, (ctypes.c_uint64 * 2)(hard, hard))
        try:
            has_grown = _reach(mapped.stop - min(size, hard))
        finally:
            # Left raised, the limit would become the size of every thread in child programs.
            _libc.setrlimit(_RLIMIT_STACK, usual)
        if size <= hard:
            return has_grown
    return _map(range(mapped.stop - size, _first_stack()[1].start))


def shrunk() -> range | None:
    """Give back what the first stack has grown, unless another thread runs on it.

    Returns what is left of it, if the running thread is on it. That thread must not be deep.
    """
    global first_stack
    mapped = _first_stack()[1]
    if len(mapped) <= USUAL_SIZE or get_native_id() != os.getpid():
        return None
    first_stack = mapped[-USUAL_SIZE:]
    _libc.munmap(c_void_p(mapped.start), c_size_t(len(mapped) - USUAL_SIZE))
    # In a child that another thread has forked, nobody is on it.
    return first_stack if bounds().stop - 1 in mapped else None


def _first_stack() -> tuple[int, range]:
    """Where the mapping below the process's first stack ends, and what that stack has mapped."""
    floor, stack = 0, range(0)
    for line in reversed(memory.read_text(f"{memory.PROC}/self/maps").splitlines()):
        addresses, permissions, *_ = line.split()
        start, stop = (int(address, 16) for address in addresses.split("-"))
        if line.endswith(" [stack]"):
            stack = range(start, stop)
        elif stack and stop == stack.start and permissions == "rw-p":  # added by `_map`
            stack = range(start, stack.stop)
        elif stack:
            floor = stop
            break
    return floor, stack


def would_fit(size: int) -> bool:
    """Whether Linux would now give a new thread a stack of this size."""
    length = c_size_t(size + _MIB)
    found = _libc.mmap(None, length, _READ_WRITE, _NEW_MEMORY, -1, c_size_t(0))
    return bool(found != _MAP_FAILED and _libc.munmap(c_void_p(found), length) == 0)


def _map(addresses: range) -> bool:
    start, length = c_void_p(addresses.start), c_size_t(len(addresses))
    found = _libc.mmap(start, length, _READ_WRITE, _STACK_AT_ADDRESS, -1, c_size_t(0))
    if found not in (addresses.start, _MAP_FAILED):  # an old kernel has put it elsewhere
        _libc.munmap(c_void_p(found), length)
    return bool(found == addresses.start)


def _reach(address: int) -> bool:
    """Have the kernel write a byte there. It reports a failure, where a store would crash."""
    reader, writer = os.pipe()
    try:
        os.write(writer, b"\0")
        return bool(_libc.read(reader, c_void_p(address), c_size_t(1)) == 1)
    finally:
        os.close(reader)
        os.close(writer)
