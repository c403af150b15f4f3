"""Tells whether the garbage collector is at work further up this thread's stack.

The callbacks are all in C. One in Python would swallow a Ctrl-C that came during a collection.
"""

import gc
from _thread import _local

_by_phase: dict[str, object] = {}  # the latest phase comes last
_in_this_thread = _local()

gc.callbacks += _by_phase.pop, _by_phase.__setitem__, _in_this_thread.__setattr__


def current_collection() -> object:
    """An object that stands for the collection, or None if there is none."""
    details = getattr(_in_this_thread, "start", None)
    if details is _by_phase.get("start") and list(_by_phase)[-1:] == ["start"]:
        return details
    return None
