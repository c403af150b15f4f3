"""Frees syntax trees while the garbage collector is off."""

import gc
from collections.abc import Iterable

from unrecurse.check.opened import Opened


def discard(files: Iterable[Opened]) -> None:
    """Break the large reference cycles, so that reference counts free the trees."""
    for file in files:
        summariser = file.summariser
        holders = (file.module, summariser.flow, summariser.graph, summariser, file)
        for holder in (*file.module.scopes, *holders):
            vars(holder).clear()
    gc.collect(0)
