"""A trace as one web page that needs no other file."""

import html
import json
from importlib.resources import files
from string import Template
from typing import Generic, TypeVar

from unrecurse.views.trace.run import Trace
from unrecurse.views.trace.steps import Call, Failed, Step, Variables, Waiting
from unrecurse.views.trace.wording import Sentence, advice, describe, headline, spelled

Item = TypeVar("Item")

_SCRIPTS = ("common.js", "panels.js", "tree.js", "player.js")


def as_page(trace: Trace) -> str:
    # With no `<` in it, nothing in the data can end its element.
    data = json.dumps(_Data(trace).whole(), separators=(",", ":")).replace("<", "\\u003c")
    return Template(_asset("trace.html")).substitute(
        title=html.escape(trace.expression),
        style=_asset("trace.css"),
        script="\n".join(map(_asset, _SCRIPTS)),
        data=data,
    )


def _asset(name: str) -> str:
    return (files("unrecurse.views.trace") / "assets" / name).read_text(encoding="utf-8")


class _Table(Generic[Item]):
    """Gives each distinct item a number, so that the page holds it once. None is -1."""

    def __init__(self) -> None:
        self.numbers: dict[Item, int] = {}

    def __call__(self, item: Item | None) -> int:
        return -1 if item is None else self.numbers.setdefault(item, len(self.numbers))


class _Data:
    """What `common.js` reads. Everything refers to texts, calls and so on by number."""

    def __init__(self, trace: Trace):
        self._trace = trace
        self._text = _Table[str]()
        self._call = _Table[Call]()
        self._waiting = _Table[Waiting]()
        self._pairs = _Table[tuple[tuple[int, int], ...]]()

    def whole(self) -> dict[str, object]:
        trace, ending = self._trace, self._trace.ending
        steps = [*map(self._step, trace.steps)]
        calls = list(self._call.numbers)
        helpers = [step.helper for step in trace.steps if step.helper]
        functions = {call.function for call in (*calls, *helpers)}
        lines = sorted({line for function in functions for line in function.lines})
        data = {
            "path": trace.path,
            "ending": type(ending).__name__.lower(),
            "headline": self._sentence(headline(trace)),
            "advice": advice(trace),
            "firstStep": (ending.step or 0) if isinstance(ending, Failed) else 0,
            "source": [(line, trace.lines[line - 1]) for line in lines],
            "steps": steps,
            "calls": [*map(self._call_row, calls)],
            "waiting": [*map(self._waiting_row, self._waiting.numbers)],
        }
        return {**data, "pairs": list(self._pairs.numbers), "texts": list(self._text.numbers)}

    def _sentence(self, sentence: Sentence) -> list[int]:
        """A value, which the page may fold, has the complement of its number."""
        return [self._text(p) if isinstance(p, str) else ~self._text(p.text) for p in sentence]

    def _variables(self, variables: Variables) -> int:
        return self._pairs(tuple((self._text(n), self._text(v)) for n, v in variables.items()))

    def _step(self, step: Step) -> list[object]:
        return [
            self._text(step.event),
            step.line,
            self._call(step.call),
            self._waiting(step.below),
            self._variables(step.variables),
            self._sentence(describe(self._trace, step)),
            self._text(step.value if step.event == "print" else None),
        ]

    def _call_row(self, call: Call) -> list[object]:
        return [
            self._sentence(spelled(call)),
            self._text(self._trace.labels[call]),
            (call.function.lines[0], call.function.lines[-1]),
            self._call(call.parent),
            call.start,
            call.end,
            self._text(call.result),
            self._text(call.error),
        ]

    def _waiting_row(self, waiting: Waiting) -> list[object]:
        held, todo = self._trace.held[waiting], waiting.todo
        return [
            self._call(waiting.call),
            waiting.line,
            self._waiting(waiting.below),
            waiting.depth,
            self._text(f"{todo.lead} line {todo.line}" if todo.lead else ""),
            self._text(waiting.left),
            self._variables(waiting.variables),
            self._text(held.kind),
            self._text(held.name),
            self._pairs(tuple((self._text(n), self._text(v)) for n, v in held.values)),
            held.depth,
        ]
