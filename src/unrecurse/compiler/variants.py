"""A cycle's two variants: a general one, and a faster one that a guard selects on entry."""

import ast
from dataclasses import dataclass

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.scopes import Scope
from unrecurse.compiler.pipeline import Assumptions, Pipeline, tidied
from unrecurse.compiler.target import Target
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Program
from unrecurse.ir.syntax import expression
from unrecurse.legality.size import MOST_CALLS_TO_SPECIALISE, calls_in
from unrecurse.lower.functions import lower_cycle
from unrecurse.lower.plan import Plan
from unrecurse.passes.facts.countdown import Countdown, find_countdown, within
from unrecurse.passes.facts.effects import arithmetic_builtins
from unrecurse.passes.facts.integers import all_integers, guess_integers
from unrecurse.passes.facts.values import Assumed, Values
from unrecurse.passes.machine.tail_calls import mark_tail_calls
from unrecurse.passes.optimise.folding import fold
from unrecurse.passes.optimise.guards import hoist_guards


@dataclass(frozen=True)
class Variants:
    plan: Plan
    raw: Program
    general: Pipeline
    special: Pipeline | None  # if there is anything to assume

    @property
    def usual(self) -> Pipeline:
        return self.special or self.general


def variants_of(plan: Plan, target: Target, raw: Program | None = None) -> Variants:
    """Raises Unsupported where a machine cannot be exact. `raw` is the plan's, if it is at hand."""
    raw = raw or lower_cycle(plan)
    program = tidied(raw._replace(genuine=frozenset() if plan.is_exact else raw.builtins), target)
    general = Pipeline(plan, program, Assumptions([], {}), target)
    _ = general.simple  # the last stage that may refuse
    is_small = calls_in(Cycle(plan.members, plan.sites)) <= MOST_CALLS_TO_SPECIALISE
    is_wanted = target.optimise and is_small and not plan.has_closures
    special = _special(program, general) if is_wanted else None
    return Variants(plan, raw, general, special)


def _special(program: Program, general: Pipeline) -> Pipeline | None:
    plan, target = general.plan, general.target
    arithmetic = _as_arithmetic(plan, program)
    program, bindings, ints = arithmetic or (program, [], guess_integers(program))
    if not arithmetic and not any(ints.values()):
        return None
    countdown = None if target.tail else _useful_countdown(program, ints)
    assumed = Assumptions(bindings, ints, countdown, is_arithmetic=bool(arithmetic))
    special = Pipeline(plan, program, assumed, target)
    _ = special.simple
    if target.style == "loop" and not bindings and _outline(special) == _outline(general):
        return None
    return special


def _as_arithmetic(plan: Plan, program: Program) -> tuple[Program, list[ast.expr], Assumed] | None:
    """A cycle that only computes on ints runs no other code, so names are checked on entry."""
    unguarded, bindings = hoist_guards(program)
    builtins = arithmetic_builtins(unguarded, plan.symbols)
    if builtins is None:
        return None
    bindings += [expression(f"X is {name}", X=name) for name in sorted(builtins - program.genuine)]
    unguarded = unguarded._replace(genuine=program.genuine | builtins)
    ints = all_integers(unguarded)
    if ints is None or not (bindings or plan.is_exact):
        return None
    return unguarded, list({ast.dump(test): test for test in bindings}.values()), ints


def _useful_countdown(program: Program, ints: Assumed) -> Countdown | None:
    program = fold(program, Values(program, ints))
    countdown = find_countdown(program, ints)
    return countdown if countdown and (countdown.is_total or _has_tail_call(program)) else None


def _has_tail_call(program: Program) -> bool:
    marked = mark_tail_calls(program)
    return any(isinstance(stmt, ir.Call) and stmt.tail for stmt in marked.statements())


def _outline(pipeline: Pipeline) -> tuple[int, int, int]:
    """What makes a second variant worth its lines to a reader."""
    calls = [stmt for stmt in pipeline.simple.statements() if isinstance(stmt, ir.Call)]
    tests = sum("_ur_builtins" in stmt.usage.reads for stmt in pipeline.simple.statements())
    return sum(call.tail for call in calls), len(pipeline.owned), tests


def conditions(plan: Plan, special: Pipeline, member: Scope) -> list[ast.expr]:
    """What must be true of the arguments for the special variant to be right."""
    procedure = special.source.procedures[plan.name(member)]
    ints = special.assumed.ints[procedure.name]
    tests = [expression("type(X) is int", X=name) for name in procedure.params if name in ints]
    if countdown := special.assumed.countdown:
        tests.append(within(countdown))
    return tests
