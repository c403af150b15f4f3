"""The driver: a loop that runs a stack of suspended generators in place of nested calls.

*Steps* are one activation of a driven function: a generator named `STEPS`, or a `Wrapper`. They
make a call by yielding the callee's steps. Anything else that they yield is the value of a callee
that was not driven, and has run already.

They are resumed with a *reply*: a function that gives the value or raises the callee's error, once.
Sending the value itself would keep it alive, and `throw` would overwrite the error's `__context__`.

The `except` clauses around a resumption only note the error. If one fails for want of memory in a
long function, CPython tries for ever to allocate the offset of the failure.
"""

from __future__ import annotations

import functools
import gc
import sys
from types import FrameType, GeneratorType

from unrecurse.runtime.budget import look
from unrecurse.runtime.portable.driver_errors import (
    HANDLER,
    first_shown,
    hidden,
    is_trimmed_later,
    passed_call,
    raising,
    while_handling,
)
from unrecurse.runtime.portable.limits import first_look
from unrecurse.runtime.portable.tracebacks import is_exhausted, outlive, trim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

STEPS = "<steps of a function>"
SUSPENDING_STEPS = "<steps of a generator or coroutine>"
# Generators take both names from their function. This is the one that error messages do not use.
MARKED_NAME = "__qualname__" if sys.hexversion < 0x030A0000 else "__name__"


class Stack:
    """The `pending` steps. `room` is `next_look`, less the levels that wrappers hold in them."""

    __slots__ = ("budget", "limit", "next_look", "pending", "room")
    budget: Any
    limit: int | None
    next_look: int
    pending: list[Any]  # A subclass of list would be slow to index.
    room: int


def refusal(stack: Stack, depth: int, handled: BaseException | None) -> Any:
    """None if a call may be made at `depth`, which has reached `room`. Otherwise its reply."""
    lent = stack.next_look - stack.room
    ask = functools.partial(look, depth + lent + 1, stack.limit)
    try:
        answer = (
            ask(stack.budget) if handled is None else while_handling(handled, ask, stack.budget)
        )
    except RecursionError as error:
        return raising(error.with_traceback(None))
    stack.next_look, stack.budget = answer
    stack.room = stack.next_look - lent
    return None


class Wrapper:
    """Steps that act as a generator, on behalf of `inner`. The driver gives them their `stack`."""

    __slots__ = ("inner", "stack")
    inner: Any
    stack: Stack


class Done(functools.partial):  # type: ignore[type-arg]
    """A reply with which a wrapper can end, at less cost than StopIteration."""


def is_steps(value: Any) -> bool:
    if type(value) is GeneratorType:
        name: str = getattr(value, MARKED_NAME)
        return name == STEPS
    return issubclass(type(value), Wrapper)


def is_spontaneous(error: BaseException) -> bool:
    """Whether the interpreter raised this error as a generator ended, and not the body.

    From 3.12, a lambda's generator lets through a StopIteration that its body raises.
    """
    return first_shown(error.__traceback__) is None


@hidden
def run_steps(steps: Any, limit: int | None) -> Any:
    """Run steps to their end, and give their value."""
    stack = Stack()
    stack.pending = pending = [steps]
    stack.limit, stack.budget = limit, None
    stack.next_look = stack.room = first_look(limit)
    if type(steps) is not GeneratorType:
        steps.stack = stack
    del steps
    faults: list[BaseException] = []
    try:
        while True:
            try:
                reply = empty_stack(stack, faults)
                break
            except BaseException as error:
                # Ctrl-C or MemoryError between two steps belongs to the innermost call.
                if faults:  # Throwing the last one failed too, so give that call up.
                    del faults[:], pending[-1:]
                if not pending:
                    raise
                faults.append(error)
    finally:
        pending.clear()  # If even that failed, a traceback must not keep the memory.
    return reply()


@hidden
def empty_stack(stack: Stack, faults: list[BaseException]) -> Any:
    """Resume the innermost steps until there are none, and give the last reply."""
    values: list[Any] = []
    pending = stack.pending
    give_value, steps = values.pop, pending[-1]
    reply: Any = faults or None
    while True:
        try:
            outcome = steps.send(reply) if reply is not faults else steps.throw(faults.pop())
        except BaseException as error:
            outcome = error
        else:
            # `is_steps`, with no call for the usual cases.
            kind = type(outcome)
            if (
                outcome.__name__ is STEPS or is_steps(outcome)
                if kind is GeneratorType
                else kind is not Done and issubclass(kind, Wrapper)
            ):
                if len(pending) < stack.room or not (
                    reply := refusal(stack, len(pending), getattr(outcome, "error", None))
                ):
                    if kind is not GeneratorType:
                        outcome.stack = stack
                    pending.append(outcome)
                    steps, reply = outcome, None
            elif kind is not Done:
                values.append(outcome)
                reply = give_value
            else:
                del pending[-1]
                if not pending:
                    return outcome
                steps, reply = pending[-1], outcome
            outcome = None
            continue
        if type(outcome) is StopIteration and (
            outcome.__traceback__.tb_next is None or is_spontaneous(outcome)  # type: ignore[union-attr]
        ):
            values.append(outcome.value)
            reply = give_value
            del pending[-1]
        elif steps.gi_frame is None or reply is faults:
            code = steps.gi_code
            del pending[-1], steps
            reply = unwind_stack(outcome, code, pending)
        else:
            faults.append(outcome)
            reply = faults
        outcome = None
        if not pending:
            return reply
        steps = pending[-1]


def link_to_caller(error: BaseException, failed: CodeType | None, pending: list[Any]) -> None:
    """Have the frame of the call that failed keep its caller's alive, as a function's frame does.

    Chained exceptions then free their calls innermost first.
    """
    entry = first_shown(error.__traceback__)
    if entry and entry.tb_frame.f_code is failed and not is_exhausted(error):
        caller = pending[-1].gi_frame if pending else sys._getframe(3).f_back
        # After a bare `raise` the entry is a caller's, whose frame is untracked until it ends.
        if type(caller) is FrameType and getattr(gc, "is_tracked", bool)(entry.tb_frame):
            outlive(entry.tb_frame, caller)


def unwind_stack(error: BaseException, failed: CodeType | None, pending: list[Any]) -> Any:
    """The reply, once `error` has ended the call above `pending`, whose code is `failed`."""
    if is_trimmed_later(error, len(pending)):
        return raising(error)
    link_to_caller(error, failed, pending)
    cause = error.__cause__
    if cause is not None and isinstance(cause, StopIteration) and is_spontaneous(error):
        error = cause  # Python has turned it into a RuntimeError, as it left a generator.
    if passed_call(error, len(pending)):
        passed = None
        while pending:
            code = pending[-1].gi_code
            if code is None or (code is not passed and HANDLER in code.co_code):
                break
            passed = code
            del pending[-1]
    if not pending:
        trim(error)
    return raising(error)
