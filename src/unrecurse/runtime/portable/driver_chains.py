"""A driven generator or coroutine, with everything it delegates to, as one set of steps.

CPython passes each item through every `yield from`. A `Chain` resumes only its innermost `Level`,
so an item costs the same at any depth. To the driver's loop, resuming a chain is a call that
gives True when there is an item and False at the end; `take` then gives the item or the result.
"""

from __future__ import annotations

import sys
import types

from unrecurse.runtime.portable.driver_errors import (
    CALLS_SHOWN,
    HANDLER,
    Trail,
    hidden,
    raising,
    runaway,
)
from unrecurse.runtime.portable.driver_handlers import inheriting, while_handling
from unrecurse.runtime.portable.driver_loop import (
    MARKED_NAME,
    STEPS,
    Done,
    Wrapper,
    is_spontaneous,
    is_steps,
    run_steps,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any

HAS_ITEM = Done(bool, True)
HAS_ENDED = Done(bool, False)


class Ask:
    """Tells a request from an item. Awaiting it also works when no driver is listening."""

    __slots__ = ("request",)

    def __init__(self, request: Any) -> None:
        self.request = request

    def take(self) -> Any:
        request, self.request = self.request, None
        return request

    def __iter__(self) -> Any:
        return self

    __await__ = __iter__

    @hidden
    def __next__(self) -> Any:
        if not is_steps(self.request):
            raise StopIteration([self.take()].pop)
        error = sys.exc_info()[1]
        if type(error) is GeneratorExit and "_ur_driven" not in vars(error):
            entry = error.__traceback__
            if entry is not None and entry.tb_frame is sys._getframe(1):
                # The garbage collector is closing this twin.
                raise StopIteration([run_steps(self.take(), sys.maxsize)].pop)
        return self

    @hidden
    def send(self, reply: Any) -> Any:
        raise StopIteration(reply)


class Level:
    """One activation in a chain. Its parent starts it by delegating to it.

    `handled` is the innermost exception that its ancestors are handling, after the depth of the
    level that was started in that handler.
    """

    __slots__ = ("chain", "handled", "parent", "steps")

    def __init__(self, steps: Any, error: BaseException | None = None) -> None:
        self.steps = steps
        self.handled: Any = error
        self.chain: Any = None
        self.parent: Any = None

    def __iter__(self) -> Any:
        return self

    __await__ = __next__ = __iter__

    @hidden
    def send(self, reply: Any) -> Any:
        raise StopIteration(reply())

    def close(self) -> None:
        # Only the garbage collector closes a parent whose child is still there.
        if self.chain is not None:
            errors = run_steps(close_above(self.chain, self.parent), sys.maxsize)
            if errors:
                raise errors.pop()


class Relay(Level):
    """A level read by `for y in f(x): yield y`.

    Items bypass the parent, and the chain holds the latest in place of `y`. The loop's body runs
    at most twice: to empty `y` at the first item, and to give it the last.
    """

    __slots__ = ("item",)
    item: Any

    @hidden
    def send(self, reply: Any) -> Any:
        if reply is not True:
            reply()
        raise StopIteration([reply is True].pop)

    @hidden
    def throw(self, error: BaseException) -> Any:
        fail, would_end_loop = raising(error), isinstance(error, StopIteration)
        del error  # or its traceback would hold it
        if would_end_loop:
            raise StopIteration(fail)
        return fail()

    def assign(self, item: Any) -> None:
        if not self.parent.steps.gi_running:
            self.item = item
            self.parent.steps.send(True)

    def take(self) -> Any:
        item, self.item = self.item, None
        return item


class Relaying:
    """The relays of a chain: how many, those that no item has passed yet, and the latest item."""

    __slots__ = ("count", "fresh", "latest")

    def __init__(self) -> None:
        self.count = 0
        self.fresh: list[Relay] = []
        self.latest: Any = None

    def pass_item(self, item: Any) -> None:
        while self.fresh:
            self.fresh.pop().assign(None)
        self.latest = item

    def remove(self, relay: Relay, assign: bool) -> None:
        self.count -= 1
        if self.fresh:
            self.fresh.pop()
            return
        if assign:
            relay.assign(self.latest)
        if not self.count:
            self.latest = None


class Chain(Wrapper):
    """`inner` is the innermost level, or None at the end. The outermost has depth 0.

    A resumption ends when the level at depth `floor` does, and hides the handlers below it.
    """

    __slots__ = ("depth", "floor", "item", "lent", "nested", "relays", "throws", "trail")
    gi_code = None

    def __init__(self, steps: Any) -> None:
        self.inner: Any = Level(steps)
        # The collector is much quicker if it finds the levels' steps from something older.
        self.nested: list[Any] = []
        self.depth = self.floor = self.lent = 0
        self.item: Any = None
        self.relays: Any = None
        self.throws: bool | None = None  # None outside `throw` and `close`
        self.trail: Trail | None = None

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
                if kind is Level or kind is Relay:
                    reply, throws = self.push(reply, handled), False
                    continue
                if kind is Ask:
                    reply = reply.take()
                elif not issubclass(kind, Chain):
                    self.item = reply
                    if self.relays is not None:
                        self.relays.pass_item(reply)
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
        if len(stack.pending) + self.depth >= stack.room + (self.throws is not None):
            level.steps.close()
            return runaway(stack.limit)
        own = level.handled
        if own is None or own is (sys.exc_info()[1] if handled is None else handled):
            level.handled = parent.handled
        else:
            level.handled = self.depth + 1, own
        if type(level) is Relay:
            self.relays = self.relays or Relaying()
            self.relays.count += 1
            self.relays.fresh.append(level)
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
        if type(level) is Relay:
            self.relays.remove(level, parent_goes_on)
        level.parent = None

    def fail(self, error: BaseException) -> Any:
        """End the innermost level with `error`, and give the reply for the one below."""
        if error.__cause__ is not None and is_spontaneous(error):
            # This is the RuntimeError for a leaked StopIteration, and has to stay one.
            error.__traceback__ = error.__cause__.__traceback__
        trail = self.trail = self.trail or Trail()
        if trail.follow(error, self.depth):
            lowest, passed = max(self.floor, CALLS_SHOWN + 1), None
            while self.depth > lowest:
                steps = self.inner.parent.steps
                code = steps.gi_code if type(steps) is types.GeneratorType else steps.cr_code
                if code is not passed and HANDLER in code.co_code:
                    break
                passed = code
                self.pop(parent_goes_on=False)
            trail.depth = self.depth
        self.pop()
        return raising(error)

    def alone(self, item: Any, throws: bool) -> Chain:
        """Prepare to resume the innermost level only, as CPython does during `throw`."""
        self.floor, self.item, self.throws = self.depth, item, throws
        return self


def driven_exit() -> GeneratorExit:
    error = GeneratorExit()
    error.__context__ = sys.exc_info()[1]
    vars(error)["_ur_driven"] = True
    return error


def internal_steps(function: Any) -> Any:
    setattr(function, MARKED_NAME, STEPS)
    return hidden(function)


@internal_steps
def throw_into(chain: Chain, pending: list[Any]) -> Generator[Any, Any, bool]:
    """Steps of `throw(pending[0])`. Like a plain resumption, they tell if there is an item."""
    closing = isinstance(pending[0], GeneratorExit)
    if closing:
        vars(pending[0])["_ur_driven"] = True
    if closing or (chain.relays and chain.relays.count):
        # Neither passes a `for` loop, and GeneratorExit passes no `yield from` either.
        level = target = chain.inner
        while level.parent is not None:
            if closing or type(level) is Relay:
                target = level.parent
            level = level.parent
        errors = yield from close_above(chain, target)
        if errors:
            pending.append(errors.pop())
    throws = True
    try:
        while True:
            try:
                more: bool = (yield chain.alone(pending.pop(), throws))()
            except BaseException as error:
                if chain.inner is None:
                    raise
                pending.append(error)
                throws = True
            else:
                if more or chain.inner is None:
                    return more
                pending.append([chain.take()].pop)
                throws = False
    finally:
        pending.clear()
        chain.floor, chain.throws = 0, None


@internal_steps
def close_above(chain: Chain, target: Level | None) -> Generator[Any, Any, list[BaseException]]:
    """Steps that close the levels inside `target`. They give the error for it, if there is one."""
    errors: list[BaseException] = []
    while chain.inner is not target:
        dropped = type(chain.inner) is Relay or chain.depth == 0
        try:
            if (yield chain.alone(errors.pop() if errors else driven_exit(), True))():
                kind = "generator" if hasattr(chain.inner.steps, "gi_code") else "coroutine"
                errors.append(RuntimeError(f"{kind} ignored GeneratorExit"))
                while chain.depth >= chain.floor:
                    chain.pop()
        except GeneratorExit:
            pass
        except BaseException as error:
            errors.append(error)
        chain.item = None
        if errors and dropped:
            Unraisable(errors.pop())
    chain.floor, chain.throws = 0, None
    return errors


class Unraisable:
    """Reports an error as Python reports one from a generator that it drops."""

    def __init__(self, error: BaseException) -> None:
        self.fail = raising(error)

    def __del__(self) -> None:
        self.fail()
