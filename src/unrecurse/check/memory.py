"""Keeps the garbage collector from searching syntax trees, which takes an eighth of a run."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from unrecurse.check.opened import Opened


@contextmanager
def no_collections() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def discard(files: Iterable[Opened]) -> None:
    """Break the large reference cycles, so that reference counts free the trees."""
    for file in files:
        summariser = file.summariser
        holders = (file.module, summariser.flow, summariser.graph, summariser, file)
        for holder in (*file.module.scopes, *holders):
            vars(holder).clear()
    gc.collect(0)
