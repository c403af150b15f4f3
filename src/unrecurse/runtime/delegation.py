"""Carries `yield from` and `await` across a segment's edge.

A suspended chain is resumed and closed from the top without passing the start of any function,
so no depth check would run. A *bridge* therefore stands in the chain every few hundred links, and
moves to a new segment on each step.

Links that only delegate do nothing until the one below them ends. The topmost bridge therefore
steps the lowest directly, and a chain that yields on every level takes linear time.
"""

from __future__ import annotations

import sys
from types import CoroutineType, GeneratorType

from unrecurse.runtime import runaway
from unrecurse.runtime.budget import Budget
from unrecurse.runtime.errors import raise_unchanged
from unrecurse.runtime.gauge import current_stack
from unrecurse.runtime.hopping import call_with_room
from unrecurse.runtime.segment_limit import limit_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any

CLOSE_GIVES_VALUE = sys.version_info >= (3, 13)

_steps = 0  # of all bridges; where it has not moved, there is no lower bridge to look for


class Bridge:
    __slots__ = (
        "_below",
        "_budget",
        "_in_handler",
        "_inner",
        "_max_depth",
        "_outcome",
        "_span",
        "_stepper",
    )

    def __init__(self, inner: Any, max_depth: int | None) -> None:
        self._inner = inner
        self._max_depth = max_depth
        self._below: list[Bridge] = []  # the bridges that this one steps in their place
        self._stepper: Bridge | None = None  # the one that does so for this
        self._outcome: list[BaseException] = []  # how `inner` ended under that one
        self._span = 0  # the levels since the bridge above
        self._in_handler = False
        self._budget: Budget | None = None

    def __iter__(self) -> Any:
        return self

    __await__ = __iter__

    def __next__(self) -> Any:
        return self._step("send", [(None,)])

    def send(self, value: object) -> Any:
        return self._step("send", [(value,)])

    def throw(self, *error: object) -> Any:
        arguments = [error]
        del error  # Its traceback will hold this frame.
        return self._step("throw", arguments)

    def close(self) -> None:
        (self._stepper or self)._release()
        _end_caller_with(call_with_room(self._inner.close, self._max_depth))

    def _step(self, method: str, arguments: list[tuple[object, ...]]) -> Any:
        global _steps
        if self._outcome:
            raise_unchanged(self._outcome)
        if self._stepper:
            self._stepper._release()  # Someone else is stepping a link in the middle.
        # An exception that a link above is handling must be seen below, so no link is skipped.
        self._in_handler = sys.exception() is not None
        while True:
            lowest = self._below[-1] if self._below else self
            _steps = before = _steps + 1
            try:
                step = getattr(lowest._inner, method)
                item = call_with_room(step, self._max_depth, *arguments.pop())
            except BaseException as outcome:
                if runaway.is_runaway(outcome):
                    lowest._inner.close()  # A coroutine that was never reached would warn.
                if lowest is self:
                    raise
                self._below.pop()._stepper = None
                lowest._outcome.append(outcome)
                method, arguments = "send", [(None,)]
                continue
            if _steps == before or not self._adopt(lowest._inner):
                return item
            try:
                self._check_depth()
            except RecursionError as error:
                method, arguments = "throw", [(error.with_traceback(None),)]
            else:
                return item

    def _check_depth(self) -> None:
        """The links that are stepped directly are on no segment, so nothing else counts them."""
        levels = sum(bridge._span for bridge in self._below)
        limit = limit_for(current_stack().top, self._max_depth)
        if levels > limit:
            raise runaway.out_of_levels(limit)
        self._budget = self._budget or Budget()
        self._budget.check(levels, self._max_depth, None)

    def _adopt(self, link: Any) -> bool:
        """Take over the next bridge down, if nothing but delegation leads to it."""
        census: dict[int, int] = {}
        while names := _LINKS.get(type(link)):
            code = id(getattr(link, names[0]))
            census[code] = census.get(code, 0) + 1
            link = getattr(link, names[1])
        if type(link) is not Bridge or link._in_handler or link._stepper:
            return False
        link._span = max(census.values())
        adopted, link._below = [link, *link._below], []
        for bridge in adopted:
            bridge._stepper = self
        self._below += adopted
        return True

    def _release(self) -> None:
        while self._below:
            self._below.pop()._stepper = None


class InPlace:
    """What a function delegates its whole call to, where no new segment is needed."""

    __slots__ = ("_inner", "send", "throw")

    def __init__(self, inner: Any) -> None:
        self._inner, self.send, self.throw = inner, inner.send, inner.throw

    def __iter__(self) -> Any:
        return self

    __await__ = __iter__

    def __next__(self) -> Any:
        return self.send(None)

    def close(self) -> None:
        _end_caller_with(self._inner.close())


# For each kind of link: what tells its function, and what it delegates to.
_LINKS: dict[type, tuple[str, str]] = {
    GeneratorType: ("gi_code", "gi_yieldfrom"),
    CoroutineType: ("cr_code", "cr_await"),
    InPlace: ("_inner", "_inner"),
}


def _end_caller_with(value: object) -> None:
    """From 3.13 `close` gives the value that the body returns, but `yield from` would drop it."""
    if value is not None:
        raise StopIteration(value)


def stand_in(generator: Generator[Any, Any, Any], max_depth: int | None) -> Any:
    """A bridge for a caller that expects a real generator."""
    return (yield from Bridge(generator, max_depth))
