"""A trace as text: a line for each step, with the machine's stack beside it."""

from collections.abc import Iterator

from unrecurse.views.recording import Pushed, Step
from unrecurse.views.report import Line
from unrecurse.views.tracing import Trace

_DEEPEST_INDENT = 12
_WIDEST_EVENT = 56
_WIDEST_REPEATED = 24  # a longer call is spelled out only where it is made
_MOST_FRAMES = 8
_STACK_WIDTH = 60  # frames below the top one are shown while they fit
_STYLES = {"call": "bold", "tail": "bold", "return": "green", "yield": "green", "raise": "red"}


def draw(trace: Trace) -> Iterator[Line]:
    rows = [(_indent(step), describe(step)) for step in trace.steps]
    width = min(_WIDEST_EVENT, max(len(indent + text) for indent, text in rows))
    is_tagged = len({step.frame.kind.name for step in trace.steps if step.frame}) > 1
    yield [(f"step  line  {'':{width}}  stack, with its top on the right", "dim")]
    for number, (step, (indent, text)) in enumerate(zip(trace.steps, rows, strict=True), 1):
        margin = f"{number:4}  {step.line:4}  "
        row: Line = [(margin + indent, "dim"), (text, _STYLES.get(step.event, ""))]
        gap = width - len(indent + text)
        if gap < 0:  # the stack keeps its column
            yield row
            row, gap = [], len(margin) + width
        stack = _stack(step.frame, is_tagged), "cyan" if step.frame else "dim"
        yield [*row, " " * (gap + 2), stack]
    yield []
    yield [(outcome(trace), "bold")]
    native = max(step.activation.depth for step in trace.steps)
    machine = max(step.frame.depth if step.frame else 0 for step in trace.steps)
    yield [f"Greatest depth: {native:,} as written, {machine:,} in the machine."]


def outcome(trace: Trace) -> str:
    if trace.result is None:
        return f"{trace.expression} was cut at {len(trace.steps):,} steps; --max-steps shows more."
    return f"{trace.expression} = {trace.result}"


def describe(step: Step) -> str:
    call = step.activation.text
    if step.event not in ("call", "tail") and len(call) > _WIDEST_REPEATED:
        call = f"{step.activation.callee.name}(...)"
    match step.event:
        case "call" | "tail":
            name = step.activation.callee.accumulator
            carried = f" with {name}={step.activation.carried}" if name else ""
            return f"{'tail ' * (step.event == 'tail')}call {call}{carried}"
        case "resume":
            return f"{call} resumes with {step.value}"
        case "catch":
            return f"{call} has caught it"
    return f"{call} {step.event}s {step.value or 'an exception'}"


def _indent(step: Step) -> str:
    return "| " * min(step.activation.depth - 1, _DEEPEST_INDENT)


def _stack(top: Pushed | None, is_tagged: bool) -> str:
    shown: list[str] = []
    while top and len(shown) < _MOST_FRAMES:
        values = ", ".join(f"{name}={value}" for name, value in top.values.items())
        text = f"[{top.kind.name} {values}".rstrip() if is_tagged or not values else f"[{values}"
        if shown and len(" ".join([*shown, text])) > _STACK_WIDTH:
            break
        shown.append(text + "]")
        top = top.below
    if top:
        shown.append(f"({top.depth:,} more)")
    return " ".join(reversed(shown)) or "empty"
