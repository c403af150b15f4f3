"""What a machine's probes report as it runs, kept as steps that can be replayed in any order.

Activations and frames point at what lies below them, so a step needs only the top of each stack.
"""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, Literal, NamedTuple, Self, TypeVar

from unrecurse.views.frames import FrameKind
from unrecurse.views.values import brief

Value = TypeVar("Value")
Stack = list[Any] | int  # a machine's own; one that holds no values is a count
Event = Literal["call", "tail", "return", "resume", "yield", "raise", "catch"]


class Callee(NamedTuple):
    name: str
    lines: range
    params: list[str]
    accumulator: str = ""  # the last value that its probe reports, if it has one


class CallSite(NamedTuple):
    line: int
    frame: FrameKind | None  # none for a tail call
    packed: bool  # whether the frame is one tuple


@dataclass(eq=False)
class Activation:
    """A call, for which the interpreter would have held a frame."""

    callee: Callee
    arguments: list[str]
    parent: "Activation | None"
    depth: int
    start: int
    is_tail: bool
    carried: int  # the accumulator's value on entry
    end: int | None = None
    result: str | None = None  # none if it raised

    @property
    def text(self) -> str:
        return f"{self.callee.name}({', '.join(self.arguments)})"


@dataclass(eq=False)
class Pushed:
    """A frame on a machine's stack."""

    kind: FrameKind
    values: dict[str, str]
    below: "Pushed | None"
    depth: int
    owner: Activation
    height: int  # the length of the machine's stack under it


class Step(NamedTuple):
    event: Event
    line: int
    activation: Activation
    frame: Pushed | None
    value: str


class Cut(BaseException):
    """Ends a run that has taken as many steps as may be shown."""


@dataclass
class Recorder:
    limit: int
    callees: list[Callee] = field(default_factory=list)
    sites: list[CallSite] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    is_on: bool = False
    is_cut: bool = False
    runs: dict[FrameType, "Run"] = field(default_factory=dict)
    waiting: "DrivenRun | None" = None  # has just asked the driver to run another

    def begin(self) -> "Run":
        """The first probe of a machine."""
        frame = sys._getframe(1)
        return Run(self, frame, self._run_around(frame))

    def begin_driven(self, callee: int, *values: object) -> "Run":
        """The first probe of a driven function."""
        frame, caller = sys._getframe(1), self.waiting
        self.waiting = None
        run = DrivenRun(self, frame, caller or self._run_around(frame))
        run.start(caller, callee, values)
        return run

    def _run_around(self, frame: FrameType | None) -> "Run | None":
        while frame and frame not in self.runs:
            frame = frame.f_back
        return self.runs[frame] if frame else None

    def show(self, value: object) -> str:
        """A `__repr__` may itself be recursive, and is no part of the run."""
        was_on, self.is_on = self.is_on, False
        try:
            return brief(value)
        finally:
            self.is_on = was_on


class Run:
    """One machine from entry to end. Its stacks continue those of the run that called it."""

    def __init__(self, recorder: Recorder, frame: FrameType, outer: "Run | None"):
        self._recorder = recorder
        self._frame = frame
        self._is_on = recorder.is_on
        self._current: Activation | None = outer._current if outer else None
        self._top: Pushed | None = outer._top if outer else None
        self._base, self._floor = self._current, self._top
        self._site: CallSite | None = None
        self._height = 0
        self._result = ""

    def __enter__(self) -> Self:
        self._recorder.runs[self._frame] = self
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        del self._recorder.runs[self._frame], self._frame
        if kind and self._is_recording() and not self._recorder.is_cut:
            self._abandon(self._base, kind.__name__)

    def call(self, site: int, stack: Stack) -> None:
        if self._follow(stack):
            self._site, self._height = self._recorder.sites[site], _height(stack)

    def enter(self, number: int, stack: Stack, *values: Any) -> None:
        if not self._is_recording():
            return
        site = self._site
        if site and site.frame and self._current:
            items = [] if isinstance(stack, int) else stack[self._height :]
            items = items[0] if site.packed else items  # a tag may follow the values
            self._push(site.frame, dict(zip(site.frame.order, items, strict=False)), self._current)
        self._activate(number, site, values)

    def give(self, value: Value, line: int, stack: Stack) -> Value:
        """A return, which is also that of each activation that made a tail call on the way."""
        if self._follow(stack):
            self._result = self._recorder.show(value)
            results = {call: self._own_result(call, value) for call in self._returning()}
            self._step("return", line, next(iter(results.values())))
            for activation, result in results.items():
                activation.end, activation.result = len(self._recorder.steps) - 1, result
                self._current = activation.parent
        return value

    def resume(self, site: int) -> None:
        if self._is_recording() and self._top:
            self._top = self._top.below
            self._step("resume", self._recorder.sites[site].line, self._result)

    def emit(self, value: Value, line: int, stack: Stack) -> Value:
        if self._follow(stack):
            self._step("yield", line, self._recorder.show(value))
        return value

    def _is_recording(self) -> bool:
        return self._is_on and self._recorder.is_on

    def _activate(self, number: int, site: CallSite | None, values: tuple[Any, ...]) -> None:
        callee, parent = self._recorder.callees[number], self._current
        self._current = Activation(
            callee,
            [*map(self._recorder.show, values[: len(callee.params)])],
            parent,
            parent.depth + 1 if parent else 1,
            len(self._recorder.steps),
            is_tail=site is not None and site.frame is None,
            carried=values[-1] if callee.accumulator else 0,
        )
        line = site.line if site else callee.lines[0]
        self._step("tail" if self._current.is_tail else "call", line)

    def _own_result(self, activation: Activation, value: Any) -> str:
        """What the call as written would give: the machine's result includes the sum so far."""
        return (
            self._recorder.show(value - activation.carried) if activation.carried else self._result
        )

    def _returning(self) -> Iterable[Activation]:
        activation = self._current
        while activation:
            yield activation
            activation = activation.parent if activation.is_tail else None

    def _push(self, kind: FrameKind, held: Mapping[str, object], owner: Activation) -> None:
        names = (name for name in kind.saves if name in held)
        shown = {kind.saves[name]: self._recorder.show(held[name]) for name in names}
        depth = self._top.depth + 1 if self._top else 1
        self._top = Pushed(kind, shown, self._top, depth, owner, self._height)

    def _follow(self, stack: Stack) -> bool:
        """Notice the frames that an exception has dropped. False if nothing is being recorded."""
        if not self._is_recording():
            return False
        top, handler = self._top, None
        while top and top is not self._floor and top.height >= _height(stack):
            top, handler = top.below, top
        if handler:
            self._abandon(handler.owner, "")
            self._top = top
            self._step("catch", handler.kind.line)
        return True

    def _abandon(self, survivor: Activation | None, error: str) -> None:
        if self._current and self._current is not survivor:
            self._step("raise", self._current.callee.lines[0], error)
        while self._current and self._current is not survivor:
            self._current.end = len(self._recorder.steps) - 1
            self._current = self._current.parent

    def _step(self, event: Event, line: int, value: str = "") -> None:
        recorder = self._recorder
        if len(recorder.steps) >= recorder.limit:
            recorder.is_cut = True
            raise Cut
        assert self._current
        line = line or self._current.callee.lines[-1]
        recorder.steps.append(Step(event, line, self._current, self._top, value))


class DrivenRun(Run):
    """One activation under the generator driver. While it waits, it is itself the frame."""

    _asked_at = 0  # the number of steps so far, when it began to wait
    _awaited: CallSite
    _ending: tuple[object, int] = None, 0

    def start(self, caller: "DrivenRun | None", callee: int, values: tuple[object, ...]) -> None:
        if self._is_recording():
            site = caller._awaited if caller else None
            if caller and site and site.frame and self._current:
                self._push(site.frame, caller._frame.f_locals, self._current)
                self._floor = self._top
            self._activate(callee, site, values)

    def wait(self, request: Value, site: int) -> Value:
        self._recorder.waiting, self._asked_at = self, len(self._recorder.steps)
        self._awaited = self._recorder.sites[site]
        return request

    def leave(self, value: Value, line: int) -> Value:
        """A `return`, which a `finally` may yet follow or replace."""
        self._ending = value, line
        return value

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        (value, line), self._ending = self._ending, (None, 0)
        self._recorder.waiting = None
        super().__exit__(kind)
        if kind is None:
            self.give(value, line, 0)

    def go_on(self, reply: Value) -> Value:
        steps = self._recorder.steps
        if self._is_recording() and len(steps) > self._asked_at:
            self._step("resume", self._awaited.line, steps[-1].value)
        return self.wake(reply)

    def wake(self, sent: Value) -> Value:
        self._recorder.waiting = None
        return sent


def _height(stack: Stack) -> int:
    return stack if isinstance(stack, int) else len(stack)
