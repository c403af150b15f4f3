"""`cps`, `defun` and `loop` against the original, and the shape of `raw` and `simple`."""

import ast
import sys
from textwrap import dedent

import pytest
from views.programs import PROGRAMS

from unrecurse.views.explain.derivation import Subject
from unrecurse.views.explain.stages import show_stage

RUNNABLE = ("cps", "defun", "loop")


def at_stage(source, stage):
    text, remarks = show_stage(Subject(dedent(source)), stage)
    assert remarks == []
    return text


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
    original, staged = loaded(source)["main"], loaded(text)["main"]
    for n in range(6):
        assert staged(n) == original(n)


TOTAL = "def total(n):\n    return 0.0 if n == 0 else n + total(n - 1)\n"


@pytest.mark.parametrize("stage", RUNNABLE)
def test_no_stage_uses_the_interpreters_stack(stage):
    n = 5 * sys.getrecursionlimit()
    assert loaded(at_stage(TOTAL, stage))["total"](n) == n * (n + 1) / 2


def test_closures_become_constructors_and_then_a_loop():
    def definitions(stage):
        outer = ast.parse(at_stage(TOTAL, stage)).body[-1]
        return {n.name for n in ast.walk(outer) if isinstance(n, ast.FunctionDef)} - {"total"}

    assert "after1" in definitions("cps")
    assert "apply" in definitions("defun") and "after1" not in definitions("defun")
    assert "case After1(n, k):" in at_stage(TOTAL, "defun")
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
    for form in ("(catch ", "(exit ", "(let "):
        assert form in raw and form not in simple
    assert simple.startswith("(function length (items)\n  (if ")


def test_many_calls_in_a_row_stay_within_pythons_indentation():
    source = f"def f(n):\n    return n and {' + '.join(['f(n - 1)'] * 110)} + 0.5\n"
    assert loaded(at_stage(source, "cps"))["f"](1) == 0.5


@pytest.mark.parametrize("stage", ["raw", "simple"])
def test_a_deep_expression_is_elided(stage):
    source = f"def f(n):\n    return f(n - 1) if n else {' + '.join(['n'] * 900)}\n"
    assert "... + " in at_stage(source, stage)
