"""Keeps a traceback short, while what its calls held still lives as long as it does.

CPython frees the variables of the calls that an exception has passed when the traceback dies,
innermost call first.
"""

from __future__ import annotations

import sys
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CALLS_SHOWN = 60  # the innermost of those that had no frame on the interpreter's stack
RESUMABLE = 0x20 | 0x80  # the flags of a generator's code and a coroutine's
LINKS_KEPT = 60
LONGEST_CHAIN = 100_000  # a program can link its errors in a ring
CUT_EVERY = 251  # levels; a prime, as only every second or third may have a handler


def outlive(frame: types.FrameType, values: object) -> None:
    """Have `values` die just after the variables of a frame that a traceback holds.

    The frame's trace function is the one field that every version frees after them.
    """
    frame.f_trace = types.MethodType(pass_event, (values, frame.f_trace))


def leave_in_passing(*values: object) -> None:
    """Give the current exception the variables of a generator expression that has become a loop.

    Its frame would have held them for as long as the traceback lives. They die last first.
    """
    error: Any = sys.exc_info()[1]
    if is_exhausted(error):
        return
    entry = error.__traceback__
    if entry.tb_next is None:
        caller, line = entry.tb_frame, entry.tb_lineno or 0
        code = (lambda: (yield)).__code__.replace(
            co_name="<genexpr>", co_filename=caller.f_code.co_filename, co_firstlineno=line
        )
        stand_in = types.FunctionType(code, caller.f_globals)().gi_frame
        entry.tb_next = types.TracebackType(None, stand_in, -1, line)
    outlive(entry.tb_next.tb_frame, (entry.tb_frame, values))  # the function's die after these


def pass_event(held: tuple[object, Any], *event: object) -> Any:
    """A trace function that holds some values, and otherwise acts as the one it replaced."""
    return held[1] and held[1](*event)


def is_exhausted(error: BaseException) -> bool:
    """Whether the recursion had no end, so that speed and memory matter more than lifetimes."""
    return type(error) is RecursionError or type(error) is MemoryError


def trim(error: BaseException, shown: int = CALLS_SHOWN) -> bool:
    """Cut a traceback down to its innermost entries, and tell whether it had more.

    Unless the error `is_exhausted`, only a driver's calls are cut, and their frames stay alive.
    """
    first = ahead = error.__traceback__
    for _ in range(shown):
        ahead = ahead and ahead.tb_next
    cut, keeps_frames = [], not is_exhausted(error)
    while first and ahead:
        if keeps_frames:
            if not ahead.tb_frame.f_code.co_flags & RESUMABLE:
                break
            cut.append(first.tb_frame)
        first, ahead = first.tb_next, ahead.tb_next
    if first and cut:
        outlive(first.tb_frame, cut)
    was_longer = first is not error.__traceback__
    BaseException.with_traceback(error, first)
    return was_longer


def cut_chain(error: BaseException | None) -> None:
    """Where each level has replaced a runaway's error by its own, drop all but the latest.

    Each `raise` walks the whole chain of contexts, so the unwinding would otherwise take hours.
    """
    last = error
    for length in range(LONGEST_CHAIN):
        if error is None or last is None:
            return
        if length <= LINKS_KEPT:
            last = error
        elif type(error) is RecursionError and type(error.__context__) is not RecursionError:
            if last.__cause__ is last.__context__:
                BaseException.__setattr__(last, "__cause__", error)  # it may be frozen
            BaseException.__setattr__(last, "__context__", error)
            return
        error = error.__context__
