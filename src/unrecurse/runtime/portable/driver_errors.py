"""Carrying an exception between the driver's generators without leaving a mark on it."""

from __future__ import annotations

import opcode
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import TracebackType
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

# A traceback shows this many of the innermost pending calls, and as many of the outermost.
CALLS_SHOWN = 40
HIDDEN_CODE: set[int] = set()
# Code without these bytes has no `try` or `with`, so an error can pass without resuming it.
HANDLER = bytes([opcode.opmap["PUSH_EXC_INFO"], 0]) if sys.hexversion >= 0x030B0000 else b""
# Not an assignment, which a frozen dataclass would refuse.
SET_TRACEBACK = BaseException.with_traceback
FINISHED = (None for _ in ())
FINISHED.close()


def hidden(function: Function) -> Function:
    """Keep a function of the driver out of tracebacks."""
    HIDDEN_CODE.add(id(function.__code__))
    return function


def first_shown(entry: TracebackType | None) -> TracebackType | None:
    while entry is not None and id(entry.tb_frame.f_code) in HIDDEN_CODE:
        entry = entry.tb_next
    return entry


class Trail:
    """Follows an error from call to call, and keeps its traceback short."""

    # Identities only, so that a caught error dies on time. The traceback is cut back to `kept_id`.
    error_id = depth = height = kept_id = 0

    def follow(self, error: Any, depth: int) -> bool:
        """`error` has ended the call at `depth`. Tell if calls now begin to be left out."""
        goes_on = self.error_id == id(error) and self.depth == depth + 1
        self.depth = depth
        if goes_on and self.kept_id and depth > CALLS_SHOWN:
            entry = error.__traceback__
            while entry is not None and id(entry) != self.kept_id:
                entry = entry.tb_next
            if entry is not None:
                SET_TRACEBACK(error, entry)
                return False
        self.error_id, self.height = id(error), self.height + 1 if goes_on else 0
        entry = first_shown(error.__traceback__)
        if entry is not None:
            entry.tb_next = first_shown(entry.tb_next)
        SET_TRACEBACK(error, entry)
        self.kept_id = id(entry) if min(self.height, depth - 1) >= CALLS_SHOWN else 0
        return self.kept_id != 0


@hidden
def throw_on_pypy(error: BaseException) -> None:
    context = error.__context__
    try:
        FINISHED.throw(error)
    finally:
        BaseException.__setattr__(error, "__context__", context)


# Unlike `raise`, this leaves `__context__` alone, and the chain of the error being handled.
THROW: Any = FINISHED.throw if sys.implementation.name == "cpython" else throw_on_pypy


def raising(error: BaseException) -> Callable[[], Any]:
    """A function that raises `error` once, and then no longer holds it. It has no frame."""
    return map(THROW, map(list.pop, ([error],))).__next__


@hidden
def while_handling(error: BaseException, function: Callable[[Any], Any], argument: Any) -> Any:
    """Call `function` as if from the `except` clause that caught `error`."""
    traceback = error.__traceback__
    try:
        THROW(error)
    except BaseException:
        SET_TRACEBACK(error, traceback)
        return function(argument)
    finally:
        del error, traceback, argument
