"""Reports the interpreter's own RecursionError briefly, and with what would help."""

from __future__ import annotations

from itertools import islice

from unrecurse.runtime.large_stack import this_thread
from unrecurse.runtime.portable.tracebacks import trim
from unrecurse.runtime.runaway import FRAMES_SHOWN, LIKELY_CAUSES, chain_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import TracebackType
    from typing import Any

    Hook = Callable[[type[BaseException], BaseException, TracebackType | None], None]

LONG = 300
LONGEST_WAY_IN = 100
_INTERPRETERS_WORDS = ("maximum recursion depth exceeded", "Stack overflow")


def explain(error: BaseException) -> None:
    """Prepare an error, and all that led to it, to be reported."""
    for link in chain_of(error):
        explain_one(link)


def explain_one(error: object) -> None:
    if type(error) is not RecursionError:
        return
    _cut_out_middle(error)
    text = str(error)
    if text.startswith(_INTERPRETERS_WORDS) and "max_depth" not in text and "unrecurse" not in text:
        error.args = (f"{text}; {_way_out()}",)


def _cut_out_middle(error: RecursionError) -> None:
    """Of a long traceback, keep the way into the cycle and the innermost frames.

    The entries are changed in place, since the reader may already hold the first.
    """
    entries = list(islice(_entries(error.__traceback__), LONG))
    if len(entries) < LONG:
        return
    trim(error, FRAMES_SHOWN)
    last, error.__traceback__ = error.__traceback__, entries[0]
    cycle = {entry.tb_frame.f_code for entry in _entries(last)}
    way_in = entries[:LONGEST_WAY_IN]
    entrance = next((each for each in way_in if each.tb_frame.f_code in cycle), way_in[-1])
    entrance.tb_next = last


def _entries(entry: TracebackType | None) -> Iterator[TracebackType]:
    while entry is not None:
        yield entry
        entry = entry.tb_next


def _way_out() -> str:
    if this_thread.is_large:
        return f"{LIKELY_CAUSES}, or allow more with max_depth, as in `unrecurse run --max-depth N`"
    way_out = this_thread.way_out or "call install() before this thread starts, or in it"
    return f"unrecurse could not give this thread a large stack: {way_out}"


def main_hook(hook: Hook) -> Hook:
    def excepthook(
        kind: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        if isinstance(error, BaseException):  # a program may call the hook with anything
            explain(error)
        hook(kind, error, traceback)

    return excepthook


def thread_hook(hook: Callable[[Any], object]) -> Callable[[Any], object]:
    def excepthook(failure: Any) -> None:
        if failure.exc_value is not None:
            explain(failure.exc_value)
        hook(failure)

    return excepthook
