"""`cps`, `defun` and `loop` against the original, and the shape of `raw` and `simple`."""

import ast
import builtins
import random
import sys
from textwrap import dedent

import pytest
from views.explain.forms import results
from views.programs import PROGRAMS

from unrecurse.analysis.calls import Cycle
from unrecurse.compiler.pipeline import tidied
from unrecurse.emit.blocks import emit_block
from unrecurse.ir.syntax import define, signature
from unrecurse.lower.functions import lower_cycle
from unrecurse.lower.plan import Plan, Trust
from unrecurse.views.explain.derivation import FOR_READING, Subject
from unrecurse.views.explain.shared_tests import share_tests
from unrecurse.views.explain.stages import show_stage

RUNNABLE = ("cps", "defun", "loop")


def at_stage(source, stage):
    listing = show_stage(Subject(dedent(source)), stage)
    assert listing.remarks == []
    return listing.text


def loaded(source):
    namespace = {"__name__": __name__}
    exec(dedent(source), namespace)
    return namespace


@pytest.mark.parametrize("stage", RUNNABLE)
def test_a_name_that_the_file_patches_is_not_trusted(stage):
    source = """
        def count(n):
            return count(n - 1) + 1 if n else 0

        def main():
            written = count
            globals()["count"] = lambda n: 100
            return written(5)
        """
    assert loaded(at_stage(source, stage))["main"]() == 101


@pytest.mark.parametrize("stage", RUNNABLE)
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_stage_does_what_the_original_does(name, stage):
    source = PROGRAMS[name]
    text = at_stage(source, stage)
    assert "unrecurse: converted" in text
    assert stage == "loop" or "__flags__" not in text
    assert results(text) == results(source)


TOTAL = "def total(n):\n    return 0.0 if n == 0 else n + total(n - 1)\n"


@pytest.mark.parametrize("stage", RUNNABLE)
def test_no_stage_uses_the_interpreters_stack(stage):
    n = 5 * sys.getrecursionlimit()
    assert loaded(at_stage(TOTAL, stage))["total"](n) == n * (n + 1) / 2


def test_closures_become_constructors_and_then_a_loop():
    def definitions(stage):
        outer = ast.parse(at_stage(TOTAL, stage)).body[-1]
        return {n.name for n in ast.walk(outer) if isinstance(n, ast.FunctionDef)} - {"total"}

    assert "after_total" in definitions("cps")
    assert "apply" in definitions("defun") and "after_total" not in definitions("defun")
    assert "case AfterTotal(n, k):" in at_stage(TOTAL, "defun")
    assert definitions("loop") == set()


def test_a_match_has_exits_when_raw_and_plain_tests_when_simple():
    source = """
        def length(items):
            match items:
                case []:
                    return 0
                case [_, *rest]:
                    return 1 + length(rest)
    """
    raw, simple = at_stage(source, "raw"), at_stage(source, "simple")
    for form in ("(catch ", "(exit ", "(let subject "):
        assert form in raw and form not in simple
    assert simple.startswith("(function length (items)\n  (if ")


def test_a_continuation_written_by_hand_becomes_a_constructor():
    source = "def fact(n, k):\n    return fact(n - 1, lambda v: k(n * v)) if n else k(1)\n"
    text = at_stage(source, "defun")
    assert "case AfterFact(n, k):\n                return jump(apply, k, n * v)" in text
    assert len([line for line in text.split("\n") if line]) <= 21
    assert loaded(text)["fact"](5000, lambda v: v % 5001) == 0


POINTS = """
    def describe(point):
        match point:
            case (0, 0):
                return "origin"
            case [(x, 1)]:
                return x
            case (x, 0) if x > 1:
                return x
            case [(x, 2)]:
                return -x
            case (x, y, *_):
                return y
"""


def test_a_match_needs_no_recursion_and_takes_each_length_once():
    raw, simple = at_stage(POINTS, "raw"), at_stage(POINTS, "simple")
    assert raw.count("len(") == 7 and "is_sequence(subject)" in raw
    assert simple.count("len(") == simple.count("is_sequence(") == simple.count("== 2]") - 1 == 2
    assert "_ur_" not in raw + simple and "__flags__" not in raw + simple


def test_a_guard_that_may_change_the_subject_ends_the_sharing():
    simple = at_stage(POINTS.replace("x > 1", "point.pop()"), "simple")
    assert simple.count("len(point)") == 2


@pytest.mark.parametrize("seed", range(40))
def test_shared_tests_choose_the_same_arm(seed):
    rng = random.Random(seed)

    def shape(depth, leaves):
        if depth and rng.random() < 0.8:
            return f"[{', '.join(shape(depth - 1, leaves) for _ in range(rng.randrange(3)))}]"
        return rng.choice(leaves)

    leaves = ["0", "1", "_", "int()", "[*_]", "[0, *_]", "0 | []", "{}"]
    arms = (f"        case {shape(2, leaves)} if x != {n}: return {n}\n" for n in range(8))
    source = f"def f(x):\n    match x:\n{''.join(arms)}"
    module = Subject(source).document.module
    program = tidied(
        share_tests(lower_cycle(Plan(module, Cycle(module.functions, []), Trust.BUILTINS))),
        FOR_READING,
    )
    function = define("f", signature(["x"]), emit_block(program.first.body, program.names))
    shared = {"_ur_builtins": builtins, "_ur_SEQUENCE": 1 << 5}
    exec(ast.unparse(ast.fix_missing_locations(function)), shared)
    for value in (eval(shape(2, ["0", "1", "[0, 1, 0]", "{}"])) for _ in range(100)):
        assert shared["f"](value) == loaded(source)["f"](value)


def test_many_calls_in_a_row_stay_within_pythons_indentation():
    source = f"def f(n):\n    return n and {' + '.join(['f(n - 1)'] * 110)} + 0.5\n"
    assert loaded(at_stage(source, "cps"))["f"](1) == 0.5


@pytest.mark.parametrize("stage", ["raw", "simple"])
def test_a_deep_expression_is_elided(stage):
    source = f"def f(n):\n    return f(n - 1) if n else {' + '.join(['n'] * 900)}\n"
    assert "... + " in at_stage(source, stage)
