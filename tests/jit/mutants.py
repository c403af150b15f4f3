"""Shows that these tests have teeth: `python tests/jit/mutants.py`.

Puts one deliberate fault at a time into a copy of the package, and runs the tests until one fails.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import unrecurse

PACKAGE = Path(unrecurse.__file__).parent
PROGRAMS, OPERATIONS = (
    Path(__file__).with_name(f"test_{n}.py") for n in ("programs", "operations")
)

# Each has a file, a piece of its text, what the fault makes of that, and the tests to run.
MUTANTS = {
    "an item is not retained": (
        "runtime/containers.py",
        "return retain_object(at.word[place])",
        "return at.word[place]",
        OPERATIONS,
    ),
    "a temporary leaks on an error": (
        "codegen/emitter.py",
        "self._end(temporary, values.drop)",
        "pass",
        OPERATIONS,
    ),
    "a box leaks": ("runtime/values.py", "    release_if_any(second)\n", "", OPERATIONS),
    "a shared box is reused": (
        "runtime/values.py",
        "ob_refcnt[old] == 1",
        "ob_refcnt[old] > 0",
        PROGRAMS,
    ),
    "a cache's key leaks": (
        "runtime/caches.py",
        "    drop(oldest)\n",
        "",
        PROGRAMS,
    ),
    "addition overflows": (
        "runtime/operators.py",
        "0 if add_overflows(x, y - 1) else x + (y - 1)",
        "x + (y - 1)",
        OPERATIONS,
    ),
    "a shift overflows": (
        "runtime/operators.py",
        " if shifted >> (y >> 1) == x - 1 else 0",
        "",
        OPERATIONS,
    ),
    "an int is too wide": ("runtime/values.py", "[value + 8] > 3", "[value + 8] > 7", OPERATIONS),
    "an int is too wide for a float": (
        "runtime/operators.py",
        "(1 << 53), 1 << 54",
        "(1 << 61), 1 << 62",
        OPERATIONS,
    ),
    "an attribute outlives its class's change": (
        "runtime/attributes.py",
        "    if _key[entry] != _key_for(owner):\n        return 0",
        "    if _key[entry] <= 0:\n        return 0",
        PROGRAMS,
    ),
    "a method ignores the instance": (
        "runtime/attributes.py",
        "at.keys_count[keys] == _detail[entry] and _values_of(owner)",
        "_values_of(owner)",
        PROGRAMS,
    ),
    "a builtin ignores a new global": (
        "runtime/names.py",
        "_version(table) == _if_not_global[cache] and",
        "_if_not_global[cache] and",
        PROGRAMS,
    ),
    "a call ignores a new `__code__`": (
        "runtime/calls.py",
        "at.func_code[callee] == site_code[site]",
        "site_code[site]",
        PROGRAMS,
    ),
}


def mutated(name, text):
    _, right, wrong, _ = MUTANTS[name]
    assert text.count(right) == 1, f"the mutant '{name}' no longer fits its source"
    return text.replace(right, wrong)


def is_caught(name):
    file, _, _, tests = MUTANTS[name]
    with tempfile.TemporaryDirectory() as folder:
        path = shutil.copytree(PACKAGE, Path(folder, "unrecurse")) / "jit" / file
        path.write_text(mutated(name, path.read_text("utf-8")), "utf-8")
        environment = os.environ | {"PYTHONPATH": folder, "PYTHONMALLOC": "debug"}
        command = [sys.executable, "-m", "pytest", "-x", tests]
        status = subprocess.run(command, env=environment, capture_output=True).returncode
    return status == 1 or status < 0


def main():
    missed = 0
    for name in sys.argv[1:] or MUTANTS:
        caught = is_caught(name)
        print(f"{'caught' if caught else 'MISSED':8}{name}", flush=True)
        missed += not caught
    return missed


if __name__ == "__main__":
    sys.exit(main())
