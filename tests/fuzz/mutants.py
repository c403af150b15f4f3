"""Shows that the fuzzer has teeth: `PYTHONPATH=tests python -m fuzz.mutants`.

Puts one deliberate fault at a time into a copy of the package, and counts the programs that are
tried before it is caught.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import unrecurse

PACKAGE = Path(unrecurse.__file__).parent
MOST_PROGRAMS = 3000

# These faults show in few programs, so the search is narrowed to save time.
NARROWED = {
    "accumulators": ["--family=quiet", "--how=loop"],
    "cleanups": ["--family=logged", "--how=loop"],
    "tail_calls": ["--family=quiet", "--how=loop"],
}

# Each pass, with a piece of its text and what the fault makes of that.
MUTANTS = {
    "accumulators": (
        "if constant_of(stmt.value) == self.identity",
        "if constant_of(stmt.value) in (0, 1)",
    ),
    "base_cases": ("Case(negation(first.test), orelse)", "Case(first.test, orelse)"),
    "cleanups": ("*_then(success, label)]", "*_then([], label)]"),
    "defunctionalize": ("and pairs[0][0] not in", "and '' not in"),
    "frame_layout": ("for name in reversed(frame.saves)", "for name in frame.saves"),
    "identities": ("number(bound - offset)", "number(bound + offset)"),
    "lifetimes": ("map(moved, reversed(owned.get(stmt, ())))", "()"),
    "liveness": ("(needed | owned & held.get(call, frozenset())) & own", "needed & own"),
    "tail_calls": ("also_statements and always_gives_none(program)", "also_statements"),
    "unbound": ("for name in fresh if name in self.marked]", "for name in ()]"),
}


def mutated(name, text):
    right, wrong = MUTANTS[name]
    assert text.count(right) == 1, f"the mutant of {name} no longer fits its source"
    return text.replace(right, wrong)


def verdict(name):
    with tempfile.TemporaryDirectory() as folder:
        (path,) = shutil.copytree(PACKAGE, Path(folder, "unrecurse")).glob(f"passes/*/{name}.py")
        path.write_text(mutated(name, path.read_text("utf-8")), "utf-8")
        search = os.pathsep.join([folder, str(Path(__file__).parents[1])])
        command = [sys.executable, "-m", "fuzz", f"--programs={MOST_PROGRAMS}", "--shrink=0"]
        done = subprocess.run(
            [*command, "--first", *NARROWED.get(name, ())],
            env=os.environ | {"PYTHONPATH": search},
            capture_output=True,
            text=True,
            check=False,
        )
    return done.stdout.splitlines()[-1]


def main():
    missed = False
    for name in sys.argv[1:] or MUTANTS:
        outcome = verdict(name)
        print(f"{name:18}{outcome}", flush=True)
        missed |= outcome.startswith("0 ")
    return missed


if __name__ == "__main__":
    sys.exit(main())
