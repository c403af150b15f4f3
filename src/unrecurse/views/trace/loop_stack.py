"""What the compiled loop would keep for each waiting call.

The compiler says which kind of frame each call pushes and what is in it, exactly as it does for
`explain`. The recorded run supplies the values.
"""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from unrecurse.analysis.scopes import Scope
from unrecurse.views.explain.derivation import Subject
from unrecurse.views.explain.summary import CallSummary, summary_of
from unrecurse.views.spans import Span
from unrecurse.views.trace.steps import Step, Waiting

Kind = Literal[
    "frame",
    "objects",  # no frame, but objects that must live until the call returns
    "tail",  # nothing
    "plain",  # the call is not compiled
]


@dataclass(frozen=True, slots=True)
class Held:
    """What the loop keeps for one waiting call."""

    kind: Kind
    name: str
    values: list[tuple[str, str | None]]  # None where the run does not show the value
    depth: int  # of the loop's stack, with this on it
    under: "Held | None"  # the next one down that takes room on that stack

    @property
    def takes_room(self) -> bool:
        return self.kind in ("frame", "objects")


def loop_stack(subject: Subject, steps: list[Step]) -> dict[Waiting, Held]:
    cycles = subject.compiled_cycles
    numbers = {member: n for n, cycle in enumerate(cycles) for member in cycle.members}

    @cache
    def calls_of(number: int) -> list[CallSummary]:
        return summary_of(subject, cycles[number]).general.calls

    @cache
    def site(caller: Scope, span: Span, callee: Scope) -> CallSummary | None:
        """The awaited expression may be larger than the call, as `sum(map(f, xs))` is."""
        if caller not in numbers or numbers[caller] != numbers.get(callee):
            return None
        inside = [call for call in calls_of(numbers[caller]) if span.holds(call.span)]
        return max(inside, key=lambda call: call.span.end, default=None)

    found: dict[Waiting, Held] = {}
    for waiting in dict.fromkeys(step.below for step in steps if step.below):
        call = site(waiting.call.function.scope, waiting.todo.span, waiting.callee.scope)
        found[waiting] = _held(waiting, call, found[waiting.below] if waiting.below else None)
    return found


def _held(waiting: Waiting, call: CallSummary | None, below: Held | None) -> Held:
    under = below.under if below and not below.takes_room else below
    depth = under.depth if under else 0
    if call and call.frame:
        values = [
            (saved.words, waiting.variables.get(saved.variable) or waiting.operands.get(saved.span))
            for saved in call.frame.saves
        ]
        return Held("frame", call.frame.name, values, depth + 1, under)
    if call and call.holds:
        values = [(name, waiting.variables.get(name)) for name in call.holds]
        return Held("objects", "holds on to", values, depth + 1, under)
    return Held("tail" if call and call.kind != "segments" else "plain", "", [], depth, under)
