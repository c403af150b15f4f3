"""Takes one measurement in a process of its own: a JSON request in, a JSON answer out.

This file also runs on PyPy 3.9, where unrecurse is not installed.
"""

import gc
import importlib
import json
import math
import re
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

DEFAULT_LIMIT = sys.getrecursionlimit()
RAISED_LIMIT = 10**6 if sys.implementation.name == "pypy" else 10**8
STACK_BYTES = 2**31 - 2**20
SHORTEST_SAMPLE = 0.005  # seconds; quicker jobs are repeated
LONGEST_SAMPLE = 0.2  # slower jobs get two rounds, which keeps a full run short


def speed(modules, name, size, rounds):
    """Seconds for one job in each way, the best of interleaved rounds. `plain` comes first."""
    jobs, outcomes = {}, {}
    for way, module in modules.items():
        _set_limit(way)
        try:
            job = _job(module, way, name, size)
            result = job()
        except NotImplementedError:
            outcomes[way] = None
            continue
        except Exception as error:
            if way == "plain":
                raise
            outcomes[way] = type(error).__name__
            continue
        if way == "plain":
            expected = result
        if result == expected:
            jobs[way], outcomes[way] = job, math.inf
        else:
            outcomes[way] = "wrong result"
    # Or each collection would walk the inputs of all the other ways.
    gc.collect()
    getattr(gc, "freeze", lambda: None)()
    repeats = dict.fromkeys(jobs, 1)
    for finished in range(rounds):
        for way, job in jobs.items():
            if finished >= 2 and outcomes[way] > LONGEST_SAMPLE:
                continue
            _set_limit(way)
            gc.collect()
            while (seconds := _time(job, repeats[way])) < SHORTEST_SAMPLE:
                repeats[way] *= 2
            outcomes[way] = min(outcomes[way], seconds / repeats[way])
    return outcomes


def footprint(module, way, name, size, warm_up_size):
    """Seconds and growth of the peak resident set for one job, once it is compiled (Linux)."""
    _set_limit(way)
    try:
        _job(module, way, name, warm_up_size)()
    except NotImplementedError:
        return None
    job = _job(module, way, name, size)
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _resident_bytes("VmRSS")
    seconds = _time(job, 1)
    return {"seconds": seconds, "bytes": max(_resident_bytes("VmHWM") - before, 0)}


def _job(module, way, name, size):
    if way == "install":
        importlib.import_module("unrecurse").install(module)
    work = getattr(importlib.import_module(module), f"work_{name}")
    return work() if size is None else work(size)


def _set_limit(way):
    sys.setrecursionlimit(RAISED_LIMIT if way == "plain" else DEFAULT_LIMIT)


def _time(job, repeats):
    start = time.process_time()
    for _ in range(repeats):
        job()
    return time.process_time() - start


def _resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def main():
    request = json.load(sys.stdin)
    sys.path[0] = request.pop("folder")
    measure = {"speed": speed, "footprint": footprint}[request.pop("measure")]
    threading.stack_size(STACK_BYTES)  # plain recursion needs it on some interpreters
    with ThreadPoolExecutor(1) as thread:
        print(json.dumps(thread.submit(measure, **request).result()))


if __name__ == "__main__":
    main()
