"""`install()` gives a whole process its depth, and changes nothing else about it."""

import sys
import textwrap

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="not on Windows or macOS")

PRELUDE = """
import os, sys, threading
from unrecurse import install

def walk(n):
    return walk(n - 1) + 1 if n else 0

def by_key(n):
    return sorted([n - 1], key=by_key)[0] + 1 if n else 0

def nest(n):
    rows = []
    for _ in range(n):
        rows = [rows]
    return rows

def attempt(function, *arguments):
    try:
        function(*arguments)
    except RecursionError:
        return "overflow"
    return "ok"

def in_thread(function, *arguments):
    results = []
    thread = threading.Thread(target=lambda: results.append(function(*arguments)))
    thread.start()
    thread.join()
    return results[0]
"""
MIB = 1 << 20
FIXED_STACK = f"import resource; resource.setrlimit(resource.RLIMIT_STACK, ({8 * MIB},) * 2)\n"
TIGHT = f"import resource; resource.setrlimit(resource.RLIMIT_AS, ({512 * MIB},) * 2)\n"
# From 3.12 calls of Python need no C stack.
WITHOUT_STACK = "ok" if sys.version_info >= (3, 12) else "overflow"


@pytest.fixture
def words(project):
    return lambda program, **options: project.output(
        PRELUDE + textwrap.dedent(program), **options
    ).split()


def test_a_million_levels_in_python_and_200_000_in_c(words):
    assert words("""
        import json, pickle
        install()
        rows = nest(200_000)
        copies = pickle.loads(pickle.dumps(rows)), json.loads(json.dumps(rows))
        print(walk(1_000_000), copies == (rows, rows), eval("1" + "+x" * 200_000, {"x": 1}))
        class Link:
            def __init__(self, n): self.n = n
            def __eq__(self, other): return not self.n or [Link(self.n - 1)] == [Link(0)]
        print(Link(200_000) == Link(0), sys.getrecursionlimit())
        """) == ["1000000", "True", "200001", "True", "1000"]


@pytest.mark.parametrize("limit", [100, 3000, 2**31 - 1])
@pytest.mark.parametrize("order", ["{0}; install()", "install(); {0}"])
def test_a_librarys_own_limit_takes_nothing_away(words, order, limit):
    program = order.format(f"sys.setrecursionlimit({limit})")
    program += "\nprint(walk(100_000), in_thread(walk, 100_000)); sys.setrecursionlimit(1000)"
    assert words(program + "; print(walk(100_000))") == ["100000"] * 3


def test_a_tiny_limit_does_not_stop_the_watcher(words):
    assert words("""
        import time
        install()
        sys.setrecursionlimit(4)
        time.sleep(0.15)
        print(walk(5000), len(sys._current_frames()))
        """) == ["5000", "2"]


def test_max_depth_moves_the_limit_either_way(words):
    assert words("""
        install(max_depth=5000)
        print(attempt(walk, 5000), attempt(by_key, 2400), attempt(walk, 5200))
        print(in_thread(attempt, walk, 5000), in_thread(attempt, walk, 5200))
        install(max_depth=2_500_000)
        print(walk(2_500_000))
        """) == ["ok", "ok", "overflow", "ok", "overflow", "2500000"]


def test_500_threads_start_and_each_is_deep(words):
    assert words("""
        import _thread, queue
        install()
        threading.stack_size(1 << 18)
        barrier, depths = threading.Barrier(500), queue.Queue()
        def work():
            barrier.wait()
            depths.put(walk(3000))
        for _ in range(500):
            threading.Thread(target=work).start()
        print(sum(depths.get() for _ in range(500)), in_thread(by_key, 20_000))
        _thread.start_new_thread(lambda n: depths.put(by_key(n)), (), {"n": 20_000})
        print(depths.get(), threading.stack_size())
        """) == ["1500000", "20000", "20000", str(1 << 18)]


def test_signals_forks_and_other_programs_see_no_change(words):
    assert words("""
        import signal, subprocess, warnings
        CHILD = "import os, resource as r; print(r.getrlimit(r.RLIMIT_STACK), dict(os.environ))"
        def surroundings():
            child = subprocess.check_output([sys.executable, "-c", CHILD])
            handlers = [signal.getsignal(number) for number in signal.valid_signals()]
            return child, handlers, signal.pthread_sigmask(0, []), threading.enumerate()
        before = surroundings()
        install()
        print(before == surroundings())
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.kill(os.getpid(), signal.SIGUSR1)
        print(signal.sigwait([signal.SIGUSR1]).name)
        with warnings.catch_warnings(record=True, action="always") as caught:
            for _ in range(20):
                if os.fork() == 0:
                    os._exit(by_key(2000) != 2000 or in_thread(walk, 2000) != 2000)
                assert os.wait()[1] == 0
        print(len(caught))
        """) == ["True", "SIGUSR1", "0"]


def test_a_child_that_a_thread_forks_exits_when_that_thread_ends(words):
    program = """
        import signal
        install()
        def fork():
            if child := os.fork():
                return os.waitpid(child, 0)[1]
            signal.alarm(20)
        print(in_thread(fork))
        """
    assert words(program, PYTHONWARNINGS="ignore:This process") == ["0"]


def test_no_finaliser_runs_in_the_watchers_thread(words):
    assert words("""
        import gc, time
        install()
        seen = set()
        gc.callbacks.append(lambda *_: seen.add(threading.get_ident()))
        gc.set_threshold(1)
        def slowly(n):
            time.sleep(0.01 * (n < 20))
            return n and slowly(n - 1)
        slowly(1100)
        print(seen <= {threading.get_ident()}, gc.isenabled())
        """) == ["True", "True"]


@pytest.mark.parametrize("place", ["attempt(", "in_thread(attempt, ", "in_child("])
def test_a_runaway_that_holds_only_strings_ends_and_leaves_the_depth(words, place):
    assert words(f"""
        from unrecurse.runtime import budget
        budget.DEFAULT_GROWTH = {32 * MIB}
        install()
        def grow(path):
            return grow(path + "/x") if len(path) < 80_000 else None
        def in_child(*call):
            if os.fork() == 0:
                os._exit(attempt(*call) == "overflow")
            return "overflow" if os.wait()[1] else "ok"
        print({place}grow, ""), walk(30_000))
        """) == ["overflow", "30000"]


@pytest.mark.parametrize("start", ["ping()", "threading.Thread(target=ping).start()"])
def test_an_uncaught_runaway_is_reported_briefly(project, start):
    text = f"install(max_depth=50_000)\ndef ping(): pong()\ndef pong(): ping()\n{start}"
    project.write("program.py", PRELUDE + text)
    lines = project.python("program.py").stderr.splitlines()
    assert lines[-1].startswith("RecursionError") and "--max-depth" in lines[-1]
    assert len(lines) < 60


@pytest.mark.parametrize(
    "report",
    [
        "try: start()\nexcept Exception: logging.exception('failed')",
        "pool = futures.ProcessPoolExecutor(1, multiprocessing.get_context('fork'))\n"
        "pool.submit(start).result()",
        "pytest.main([__file__, '-o', 'python_functions=start', '-p', 'no:cacheprovider'])",
    ],
    ids=["logging", "pool", "pytest"],
)
def test_a_library_reports_a_runaway_briefly(project, report):
    text = f"""
import logging, multiprocessing, pytest, unrecurse
from concurrent import futures
def ping(n): pong(n + 1)
def pong(n): ping(n + 1)
def start(): ping(0)
if __name__ == "__main__":
    unrecurse.install(max_depth=50_000)
{textwrap.indent(report, "    ")}
"""
    project.write("program.py", text)
    done = project.python("program.py")
    said = done.stdout + done.stderr
    assert "def start" in said and "--max-depth" in said and len(said.splitlines()) < 150


NEVER_A_SEGFAULT = """
import greenlet, json
class Sorts:
    def __lt__(self, other): [self, other].sort()
def runaways():
    cycle = []
    cycle.append(cycle)
    calls = (by_key, -1), (max, Sorts(), Sorts()), (lambda: json.dumps(cycle, check_circular=0),)
    return {attempt(*call) for call in calls}
print(*runaways() | in_thread(runaways) | greenlet.greenlet(runaways).switch())
"""


@pytest.mark.parametrize(
    "setup",
    [
        "install(max_depth=20_000)",
        FIXED_STACK + "install(max_depth=20_000)",
        TIGHT + "install()",
        "install()\n" + TIGHT,
        TIGHT + "install(max_depth=10**12)",
        TIGHT + "threading.stack_size(6 << 20); install()",
    ],
    ids=["grown", "hard limit", "tight", "tight later", "tight and deep", "small threads"],
)
def test_never_a_segfault(words, setup):
    assert words(setup + NEVER_A_SEGFAULT) == ["overflow"]


@pytest.mark.parametrize("kib", [256, 1024, 8192])
def test_a_hard_limit_on_the_stack_takes_no_depth_away(words, kib):
    assert words(f"""
        import resource
        limits = ({kib << 10},) * 2
        if resource.getrlimit(resource.RLIMIT_STACK) != limits:
            resource.setrlimit(resource.RLIMIT_STACK, limits)
            os.execv(sys.executable, sys.orig_argv)
        install(max_depth=10_000)
        install(max_depth=50_000)
        print(walk(50_000), by_key(20_000), attempt(by_key, -1), in_thread(by_key, 20_000))
        print(resource.getrlimit(resource.RLIMIT_STACK) == limits)
        """) == ["50000", "20000", "overflow", "20000", "True"]


def test_a_named_package_does_not_crash_under_a_low_limit_on_the_stack(project, words):
    project.write("keys.py", "def by_key(n): return sorted([n - 1], key=by_key)[0] + 1 if n else 0")
    assert words(f"""
        import resource
        if resource.getrlimit(resource.RLIMIT_STACK)[1] != {MIB}:
            resource.setrlimit(resource.RLIMIT_STACK, ({MIB},) * 2)
            os.execv(sys.executable, sys.orig_argv)
        install("keys", max_depth=20_000)
        import keys
        print(attempt(keys.by_key, 10_000), attempt(keys.by_key, -1))
        """) == ["ok", "overflow"]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="3.11 cannot count calls in C apart")
def test_a_small_stack_that_cannot_grow_does_not_crash(words):
    assert words("""
        def late():
            install()
            return attempt(walk, 100_000), attempt(by_key, -1)
        threading.stack_size(1 << 20)
        print(*in_thread(late))
        """) == ["ok", "overflow"]


def test_the_error_says_what_would_help_a_thread_that_was_running(project):
    program = "threading.Thread(target=lambda: install() or by_key(20_000)).start()"
    project.write("program.py", PRELUDE + program)
    assert "do the deep work in a new thread" in project.python("program.py").stderr


def test_when_the_kernel_refuses_to_grow_the_stack(words):
    assert words("""
        from unrecurse.runtime.large_stack import c_stack
        reach, top = c_stack._reach, c_stack.bounds().stop
        c_stack._reach = lambda address: top - address < 40 << 20 and reach(address)
        install()
        print(attempt(by_key, 1500), attempt(by_key, -1), attempt(walk, 100_000))
        """) == ["ok", "overflow", WITHOUT_STACK]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="needs 3.14")
def test_when_the_interpreter_cannot_be_told_of_the_new_stack(words):
    assert words("""
        from unrecurse.runtime import large_stack
        from unrecurse.runtime.large_stack.thread_state import ThreadState
        ThreadState.use_stack = lambda *_: False
        install()
        print(walk(100_000), attempt(by_key, -1), in_thread(by_key, 20_000))
        print(large_stack.is_everywhere)
        """) == ["100000", "overflow", "20000", "False"]


def test_in_a_thread_that_is_already_running(words):
    assert words("""
        def late():
            install()
            return attempt(walk, 100_000), attempt(by_key, -1), in_thread(by_key, 20_000)
        print(*in_thread(late))
        """) == [WITHOUT_STACK, "overflow", "20000"]


def test_threads_start_under_a_limit_on_the_address_space(words):
    assert words(
        f"""
        import resource
        resource.setrlimit(resource.RLIMIT_AS, ({8192 * MIB},) * 2)
        install()
        print(in_thread(by_key, 10_000), by_key(20_000))
        barrier = threading.Barrier(501)
        for _ in range(500):
            threading.Thread(target=barrier.wait).start()
        barrier.wait()
        """,
        MALLOC_ARENA_MAX="2",
    ) == ["10000", "20000"]


def test_a_thread_starts_when_only_a_usual_stack_still_fits(words):
    assert words(f"""
        import mmap, resource
        resource.setrlimit(resource.RLIMIT_AS, ({4096 * MIB},) * 2)
        install()
        held = []
        try:
            while True:
                held.append(mmap.mmap(-1, {10 * MIB}))
        except OSError:
            del held[:4]
        print(in_thread(walk, 500), in_thread(attempt, by_key, -1))
        """) == ["500", "overflow"]


LIMITS_ITSELF = """
import multiprocessing, resource, subprocess, time
install()
LIMIT = resource.RLIMIT_AS, (1 << 30, resource.RLIM_INFINITY)

def fits(size):
    try:
        return len(bytes(size)) == size
    except MemoryError:
        return False

def report():
    return fits(200 << 20), fits(2 << 30), walk(2000)

def in_worker():
    with multiprocessing.get_context("fork").Pool(1, resource.setrlimit, LIMIT) as pool:
        print(*pool.apply(report))
"""


@pytest.mark.parametrize(
    "program",
    [
        "resource.setrlimit(*LIMIT); print(*report())",
        "resource.prlimit(0, *LIMIT); print(*in_thread(report))",
        "print(*in_thread(lambda: resource.setrlimit(*LIMIT) or report()))",
        "in_thread(walk, 1); time.sleep(0.1); resource.setrlimit(*LIMIT); print(*report())",
        "in_worker()",
        "in_thread(in_worker)",
    ],
    ids=["setrlimit", "prlimit", "in a thread", "after one", "worker", "thread's worker"],
)
def test_a_program_may_limit_its_own_memory(words, program):
    quiet = "ignore:This process"  # it forks while it has threads
    assert words(LIMITS_ITSELF + program, PYTHONWARNINGS=quiet) == ["True", "False", "2000"]


@pytest.mark.parametrize("setup", ["", FIXED_STACK], ids=["grown", "hard limit"])
def test_the_depth_comes_back_when_the_program_lifts_its_limit(words, setup):
    assert words(f"""{setup}{LIMITS_ITSELF}
usual = resource.getrlimit(resource.RLIMIT_AS)
resource.setrlimit(*LIMIT)
print(attempt(by_key, 100_000))
resource.setrlimit(resource.RLIMIT_AS, usual)
print(attempt(by_key, 100_000))
""") == ["overflow", "ok"]


def test_another_program_gets_exactly_the_limit_that_is_set_for_it(words):
    assert (
        words(f"""{LIMITS_ITSELF}
def start():
    limit = lambda: resource.setrlimit(*LIMIT)
    return int(subprocess.check_output("ulimit -v", shell=True, preexec_fn=limit))
print(start(), in_thread(start))
""")
        == [str(1 << 20)] * 2
    )


def test_wrapped_functions_pass_for_the_real_ones(words):
    assert words("""
        import _thread, pickle, resource
        install()
        for function in sys.setrecursionlimit, resource.setrlimit, threading.stack_size:
            print(pickle.loads(pickle.dumps(function)) is function)
        print(threading.excepthook is threading.__excepthook__)
        try:
            _thread.start_new_thread(None, ())
        except TypeError:
            print("refused")
        """) == ["True", "True", "True", "True", "refused"]


def test_beside_asyncio_and_greenlet(words):
    assert words("""
        import asyncio, greenlet
        install()
        async def down(n):
            return await down(n - 1) + 1 if n else await asyncio.to_thread(by_key, 5000)
        def switching(n):
            return switching(n - 1) + 1 if n else greenlet.getcurrent().parent.switch()
        other = greenlet.greenlet(switching)
        other.switch(50_000)
        print(asyncio.run(down(50_000)), by_key(5000), other.switch(0))
        """) == ["55000", "5000", "50000"]


def test_an_older_greenlet_is_not_taken_for_a_runaway(words):
    assert words("""
        import greenlet, time
        from unrecurse.runtime import budget
        budget.DEFAULT_GROWTH = 1
        def fill(n):
            rows = bytearray(b"x" * (8 << 20))
            time.sleep(0.03)
            return n and fill(n - 1)
        older = greenlet.greenlet(lambda: (older.parent.switch(), attempt(fill, 10))[1])
        older.switch()
        install()
        print(older.switch(), sys.excepthook is sys.__excepthook__)
        """) == ["ok", "True"]


@pytest.mark.parametrize("order", ["{0}; install()", "install(); {0}"])
def test_beside_gevent(words, order):
    program = order.format("import gevent.monkey; gevent.monkey.patch_all()")
    program += "\nprint(gevent.spawn(by_key, 20_000).get(), in_thread(walk, 50_000))"
    assert words(program) == ["20000", "50000"]


def test_beside_decorated_functions_and_named_packages(words):
    assert words("""
        from unrecurse import unrecurse
        install(); install("copy")
        import copy, inspect

        @unrecurse
        def compiled(n):
            return compiled(n - 1) + 1 if n else 0

        @unrecurse
        def checked(n):
            return sorted([n - 1], key=checked)[0] + 1 if n else print(len(inspect.stack(0)) > 2000)

        @unrecurse(max_depth=3000)
        def limited(n):
            return sorted([n - 1], key=limited)[0] + 1 if n else 0

        def far_down(n):
            return far_down(n - 1) if n else (attempt(limited, 2000), attempt(limited, 5000))

        print(compiled(3_000_000), checked(2000), len(copy.deepcopy(nest(20_000))), *far_down(5000))
        """) == ["True", "3000000", "2000", "1", "ok", "overflow"]


def test_a_runaway_through_handlers_ends_before_it_slows_to_a_crawl(project):
    program = """
        from unrecurse import install, unrecurse
        from unrecurse.runtime import budget
        budget.DEFAULT_HANDLERS = 1500

        def retry(n):
            try:
                return {}[n]
            except KeyError:
                return n < 30_000 and retry(n + 1)

        @unrecurse
        def driven(n):
            try:
                return {}[n]
            except KeyError:
                return n < 30_000 and driven(n + 1)

        install()
        for function in retry, driven:
            try:
                function(0)
            except RecursionError as error:
                print("1500 exceptions" in str(error))
        """
    assert project.output(program).split() == ["True", "True"]
