"""What a driven generator or coroutine yields to its `Chain`, apart from items."""

from __future__ import annotations

import sys

from unrecurse.runtime.portable.driver_errors import hidden, raising
from unrecurse.runtime.portable.driver_loop import is_steps, run_steps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Ask:
    """Wraps a call for the driver, to tell it from an item. It also works with no driver."""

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
            self.chain.close_now(self.parent)


class Reyield(Level):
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


class Reyields:
    """The reyields of a chain: how many, those that no item has passed yet, and the latest item."""

    __slots__ = ("count", "fresh", "latest")

    def __init__(self) -> None:
        self.count = 0
        self.fresh: list[Reyield] = []
        self.latest: Any = None

    def pass_item(self, item: Any) -> None:
        while self.fresh:
            self.fresh.pop().assign(None)
        self.latest = item

    def remove(self, reyield: Reyield, assign: bool) -> None:
        self.count -= 1
        if self.fresh:
            self.fresh.pop()
            return
        if assign:
            reyield.assign(self.latest)
        if not self.count:
            self.latest = None
