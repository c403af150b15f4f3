"""Tells when the stack is crowded, at a small fraction of the cost of looking on every call.

    if next(gauge.calls, True) and crowded(): ...

Each call spends one credit, and the call that finds none looks at the stack and draws more. A
segment fills a third of its room; the rest is for the calls between two looks and for code that
has no checks. After a hop there is no credit, so looks cannot keep falling on leaves while the
spine grows: once the spine is past the edge, the next call on it moves.
"""

from __future__ import annotations

from _thread import _count as other_threads
from _thread import _local
from _weakref import ref
from itertools import cycle, islice, repeat
from sys import _getframe, getrecursionlimit

from unrecurse.runtime.stack_depth import C_CALLS_COUNT, MOST_ROOM, is_past, room_left

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from greenlet import greenlet

    from unrecurse.runtime.budget import Budget
    from unrecurse.runtime.scheduler import Scheduler

    Census = dict[int, int]  # live activations, by the id of their code
    Credits = tuple[tuple[bool, ...], tuple[bool, ...]]  # for calls, and for entries

# The frames that are set aside for each credit.
FRAMES_PER_CALL = 12
FRAMES_PER_ENTRY = 32  # a compiled function first recurses natively, up to 24 levels

# A loop at the edge would hop on every turn, so after this many brief hops the edge gives way.
PATIENCE = 16
LOOKS_WHILE_GIVING_WAY = 8192

NO_CREDIT: Iterator[bool] = iter(())


class Segment:
    """One stretch of a thread's stack. The first is the stack that the thread was born with."""

    credits: Iterator[Credits]
    shallow_credits: Iterator[Credits]
    greenlet: greenlet | None = None
    scheduler: Scheduler | None = None
    census: Census | None = None
    max_depth = 0  # the highest that was asked for on the way here
    budget: Budget | None = None  # shared by all segments but the first
    collection: object = None  # of garbage, that was under way when it began
    outgrown = False  # some call has hopped out of it

    def __init__(self, outer: Segment | None = None, base: int = 0) -> None:
        self.outer = outer
        self.number: int = outer.number + 1 if outer else 0
        self.base = base  # the depth that the interpreter has counted before the first frame
        self.plan()

    def plan(self) -> None:
        self.limit = getrecursionlimit()
        self.room = min(self.limit - self.base, MOST_ROOM)
        self.brief_hops = 0
        self.patience = PATIENCE
        self._set_edge(self.room // 3)

    def replan(self) -> Credits:
        self.plan()
        return next(self.credits)

    def note_brief_hop(self) -> None:
        self.brief_hops += 1
        if self.brief_hops < self.patience:
            return
        # Doubling keeps a short loop on every level from pushing the edge all the way.
        self.brief_hops = 0
        self.patience *= 2
        whole = self.limit - self.base
        used = whole - room_left(whole)
        if self.edge <= used < whole * 7 // 8:
            self.room = min(whole, used + MOST_ROOM)
            self._set_edge(used + min(whole, MOST_ROOM) // 32)
            # The edge goes back after a while, or as soon as the stack is shallow again.
            self.credits = islice(self.credits, LOOKS_WHILE_GIVING_WAY)
            self.shallow_credits = iter(())

    def _set_edge(self, edge: int) -> None:
        self.edge = max(edge, 8)
        self.spare = min(max(self.room - self.edge, 0), MOST_ROOM)
        self.shallow = min(self.room, MOST_ROOM) // 10
        self.shallow_credits = self._credits(self.shallow)
        self.credits = self._credits(self.edge)

    def _credits(self, depth: int) -> Iterator[Credits]:
        frames = min(self.room - depth, MOST_ROOM) * 6 // 7
        calls = (False,) * (frames // FRAMES_PER_CALL - 1)
        entries = (False,) * (frames // FRAMES_PER_ENTRY - 1)
        # Uneven, or threads that take turns could leave all the looks to one of them.
        return cycle([(calls, entries), (calls[1:], entries[1:])])

    def credit_if_not_crowded(self) -> Credits | None:
        credit = next(self.credits, None) or self.replan()
        return None if is_past(self.edge, self.spare) else credit


class Credit:
    __slots__ = ("calls", "entries")

    def __init__(self) -> None:
        self.calls = self.entries = NO_CREDIT


class Gauge(Credit):
    """The credit that checks spend. Checked code holds it as a constant."""

    __slots__ = ()

    def __reduce__(self) -> str:
        return "gauge"


class Stack(Credit):
    """A thread's segments, and its own credit for the times when threads cannot share."""

    __slots__ = ("__weakref__", "alive", "top")

    def __init__(self) -> None:
        super().__init__()
        self.top = Segment()
        self.alive = ref(self, _rivals.discard)
        hash(self.alive)  # `discard` needs the hash, which a dead reference can only remember

    def grant(self, calls: tuple[bool, ...], entries: tuple[bool, ...]) -> None:
        self.calls = iter(calls)
        self.entries = iter(entries)
        if other_threads():
            _rivals.add(self.alive)
        else:
            _rivals.clear()
        if len(_rivals) < 2:
            gauge.calls, gauge.entries = self.calls, self.entries
        else:
            gauge.calls, gauge.entries = _OWN_CALLS, _OWN_ENTRIES


class _ThisThread(_local):
    # Not set in `__init__`, where a finaliser that holds a check could find it missing.
    stack: Stack | None = None


def current_stack() -> Stack:
    if this_thread.stack is None:
        this_thread.stack = Stack()
    return this_thread.stack


def _own(credit: str) -> Iterator[bool]:
    """An iterator, all in C, that spends the credit of whichever thread asks."""
    stacks = map(getattr, repeat(this_thread), repeat("stack"))
    return map(next, map(getattr, stacks, repeat(credit), repeat(NO_CREDIT)))


# Thread-local credit costs three times as much, so it is used only while threads compete.
_rivals: set[ref[Stack]] = set()
gauge = Gauge()
this_thread = _ThisThread()
_OWN_CALLS = _own("calls")
_OWN_ENTRIES = _own("entries")


def crowded() -> bool:
    """Whether the caller should move to a new segment. If not, renew the credit."""
    stack = this_thread.stack or current_stack()
    segment = stack.top
    if segment.limit != getrecursionlimit():
        segment.plan()
    try:
        _getframe(segment.shallow)
    except ValueError:
        calls, entries = next(segment.shallow_credits, None) or segment.replan()
    else:
        if (credit := segment.credit_if_not_crowded()) is None:
            return True
        calls, entries = credit
    if _rivals or other_threads():
        stack.grant(calls, entries)
    else:
        gauge.calls = iter(calls)
        gauge.entries = iter(entries)
    return False


def native_levels() -> int:
    """How many more frames a shallow path may take. At 0 it hands over to its machine."""
    segment = (this_thread.stack or current_stack()).top
    if segment.limit != getrecursionlimit():
        segment.plan()
    try:
        _getframe(segment.edge // 3)
    except ValueError:
        return 0 if C_CALLS_COUNT and crowded() else segment.edge * 2 // 5
    return 0
