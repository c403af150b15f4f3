"""The room on the C stack is measured from the real stack pointer."""

import platform

import pytest

from unrecurse.runtime.large_stack.c_room import CRoom
from unrecurse.runtime.large_stack.thread_state import ThreadState


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc tells")
def test_the_room_shrinks_with_each_level_through_c():
    room, levels = CRoom(ThreadState()), []

    def descend(depth):
        assert room.is_ample()
        levels.append(room.levels_to_lend())
        if depth:
            sorted([depth - 1], key=descend)

    # Other registers point into the stack too, but not on every call.
    for _ in range(50):
        levels.clear()
        descend(80)
        every_tenth = levels[::10]
        assert every_tenth == sorted(set(every_tenth), reverse=True)
