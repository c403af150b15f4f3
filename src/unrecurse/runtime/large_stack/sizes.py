"""How deep a thread may go and how large a stack that takes, within the system's limits."""

from __future__ import annotations

import os
import sys

from unrecurse.runtime import memory
from unrecurse.runtime.large_stack import c_stack
from unrecurse.runtime.large_stack.thread_state import COMPARES_ADDRESSES, HAS_ONE_COUNTER

MIB = 1 << 20
DEFAULT_LEVELS = 2_000_000
SPARE_LEVELS = 100  # for the frames that lead to a recursion, and those that it calls
USUAL_C_CALLS = 10_000
MOST_LEVELS = 1 << 30  # the counters are C ints

# The costliest level, through `list.sort`, takes 5 KB of stack. It counts as one call on 3.11,
# and as two on 3.12 and 3.13. Most levels through C take under 1 KB, and count as up to five.
BYTES_PER_LEVEL = 6 << 10
BYTES_PER_CALL = BYTES_PER_LEVEL if HAS_ONE_COUNTER else BYTES_PER_LEVEL // 2
COUNTED_PER_LEVEL = 5
CALLS_PER_LEVEL = 1 if HAS_ONE_COUNTER else COUNTED_PER_LEVEL
# Where nothing counts the calls, a runaway inside C fills the whole stack.
UNCOUNTED_STACK = 1152 * MIB
# A level and its traceback entry take 300 bytes or more. They get under half of a tight limit.
ROOM_PER_LEVEL = 1024
TIGHT_ROOM = 2048 * MIB


class Sizes:
    """`stack` bytes would hold `levels` and `c_calls`. The limits may allow a thread less."""

    def __init__(self, max_depth: int | None) -> None:
        addresses = _address_space_left()
        self._is_limited = addresses < memory.UNLIMITED
        if sys.platform == "linux":  # its stacks lie at the top, which may be as low as 512 GB
            addresses = min(addresses, c_stack.bounds().stop or addresses)
        container = memory.container_limit()
        room = min(addresses, container)
        self.is_tight = room < TIGHT_ROOM
        wanted = max_depth or min(DEFAULT_LEVELS, room // ROOM_PER_LEVEL)
        self.levels = min(wanted, MOST_LEVELS) + SPARE_LEVELS
        self.c_calls = self.levels
        if max_depth:
            self.c_calls = max(self.levels, min(self.levels * CALLS_PER_LEVEL, DEFAULT_LEVELS))
        if not HAS_ONE_COUNTER:
            self.c_calls += USUAL_C_CALLS  # so that a low `max_depth` takes none of them away
        if not COMPARES_ADDRESSES:
            self.stack = self.c_calls * BYTES_PER_CALL
        elif max_depth:
            self.stack = self.levels * BYTES_PER_LEVEL
        else:
            self.stack = min(UNCOUNTED_STACK, container // 2)
        # Linux refuses to fork a process with one mapping larger than the machine's memory.
        most = min(self.stack + MIB, _physical_memory() * 7 // 8)
        self.first_stack = min(most, addresses // 8)
        self._most, self._addresses = most, addresses

    def thread_stack(self, others: int) -> int:
        """Where addresses are scarce the first few threads get a share, and thousands still fit."""
        share = max(self._addresses // 4096, self._addresses // (32 * (others + 1) ** 2))
        return min(self._most, share) // MIB * MIB

    def has_room_for(self, stack_size: int) -> bool:
        """Under a limit, the program may have used up the addresses that were left at first."""
        return not self._is_limited or c_stack.would_fit(stack_size)

    @property
    def all_threads_are_large(self) -> bool:
        return self.is_large(self.thread_stack(others=500))

    def is_large(self, size: int) -> bool:
        """Whether such a stack takes a program about as deep as segments would."""
        return size >= self.stack // 4


def _address_space_left() -> int:
    left = memory.address_space_limit()
    if left < memory.UNLIMITED:
        left -= memory.in_use()[0]
    if memory.read_text(f"{memory.PROC}/sys/vm/overcommit_memory").strip() == "2":
        # Untouched pages count too, against a limit that all processes share.
        lines = map(str.split, memory.read_text(f"{memory.PROC}/meminfo").splitlines())
        kib = {words[0]: int(words[1]) for words in lines}
        left = min(left, (kib["CommitLimit:"] - kib["Committed_AS:"]) << 10)
    return max(left, 0)


def _physical_memory() -> int:
    if sys.platform == "win32":
        return 0  # it commits the whole of a thread's stack at once, so none is enlarged
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
