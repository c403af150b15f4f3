"""Compiles the user's text without its warnings, which are for its own runs."""

import contextlib
import warnings
from _thread import get_ident
from collections.abc import Iterator
from typing import Any


class _OnThisThread:
    """Stands for the message pattern of a warnings filter."""

    def __init__(self) -> None:
        self.thread = get_ident()

    def match(self, _message: str) -> bool:
        return get_ident() == self.thread


@contextlib.contextmanager
def without_warnings() -> Iterator[None]:
    """`catch_warnings` would hide those of other threads, and two at once can do so for good."""
    # From 3.14 a context may have filters of its own.
    filters: Any = getattr(warnings, "_get_filters", lambda: warnings.filters)()
    entry = "ignore", _OnThisThread(), Warning, None, 0
    filters.insert(0, entry)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):  # another thread has reset them
            filters.remove(entry)
