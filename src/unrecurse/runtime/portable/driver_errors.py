"""Passes an exception between the driver's generators, keeping its traceback and context."""

from __future__ import annotations

import opcode
import sys
import types

from unrecurse.runtime.portable.tracebacks import (
    CALLS_SHOWN,
    CUT_EVERY,
    cut_chain,
    is_exhausted,
    trim,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import TracebackType
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

HIDDEN_CODE: set[int] = set()
# Code without these bytes has no `try` or `with`. Where the opcode is unknown, all code has them.
HANDLER = bytes([opcode.opmap["PUSH_EXC_INFO"], 0]) if "PUSH_EXC_INFO" in opcode.opmap else b""
# An exception that is a frozen dataclass would refuse an assignment to `__traceback__`.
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


def is_trimmed_later(error: BaseException, depth: int) -> bool:
    """Whether a runaway can pass `depth` untouched, as the next trim will remove what it adds."""
    is_due = not depth % CALLS_SHOWN or not depth % CUT_EVERY
    return not is_due and is_exhausted(error) and "_ur_is_long" in error.__dict__


def passed_call(error: BaseException, depth: int) -> bool:
    """Tidy the traceback of an error that has ended the call at `depth`.

    Tell whether the callers that have no handler may be dropped without being resumed.
    """
    if not depth % CUT_EVERY:
        cut_chain(error)
    entry = first_shown(error.__traceback__)
    if entry is not None and first_shown(entry.tb_next) is not entry.tb_next:
        # Assigning `tb_next` would walk the whole traceback.
        rest = first_shown(entry.tb_next)
        entry = types.TracebackType(rest, entry.tb_frame, entry.tb_lasti, entry.tb_lineno or 0)
    SET_TRACEBACK(error, entry)
    if is_exhausted(error) and not depth % CALLS_SHOWN and trim(error):
        vars(error)["_ur_is_long"] = True
        return True
    return False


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
