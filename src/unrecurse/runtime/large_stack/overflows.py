"""Reports the interpreter's own RecursionError briefly, and with what would help."""

from __future__ import annotations

from unrecurse.runtime.large_stack import this_thread
from unrecurse.runtime.runaway import LIKELY_CAUSES, chain_of, innermost, is_runaway

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import TracebackType
    from typing import Any

    Hook = Callable[[type[BaseException], BaseException, TracebackType | None], object]

_INTERPRETERS_WORDS = ("maximum recursion depth exceeded", "Stack overflow")


def explain(error: BaseException) -> None:
    """Change each overflow behind an error that nobody has caught, in the thread that raised it."""
    for link in chain_of(error):
        if type(link) is not RecursionError:
            continue
        if is_runaway(link) or str(link).startswith(_INTERPRETERS_WORDS):
            link.__traceback__ = innermost(link.__traceback__)
            if "max_depth" not in str(link) and "unrecurse" not in str(link):
                link.args = (f"{link}; {_way_out()}",)


def _way_out() -> str:
    if this_thread.is_large:
        return f"{LIKELY_CAUSES}, or allow more with max_depth, as in `unrecurse run --max-depth N`"
    way_out = this_thread.way_out or "call install() before this thread starts, or in it"
    return f"unrecurse could not give this thread a large stack: {way_out}"


def main_hook(hook: Hook) -> Hook:
    def excepthook(
        kind: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        is_own = traceback is getattr(error, "__traceback__", False)
        if is_own:
            explain(error)
        hook(kind, error, error.__traceback__ if is_own else traceback)

    return excepthook


def thread_hook(hook: Callable[[Any], object]) -> Callable[[Any], object]:
    def excepthook(failure: Any) -> None:
        kind, error, _, thread = failure
        if error is not None:
            explain(error)
            failure = type(failure)((kind, error, error.__traceback__, thread))
        hook(failure)

    return excepthook
