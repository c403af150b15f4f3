"""What each step, and the run's ending, says. The table and the page use the same words."""

from typing import NamedTuple

from unrecurse.views.text import clipped
from unrecurse.views.trace.recorder import IDLE_LINES
from unrecurse.views.trace.run import MOST_STEPS, PYTHONS_LIMIT, Trace
from unrecurse.views.trace.steps import Call, Cut, Failed, Finished, Step, Stuck, TooDeep

_WIDEST_REPEATED = 24  # a longer call is spelled out only where it is made
_WIDEST_IN_CHAIN = 60


class Value(NamedTuple):
    """Text that a view may shorten."""

    text: str


Sentence = list[str | Value]


def plain(sentence: Sentence, widest_value: int) -> str:
    return "".join(p if isinstance(p, str) else clipped(p.text, widest_value) for p in sentence)


def spelled(call: Call) -> Sentence:
    parts: Sentence = [part for text in call.arguments.values() for part in (", ", Value(text))]
    return [call.function.name + "(", *parts[1:], ")"]


def _recalled(trace: Trace, call: Call) -> Sentence:
    is_short = sum(len(text) + 2 for text in call.arguments.values()) <= _WIDEST_REPEATED
    return spelled(call) if is_short else [trace.labels[call]]


def describe(trace: Trace, step: Step) -> Sentence:
    value = Value(step.value)
    match step.event:
        case "print":
            return ["prints ", Value(step.value.removesuffix("\n") or "an empty line")]
        case "finalise":
            return ["__del__ runs for ", value]
        case "helper" if step.helper:
            verb = "yields" if step.helper.function.scope.is_generator else "returns"
            return [*spelled(step.helper), f" {verb} ", value]
        case "set":
            parts: Sentence = []
            for name in step.changed:
                text = step.variables.get(name)
                parts += (
                    [", ", f"{name} is gone"] if text is None else [", ", f"{name} = ", Value(text)]
                )
            return parts[1:]
    assert step.call
    if step.event == "call":
        is_tail = step.below and trace.held[step.below].kind == "tail"
        return ["tail call " if is_tail else "call ", *spelled(step.call)]
    endings: dict[str, Sentence] = {
        "resume": [f" resumes: {step.value}" if step.value else " resumes"],
        "return": [" returns ", value],
        "end": [" ends, returning None"],
        "yield": [" yields ", value],
        "pause": [" pauses"],
        "wake": [" goes on"],
        "raise": [" raises ", value],
        "receive": [f" gets {step.value} from its call"],
        "reraise": [f" passes on {step.value}"],
        "catch": [f" catches {step.value}"],
    }
    return [*_recalled(trace, step.call), *endings[step.event]]


def headline(trace: Trace) -> Sentence:
    expression, ending = trace.expression, trace.ending
    match ending:
        case Finished(result):
            return [f"{expression} = ", Value(result)]
        case Failed(error):
            return [f"{expression} fails with ", Value(error)]
        case TooDeep(calls):
            return [f"{expression} is {len(calls):,} calls deep, and has not stopped"]
        case Stuck(line):
            return [f"{expression} seems to be in an endless loop, at line {line}"]
        case Cut():
            return [f"{expression} was cut at {len(trace.steps):,} steps"]


def advice(trace: Trace) -> list[str]:
    """The lines that follow the headline."""
    match trace.ending:
        case Failed(step=int(index)):
            step = trace.steps[index]
            source = trace.lines[step.line - 1].strip()
            return [f"It is raised in {_chain(step.stack()[-1:])}, on line {step.line}: {source}"]
        case TooDeep(calls):
            return _on_depth(calls)
        case Stuck():
            return [f"It ran {IDLE_LINES:,} lines without a change to any variable that is shown."]
        case Cut() if len(trace.steps) < MOST_STEPS:
            return ["A larger --max-steps shows more."]
    return []


def _on_depth(calls: list[Call]) -> list[str]:
    last = calls[-1]
    lines = [f"{_chain(calls[:4])} -> ... -> {_chain([last])}"]
    earlier = (call for call in calls[:-1] if call.function is last.function)
    is_whole = not any(text.endswith("...") for text in last.arguments.values())
    if is_whole and any(call.arguments == last.arguments for call in earlier):
        lines.append(f"{_chain([last])} is called again with the same arguments while it runs.")
    where = f"{last.function.name} (line {last.function.lines[0]})"
    lines.append(f"Is a base case missing from {where}, or do the arguments never reach it?")
    lines.append(f"Python gives up at about {PYTHONS_LIMIT:,} calls, with RecursionError.")
    return lines


def _chain(calls: list[Call]) -> str:
    return " -> ".join(plain(spelled(call), _WIDEST_IN_CHAIN // 2) for call in calls)
