"""A driven generator or coroutine, with everything it delegates to, as one set of steps.

CPython passes each item through every `yield from`. A `Chain` resumes only its innermost `Level`,
so an item costs the same at any depth. To the driver's loop, resuming a chain is a call that
gives True when there is an item and False at the end; `take` then gives the item or the result.
"""

from __future__ import annotations

import sys
import types

from unrecurse.runtime.portable.driver_errors import (
    HANDLER,
    hidden,
    is_trimmed_later,
    passed_call,
    raising,
    while_handling,
)
from unrecurse.runtime.portable.driver_handlers import inheriting
from unrecurse.runtime.portable.driver_levels import Ask, Level, Reyield, Reyields
from unrecurse.runtime.portable.driver_loop import Done, Wrapper, is_spontaneous, refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HAS_ITEM = Done(bool, True)
HAS_ENDED = Done(bool, False)


class Chain(Wrapper):
    """`inner` is the innermost level, or None at the end. The outermost has depth 0.

    A resumption ends when the level at depth `floor` does, and hides the handlers below it.
    """

    __slots__ = ("depth", "floor", "item", "lent", "nested", "reyields", "throws")
    gi_code = None

    def __init__(self, steps: Any) -> None:
        self.inner: Any = Level(steps)
        # The collector is much quicker if it finds the levels' steps from something older.
        self.nested: list[Any] = []
        self.depth = self.floor = self.lent = 0
        self.item: Any = None
        self.reyields: Any = None
        self.throws: bool | None = None  # None outside `throw` and `close`

    @property
    def gi_frame(self) -> Any:
        return self.inner if self.depth >= self.floor else None

    def take(self) -> Any:
        item, self.item = self.item, None
        return item

    def finish(self, result: Any) -> None:
        self.item = result

    @hidden
    def throw(self, error: BaseException) -> Any:
        return self.send(error, True)

    @hidden
    def send(self, reply: Any, throws: bool | None = False) -> Any:
        if self.lent:
            self.stack.room += self.lent
            self.lent = 0
        if reply is None:
            throws, reply, self.item = self.throws, self.item, None
        while self.depth >= self.floor:
            steps, handled = self.inner.steps, self.inner.handled
            if handled is not None:
                handled = handled[1] if handled[0] > self.floor else None
            try:
                if handled is not None:
                    reply = while_handling(handled, steps.throw if throws else steps.send, reply)
                else:
                    reply = steps.throw(reply) if throws else steps.send(reply)
            except BaseException as error:
                reply = error
            else:
                kind = type(reply)
                if kind is Level or kind is Reyield:
                    reply, throws = self.push(reply, handled), False
                    continue
                if kind is Ask:
                    reply = reply.take()
                elif not issubclass(kind, Chain):
                    self.item = reply
                    if self.reyields is not None and self.reyields.count:
                        self.reyields.pass_item(reply)
                    return HAS_ITEM
                if self.depth or self.throws is not None:
                    # The steps of `throw` and `close` are no level of the user's recursion.
                    self.lent = self.depth - (self.throws is not None)
                    self.stack.room -= self.lent
                return reply if handled is None else inheriting(reply, handled)
            handled, throws = None, False
            if isinstance(reply, StopIteration):
                reply = [reply.value].pop
                self.pop()
            elif steps.gi_frame if type(steps) is types.GeneratorType else steps.cr_frame:
                raise reply  # Ctrl-C in this method, which the driver will throw back in
            else:
                reply = self.fail(reply)
        self.finish(reply())
        return HAS_ENDED

    def push(self, level: Level, handled: BaseException | None) -> Any:
        """Give the reply for whichever level is then the innermost."""
        stack, parent = self.stack, self.inner
        depth = len(stack.pending) + self.depth - (self.throws is not None)
        if depth >= stack.room and (reply := refusal(stack, depth, handled)):
            level.steps.close()
            return reply
        own = level.handled
        if own is None or own is (sys.exc_info()[1] if handled is None else handled):
            level.handled = parent.handled
        else:
            level.handled = self.depth + 1, own
        if type(level) is Reyield:
            self.reyields = self.reyields or Reyields()
            self.reyields.count += 1
            self.reyields.fresh.append(level)
        level.chain, level.parent = self, parent
        self.nested.append(level.steps)
        self.inner = level
        self.depth += 1
        return None

    def pop(self, parent_goes_on: bool = True) -> None:
        level = self.inner
        self.inner = level.parent
        self.depth -= 1
        level.chain = level.steps = level.handled = None
        del self.nested[self.depth :]
        if type(level) is Reyield:
            self.reyields.remove(level, parent_goes_on)
        level.parent = None

    def fail(self, error: BaseException) -> Any:
        """End the innermost level with `error`, and give the reply for the one below."""
        if error.__cause__ is not None and is_spontaneous(error):
            # This is the RuntimeError for an escaped StopIteration, and has to stay one.
            error.__traceback__ = error.__cause__.__traceback__
        if not is_trimmed_later(error, self.depth) and passed_call(error, self.depth):
            passed = None
            while self.depth > self.floor:
                steps = self.inner.parent.steps
                code = steps.gi_code if type(steps) is types.GeneratorType else steps.cr_code
                if code is not passed and HANDLER in code.co_code:
                    break
                passed = code
                self.pop(parent_goes_on=False)
        self.pop()
        return raising(error)

    def alone(self, item: Any, throws: bool) -> Chain:
        """Prepare to resume the innermost level only, as CPython does during `throw`."""
        self.floor, self.item, self.throws = self.depth, item, throws
        return self
