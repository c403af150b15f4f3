"""The summaries of a file's cycles, as text and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict

from unrecurse.views.explain.summary import CallSummary, CycleSummary, FrameSummary, MachineSummary
from unrecurse.views.text import Line

_STACKS = {
    "none": "none",
    "counter": "a counter",
    "values": "a list of values",
    "tagged": "tagged frames",
    "generators": "a list of suspended generators",
    "native": "the interpreter's own, which @unrecurse continues in segments",
}
_STYLES = {
    "tail": "green",
    "accumulated": "green",
    "stacked": "yellow",
    "guarded": "cyan",
    "segments": "red",
}


def as_json(summaries: list[CycleSummary]) -> dict[str, object]:
    return {"cycles": [*map(_cycle_as_json, summaries)]}


def _cycle_as_json(cycle: CycleSummary) -> dict[str, object]:
    variant = cycle.special and {"guard": cycle.guard, **_machine_as_json(cycle.special)}
    head = {"functions": cycle.functions, "line": cycle.line}
    return {**head, **_machine_as_json(cycle.general), "variant": variant}


def _machine_as_json(machine: MachineSummary) -> dict[str, object]:
    keys = "line", "column", "call", "kind", "reason"
    calls = [{key: getattr(call, key) for key in keys} for call in machine.calls]
    frames = [*map(asdict, machine.frames)]
    return {
        "calls": calls,
        "frames": frames,
        "stack": machine.stack,
        "keep_alive": machine.keep_alive,
    }


def as_text(path: str, summaries: list[CycleSummary]) -> Iterator[Line]:
    for index, cycle in enumerate(summaries):
        if index:
            yield []
        yield [(f"{path}:{cycle.line}", "bold"), ": ", (", ".join(cycle.functions), "bold")]
        yield from _machine(cycle.general, cycle.general.calls, "  ")
        if cycle.special:
            yield ["  ", ("faster variant", "bold"), f", when {cycle.guard}:"]
            kinds = {(call.line, call.column, call.kind) for call in cycle.general.calls}
            changed = [c for c in cycle.special.calls if (c.line, c.column, c.kind) not in kinds]
            yield from _machine(cycle.special, changed, "    ")


def _machine(machine: MachineSummary, calls: list[CallSummary], margin: str) -> Iterator[Line]:
    for call in calls:
        kind = call.kind, _STYLES[call.kind]
        yield [margin, (f"line {call.line}", "dim"), f": {call.call}: ", kind, f" ({call.reason})"]
    for frame in machine.frames:
        yield [margin, (f"frame {frame.name}", "dim"), f": {_contents(frame)}"]
    beside = ", and a keep-alive list" if machine.keep_alive else ""
    yield [margin, ("stack", "dim"), f": {_STACKS[machine.stack]}{beside}"]


def _contents(frame: FrameSummary) -> str:
    text = f"waits for {frame.call}, saves {', '.join(frame.saves) or 'nothing'}"
    return f"{text}; keeps {', '.join(frame.keeps)} alive" if frame.keeps else text
