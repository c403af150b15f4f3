"""A short seeded run of the fuzzer, and each program in which it has found a fault."""

import ast
import os
import random
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings, strategies

if not hasattr(os, "fork"):
    pytest.skip("each program runs in a forked child", allow_module_level=True)

from fuzz.compare import all_ways, difference, expectation, first_fault, warm_up
from fuzz.logged import logged_program
from fuzz.mutants import MUTANTS, PACKAGE, mutated
from fuzz.observe import Observation
from fuzz.program import Program
from fuzz.quiet import quiet_program
from fuzz.shrink import shrink
from fuzz.support import FINALISED, HELD

CASES = sorted(Path(__file__).with_name("cases").glob("*.case"))
SEEDS = range(30)


@pytest.fixture(scope="module", autouse=True)
def compiler_is_loaded():
    warm_up()


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("family", [logged_program, quiet_program])
# A nearby seed gives no smaller program, so `shrink` works on the syntax instead.
@settings(
    max_examples=len(SEEDS),
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
# Not `integers`, whose values depend on the constants in whatever modules have been imported.
@given(seed=strategies.sampled_from(SEEDS))
def test_random_programs(family, seed):
    fault = first_fault(family(random.Random(seed)), all_ways(seed))
    assert fault is None, str(shrink(fault))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_former_fault(path):
    program = Program.parse(path.read_text(encoding="utf-8"))
    assert len(expectation(program)[1]) == len(program.probes)
    fault = first_fault(program, list(dict.fromkeys([*all_ways(0), *all_ways(1), *all_ways(2)])))
    assert fault is None, str(fault)


def events(text):
    """Capitals are finalisers."""
    return [(FINALISED, letter) if letter.isupper() else (letter,) for letter in text]


@pytest.mark.parametrize(
    ("got", "is_exact", "kind"),
    [
        ("aXYb", True, None),
        ("bXYa", False, "effects"),
        ("aXb", False, "leak"),
        ("XaYb", False, "finalised early"),
        ("aXbY", True, "finalised late"),
        ("aYXb", True, "finaliser order"),
        ("aYbX", False, None),
    ],
)
def test_what_counts_as_a_difference(got, is_exact, kind):
    wanted = Observation(events("aXYb"), [], True)
    found = difference(wanted, Observation(events(got), [], True), is_exact)
    assert (found and found[0]) == kind


def test_only_what_a_traceback_holds_may_go_sooner():
    wanted = Observation([*events("aXY"), (HELD, {"X"})], [], True)
    assert difference(wanted, Observation(events("XaY"), [], True)) is None
    assert difference(wanted, Observation(events("YaX"), [], True))


@pytest.mark.parametrize("name", MUTANTS)
def test_each_mutant_still_fits_its_source(name):
    text = (PACKAGE / MUTANTS[name].file).read_text("utf-8")
    assert ast.dump(ast.parse(mutated(name, text))) != ast.dump(ast.parse(text))
