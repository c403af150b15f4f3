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
from typing import NamedTuple

import unrecurse

PACKAGE = Path(unrecurse.__file__).parent
MOST_PROGRAMS = 3000
# Only the ways that use the faulty code, to save time.
FOR_JIT = ["--how=jit", "--family=awkward", "--optimise-every=7"]
FOR_PASSES = ["--how=fast"]


class Mutant(NamedTuple):
    file: str
    right: str  # a piece of its text
    wrong: str  # what the fault makes of that


MUTANTS = {
    "an accumulator drops a base case's value": Mutant(
        "passes/optimise/accumulators.py",
        "if constant_of(stmt.value) == self.identity",
        "if constant_of(stmt.value) in (0, 1)",
    ),
    "a base case's test is inverted": Mutant(
        "passes/optimise/base_cases.py",
        "Case(negation(first.test), orelse)",
        "Case(first.test, orelse)",
    ),
    "a clean-up is skipped": Mutant(
        "passes/machine/cleanups.py", "*_then(success, label)]", "*_then([], label)]"
    ),
    "an argument is overwritten too soon": Mutant(
        "passes/machine/defunctionalize.py", "and pairs[0][0] not in", "and '' not in"
    ),
    "a frame is restored in the wrong order": Mutant(
        "passes/machine/frame_layout.py",
        "for name in reversed(frame.saves)",
        "for name in frame.saves",
    ),
    "a bound moves the wrong way": Mutant(
        "passes/optimise/identities.py", "number(bound - offset)", "number(bound + offset)"
    ),
    "a tail call keeps nothing alive": Mutant(
        "passes/machine/lifetimes.py", "map(moved, reversed(owned.get(stmt, ())))", "()"
    ),
    "a call saves only what it reads": Mutant(
        "passes/machine/liveness.py",
        "(needed | owned & held.get(call, frozenset())) & own",
        "needed & own",
    ),
    "a statement becomes a tail call": Mutant(
        "passes/machine/tail_calls.py",
        "also_statements and always_gives_none(program)",
        "also_statements",
    ),
    "a variable keeps its last call's value": Mutant(
        "passes/machine/unbound.py", "for name in fresh if name in self.marked]", "for name in ()]"
    ),
    "an item is not retained": Mutant(
        "jit/runtime/containers.py",
        "key)\n    return retain_object(item) if",
        "key)\n    return item if",
    ),
    "a temporary leaks on an error": Mutant(
        "jit/codegen/emitter.py", "self._end(temporary, values.drop)", "pass"
    ),
    "a box leaks": Mutant(
        "jit/runtime/values.py", "    release_if_any(first if MINOR >= 15 else second)\n", ""
    ),
    "a shared box is reused": Mutant(
        "jit/runtime/values.py", "ob_refcnt[old] == 1", "ob_refcnt[old] > 0"
    ),
    "a cache's key leaks": Mutant("jit/runtime/caches.py", "    drop(oldest)\n", ""),
    "addition overflows": Mutant(
        "jit/runtime/operators.py", "0 if add_overflows(x, y - 1) else x + (y - 1)", "x + (y - 1)"
    ),
    "a shift overflows": Mutant(
        "jit/runtime/operators.py", " if shifted >> (y >> 1) == x - 1 else 0", ""
    ),
    "an int is too wide": Mutant("jit/runtime/values.py", "[value + 8] > 3", "[value + 8] > 7"),
    "an int is too wide for a float": Mutant(
        "jit/runtime/operators.py", "(1 << 53), 1 << 54", "(1 << 61), 1 << 62"
    ),
    "an attribute outlives its class's change": Mutant(
        "jit/runtime/attributes.py",
        "_peek_own(owner: int, entry: int) -> int:\n    if likely(_key[entry] == _key_for(owner))",
        "_peek_own(owner: int, entry: int) -> int:\n    if likely(_key[entry] > 0)",
    ),
    "a method ignores the instance": Mutant(
        "jit/runtime/attributes.py",
        "at.keys_count[keys] == _detail[entry] and has_values(owner)",
        "has_values(owner)",
    ),
    "a builtin ignores a new global": Mutant(
        "jit/runtime/names.py",
        "_version(table) == _if_not_global[cache] and",
        "_if_not_global[cache] and",
    ),
    "a call ignores a new `__code__`": Mutant(
        "jit/runtime/calls.py", "at.func_code[callee] == site_code[site]", "site_code[site]"
    ),
}


def mutated(name, text):
    _, right, wrong = MUTANTS[name]
    assert text.count(right) == 1, f"the mutant '{name}' no longer fits its source"
    return text.replace(right, wrong)


def verdict(name):
    file = MUTANTS[name].file
    ways = FOR_JIT if file.startswith("jit/") else FOR_PASSES
    with tempfile.TemporaryDirectory() as folder:
        path = shutil.copytree(PACKAGE, Path(folder, "unrecurse")) / file
        path.write_text(mutated(name, path.read_text("utf-8")), "utf-8")
        environment = {
            "PYTHONPATH": os.pathsep.join([folder, str(Path(__file__).parents[1])]),
            "PYTHONMALLOC": "debug",
            "UNRECURSE_CACHE_DIR": os.path.join(folder, "cache"),  # it must not outlive the fault
        }
        options = [f"--programs={MOST_PROGRAMS}", "--shrink=0", "--first", *ways]
        done = subprocess.run(
            [sys.executable, "-m", "fuzz", *options],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            check=False,
        )
    kind, total = ["", *done.stdout.splitlines()][-2:]
    return f"{total.partition(',')[0]} ({kind.strip()[2:]})"


def main():
    missed = False
    for name in sys.argv[1:] or MUTANTS:
        outcome = verdict(name)
        print(f"{name:42}{outcome}", flush=True)
        missed |= outcome.startswith("0 ")
    return missed


if __name__ == "__main__":
    sys.exit(main())
