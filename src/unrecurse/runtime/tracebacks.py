"""Puts the pending recursive calls, which have no frames of their own, into a traceback."""

from __future__ import annotations

import sys
from itertools import islice
from types import FunctionType, TracebackType

from unrecurse.runtime.portable.tracebacks import CALLS_SHOWN
from unrecurse.runtime.portable.unwinding import pending_frames
from unrecurse.runtime.runaway import is_runaway

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

    Place = tuple[str, int]  # a function's name, and a line in it

_HUGE_STACK = 100_000


def show_inlined(line: int, callee: str, shift: int = 0) -> None:
    """The current exception comes from a copy of `callee` that stands for the call on this line."""
    error, entry = _current()
    if is_runaway(error) or isinstance(error, MemoryError):
        return
    inner = _entry(entry.tb_frame, (callee, entry.tb_lineno or 0), entry.tb_next, entry.tb_lasti)
    BaseException.with_traceback(error, TracebackType(inner, entry.tb_frame, -1, line + shift))


def show_pending(
    stack: list[Any] | int,
    widths: tuple[int, ...],
    places: tuple[Place, ...],
    functions: tuple[tuple[int, int, str], ...],
    mark: object,
    shift: int = 0,
) -> None:
    """`places` has the call of each tag, and `functions` the first and last line of each name.

    The source has moved down by `shift` lines since those were noted.
    """
    error, entry = _current()
    if isinstance(error, MemoryError) and isinstance(stack, list) and len(stack) > _HUGE_STACK:
        stack.clear()  # the traceback would hold it, and leave no memory to handle the error with
    # An interrupt may strike an instruction that has no line.
    line, frame = entry.tb_lineno or entry.tb_frame.f_code.co_firstlineno, entry.tb_frame
    name = next((name for first, last, name in functions if first <= line - shift <= last), None)
    head = _entry(frame, (name or frame.f_code.co_name, line), entry.tb_next, entry.tb_lasti)
    for tag, _ in islice(pending_frames(stack, widths, mark), CALLS_SHOWN):
        caller, line = places[tag]
        head = _entry(frame, (caller, line + shift), head, -1)
    BaseException.with_traceback(error, head)


def _current() -> tuple[BaseException, TracebackType]:
    error = sys.exception()
    assert error is not None and error.__traceback__ is not None
    return error, error.__traceback__


def _entry(frame: FrameType, place: Place, rest: TracebackType | None, lasti: int) -> TracebackType:
    name, line = place
    if name != frame.f_code.co_name:
        code = _stand_in.__code__.replace(
            co_name=name, co_filename=frame.f_code.co_filename, co_firstlineno=line
        )
        frame, lasti = FunctionType(code, frame.f_globals)(frame).gi_frame, -1
    return TracebackType(rest, frame, lasti, line)


def _stand_in(real_frame: FrameType) -> Iterator[None]:
    """Its frame takes another function's name, and keeps the real frame's variables alive."""
    yield
