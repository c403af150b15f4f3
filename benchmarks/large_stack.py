"""`unrecurse run` beside plain Python, and beside a raised limit in a thread with a large stack.

python -m benchmarks.large_stack
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 5
SHALLOW, DEEP = 20, 50_000
# A module, so that `run` compiles none of it.
JOBS = """
import ast, copy, functools, json, pickle, sys, threading, time, timeit

def nest(depth):
    return functools.reduce(lambda rest, _: [rest], range(depth), [])

def long_sum(depth):
    add = lambda left, _: ast.BinOp(left, ast.Add(), ast.Constant(1))
    return functools.reduce(add, range(depth), ast.Constant(1))

def height(rows):
    return height(rows[0]) + 1 if rows else 0

JOBS = {
    "a plain function": (height, nest),
    "copy.deepcopy": (copy.deepcopy, nest),
    "ast.unparse": (ast.unparse, long_sum),
    "json.dumps": (json.dumps, nest),
    "pickle.dumps": (pickle.dumps, nest),
}

def measure(depth):
    for name, (function, make) in JOBS.items():
        data = make(depth)
        timer = timeit.Timer(lambda: function(data), timer=time.process_time)
        try:
            print(name, min(timer.repeat(3, max(1, 10_000 // depth))), sep=":")
        except RecursionError:
            print(name, "inf", sep=":")

def main():
    if "thread" in sys.argv:
        sys.setrecursionlimit(10**7)
        threading.stack_size(1 << 30)
        threading.Thread(target=measure, args=[int(sys.argv[1])]).start()
    else:
        measure(int(sys.argv[1]))
"""
RUN = ["-m", "unrecurse", "run"]


def times(folder: str, *words: str) -> dict[str, float]:
    """What the program prints, and how long the whole process took."""
    start = time.perf_counter()
    lines = subprocess.check_output([sys.executable, *words], cwd=folder, text=True).splitlines()
    whole = time.perf_counter() - start
    return {name: float(time) for name, time in (line.split(":") for line in lines)} or {"": whole}


def best(folder: str, theirs: list[str], ours: list[str], rounds: int) -> dict[str, list[float]]:
    runs = [(times(folder, *theirs), times(folder, *ours)) for _ in range(rounds)]
    return {name: [min(run[side][name] for run in runs) for side in (0, 1)] for name in runs[0][0]}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "jobs.py").write_text(JOBS)
        Path(folder, "job.py").write_text("import jobs; jobs.main()")
        Path(folder, "empty.py").write_text("")
        plain, ours = best(folder, ["empty.py"], [*RUN, "empty.py"], 4 * ROUNDS)[""]
        print(f"Starting takes {(ours - plain) * 1000:.0f} ms more.\n")
        shallow, deep = ["job.py", str(SHALLOW)], ["job.py", str(DEEP)]
        by_shallow = best(folder, shallow, [*RUN, *shallow], ROUNDS)
        by_deep = best(folder, [*deep, "thread"], [*RUN, *deep], ROUNDS)
    print(f"| Job | {SHALLOW} deep, beside plain Python | {DEEP:,} deep, beside the thread |")
    print("|---|---|---|")
    for name in by_deep:
        ratios = (theirs / ours for theirs, ours in (by_shallow[name], by_deep[name]))
        cells = (f"{ratio:.2f}".replace("inf", "the thread fails") for ratio in ratios)
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
