"""Measure unrecurse beside plain recursion (limit raised), and print tables in Markdown."""

import argparse
import os
import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from rich.console import Console
from rich.progress import track

from benchmarks import comparisons, overheads, page
from benchmarks.bench import Bench
from benchmarks.catalogue import WORKLOADS, Workload
from benchmarks.tables import Table
from benchmarks.ways import COMPILERS, OURS, RIVALS, STYLES

USUAL_PARTS = ("speed", "memory", "overheads")
USUAL_WAYS = ("decorator", "jit", "fast", "loop", "generator", "trampoline")
MEMORY_WAYS = ("decorator", "jit", "loop")
PYPY_WARM_UP_ROUNDS = 3  # its JIT compiles during the first runs

Named = Iterator[tuple[str, Table]]


def main() -> int:
    options = _options()
    python = f"{platform.python_implementation()} {platform.python_version()}"
    machine = f"{python} on {platform.system()} {platform.machine()}, {os.cpu_count()} cores."
    print(machine)
    has_failures = False
    with tempfile.TemporaryDirectory() as scratch:
        for name, table in _measure(options, Path(scratch)):
            print(f"\n### {name.capitalize()}\n\n{table.markdown()}", flush=True)
            has_failures |= table.has_failures
            if options.write:
                page.write(name, table.markdown())
    if options.write and "speed" in options.parts:
        page.write("machine", machine)
    return int(has_failures)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--parts", nargs="+", choices=[*USUAL_PARTS, "compilers", "pypy"], default=USUAL_PARTS
    )
    parser.add_argument("--ways", nargs="+", choices=[*OURS, *RIVALS], default=list(USUAL_WAYS))
    parser.add_argument(
        "--only", metavar="REGEX", help="search in FILE.WORKLOAD; default: the everyday programs"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--write", action="store_true", help="update docs/performance.md and docs/speed.svg"
    )
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.write and options.only:
        parser.error("--write needs all the everyday programs, so it cannot go with --only")
    try:
        options.workloads = [
            w
            for w in WORKLOADS
            if (re.search(options.only, w.label) if options.only else w.is_everyday)
        ]
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    if not options.workloads:
        parser.error(f"no workload matches {options.only!r}")
    needed = [way for way in options.ways if way in RIVALS]
    needed += ["llvmlite"] * ("jit" in options.ways) + ["matplotlib"] * options.write
    needed += ["mypyc", "Cython", "setuptools"] * ("compilers" in options.parts)
    if missing := [package for package in needed if not find_spec(package)]:
        parser.error(f"cannot import {', '.join(missing)}: run pip install -e '.[bench]'")
    if "memory" in options.parts and sys.platform != "linux":
        parser.error("memory is measured only on Linux: leave it out of --parts")
    if "pypy" in options.parts and not shutil.which("pypy3"):
        parser.error("pypy needs pypy3 on PATH")
    return options


def _measure(options: argparse.Namespace, scratch: Path) -> Named:
    bench = Bench(scratch)
    shallow = [workload for workload in options.workloads if "deep" not in workload.sizes]
    deep = [workload for workload in options.workloads if "deep" in workload.sizes]

    def speed(
        bench: Bench, ways: list[str], rounds: int, *more: str
    ) -> dict[str, comparisons.Ratios]:
        groups = {"shallow": (shallow, "usual"), "deep": (deep, "deep")}
        groups.update(dict.fromkeys(more, (deep, "usual")))
        return {
            title: comparisons.speed(bench, _shown(workloads, title), size, ways, rounds)
            for title, (workloads, size) in groups.items()
            if workloads
        }

    if "speed" in options.parts:
        groups = speed(bench, options.ways, options.rounds, "deep, cut to 300 levels")
        yield "speed", comparisons.summary(groups, options.ways)
        for title in ("shallow", "deep"):
            yield title, comparisons.details(groups.get(title, []), options.ways)
        if options.write:
            from benchmarks import chart

            panels = {f"{t.capitalize()} recursion": groups[t] for t in ("shallow", "deep")}
            chart.draw(panels, options.ways, page.CHART)
    if "memory" in options.parts:
        ways = [way for way in options.ways if way in MEMORY_WAYS] or options.ways
        ratios = comparisons.memory(bench, _shown(deep, "memory"), ways)
        yield "memory", comparisons.summary({"deep": ratios}, ways)
    if "overheads" in options.parts:
        yield "overheads", overheads.table(scratch, options.rounds)
    if "compilers" in options.parts:
        ways = ["decorator", "jit", *COMPILERS]
        yield "compilers", comparisons.summary(speed(bench, ways, options.rounds), ways)
    if "pypy" in options.parts:
        styles = [way for way in options.ways if way in STYLES]
        groups = speed(
            Bench(scratch, shutil.which("pypy3")), styles, options.rounds + PYPY_WARM_UP_ROUNDS
        )
        yield "pypy", comparisons.summary(groups, styles)


def _shown(workloads: list[Workload], title: str) -> Iterator[Workload]:
    console = Console(stderr=True)
    hidden = not console.is_terminal
    yield from track(workloads, title, console=console, transient=True, disable=hidden)


if __name__ == "__main__":
    sys.exit(main())
