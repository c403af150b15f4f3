"""A long run: `PYTHONPATH=tests python -m fuzz --programs 100000`. Prints each fault, shrunk."""

import argparse
import itertools
import random
import sys
import time
import warnings
from collections import Counter
from pathlib import Path

from fuzz.compare import all_ways, expectation, verdicts, warm_up, warm_up_jit
from fuzz.logged import logged_program
from fuzz.observe import Way
from fuzz.program import Program
from fuzz.quiet import quiet_program
from fuzz.shrink import shrink

FAMILIES = {"logged": logged_program, "quiet": quiet_program}
BATCH = 50


def options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="*", type=Path, help="saved programs to run instead")
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="that of the first program")
    parser.add_argument("--minutes", type=float, default=float("inf"))
    parser.add_argument("--family", choices=FAMILIES)
    parser.add_argument("--how", action="append", help="decorator, jit or a style; may be repeated")
    parser.add_argument("--shrink", type=float, default=30, help="seconds for each fault")
    parser.add_argument("--each", type=int, default=3, help="faults to print of a way and kind")
    parser.add_argument("--first", action="store_true", help="stop at the first fault")
    return parser.parse_args()


def programs(args):
    for seed, path in enumerate(args.case):
        yield seed, Program.parse(path.read_text(encoding="utf-8"))
    for seed in range(args.seed, args.seed + (0 if args.case else args.programs)):
        family = args.family or ("quiet" if seed % 2 == 0 else "logged")
        yield seed, FAMILIES[family](random.Random(seed))


def trials(args):
    """Each program that CPython can run, with its seed."""
    for seed, written in programs(args):
        program, expected = expectation(written)
        ways = [way for way in all_ways(seed) if not args.how or way.how in args.how]
        ways += [Way("jit")] * ("jit" in (args.how or ()))
        if expected:
            yield seed, (program, ways, expected)


def outcomes(args):
    deadline = time.monotonic() + args.minutes * 60
    pending = trials(args)
    while time.monotonic() < deadline and (batch := dict(itertools.islice(pending, BATCH))):
        yield from zip(batch, verdicts(list(batch.values())), strict=True)


def main():
    args = options()
    warnings.simplefilter("ignore", SyntaxWarning)
    warm_up()
    if "jit" in (args.how or ()):
        warm_up_jit()
    faults, seeds = Counter(), []
    for seed, fault in outcomes(args):
        seeds.append(seed)
        if fault:
            faults[fault.way.how, fault.kind] += 1
            if faults[fault.way.how, fault.kind] <= args.each:
                print(f"# seed {seed}\n{shrink(fault, args.shrink)}", flush=True)
            if args.first:
                break
    for (how, kind), number in faults.most_common():
        print(f"{number:6} {how}: {kind}")
    span = f", seeds {seeds[0]} to {seeds[-1]}" if seeds else ""
    print(f"{faults.total()} faults in {len(seeds)} programs{span}")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
