"""A trace as a table: a row for each step, with the loop's stack wherever that changes."""

from collections.abc import Iterator

from unrecurse.views.text import Line, clipped
from unrecurse.views.trace.loop_stack import Held
from unrecurse.views.trace.run import Trace
from unrecurse.views.trace.steps import Finished, Step, TooDeep
from unrecurse.views.trace.values import LONGEST
from unrecurse.views.trace.wording import advice, describe, headline, plain

_DEEPEST_INDENT = 12
_WIDEST_VALUE = 100
_WIDEST_EVENT = 52
_WIDEST_TODO = 34
_WIDEST_SAVED = 24
_STACK_WIDTH = 44  # frames below the top one are shown while they fit
_TODO_TITLE = "left for the caller"
_STYLES = {
    "call": "bold",
    "return": "green",
    "end": "green",
    "yield": "green",
    "print": "magenta",
    "raise": "bold red",
    "receive": "red",
    "reraise": "red",
}


def draw(trace: Trace) -> Iterator[Line]:
    if not isinstance(trace.ending, TooDeep):  # a thousand similar rows would hide the cause
        yield from _table(trace)
        yield []
    yield from conclusion(trace)
    if isinstance(trace.ending, Finished):
        depths = f"Greatest depth: {max(step.depth for step in trace.steps):,} as written"
        if _has_loop(trace):
            depths += f", {max(held.depth for held in trace.held.values()):,} in the loop's stack"
        yield [depths + "."]


def conclusion(trace: Trace) -> Iterator[Line]:
    yield [(plain(headline(trace), LONGEST), "bold")]
    for line in advice(trace):
        yield [line]


def _has_loop(trace: Trace) -> bool:
    return any(held.kind != "plain" for held in trace.held.values())


def _table(trace: Trace) -> Iterator[Line]:
    steps = trace.steps
    events = [(_indent(step), plain(describe(trace, step), _WIDEST_VALUE)) for step in steps]
    todos = [_todo(step) for step in steps]
    stacks = _stacks(trace) if _has_loop(trace) else [""] * len(steps)
    # A row with no todo may reach into that column.
    todo_width = max(len(_TODO_TITLE), *map(len, todos))
    widths = [
        len(indent + text) - (0 if todo else todo_width + 2)
        for (indent, text), todo, stack in zip(events, todos, stacks, strict=True)
        if todo or stack
    ]
    width = max(0, min(_WIDEST_EVENT, max(widths, default=0)))
    titles = f"{_TODO_TITLE if any(todos) else '':{todo_width}}  "
    titles += "the loop's stack" * any(stacks)
    yield [(f"step  line  {'':{width}}  {titles}".rstrip(), "dim")]
    rows = zip(steps, events, todos, stacks, strict=True)
    for number, (step, (indent, text), todo, stack) in enumerate(rows, 1):
        margin = f"{number:4}  {step.line or '':4}  "
        row: list[str | tuple[str, str]] = [
            (margin + indent, "dim"),
            (text, _STYLES.get(step.event, "")),
        ]
        used = len(margin + indent + text)
        todo_column = len(margin) + width + 2
        cells = (todo_column, todo, "yellow"), (todo_column + todo_width + 2, stack, "cyan")
        for column, cell, style in cells:
            if cell and used > column - 2:  # the column keeps its place
                yield row
                row, used = [], 0
            if cell:
                row += " " * (column - used), (cell, style)
                used = column + len(cell)
        yield row


def _indent(step: Step) -> str:
    return "| " * min(step.depth - 1, _DEEPEST_INDENT)


def _todo(step: Step) -> str:
    if step.event != "call" or not step.below:
        return ""
    todo = step.below.todo
    text = f"{todo.lead} line {todo.line}" if todo.lead else step.below.left
    return clipped(text or "nothing", _WIDEST_TODO)


def _stacks(trace: Trace) -> list[str]:
    """For each step the loop's stack, or nothing if it is as it was."""
    is_named = len({held.name for held in trace.held.values() if held.takes_room}) > 1
    found: list[str] = []
    previous = None
    for step in trace.steps:
        top = trace.held[step.below] if step.below else None
        top = top.under if top and not top.takes_room else top
        found.append(_stack(top, is_named) if top is not previous or not found else "")
        previous = top
    return found


def _stack(top: Held | None, is_named: bool) -> str:
    shown: list[str] = []
    while top:
        values = ", ".join(
            words if value is None else f"{words}={clipped(value, _WIDEST_SAVED)}"
            for words, value in top.values
        )
        needs_name = is_named or not values or top.kind == "objects"
        text = "[" + f"{top.name * needs_name} {values}".strip() + "]"
        if shown and len(" ".join([*shown, text])) > _STACK_WIDTH:
            shown.append(f"({top.depth:,} more)")
            break
        shown.append(text)
        top = top.under
    return " ".join(reversed(shown)) or "empty"
