"""Measure unrecurse beside native recursion (limit raised), and print tables in Markdown."""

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

from benchmarks import comparisons, overheads
from benchmarks.bench import Bench
from benchmarks.catalogue import SIZES, WORKLOADS, Workload
from benchmarks.tables import Table
from benchmarks.ways import OURS, RIVALS, STYLES
from benchmarks.worker import LONGEST_SAMPLE

PARTS = ("speed", "memory", "overheads", "linearity", "pypy")
WAYS = (*OURS, *RIVALS)
PYPY_WARM_UP_ROUNDS = 3  # its JIT compiles during the first runs


def main() -> int:
    options = _options()
    python = f"{platform.python_implementation()} {platform.python_version()}"
    print(f"{python} on {platform.system()} {platform.machine()}, {os.cpu_count()} cores.")
    print(f"Times are processor time. Speeds are the best of {options.rounds} interleaved rounds")
    print(f"(at most 2 for a job that takes over {LONGEST_SAMPLE} s).\n")
    has_failures = False
    with tempfile.TemporaryDirectory() as scratch:
        for table in _measure(options, Path(scratch)):
            if table.rows:
                print(table.markdown(), flush=True)
            has_failures |= table.has_failures
    return int(has_failures)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, help="default: all")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES), help="for speed")
    parser.add_argument("--only", default="", metavar="REGEX", help="search in FILE.WORKLOAD")
    parser.add_argument("--rounds", type=int, help="default: 5")
    parser.add_argument(
        "--quick", action="store_true", help="2 rounds; speed at each largest size, and overheads"
    )
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the speeds")
    options = parser.parse_args()
    options.parts = options.parts or (["speed", "overheads"] if options.quick else PARTS)
    if options.rounds is None:
        options.rounds = 2 if options.quick else 5
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    try:
        options.workloads = [w for w in WORKLOADS if re.search(options.only, w.label)]
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    if not options.workloads:
        parser.error(f"no workload matches {options.only!r}")
    if options.chart and not (
        "speed" in options.parts
        and any(w.headline_size in options.sizes for w in options.workloads)
    ):
        parser.error("--chart needs the speed of some workload at its largest size")
    needed = [way for way in options.ways if way in RIVALS] + ["matplotlib"] * bool(options.chart)
    if missing := [package for package in needed if not find_spec(package)]:
        parser.error(f"cannot import {', '.join(missing)}: run pip install -e '.[bench]'")
    return options


def _measure(options: argparse.Namespace, scratch: Path) -> Iterator[Table]:
    bench = Bench(scratch)
    deep = [workload for workload in options.workloads if "deep" in workload.sizes]
    if "speed" in options.parts:
        yield from _speed(options, bench)
    if "memory" in options.parts and _has(sys.platform == "linux", "memory", "Linux"):
        yield comparisons.memory_table(bench, _shown(deep, "memory"), options.ways)
    if "overheads" in options.parts:
        yield overheads.table(scratch, options.rounds)
    if "linearity" in options.parts and _has(sys.platform == "linux", "linearity", "Linux"):
        ours = [way for way in options.ways if way in OURS]
        if _has(ours, "linearity", "one of unrecurse's ways"):
            yield from comparisons.linearity_tables(bench, _shown(deep, "linearity"), ours)
    if "pypy" in options.parts and _has(pypy := shutil.which("pypy3"), "pypy", "pypy3 on PATH"):
        yield from _pypy(options, Bench(scratch, pypy))


def _speed(options: argparse.Namespace, bench: Bench) -> Iterator[Table]:
    panels = {}
    for size in options.sizes:
        workloads = [w for w in options.workloads if size in w.sizes]
        if options.quick:
            workloads = [w for w in workloads if size == w.headline_size]
        title = f"Speed, {size} input"
        ratios = comparisons.speed(
            bench, _shown(workloads, title), size, options.ways, options.rounds
        )
        yield comparisons.speed_table(title, ratios, options.ways)
        if headline := [row for row in ratios if size == row[0].headline_size]:
            panels["Deep recursion" if size == "deep" else "Shallow recursion"] = headline
    if options.chart:
        from benchmarks import chart

        chart.draw(dict(sorted(panels.items())), options.ways, options.chart)


def _pypy(options: argparse.Namespace, bench: Bench) -> Iterator[Table]:
    styles = [way for way in options.ways if way in STYLES]
    if not _has(styles, "pypy", "a style of convert"):
        return
    for size in ("usual", "deep"):
        title = f"Speed on PyPy, {size} input"
        workloads = _shown([w for w in options.workloads if size == w.headline_size], title)
        rounds = options.rounds + PYPY_WARM_UP_ROUNDS
        ratios = comparisons.speed(bench, workloads, size, styles, rounds)
        yield comparisons.speed_table(title, ratios, styles)


def _has(found: object, part: str, need: str) -> bool:
    if not found:
        print(f"{part} is not measured: it needs {need}", file=sys.stderr)
    return bool(found)


def _shown(workloads: list[Workload], title: str) -> Iterator[Workload]:
    console = Console(stderr=True)
    hidden = not console.is_terminal
    yield from track(workloads, title, console=console, transient=True, disable=hidden)


if __name__ == "__main__":
    sys.exit(main())
