"""The conformance cases and the fuzzer's programs, in machine code."""

import random
import re
import sys
from pathlib import Path

import pytest
from fuzz import jit
from fuzz.compare import expectations, verdicts, warm_up
from fuzz.logged import logged_program
from fuzz.observe import Way
from fuzz.program import Program
from fuzz.quiet import awkward_program, quiet_program
from ways import load

from unrecurse.attach.decorator.ways import recorded
from unrecurse.runtime import options

TESTS = Path(__file__).parents[1]
CASES = [
    path
    for path in sorted(TESTS.glob("conformance/cases/*.py"))
    if (path.stem != "coroutines" or sys.version_info >= (3, 13))
    and sys.version_info.minor >= int(re.sub(r".*_py3|\D+", "", path.stem) or 0)
]


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_conformance(path, tmp_path, monkeypatch):
    plain = load(path.read_text(), "plain", tmp_path)
    monkeypatch.setattr(options, "jit", True)
    with recorded() as ways:
        ours = load(path.read_text(), "decorator", tmp_path)
        for name in [name for name in vars(plain) if name.startswith(("case_", "shallow_"))]:
            for depth in (0, 1, 7, 120):
                assert repr(getattr(ours, name)(depth)) == repr(getattr(plain, name)(depth)), name
            if name.startswith("case_"):
                assert "RecursionError" not in repr(getattr(ours, name)(3000)), name
    assert "_py3" in path.stem or "machine code" in dict(ways).values()


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_random_programs_and_former_faults():
    warm_up()
    jit.warm_up()
    families = logged_program, quiet_program, awkward_program
    programs = [family(random.Random(seed)) for family in families for seed in range(12)]
    programs += (Program.parse(path.read_text("utf-8")) for path in TESTS.glob("fuzz/cases/jit_*"))
    trials = [(p, [Way("jit")], expected) for p, expected in expectations(programs) if expected]
    found = [*verdicts(trials)]
    assert [str(verdict.fault) for verdict in found if verdict.fault] == []
    assert sum(verdict.is_machine_code for verdict in found) > len(found) / 2
