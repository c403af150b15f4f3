"""Tells when the stack is crowded, at a small fraction of the cost of looking on every call.

`gauge.calls` is an iterator of credits. Each depth check spends one, and the check that finds none
calls `crowded`, which looks at the stack and draws more.

A segment is crowded past its *edge*, about a third of its room. The rest is for the calls
between two looks, and for code that has no checks. A crowded stack gets no credit, so every check
looks until the recursion has moved elsewhere. Otherwise the looks could all fall on leaves.
"""

from __future__ import annotations

from _thread import _count as other_threads
from _thread import _local
from _weakref import ref
from itertools import islice, repeat
from sys import _getframe, getrecursionlimit, is_finalizing, maxsize, modules

from unrecurse.runtime.stack_depth import C_CALLS_COUNT, MOST_ROOM, is_past, room_left

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from types import FrameType

    from greenlet import greenlet

    from unrecurse.runtime.large_stack.c_room import CRoom
    from unrecurse.runtime.scheduler import Scheduler

    Census = dict[int, int]  # live activations, by the id of their code
    Credit = tuple[()]  # empty, so that `for () in ...` spends one and needs no variable

FRAMES_PER_CREDIT = 12  # how many frames may lie between one check and the next

# A loop at the edge would hop on every turn, so after this many brief hops the edge gives way.
PATIENCE = 16
LOOKS_WHILE_GIVING_WAY = 8192

# Counting frames takes 0.1 µs on a shallow stack and up to 4 µs on a deeper one. Reading the
# interpreter's own counter takes far less, but needs `ctypes`. Its import is repaid only once the
# looks have cost this much, in units of a shallow one.
COST_OF_THE_IMPORT = 30_000
COST_OF_THE_COUNTER = 300  # in each thread
COST_OF_A_DEEP_LOOK = 100

NO_CREDIT: Iterator[Credit] = iter(())
_NEVER = float("inf")
_NO_COUNTER = (maxsize,)  # reads as that of a large stack


class _Credits(dict[int, "Iterator[tuple[Credit, ...]]"]):
    """What each look may draw, by the number of frames that still fit."""

    def __missing__(self, frames: int) -> Iterator[tuple[Credit, ...]]:
        checks = frames * 6 // 7 // FRAMES_PER_CREDIT
        # A prime, or threads that take turns could leave all the looks to one of them.
        while any(checks % divisor == 0 for divisor in range(2, checks)):
            checks -= 1
        return self.setdefault(frames, repeat(((),) * (checks - 1)))


_credits = _Credits()


class Segment:
    """One stretch of a thread's stack. The first is the stack that the thread was born with."""

    credits: Iterator[tuple[Credit, ...]]  # what each look may draw
    shallow_credits: Iterator[tuple[Credit, ...]]  # the same, on a nearly empty stack
    greenlet: greenlet | None = None  # the one that it runs in, unless that is the thread's own
    scheduler: Scheduler | None = None
    collection: object = None  # of garbage, that was under way when its greenlet began
    opened_by: FrameType | None = None  # the last frame of `outer`
    census: Census | None = None
    max_depth = 0  # the highest that was asked for on the way here
    depth_below = 0  # the calls that the interpreter has counted in the outer segments
    outgrown = False  # some call has hopped out of it

    def __init__(self, outer: Segment | None = None, base: int = 0, length: int = MOST_ROOM):
        self.outer = outer
        # The interpreter's count of calls before the first frame. Below 0 it allows extra calls.
        self.base = base
        self.length = length  # the most levels that the C stack is known to hold
        self.plan()

    def plan(self) -> None:
        self.limit = getrecursionlimit()
        self.whole = self.limit - self.base  # the calls that the interpreter allows in it
        # A counter above this is that of a large stack, which tells nothing of the depth.
        self.most_left = max(self.limit, self.whole)
        self.room = min(self.whole, self.length)
        self.brief_hops = 0
        self.patience = PATIENCE
        self.has_made_room = False
        # A later segment with the whole limit to itself can spare more, and so hops less often.
        share = self.room * 2 // 5 if self.outer and self.base <= 0 else self.room // 3
        self._set_edge(max(share, self.room - MOST_ROOM))

    def replan(self) -> tuple[Credit, ...]:
        self.plan()
        return next(self.credits)

    def note_hop(self, inner: Segment) -> None:
        """A call that moved from here to `inner` has returned."""
        if not inner.outgrown:
            self._note_brief_hop()
        elif self.outer and not self.outgrown:
            # It was made some way past the edge, and each of its callers may yet call a leaf.
            self._give_way(self.used())
        self.outgrown = True

    def _note_brief_hop(self) -> None:
        self.brief_hops += 1
        if self.brief_hops < self.patience:
            return
        # Doubling keeps a short loop on every level from pushing the edge all the way.
        self.brief_hops = 0
        self.patience *= 2
        whole, used = self.whole, self.used()
        if self.edge <= used < whole * 7 // 8:
            self.room = min(whole, used + MOST_ROOM)
            self._give_way(used + min(whole, MOST_ROOM) // 32)

    def used(self) -> int:
        """How many calls the interpreter has counted in it, if it is the running segment."""
        left = current_stack().calls_left[0]
        return self.whole - (left if left <= self.most_left else room_left(self.whole))

    def make_room(self) -> bool:
        """Move the edge up, so that a machine and what it calls can run here. False if full."""
        end = min(self.room, MOST_ROOM)  # a long segment's edge is near its end already
        for edge in (self.room - end // 2, self.room - end * 3 // 8):
            if edge > self.edge and not self._is_past(edge - end // 16):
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
        self.edge = edge if edge > 8 else 8
        self.shallow = min(self.room, MOST_ROOM) // 10
        self.left_while_shallow = self.whole - self.shallow
        self.left_at_edge = self.whole - self.edge
        # Another thread may spend the credit, so even a long segment gives no more than the usual.
        self.shallow_credits = _credits[min(self.room - self.shallow, MOST_ROOM)]
        self.credits = _credits[min(self.room - self.edge, MOST_ROOM)]

    def _is_past(self, edge: int) -> bool:
        left = current_stack().calls_left[0]
        if left <= self.most_left:
            return self.whole - left > edge
        return is_past(edge, min(max(self.room - edge, 0), MOST_ROOM))

    def credit_if_not_crowded(self) -> tuple[Credit, ...] | None:
        # Well below the first edge, or a recursion that hovers there would hand over all the time.
        if self.has_made_room and not self._is_past(self.room // 5):
            return self.replan()
        credit = next(self.credits, None) or self.replan()
        return None if self._is_past(self.edge) else credit


class Gauge:
    """The credit that checks spend. Checked code holds it as a constant."""

    __slots__ = ("calls", "owner", "ticket")

    def __init__(self) -> None:
        self.calls = NO_CREDIT
        self.owner: ref[Stack] | None = None  # whose credit it is, while no threads compete
        self.ticket = object()  # its reference count tells how many generators go unchecked

    def __reduce__(self) -> str:
        return "gauge"


class Stack:
    """A thread's segments, and its own credit for the times when threads compete."""

    __slots__ = ("__weakref__", "alive", "c_room", "calls", "calls_left", "look_budget", "top")

    def __init__(self) -> None:
        self.calls = NO_CREDIT
        self.calls_left: Sequence[int] = _NO_COUNTER
        self.c_room: CRoom | None = None  # see `same_stack`
        self.look_budget: float = COST_OF_THE_COUNTER if "ctypes" in modules else COST_OF_THE_IMPORT
        self.top = Segment()
        self.alive = ref(self, _rivals.discard)
        hash(self.alive)  # `discard` needs the hash, which a dead reference can only remember

    def is_shallow(self) -> bool:
        """By counting frames."""
        try:
            _getframe(self.top.shallow)
        except ValueError:
            is_shallow = True
        else:
            is_shallow = False
        self.look_budget -= 1 if is_shallow else COST_OF_A_DEEP_LOOK
        if self.look_budget < 0:
            self.find_counter()
        return is_shallow

    def find_counter(self) -> None:
        """Only one try is made. The import runs other people's code, which may hold checks."""
        if self.look_budget == _NEVER or is_finalizing():
            return
        self.look_budget = _NEVER
        try:
            from unrecurse.runtime.large_stack.c_room import CRoom
            from unrecurse.runtime.large_stack.thread_state import ThreadState

            state = ThreadState()
            self.calls_left, self.c_room = state.calls_left, CRoom(state)
        except (ImportError, AttributeError):
            pass  # this is not CPython, or it has no `ctypes`
        except RecursionError:
            self.look_budget = COST_OF_THE_IMPORT

    def counted(self) -> int:
        """The interpreter's count of calls, which is below 0 where it allows extra ones."""
        self.find_counter()
        if self.calls_left is _NO_COUNTER:
            return self.top.base + self.top.used()
        return getrecursionlimit() - self.calls_left[0]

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
    left = stack.calls_left[0]
    credit: tuple[Credit, ...] | None
    if left >= segment.left_while_shallow if left <= segment.most_left else stack.is_shallow():
        credit = next(segment.shallow_credits, None) or segment.replan()
    elif segment.left_at_edge <= left <= segment.most_left and not segment.has_made_room:
        credit = next(segment.credits, None) or segment.replan()
    elif (credit := segment.credit_if_not_crowded()) is None:
        return True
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
