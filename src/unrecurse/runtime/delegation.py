"""Carries `yield from` and `await` across a segment's edge.

A suspended chain is resumed and closed from the top without passing the start of any function,
so a Relay stands in it every few hundred links and hops on each step.

Links that only delegate do nothing until the one below them ends. The topmost relay therefore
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

_steps = 0  # of all relays; where it has not moved, there is no lower relay to look for


class Relay:
    __slots__ = (
        "_below",
        "_budget",
        "_driver",
        "_in_handler",
        "_inner",
        "_max_depth",
        "_outcome",
        "_span",
    )

    def __init__(self, inner: Any, max_depth: int | None) -> None:
        self._inner = inner
        self._max_depth = max_depth
        self._below: list[Relay] = []  # the relays that this one steps in their place
        self._driver: Relay | None = None  # the one that does so for this
        self._outcome: list[BaseException] = []  # how `inner` ended under the driver
        self._span = 0  # the levels since the relay above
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
        (self._driver or self)._release()
        call_with_room(self._inner.close, self._max_depth)

    def _step(self, method: str, arguments: list[tuple[object, ...]]) -> Any:
        global _steps
        if self._outcome:
            raise_unchanged(self._outcome)
        if self._driver:
            self._driver._release()  # Someone else is stepping a link in the middle.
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
                self._below.pop()._driver = None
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
        levels = sum(relay._span for relay in self._below)
        limit = limit_for(current_stack().top, self._max_depth)
        if levels > limit:
            raise runaway.out_of_levels(limit)
        self._budget = self._budget or Budget()
        self._budget.check(levels, self._max_depth, None)

    def _adopt(self, link: Any) -> bool:
        """Take over the next relay down, if nothing but delegation leads to it."""
        census: dict[int, int] = {}
        while names := _LINKS.get(type(link)):
            code = id(getattr(link, names[0]))
            census[code] = census.get(code, 0) + 1
            link = getattr(link, names[1])
        if type(link) is not Relay or link._in_handler or link._driver:
            return False
        link._span = max(census.values())
        adopted, link._below = [link, *link._below], []
        for relay in adopted:
            relay._driver = self
        self._below += adopted
        return True

    def _release(self) -> None:
        while self._below:
            self._below.pop()._driver = None


_LINKS: dict[type, tuple[str, str]] = {
    GeneratorType: ("gi_code", "gi_yieldfrom"),
    CoroutineType: ("cr_code", "cr_await"),
}


def stand_in(generator: Generator[Any, Any, Any], max_depth: int | None) -> Any:
    """A relay that is a true generator."""
    return (yield from Relay(generator, max_depth))
