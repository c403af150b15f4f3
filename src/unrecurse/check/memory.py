"""Keeps the garbage collector from searching, again and again, trees that are still in use."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def one_collection() -> Iterator[None]:
    """Collect only at the end, and only among the objects made inside the block."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.collect(0)
        if was_enabled:
            gc.enable()
