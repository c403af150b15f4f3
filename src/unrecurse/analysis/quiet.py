"""Hides the warnings that compiling the user's text gives: Python has shown them already."""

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
    """On this thread only. `catch_warnings` affects all, and two at once may never restore them."""
    # From 3.14 a context may have filters of its own.
    filters: Any = getattr(warnings, "_get_filters", lambda: warnings.filters)()
    entry = "ignore", _OnThisThread(), Warning, None, 0
    filters.insert(0, entry)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):  # another thread has reset them
            filters.remove(entry)
