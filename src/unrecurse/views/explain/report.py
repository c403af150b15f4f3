"""The summary of a cycle, as text and as JSON."""

from collections.abc import Iterable, Iterator

from unrecurse.views.explain.frames import FrameKind
from unrecurse.views.explain.summary import PYTHONS_OWN, CallSummary, CycleSummary, MachineSummary
from unrecurse.views.text import Line, listed

_STACKS = {
    "none": "none, since every call is a jump",
    "counter": "only a count of the calls that are waiting",
    "values": "a list with one kind of frame",
    "generators": "a list of paused generators",
    PYTHONS_OWN: "Python's own; when that is full, @unrecurse continues on a new one",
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
    calls = [
        {"line": c.line, "column": c.column, "call": c.call, "kind": c.kind, "reason": c.reason}
        for c in machine.calls
    ]
    frames = [
        {"name": f.name, "line": f.line, "call": f.call, "saves": _saves(f), "keeps": f.keeps}
        for f in machine.frames
    ]
    return {
        "calls": calls,
        "frames": frames,
        "stack": machine.stack,
        "keep_alive": machine.keep_alive,
    }


def _saves(frame: FrameKind) -> list[str]:
    return [saved.words for saved in frame.saves]


def as_text(path: str, cycle: CycleSummary) -> Iterator[Line]:
    general = cycle.general
    yield [(f"{path}:{cycle.line}", "bold"), ": ", (", ".join(cycle.functions), "bold")]
    yield from (_call(call, "  ") for call in general.calls)
    for frame in general.frames:
        yield ["  frame ", (frame.name, "cyan"), f" waits for {frame.call}{_contents(frame)}"]
    yield [f"  stack: {_stack(general)}"]
    if cycle.special and (faster := [c for c in cycle.special.calls if c.kind == "accumulated"]):
        yield [
            f"  @unrecurse and --style fast do better{f', if {cycle.guard}' * bool(cycle.guard)}:"
        ]
        yield from (_call(call, "    ") for call in faster)
    yield from ([f"  {note}"] for note in cycle.notes)


def _call(call: CallSummary, margin: str) -> Line:
    return [
        margin,
        (f"line {call.line}", "dim"),
        f": {call.call}: ",
        (call.reason, _STYLES[call.kind]),
    ]


def _contents(frame: FrameKind) -> str:
    text = f" and saves {', '.join(_saves(frame)) or 'nothing'}"
    if frame.keeps:
        text += f"; it holds on to {_named(frame.keeps)} until the call returns, as Python would"
    return text


def _named(variables: Iterable[str]) -> str:
    return listed(f"`{name}`" for name in dict.fromkeys(variables))


def _stack(machine: MachineSummary) -> str:
    held = _named(name for call in machine.calls for name in call.holds)
    kinds = _STACKS.get(machine.stack, f"a list with {len(machine.frames)} kinds of frame")
    if not held:
        return kinds
    holding = f"holds on to {held} until the call returns, as Python would"
    return f"{kinds}; it also {holding}" if machine.frames else f"a list that only {holding}"
