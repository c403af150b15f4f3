"""Tells whether this code was called by the garbage collector, as a finaliser is.

The collector calls each of its callbacks with a phase and a dict of details. Ours are methods
written in C, which only store the two: one in Python would swallow a Ctrl-C during a collection.
"""

from __future__ import annotations

import gc

from unrecurse.runtime.gauge import this_thread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_by_phase: dict[str, object] = {}  # the latest phase comes last
_unregistered: list[Callable[..., object]]
_unregistered = [_by_phase.pop, _by_phase.__setitem__, this_thread.__setattr__]


def current_collection() -> object:
    """An object that stands for the collection, or None. Watching begins with the first call."""
    if _unregistered:
        gc.callbacks += _unregistered
        _unregistered.clear()
    details = getattr(this_thread, "start", None)
    if details is _by_phase.get("start") and list(_by_phase)[-1:] == ["start"]:
        return details
    return None
