"""The driver: a loop that runs a stack of suspended generators in place of nested calls.

*Steps* are one activation of a driven function: a generator named `STEPS`, or a `Wrapper`. They
make a call by yielding the callee's steps. Anything else that they yield is the value of a callee
that was not driven, and has run already.

They are resumed with a *reply*: a function that gives the value or raises the callee's error, once.
Sending the value itself would keep it alive, and `throw` would overwrite the error's `__context__`.
"""

from __future__ import annotations

import sys
import types

from unrecurse.runtime.portable.driver_errors import (
    first_shown,
    has_handler,
    hidden,
    is_out_of_sight,
    raising,
    runaway_error,
    shorten,
    while_handling,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

STEPS = "<steps of a function>"
# Generators take both names from their function. This is the one that error messages do not use.
MARKED_NAME = "__qualname__" if sys.hexversion < 0x030A0000 else "__name__"


class Stack(list):  # type: ignore[type-arg]
    """The pending steps. `room` is `limit`, less the levels that wrappers hold inside them."""

    __slots__ = ("limit", "room")
    limit: int
    room: int


class Wrapper:
    """Steps with something to do around those of `inner`."""

    __slots__ = ("inner",)

    def __init__(self, inner: Any) -> None:
        self.inner = inner

    @hidden
    def resume(self, reply: Any, stack: Stack) -> Any:
        """Like `send`, or like `throw` if `reply` is an exception."""
        if type(self.inner) is not types.GeneratorType:
            return self.inner.resume(reply, stack)
        if isinstance(reply, BaseException):
            return self.inner.throw(reply)
        return self.inner.send(reply)

    @property
    def gi_frame(self) -> Any:
        return self.inner.gi_frame

    @property
    def gi_code(self) -> Any:
        return self.inner.gi_code


def is_steps(value: Any) -> bool:
    if type(value) is types.GeneratorType:
        name: str = getattr(value, MARKED_NAME)
        return name == STEPS
    return issubclass(type(value), Wrapper)


def has_returned(stop: StopIteration) -> bool:
    """From 3.12, a lambda's generator also lets through a StopIteration raised by its body."""
    return first_shown(stop.__traceback__) is None


@hidden
def run_steps(steps: Any, limit: int) -> Any:
    """Run steps to their end, and give their value."""
    stack = Stack((steps,))
    stack.limit = stack.room = limit
    del steps
    interrupts: list[BaseException] = []
    while True:
        try:
            reply = empty_stack(stack, interrupts.pop() if interrupts else None)
        except BaseException as error:
            # Ctrl-C or MemoryError between two steps belongs to the innermost call.
            if not stack:
                raise
            stack[-1] = Wrapper(stack[-1])
            interrupts.append(error)
        else:
            return reply()


@hidden
def empty_stack(stack: Stack, reply: Any) -> Any:
    """Resume the innermost steps until there are none, and give the last reply."""
    trail = (0, 0, 0)
    while stack:
        try:
            if type(stack[-1]) is types.GeneratorType:
                request = stack[-1].send(reply)
            else:
                request = stack[-1].resume(reply, stack)
        except BaseException as error:
            if type(error) is StopIteration and has_returned(error):
                reply = [error.value].pop
                del stack[-1]
            elif stack[-1].gi_frame is None or isinstance(reply, BaseException):
                del stack[-1]
                reply, trail = unwind_stack(error, stack, trail)
            else:
                raise
            continue
        if not is_steps(request):
            reply = [request].pop
        elif len(stack) < stack.room:
            reply = None
            stack.append(request)
        else:
            reply = raising(runaway_error(stack.limit))
        del request
    return reply


def unwind_stack(error: BaseException, stack: Stack, trail: Any) -> Any:
    """The reply and the new trail, once `error` has ended the call above `stack`."""
    cause = error.__cause__
    if isinstance(cause, StopIteration) and first_shown(error.__traceback__) is None:
        error = cause  # Python has turned it into a RuntimeError, as it left a generator.
    trail = shorten(error, len(stack), trail)
    if is_out_of_sight(trail, len(stack)):
        passed = None
        while is_out_of_sight(trail, len(stack)):
            code = stack[-1].gi_code
            if code is None or (code is not passed and has_handler(code)):
                break
            passed = code
            del stack[-1]
        trail = trail[0], len(stack), trail[2]
    return raising(error), trail


class Handling(Wrapper):
    """Steps called, however indirectly, while `error` was being handled."""

    __slots__ = ("error",)

    def __init__(self, inner: Any, error: BaseException) -> None:
        self.inner = inner
        self.error = error

    @hidden
    def resume(self, reply: Any, stack: Stack) -> Any:
        try:
            request = while_handling(self.error, Wrapper.resume, self, reply, stack)
        except BaseException:
            if self.gi_frame is None:
                del self.error  # or its traceback could hold it
            raise
        return inheriting(request, self.error)


def inheriting(request: Any, error: BaseException | None) -> Any:
    if error is None or type(request) is Handling or not is_steps(request):
        return request
    return Handling(request, error)


def in_handler(request: Any) -> Any:
    """Let a callee see the exception that its caller is handling."""
    return inheriting(request, sys.exc_info()[1])
