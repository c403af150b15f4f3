"""Tells when the stack is crowded, at a small fraction of the cost of looking on every call.

`gauge.calls` is an iterator of credits. Each depth check spends one, and the check that finds none
calls `crowded`, which looks at the stack and draws more.

A segment is crowded past its *edge*, a third of its room. The rest is for the calls between two
looks, and for code that has no checks. A crowded stack gets no credit, so every check looks until
the recursion has moved elsewhere. Otherwise the looks could all fall on leaves.
"""

from __future__ import annotations

from _thread import _count as other_threads
from _thread import _local
from _weakref import ref
from itertools import cycle, islice, repeat
from sys import _getframe, getrecursionlimit, is_finalizing, maxsize

from unrecurse.runtime.stack_depth import C_CALLS_COUNT, MOST_ROOM, is_past, room_left

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from greenlet import greenlet

    from unrecurse.runtime.budget import Budget
    from unrecurse.runtime.scheduler import Scheduler

    Census = dict[int, int]  # live activations, by the id of their code
    Credit = tuple[()]  # empty, so that `for () in ...` spends one and needs no variable

FRAMES_PER_CREDIT = 12  # how many frames may lie between one check and the next

# A loop at the edge would hop on every turn, so after this many brief hops the edge gives way.
PATIENCE = 16
LOOKS_WHILE_GIVING_WAY = 8192

# On a deeper stack counting frames takes up to 4 µs, and reading the interpreter's own
# counter far less. That needs `ctypes`, whose import is repaid only after about this many looks.
LOOKS_BEFORE_READING_THE_COUNTER = 300

NO_CREDIT: Iterator[Credit] = iter(())
_NO_COUNTER = (maxsize,)  # reads as that of a large stack, which tells nothing of the depth


class Segment:
    """One stretch of a thread's stack. The first is the stack that the thread was born with."""

    credits: Iterator[tuple[Credit, ...]]  # what each look may draw
    shallow_credits: Iterator[tuple[Credit, ...]]  # the same, on a nearly empty stack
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
        self.has_made_room = False
        self._set_edge(self.room // 3)

    def replan(self) -> tuple[Credit, ...]:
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
            self._give_way(used + min(whole, MOST_ROOM) // 32)

    def make_room(self) -> bool:
        """Move the edge up, so that a machine and what it calls can run here. False if full."""
        for edge in (self.room // 2, self.room * 5 // 8):
            if edge > self.edge and not self._is_past(edge - self.room // 16):
                self._give_way(edge)
                self.has_made_room = True
                return True
        return False

    def _give_way(self, edge: int) -> None:
        """The edge goes back after a while, or as soon as the stack is shallow again."""
        self._set_edge(edge)
        self.credits = islice(self.credits, LOOKS_WHILE_GIVING_WAY)
        self.shallow_credits = iter(())

    def _set_edge(self, edge: int) -> None:
        self.edge = max(edge, 8)
        self.shallow = min(self.room, MOST_ROOM) // 10
        self.shallow_credits = self._credits(self.shallow)
        self.credits = self._credits(self.edge)

    def _credits(self, depth: int) -> Iterator[tuple[Credit, ...]]:
        frames = min(self.room - depth, MOST_ROOM) * 6 // 7
        credit = ((),) * (frames // FRAMES_PER_CREDIT - 1)
        # Uneven, or threads that take turns could leave all the looks to one of them.
        return cycle((credit, credit[1:]))

    def _is_past(self, edge: int) -> bool:
        left = current_stack().calls_left[0]
        if left <= self.limit:
            return self.limit - left - self.base > edge
        return is_past(edge, min(max(self.room - edge, 0), MOST_ROOM))

    def credit_if_not_crowded(self) -> tuple[Credit, ...] | None:
        # Well below the first edge, or a recursion that hovers there would hand over all the time.
        if self.has_made_room and not self._is_past(self.room // 5):
            return self.replan()
        credit = next(self.credits, None) or self.replan()
        return None if self._is_past(self.edge) else credit


class Gauge:
    """The credit that checks spend. Checked code holds it as a constant."""

    __slots__ = ("calls", "owner")

    def __init__(self) -> None:
        self.calls = NO_CREDIT
        self.owner: ref[Stack] | None = None  # whose credit it is, while no threads compete

    def __reduce__(self) -> str:
        return "gauge"


class Stack:
    """A thread's segments, and its own credit for the times when threads compete."""

    __slots__ = ("__weakref__", "alive", "calls", "calls_left", "slow_looks", "top")

    def __init__(self) -> None:
        self.calls = NO_CREDIT
        self.calls_left: Sequence[int] = _NO_COUNTER
        self.slow_looks = 0
        self.top = Segment()
        self.alive = ref(self, _rivals.discard)
        hash(self.alive)  # `discard` needs the hash, which a dead reference can only remember

    def is_shallow(self) -> bool:
        """By counting frames."""
        try:
            _getframe(self.top.shallow)
        except ValueError:
            return True
        self.slow_looks += 1
        if self.slow_looks == LOOKS_BEFORE_READING_THE_COUNTER and not is_finalizing():
            self._find_counter()
        return False

    def _find_counter(self) -> None:
        try:
            from unrecurse.runtime.large_stack.thread_state import ThreadState

            self.calls_left = ThreadState().calls_left
        except (ImportError, AttributeError):
            pass  # this is not CPython, or it has no `ctypes`
        except RecursionError:
            self.slow_looks = 0

    def grant(self, calls: int) -> None:
        """Let this many checks pass before the next look."""
        self.calls = repeat((), calls)
        self.publish()

    def publish(self) -> None:
        """Have the checks spend this thread's credit."""
        if other_threads():
            _rivals.add(self.alive)
        else:
            _rivals.clear()
        if len(_rivals) < 2:
            gauge.calls, gauge.owner = self.calls, self.alive
        else:
            gauge.calls, gauge.owner = _THREADS_OWN, None


class _ThisThread(_local):
    # Not set in `__init__`, where a finaliser that holds a check could find it missing.
    stack: Stack | None = None


def current_stack() -> Stack:
    if this_thread.stack is None:
        this_thread.stack = Stack()
    return this_thread.stack


_rivals: set[ref[Stack]] = set()
gauge = Gauge()
this_thread = _ThisThread()
# An iterator, all in C, that spends the credit of whichever thread asks. It costs three times as
# much as shared credit, so it is used only while threads compete.
_stacks = map(getattr, repeat(this_thread), repeat("stack"))
_THREADS_OWN: Iterator[Credit] = map(
    next, map(getattr, _stacks, repeat("calls"), repeat(NO_CREDIT))
)


def crowded() -> bool:
    """Whether the caller's recursion should move elsewhere. If not, renew the credit."""
    stack = this_thread.stack or current_stack()
    segment = stack.top
    if segment.limit != getrecursionlimit():
        segment.plan()
    depth = segment.limit - stack.calls_left[0]
    if depth - segment.base <= segment.shallow if depth >= 0 else stack.is_shallow():
        credit = next(segment.shallow_credits, None) or segment.replan()
    elif (found := segment.credit_if_not_crowded()) is None:
        return True
    else:
        credit = found
    if gauge.owner is stack.alive:
        gauge.calls = iter(credit)
    else:
        stack.calls = iter(credit)
        stack.publish()
    return False


def plain_levels() -> int:
    """How many more frames a shallow path may take. At 0 it hands over to its machine."""
    segment = (this_thread.stack or current_stack()).top
    if segment.limit != getrecursionlimit():
        segment.plan()
    try:
        _getframe(segment.edge // 3)
    except ValueError:
        return 0 if C_CALLS_COUNT and crowded() else segment.edge * 2 // 5
    return 0
