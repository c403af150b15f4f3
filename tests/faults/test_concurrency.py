"""Threads and processes that meet in the first call, or in the code cache."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from faults.shapes import SHAPES, each_shape

THREADS = 16
RUN_ALL = "import everything; print([module.run(3000) for module in everything.modules])"
ALL_RIGHT = str([3000] * len(SHAPES))


def at_once(action):
    barrier, interval = threading.Barrier(THREADS), sys.getswitchinterval()

    def work(number):
        barrier.wait()
        return action(number)

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(work, range(THREADS)))
    finally:
        sys.setswitchinterval(interval)


@each_shape
def test_threads_make_the_first_call_at_once(shape, load):
    module = load(shape)
    assert at_once(lambda number: module.run(3000 + number)) == list(range(3000, 3000 + THREADS))


def test_a_thread_that_never_drew_credit_ends_quietly(project):
    program = """
        import threading
        from unrecurse.runtime.gauge import current_stack

        thread = threading.Thread(target=current_stack)
        thread.start()
        thread.join()
        print("done")
        """
    assert project.output(program) == "done"


def test_threads_compile_at_once_and_leave_the_warning_filters_alone(project):
    program = f"""
        import sys, warnings
        from concurrent.futures import ThreadPoolExecutor

        sys.setswitchinterval(1e-5)
        filters = list(warnings.filters)
        with ThreadPoolExecutor({THREADS}) as pool:
            print(list(pool.map(lambda shape: __import__("the_" + shape).run(3000), {[*SHAPES]})))
        assert warnings.filters == filters, warnings.filters
        """
    assert project.output(program) == ALL_RIGHT


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fork_before_the_first_call_and_at_the_bottom_of_one(project):
    program = """
        import os, everything

        def fork():
            global child
            child = os.fork()
            return 0

        def join(is_right):
            if not child:
                os._exit(not is_right)
            assert is_right and os.waitpid(child, 0)[1] == 0

        for module in everything.modules:
            fork()
            join(module.run(3000) == 3000)
            bottom, module.bottom = module.bottom, fork
            result = module.run(3000)
            module.bottom = bottom
            join(result == module.run(3000) == 3000)
        print("done")
        """
    assert project.output(program) == "done"


def test_two_processes_fill_the_cache_and_damage_costs_only_time(project):
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda _: project.python("-c", RUN_ALL), range(2)))
    assert [(run.stdout.strip(), run.stderr) for run in runs] == [(ALL_RIGHT, "")] * 2
    entries = sorted(project.cache.iterdir())
    assert len(entries) >= len(SHAPES) and not any(entry.suffixes[1:] for entry in entries)

    damages = [lambda _: b"", lambda old: old[: len(old) // 2], lambda old: old[:-9] + bytes(9)]
    for number, entry in enumerate(entries):
        entry.write_bytes(damages[number % 3](entry.read_bytes()))
    assert project.output(RUN_ALL) == ALL_RIGHT
