"""A recorded run. It holds only text, so that it keeps none of the program's objects alive.

Each waiting call points at the one below it, so a step needs only the top of the stack.
"""

from dataclasses import dataclass, field
from typing import Literal

from unrecurse.views.spans import Span
from unrecurse.views.trace.program import Function
from unrecurse.views.trace.todo import Todo

Variables = dict[str, str]
Event = Literal[
    "call",
    "set",  # variables have changed
    "helper",  # a whole call whose steps are not shown
    "print",
    "finalise",
    "resume",  # a call goes on with the result that it was waiting for
    "return",
    "end",  # a call falls off its end
    "yield",
    "pause",  # a coroutine suspends
    "wake",  # a generator or coroutine goes on
    "raise",
    "receive",  # an exception arrives from a call
    "catch",
    "reraise",  # it leaves after all, from `except`, `finally` or `with`
]


@dataclass(eq=False, slots=True)
class Call:
    function: Function
    arguments: Variables
    passed_on: set[str]  # the parameters that hold the same object as in the caller
    parent: "Call | None" = field(default=None, repr=False)
    start: int = 0  # the index of a step
    end: int | None = None
    result: str | None = None
    error: str | None = None  # the name of the exception that ended it


@dataclass(eq=False, slots=True)
class Waiting:
    """A call, as it was when it made the call above it."""

    call: Call
    line: int
    todo: Todo
    left: str  # the todo with this call's values in it, such as "return 4 * _"
    variables: Variables
    operands: dict[Span, str]  # the values that its statement has worked out so far
    callee: Function
    depth: int
    below: "Waiting | None" = field(repr=False)


@dataclass(slots=True)
class Step:
    event: Event
    line: int
    call: Call | None  # None while the expression itself is running
    below: Waiting | None
    variables: Variables
    value: str = ""
    changed: tuple[str, ...] = ()  # the variables of a "set"
    helper: Call | None = None

    @property
    def depth(self) -> int:
        return self.below.depth + 1 if self.below else int(self.call is not None)

    def stack(self) -> list[Call]:
        """Outermost first."""
        calls, waiting = [self.call] if self.call else [], self.below
        while waiting:
            calls.append(waiting.call)
            waiting = waiting.below
        return calls[::-1]


@dataclass(frozen=True)
class Finished:
    result: str


@dataclass(frozen=True)
class Failed:
    error: str  # its name and message
    step: int | None  # the one that raised it; None if the expression itself did


@dataclass(frozen=True)
class TooDeep:
    calls: list[Call]  # the stack at that point, outermost first


@dataclass(frozen=True)
class Stuck:
    """A loop in which no variable changes."""

    line: int


@dataclass(frozen=True)
class Cut:
    """The run has more steps than were asked for."""


Ending = Finished | Failed | TooDeep | Stuck | Cut
