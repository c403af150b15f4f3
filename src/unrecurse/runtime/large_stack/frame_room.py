"""Spares a deep recursion the system calls with which the interpreter finds room for its frames.

Python keeps frames in chunks of 16 KB. It maps one every hundred levels on the way down and unmaps
it on the way up, again and again where a loop calls across the edge of one. For a larger frame it
maps the next power of two, and the frames that follow use the rest.
"""

from __future__ import annotations

import ctypes
import sys
from ctypes import c_size_t, c_void_p

from unrecurse.runtime import memory
from unrecurse.runtime.errors import raise_unchanged

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import FrameType
    from typing import Any

_PAGE = 64 << 10  # a multiple of every system's
# Of a chunk of 128 MiB this leaves 62, which start just below a huge page. That is room for
# 250,000 large frames, and costs nothing until it is used.
_FRAME_BYTES = (66 << 20) - _PAGE
_ROOM_BYTES = 62 << 20
_MADV_HUGEPAGE = 14
_WORD = ctypes.sizeof(c_void_p)


def in_large_chunk(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if memory.IS_LINUX:
        _ask_for_huge_pages()
    try:
        return function(*args, **kwargs)
    finally:
        del args, kwargs  # A traceback holds this frame, and these may hold its exception.


in_large_chunk.__code__ = in_large_chunk.__code__.replace(co_stacksize=_FRAME_BYTES // _WORD)


def in_passing_chunk(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Like `in_large_chunk`, for a call whose exception the program may keep.

    Each frame of a traceback holds its caller's, and the large one would take its 66 MiB along. A
    generator that has yielded has no caller, so one stands between them.
    """
    results: list[Any] = []
    errors: list[BaseException] = []

    def detached(caller: FrameType) -> Iterator[None]:  # `caller` keeps the outer frames alive
        try:
            results.append(function(*args, **kwargs))
        except BaseException as error:
            errors.append(error)
        yield

    step = detached(sys._getframe())
    in_large_chunk(next, step)
    next(step, None)
    args, kwargs = (), {}  # A traceback holds this frame, and these may hold its exception.
    if errors:
        raise_unchanged(errors)
    return results.pop()


def _ask_for_huge_pages() -> None:
    """For the frames after this one. Page faults are a third of the time that a new level takes.

    It is only advice, so a wrong address does no harm.
    """
    frame = sys._getframe()
    # A frame object starts with `f_back`, and then the address of the interpreter's own frame.
    start = c_size_t.from_address(id(frame) + object.__basicsize__ + _WORD).value
    del frame  # or it would hold itself
    _libc.madvise(c_size_t(start - start % _PAGE), c_size_t(_ROOM_BYTES), _MADV_HUGEPAGE)


if memory.IS_LINUX:
    _libc = ctypes.PyDLL(None)
