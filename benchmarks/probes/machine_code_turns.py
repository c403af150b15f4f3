"""How long machine code keeps a signal or another thread waiting: `python machine_code_turns.py`.

A timer signal arrives every millisecond, or a thread asks for a turn as often. The figure is the
longest gap between two turns, in processor time so that other processes do not count.
"""

import contextlib
import gc
import itertools
import signal
import threading
import time

from unrecurse import unrecurse

DEEP = 20_000_000


@unrecurse(jit=True)
def wide(n):
    return n and wide(n - 1) + wide(n - 1)


@unrecurse(jit=True)
def looping(n):
    while n:
        n -= 1


@unrecurse(jit=True, max_depth=DEEP)
def deep(n, fails):
    if n == 0 and fails:
        raise KeyboardInterrupt
    return n and 1 + deep(n - 1, fails)


@unrecurse(jit=True, max_depth=DEEP)
def delegating(n):
    if n:
        yield from delegating(n - 1)


JOBS = {
    "many calls": lambda: wide(26),
    "a loop": lambda: looping(300_000_000),
    "deep, and back": lambda: deep(DEEP, False),
    "deep, and unwound by Ctrl-C": lambda: deep(DEEP, True),
    "deep in a generator": lambda: list(delegating(DEEP)),
}


def longest_gap(job, turns):
    turns.append(time.process_time())
    with contextlib.suppress(KeyboardInterrupt):
        job()
    turns.append(time.process_time())
    return max(later - earlier for earlier, later in itertools.pairwise(turns))


def for_signals(job):
    turns = []
    signal.signal(signal.SIGALRM, lambda *_: turns.append(time.process_time()))
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
    gap = longest_gap(job, turns)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return gap


def for_threads(job):
    turns, done = [], threading.Event()

    def ask():
        while not done.wait(0.001):
            turns.append(time.process_time())

    thread = threading.Thread(target=ask)
    thread.start()
    gap = longest_gap(job, turns)
    done.set()
    thread.join()
    return gap


if __name__ == "__main__":
    gc.freeze()
    for name, job in JOBS.items():
        gaps = for_signals(job) * 1000, for_threads(job) * 1000
        print("{:30}signal {:5.1f} ms   thread {:5.1f} ms".format(name, *gaps))
