"""Keeps the garbage collector from searching syntax trees, which takes an eighth of a run."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from unrecurse.analysis.project.summarise import Summariser


@contextmanager
def no_collections() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def discard(files: Iterable[Summariser]) -> None:
    """Break the large reference cycles, so that reference counts free the trees."""
    for file in files:
        for holder in (*file.module.scopes, file.module, file.flow, file.graph, file):
            vars(holder).clear()
    gc.collect(0)
