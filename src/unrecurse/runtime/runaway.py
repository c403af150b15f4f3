"""The RecursionError that ends a runaway: what it says, and its short traceback."""

from __future__ import annotations

import sys

from unrecurse.runtime.portable.tracebacks import trim

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType

FRAMES_SHOWN = 12
MARK = "_unrecurse_runaway"

LIKELY_CAUSES = "look for a missing base case or cyclic data"


def out_of_levels(limit: int) -> RecursionError:
    return _runaway(f"more than max_depth={limit} levels", "allow more with a higher max_depth")


def out_of_memory(depth: int, taken: int, is_system_limit: bool) -> RecursionError:
    cause = f"about {depth} levels have taken {taken >> 20} MiB"
    if is_system_limit:
        cause += ", half of what the process's memory limit left"
        return _runaway(cause, "raise that limit, which max_depth does not lift")
    return _runaway(cause, "allow more memory by giving a max_depth")


def out_of_handlers(limit: int) -> RecursionError:
    cause = f"more than {limit} exceptions are being handled, each inside the one before"
    return _runaway(cause, "allow more by giving a max_depth")


def _runaway(cause: str, way_out: str) -> RecursionError:
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = _print_shortened
    error = RecursionError(
        f"maximum recursion depth exceeded: {cause}; {LIKELY_CAUSES}, or {way_out}"
    )
    setattr(error, MARK, True)
    return error


def is_runaway(error: BaseException) -> bool:
    return type(error) is RecursionError and hasattr(error, MARK)


def shorten(error: BaseException) -> None:
    """Keep only the innermost frames of a runaway's traceback, which would fill the memory too."""
    if is_runaway(error):
        trim(error, FRAMES_SHOWN)


def chain_of(error: BaseException) -> list[BaseException]:
    """The error and all that led to it. Libraries often wrap a RecursionError in their own."""
    chain, seen = [error], {id(error)}
    for link in chain:
        members = link.exceptions if isinstance(link, BaseExceptionGroup) else ()
        for other in (link.__cause__, link.__context__, *members):
            if other is not None and id(other) not in seen:
                seen.add(id(other))
                chain.append(other)
    return chain


def _print_shortened(
    kind: type[BaseException], error: BaseException, traceback: TracebackType | None
) -> None:
    # The error may have passed many frames since our own code last saw it.
    shorten(error)
    sys.__excepthook__(kind, error, error.__traceback__ if is_runaway(error) else traceback)
