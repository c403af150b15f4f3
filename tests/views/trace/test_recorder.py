"""A trace shows the calls, depths, lines and values that a plain `sys.settrace` run sees."""

import ast
import random
import re
import sys
from pathlib import Path

import pytest
from fuzz.logged import logged_program
from fuzz.quiet import quiet_program
from views.programs import PROGRAMS
from views.trace.oracle import compare

ROOT = Path(__file__).parents[3]


def runs_here(path):
    needs = re.search(r"_py3(\d+)$", path.stem)
    return not needs or sys.version_info >= (3, int(needs[1]))


CASES = sorted(filter(runs_here, ROOT.glob("tests/conformance/cases/*.py")))


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_shape_of_continuation(name):
    assert compare(PROGRAMS[name], "main(4)")


@pytest.mark.parametrize(
    ("name", "expression"),
    [
        ("hanoi", "hanoi(4, 'A', 'C', 'B')"),
        ("queens", "solve(5)"),
        ("merge_sort", "merge_sort([5, 2, 8, 1, 9, 3, 7])"),
        ("finaliser", "held(3), freed(3)"),
        ("all_parses", "parses('aaa')"),
        ("factorial", "fact_onto(3, None)"),
    ],
)
def test_examples(name, expression):
    assert compare((ROOT / "examples" / f"{name}.py").read_text("utf-8"), expression)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_conformance_cases(path):
    source = path.read_text("utf-8")
    names = [getattr(node, "name", "") for node in ast.parse(source).body]
    cases = [name for name in names if name.startswith(("case_", "shallow_"))]
    assert cases and all([compare(source, f"{name}(3)") for name in cases])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("family", [logged_program, quiet_program])
@pytest.mark.parametrize("seed", range(15))
def test_random_programs(family, seed):
    program = family(random.Random(seed))
    assert any([compare(program.source, probe) for probe in program.probes[:3]])
