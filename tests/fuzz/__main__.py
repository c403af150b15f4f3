"""A long run: `PYTHONPATH=tests python -m fuzz --programs 100000`. Prints each fault, shrunk."""

import argparse
import itertools
import random
import sys
import time
import warnings
from collections import Counter
from pathlib import Path

from fuzz.compare import all_ways, expectations, verdicts, warm_up
from fuzz.logged import logged_program
from fuzz.observe import Way
from fuzz.program import Program
from fuzz.quiet import awkward_program, quiet_program
from fuzz.shrink import shrink

FAMILIES = {"logged": logged_program, "quiet": quiet_program, "awkward": awkward_program}
# The families take the seeds by turns.
FOR_BYTECODE, FOR_JIT = ("quiet", "logged"), ("quiet", "logged", "awkward", "quiet", "awkward")
FIRST_BATCH, LARGEST_BATCH = 25, 200


def options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="*", type=Path, help="saved programs to run instead")
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="that of the first program")
    parser.add_argument("--minutes", type=float, default=float("inf"))
    parser.add_argument("--family", choices=FAMILIES)
    parser.add_argument("--how", action="append", help="decorator, jit or a style; may be repeated")
    parser.add_argument("--optimise-every", type=int, default=1, help="Nth program, under jit")
    parser.add_argument("--shrink", type=float, default=30, help="seconds for each fault")
    parser.add_argument("--each", type=int, default=3, help="faults to print of a way and kind")
    parser.add_argument("--first", action="store_true", help="stop at the first fault")
    return parser.parse_args()


def drawn(seed, family, is_for_jit):
    rng, names = random.Random(seed), FOR_JIT if is_for_jit else FOR_BYTECODE
    return FAMILIES[family or names[seed % len(names)]](rng)


def programs(args):
    for seed, path in enumerate(args.case):
        yield seed, Program.parse(path.read_text(encoding="utf-8"))
    for seed in range(args.seed, args.seed + (0 if args.case else args.programs)):
        yield seed, drawn(seed, args.family, args.how == ["jit"])


def ways_for(seed, args):
    if not args.how:
        return all_ways(seed)
    jit = Way("jit", is_optimised=seed % args.optimise_every == 0)
    return [way for way in (*all_ways(seed), jit) if way.how in args.how]


def outcomes(args):
    """The seed and verdict of each program that CPython can run."""
    deadline = time.monotonic() + args.minutes * 60
    pending, size = programs(args), FIRST_BATCH
    while time.monotonic() < deadline and (batch := dict(itertools.islice(pending, size))):
        runnable = zip(batch, expectations([*batch.values()]), strict=True)
        trials = {
            seed: (program, ways_for(seed, args), expected)
            for seed, (program, expected) in runnable
            if expected
        }
        yield from zip(trials, verdicts([*trials.values()]), strict=True)
        size = min(2 * size, LARGEST_BATCH)


def main():
    args = options()
    warnings.simplefilter("ignore")
    warm_up()
    if has_jit := "jit" in (args.how or ()):
        from fuzz import jit  # it needs llvmlite

        jit.warm_up()
    faults, seeds, in_machine_code = Counter(), [], 0
    for seed, verdict in outcomes(args):
        seeds.append(seed)
        in_machine_code += verdict.is_machine_code
        if fault := verdict.fault:
            faults[fault.way.how, fault.kind] += 1
            if faults[fault.way.how, fault.kind] <= args.each:
                print(f"# seed {seed}\n{shrink(fault, args.shrink)}", flush=True)
            if args.first:
                break
    for (how, kind), number in faults.most_common():
        print(f"{number:6} {how}: {kind}")
    span = f", seeds {seeds[0]} to {seeds[-1]}" if seeds else ""
    share = f"; {in_machine_code} ran wholly as machine code" * has_jit
    print(f"{faults.total()} faults in {len(seeds)} programs{span}{share}")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
