import ast

import pytest

from unrecurse.analysis.scopes import Module
from unrecurse.compiler.cycles import compilable_cycles
from unrecurse.compiler.machines import shared_machine
from unrecurse.compiler.strategy import InDriver, InMachine, choose_strategy
from unrecurse.compiler.target import Target
from unrecurse.ir import nodes as ir
from unrecurse.legality.size import MOST_CALLS, MOST_CALLS_TO_SPECIALISE


def strategy_for(text, **options):
    module = Module(ast.parse(text))
    (cycle,), _ = compilable_cycles(module)
    return choose_strategy(module, cycle, Target("fast", **options))


def with_calls(count):
    arms = "".join(f"    if n == {arm}: return f(n - 1)\n" for arm in range(1, count + 1))
    return f"def f(n):\n{arms}    return 0\n"


def methods(count):
    body = "    def size(self):\n        for part in self.parts: part.size()\n"
    return "".join(f"class C{number}:\n{body}" for number in range(count))


def test_too_many_calls_go_to_the_driver():
    strategy = strategy_for(with_calls(MOST_CALLS + 1))
    assert isinstance(strategy, InDriver) and str(MOST_CALLS) in strategy.why.reason


def test_a_call_counts_once_for_each_callee():
    assert isinstance(strategy_for(methods(35)), InDriver)


def test_tail_calls_have_no_limit():
    assert isinstance(strategy_for(with_calls(MOST_CALLS + 1), tail=True), InMachine)


@pytest.mark.parametrize("more", [0, 1])
def test_only_a_small_cycle_has_a_second_variant(more):
    variants = strategy_for(with_calls(MOST_CALLS_TO_SPECIALISE + more)).variants
    assert (variants.special is None) == more


def test_a_method_of_many_classes_nests_no_deeper_than_python_allows():
    pipeline = strategy_for(methods(22)).variants.general
    assert ir.depth(shared_machine(pipeline, "entry", "arguments")) < 20
