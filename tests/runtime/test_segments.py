"""A call that moves to another segment cannot be told from one that stays."""

import asyncio
import contextvars
import decimal
import gc
import signal
import sys
import threading
import traceback
import weakref
from functools import partial

import greenlet
import pytest
from sqlalchemy.util import concurrency

from unrecurse.runtime import memory, segments
from unrecurse.runtime.gauge import FRAMES_PER_CREDIT, current_stack
from unrecurse.runtime.segments import any_depth

DEEP = 3000
pytestmark = pytest.mark.usefixtures("either_stack")


@any_depth
def at_depth(depth, action):
    return at_depth(depth - 1, action) if depth else action()


def in_thread(action):
    results = []
    thread = threading.Thread(target=lambda: results.append(action()))
    thread.start()
    thread.join()
    return results[0]


def fail(error):
    raise error


@pytest.fixture
def switches():
    events = []
    previous = greenlet.settrace(lambda *_: events.append(1))
    yield events
    greenlet.settrace(previous)


@pytest.fixture
def limit():
    before = sys.getrecursionlimit()
    yield sys.setrecursionlimit
    sys.setrecursionlimit(before)


def test_a_deep_call_changes_greenlet_only_on_a_small_c_stack_and_keeps_the_limit(either_stack):
    stays = at_depth(DEEP, greenlet.getcurrent) is greenlet.getcurrent()
    assert stays == (either_stack == "same stack")
    assert at_depth(DEEP, sys.getrecursionlimit) == sys.getrecursionlimit()


def room():
    try:
        return room() + 1
    except RecursionError:
        return 0


@pytest.mark.parametrize(("depth", "most"), [(1500, 1000), (20_000, 5000), (100_000, 5000)])
def test_other_code_has_a_low_limit_during_a_deep_call_and_its_usual_one_after_it(depth, most):
    before = room()
    assert 300 < at_depth(depth, room) < most
    with pytest.raises(KeyError):
        at_depth(depth, lambda: fail(KeyError()))
    assert room() == before


@pytest.mark.skipif(sys.platform != "linux", reason="not on Windows or macOS")
def test_a_deep_error_that_is_kept_holds_little_but_its_frames():
    errors = [KeyError() for _ in range(20)]
    before = memory.in_use()[0]
    for error in errors:
        with pytest.raises(KeyError):
            at_depth(DEEP, partial(fail, error))
    assert memory.in_use()[0] - before < len(errors) * (5 << 20)


def test_the_limit_may_change_during_a_deep_call(limit):
    usual, before = sys.getrecursionlimit(), room()
    at_depth(DEEP, lambda: limit(usual + 500))
    assert room() == before + 500


def test_a_shallow_program_never_switches(switches):
    for _ in range(500):
        at_depth(40, int)
    assert not switches


@pytest.mark.parametrize("value", [None, (), (1,), (1, 2), {}, ValueError()])
def test_results_come_back_as_they_are(value):
    assert at_depth(DEEP, lambda: value) is value


@pytest.mark.parametrize("kind", [ValueError, StopIteration, SystemExit, greenlet.GreenletExit])
def test_errors_keep_identity_context_and_traceback(kind):
    error = kind()

    def bottom():
        try:
            raise KeyError("inner")
        except KeyError:
            raise error  # noqa: B904

    try:
        raise OSError("outer")
    except OSError:
        with pytest.raises(kind) as caught:
            at_depth(DEEP, bottom)
    assert caught.value is error
    assert type(error.__context__) is KeyError
    assert type(error.__context__.__context__) is OSError
    names = [frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)]
    assert names.count("at_depth") == DEEP + 1


def test_the_handled_exception_is_seen_and_unchanged():
    try:
        raise KeyError("outer")
    except KeyError as error:
        before = error.__traceback__
        assert at_depth(DEEP, sys.exception) is error
        assert error.__traceback__ is before
        assert error.__context__ is None
    assert at_depth(DEEP, sys.exception) is None


def test_thread_identity_locks_and_locals():
    local = threading.local()
    local.value = 1
    lock = threading.RLock()

    def bottom():
        with lock:
            local.value += 1
        return threading.current_thread()

    with lock:
        assert at_depth(DEEP, bottom) is threading.current_thread()
    assert local.value == 2


def test_context_variables_are_shared_even_in_a_fresh_thread():
    variable = contextvars.ContextVar("variable")

    def job():
        token = at_depth(DEEP, lambda: variable.set("deep"))
        seen = variable.get()
        variable.reset(token)
        with decimal.localcontext(prec=3):
            return seen, at_depth(DEEP, lambda: str(decimal.Decimal(1) / 3))

    assert in_thread(job) == ("deep", "0.333")


def test_asyncio_sees_the_same_task():
    async def main():
        return at_depth(DEEP, asyncio.current_task) is asyncio.current_task()

    assert asyncio.run(main())
    assert at_depth(DEEP, lambda: asyncio.run(main()))


@pytest.mark.parametrize("error", [None, MemoryError()])
def test_an_interrupt_unwinds_every_level(error, ctrl_c_raises):
    log = []

    @any_depth
    def dive(depth):
        try:
            if depth:
                dive(depth - 1)
            fail(error) if error else signal.raise_signal(signal.SIGINT)
        finally:
            log.append(depth)

    with pytest.raises((KeyboardInterrupt, MemoryError)):
        dive(DEEP)
    assert log == list(range(DEEP + 1))
    assert current_stack().top.outer is None
    assert at_depth(DEEP, int) == 0


def test_no_python_code_runs_in_a_collection_where_it_would_swallow_an_interrupt():
    at_depth(DEEP, int)
    files = []
    sys.setprofile(lambda frame, event, _: event == "call" and files.append(frame.f_code))
    gc.collect(0)
    sys.setprofile(None)
    assert not [code for code in files if "unrecurse" in code.co_filename]


def test_nothing_is_kept_alive_afterwards():
    class Thing:
        def __call__(self):
            return self

    gc.disable()
    try:
        thing = Thing()
        alive = weakref.ref(thing)
        at_depth(DEEP, thing)
        del thing
        assert alive() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("leaves", range(45))
def test_the_spine_moves_however_many_leaves_take_the_looks(leaves):
    @any_depth
    def comb(depth):
        if depth is None:
            return 0
        for _ in range(leaves):
            comb(None)
        return comb(depth - 1) + 1 if depth else 0

    assert comb(1200) == 1200


@pytest.mark.parametrize("depth", range(100, 420, 16))
def test_a_loop_at_the_edge_stops_switching(depth, switches):
    leaf = any_depth(lambda: None)

    def loop():
        switches.clear()
        for _ in range(5000):
            leaf()
        return len(switches)

    assert at_depth(depth, loop) < 500


def test_loops_at_one_depth_after_another_do_not_wear_the_edge_away():
    leaf = any_depth(lambda: None)
    for depth in range(150, 450, 3):
        at_depth(depth, lambda: [leaf() for _ in range(300)])
        assert current_stack().top.edge < 600


def test_a_loop_below_unchecked_recursion_stops_switching(limit, switches):
    leaf = any_depth(lambda: None)

    def plain(depth):
        return plain(depth - 1) if depth else [leaf() for _ in range(3000)]

    limit(20_000)
    plain(5000)
    assert len(switches) < 500


def entry(levels, wait=int):
    """Has as many frames between one check and the next as the gauge allows for."""
    if () not in segments.gauge.calls and segments.crowded():
        return segments.hop(entry, None, levels, wait)
    wait()
    return unchecked(FRAMES_PER_CREDIT - 2, levels, wait) + 1 if levels else 0


def unchecked(frames, levels, wait):
    return unchecked(frames - 1, levels, wait) if frames else entry(levels - 1, wait)


@pytest.mark.parametrize("recursion_limit", [200, 300, 1000, 100_000])
def test_checks_leave_room_for_unchecked_calls(limit, recursion_limit):
    def job():
        for offset in range(30):
            limit(recursion_limit)
            segments.crowded()
            for _ in range(offset):
                entry(0)
            assert entry(300) == 300
        return True

    assert in_thread(job)


@pytest.mark.parametrize("count", [2, 3, 16])
def test_threads_that_take_turns_on_every_call(count):
    barrier = threading.Barrier(count, timeout=30)
    results = []
    threads = [
        threading.Thread(target=lambda: results.append(entry(150, barrier.wait)))
        for _ in range(count)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [150] * count


def test_finalisers_may_hop_in_the_middle_of_a_collection(small_c_stack):
    class Garbage:
        def __init__(self):
            self.me = self
            self.load = [[] for _ in range(50)]

        def __del__(self):
            at_depth(600, self.load.clear)
            schedulers.append(at_depth(600, scheduler))

    def scheduler():
        return current_stack().top.scheduler

    def collect():
        for _ in range(20):
            Garbage()
        gc.collect()
        return scheduler()

    schedulers = []
    collectors = at_depth(DEEP, collect)
    # Sharing one would overwrite the collector's C stack.
    assert len(schedulers) == 20
    assert collectors not in schedulers


def test_another_librarys_greenlet_is_never_left():
    def job():
        inside = at_depth(300, greenlet.getcurrent)
        with pytest.raises(RecursionError, match="another library's greenlet"):
            at_depth(DEEP, int)
        return inside

    foreign = greenlet.greenlet(job)
    assert foreign.switch() is foreign


def test_a_switch_to_the_main_greenlet_reaches_its_segment():
    main = greenlet.getcurrent()

    def count():
        for number in range(3):
            main.switch(number)

    helper = greenlet.greenlet(count)
    assert at_depth(DEEP, lambda: [helper.switch() for _ in range(3)]) == [0, 1, 2]


@pytest.mark.parametrize("way", ["fails", "throws", "throws an exit"])
def test_an_exception_for_the_main_greenlet_reaches_its_segment(way):
    main = greenlet.getcurrent()
    error = greenlet.GreenletExit() if way == "throws an exit" else KeyError()
    helper = greenlet.greenlet(fail if way == "fails" else main.throw)

    def ask():
        try:
            helper.switch(error)
        except BaseException as caught:
            return (caught,)

    assert at_depth(DEEP, ask) == (error,)


def test_sqlalchemy_can_await_from_deep_in_its_greenlet():
    def query():
        return at_depth(350, lambda: concurrency.await_only(asyncio.sleep(0, "row")))

    assert asyncio.run(concurrency.greenlet_spawn(query)) == "row"
