"""Each example does what docs/derivations.md says of it."""

import runpy
import sys
from functools import cache
from pathlib import Path

import pytest

from unrecurse.views.explain.derivation import Subject
from unrecurse.views.explain.stages import show_stage
from unrecurse.views.explain.summary import summarise

EXAMPLES = Path(__file__).parents[2] / "examples"
DEEP = 10 * sys.getrecursionlimit()


@cache
def subject(name):
    return Subject((EXAMPLES / f"{name}.py").read_text(encoding="utf-8"))


def machines(name):
    return {cycle.functions[-1]: cycle.general for cycle in summarise(subject(name))}


def converted(name, stage="loop", module=__name__):
    listing = show_stage(subject(name), stage)
    assert listing.remarks == []
    namespace = {"__name__": module}
    exec(listing.text, namespace)
    return namespace


def kinds(machine):
    return [call.kind for call in machine.calls]


def saves(machine):
    return [{saved.words for saved in frame.saves} for frame in machine.frames]


@pytest.mark.parametrize("stage", ["cps", "defun", "loop"])
@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.py")))
def test_every_stage_prints_what_the_original_prints(name, stage, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    expected = capsys.readouterr().out
    converted(name, stage, "__main__")
    assert capsys.readouterr().out == expected != ""


def test_factorial_is_a_list_of_numbers_or_no_stack():
    found = machines("factorial")
    assert (found["fact"].stack, saves(found["fact"])) == ("values", [{"n"}])
    assert (found["fact_onto"].stack, kinds(found["fact_onto"])) == ("none", ["tail"])


def test_fibonacci_and_quicksort_have_two_kinds_of_frame():
    assert saves(machines("fibonacci")["fib"]) == [{"n"}, {"fib(n - 1)"}]
    assert saves(machines("quicksort")["quicksort"]) == [
        {"pivot", "larger"},
        {"pivot", "quicksort(smaller)"},
    ]
    assert converted("quicksort")["quicksort"]([*range(1100, 0, -1)]) == [*range(1, 1101)]


def test_the_evaluator_is_the_cek_machine():
    machine = machines("cek")["evaluate"]
    assert saves(machine) == [{"argument", "env"}, {"function"}]
    assert kinds(machine) == ["stacked", "stacked", "tail"]
    cek = converted("cek")
    term = cek["FIRST"]
    for level in range(DEEP):
        identity = cek["IDENTITY"]
        term = (
            cek["App"](identity, term) if level % 2 else cek["App"](cek["Lam"]("_", term), identity)
        )
    assert cek["evaluate"](term, {})[:2] == ("x", cek["FIRST"].body)


def test_brackets_are_a_pushdown_automaton():
    assert machines("brackets")["balanced"].stack == "tagged"
    is_balanced = converted("brackets")["is_balanced"]
    assert is_balanced("") and is_balanced("([" * DEEP + "])" * DEEP) and is_balanced("()" * DEEP)
    assert not any(map(is_balanced, ("(" * DEEP + ")" * (DEEP - 1), "([)]", ")(")))


def test_a_regular_language_is_a_finite_automaton():
    machine = machines("regular")["two"]
    assert (machine.stack, machine.frames, set(kinds(machine))) == ("none", [], {"tail"})
    accepts = converted("regular")["zero"]
    for number in (*range(30), 7**DEEP, 3 * 7**DEEP):
        assert accepts(f"{number:b}") == (number % 3 == 0)


def test_the_list_of_successes_keeps_every_parse():
    parses = converted("all_parses")["parses"]
    assert [len(set(parses("a" * n))) for n in range(7)] == [1, 1, 2, 5, 14, 42, 132]
    assert parses("aaaa") == runpy.run_path(str(EXAMPLES / "all_parses.py"))["parses"]("aaaa")


def test_list_functions():
    found = {name: (kinds(machine), saves(machine)) for name, machine in machines("lists").items()}
    assert found == {
        "length": (["stacked"], [set()]),
        "append": (["stacked"], [{"head"}]),
        "reverse": (["tail"], []),
        "fold_right": (["stacked"], [{"head"}]),
    }
    lists = converted("lists")
    items = lists["linked"](range(DEEP))
    both = lists["append"](lists["reverse"](items), items)
    assert (lists["length"](both), both[0]) == (2 * DEEP, DEEP - 1)
    assert lists["fold_right"](lambda a, b: a - b, items, 0) == -DEEP // 2


def test_a_finaliser_holds_a_tail_call_back_until_del():
    found = machines("finaliser")
    assert (kinds(found["held"]), kinds(found["freed"])) == (["stacked"], ["tail"])
    assert found["held"].calls[0].reason == (
        "not a tail call: `tmp` from line 19 may have a finaliser; `del tmp` first"
    )
    example = converted("finaliser")
    assert (example["held"](DEEP), example["freed"](DEEP), example["Scratch"].alive) == (DEEP, 0, 0)
