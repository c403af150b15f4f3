"""The shape of the machine: which frames there are, and what they save."""

import ast
import textwrap

import pytest

from unrecurse.analysis.scopes import Module
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.cycles import compilable_cycles
from unrecurse.compiler.target import Target
from unrecurse.compiler.variants import variants_of
from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import load
from unrecurse.ir.verifier import Malformed, verify
from unrecurse.lower.functions import lower_cycle
from unrecurse.lower.plan import Plan, Trust


def plan_of(text):
    module = Module(ast.parse(textwrap.dedent(text)))
    (cycle,), _ = compilable_cycles(module)
    return Plan(module, cycle, Trust.BUILTINS)


def variants(text):
    found = variants_of(plan_of(text), Target())
    return found.general, found.special


def frames(pipeline):
    layout = pipeline.machine.layout
    return layout.shape, layout.tagged, sorted(frame.saves for frame in layout.frames.values())


def test_integer_factorial_needs_no_stack():
    general, special = variants("def f(n): return 1 if n == 0 else n * f(n - 1)")
    assert frames(general) == ("flat", False, [("n",)])
    assert frames(special) == ("none", False, [])


def test_integer_fibonacci_keeps_one_call():
    general, special = variants("def f(n): return n if n < 2 else f(n - 1) + f(n - 2)")
    assert len(frames(general)[2]) == 2
    assert frames(special) == ("flat", False, [("n", "total")])


def test_a_product_that_may_not_end_is_not_accumulated():
    _, special = variants("def f(n): return 1 if n == 1000 else n * f(n + 1)")
    assert special is None or frames(special)[0] == "flat"


def test_an_empty_frame_is_a_counter():
    general, _ = variants("def f(read): return (f(read),) if read() else ()")
    assert frames(general) == ("counter", False, [()])


def test_an_argument_that_never_changes_is_not_saved():
    general, _ = variants("def f(x, end): return end if x is None else -f(x.next, end)")
    assert frames(general) == ("flat", False, [("x",)])


def test_mutual_tail_calls_need_no_stack():
    general, _ = variants("""
        def even(x): return True if x is None else odd(x.next)
        def odd(x): return False if x is None else even(x.next)
    """)
    assert frames(general)[0] == "none"
    assert list(general.owned.values()) == [["x"], ["x"]]


def test_del_frees_a_tail_call_from_keeping_a_local():
    text = "def f(n, make):\n tmp = make()\n {}\n return f(0, make) if n else None"
    assert list(variants(text.format("pass"))[0].owned.values()) == [["tmp"]]
    assert not variants(text.format("del tmp"))[0].owned


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("try: g()\n except KeyError: f(n)", "exception may be being handled"),
        ("for x in f(n): yield x + 1", "consumed item by item"),
        ("try: yield from f(n)\n except BaseException: pass", "GeneratorExit"),
    ],
)
def test_what_the_machine_leaves_to_the_driver(body, reason):
    with pytest.raises(Unsupported, match=reason):
        lower_cycle(plan_of(f"def f(n):\n {body}"))


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ([ir.Exit("nowhere")], "nothing catches"),
        ([], "without a return"),
        ([ir.Call(None, "f", [], tail=True)], "with 0 arguments"),
        ([ir.Return(load("value"))], "before any assignment"),
    ],
)
def test_the_verifier_rejects(body, complaint):
    program = lower_cycle(plan_of("def f(n): return f(n)"))
    with pytest.raises(Malformed, match=complaint):
        verify(program.with_bodies(lambda _: body))
