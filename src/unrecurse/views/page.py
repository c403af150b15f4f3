"""A trace as one web page that needs no other file."""

import html
import json
from importlib.resources import files
from string import Template

from unrecurse.views.recording import Activation, Pushed
from unrecurse.views.terminal import describe, outcome
from unrecurse.views.tracing import Trace


def as_page(trace: Trace) -> str:
    # With no `<` in it, nothing in the data can end its element.
    data = json.dumps(_data(trace), separators=(",", ":")).replace("<", "\\u003c")
    return Template(_asset("trace.html")).substitute(
        title=html.escape(trace.expression),
        style=_asset("trace.css"),
        script=_asset("trace.js"),
        data=data,
    )


def _asset(name: str) -> str:
    return (files("unrecurse.views") / "assets" / name).read_text(encoding="utf-8")


def _data(trace: Trace) -> dict[str, object]:
    """Calls and frames refer to one another by index, parents first."""
    calls: dict[Activation | None, int] = {None: -1}
    frames: dict[Pushed | None, int] = {None: -1}
    for step in trace.steps:
        calls.setdefault(step.activation, len(calls) - 1)
        frames.setdefault(step.frame, len(frames) - 1)
    shown = sorted({line for call in calls if call for line in call.callee.lines})
    return {
        "path": trace.path,
        "outcome": outcome(trace),
        "isCut": trace.result is None,
        "source": [(line, trace.lines[line - 1]) for line in shown],
        "calls": [_call(call, calls[call.parent]) for call in calls if call],
        "frames": [_frame(frame, frames[frame.below]) for frame in frames if frame],
        "steps": [
            {
                "event": step.event,
                "line": step.line,
                "call": calls[step.activation],
                "frame": frames[step.frame],
                "text": describe(step),
            }
            for step in trace.steps
        ],
    }


def _call(call: Activation, parent: int) -> dict[str, object]:
    return {
        "name": call.callee.name,
        "text": call.text,
        "values": list(zip(call.callee.params, call.arguments, strict=True)),
        "below": parent,
        "depth": call.depth,
        "isTail": call.is_tail,
        "start": call.start,
        "end": call.end,
        "result": call.result,
    }


def _frame(frame: Pushed, below: int) -> dict[str, object]:
    return {
        "name": frame.kind.name,
        "waitsFor": frame.kind.call,
        "values": list(frame.values.items()),
        "below": below,
        "depth": frame.depth,
    }
