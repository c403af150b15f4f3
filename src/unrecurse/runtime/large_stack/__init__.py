"""Depth for the whole process: large C stacks, and the interpreter's counters lifted to match.

Importing this package costs nothing. `process.enlarge` does the work.
"""

from _thread import _local


class _ThisThread(_local):
    is_large = False  # whether the stack is so large that segments would add nothing
    way_out: str | None = None  # if it is not, what would help


this_thread = _ThisThread()
is_everywhere = False  # whether the installing thread and all later ones have a large stack
