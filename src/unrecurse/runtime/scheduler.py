"""Starts the greenlets of segments, so that none inherits the depth of the one before it."""

from __future__ import annotations

from greenlet import greenlet

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Scheduler:
    """A greenlet inherits the depth of the one that starts it, so all are started from this one,
    which stays as shallow as it began: at `base`. Their C stacks take turns in the same place.
    """

    def __init__(self, base: int) -> None:
        self.base = base
        self._waiting: list[greenlet | None] = []
        # The loop is all in C: there is no frame in which Ctrl-C could strike, or a tracer stop.
        starts = map(greenlet.switch, iter(self._waiting.pop, None))
        self._loop = greenlet(map(any, [starts]).__next__)

    def start(self, fresh: greenlet) -> Any:
        self._waiting.append(fresh)
        return self._loop.switch()

    def stop(self) -> None:
        self._waiting.append(None)
        self._loop.switch()
