"""A cycle's two variants: a general one, and a faster one that a guard selects on entry."""

import ast

from unrecurse.analysis.scopes import Scope
from unrecurse.compiler.pipeline import Assumptions, Pipeline
from unrecurse.compiler.result import Options
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Program
from unrecurse.ir.syntax import expression
from unrecurse.legality.patching import patched_names
from unrecurse.lower.plan import Plan
from unrecurse.passes.facts.containers import with_local_containers
from unrecurse.passes.facts.countdown import Countdown, find_countdown, within
from unrecurse.passes.facts.integers import guess_integers
from unrecurse.passes.facts.values import TYPED_BUILTINS, Assumed, Values
from unrecurse.passes.machine.tail_calls import mark_tail_calls
from unrecurse.passes.optimise.folding import fold
from unrecurse.passes.optimise.guards import hoist_guards
from unrecurse.passes.optimise.plain_leaves import PlainLeaves
from unrecurse.passes.optimise.simplify import simplify


def variants_of(plan: Plan, raw: Program, options: Options) -> tuple[Pipeline, Pipeline | None]:
    """The general variant, and the special one if there is anything to assume."""
    program = simplify(raw._replace(genuine=raw.builtins if plan.trusting else frozenset()))
    program = with_local_containers(program)
    general = Pipeline(program, Assumptions([], {}), options)
    if any(map(plan.is_closure, plan.members)):
        return general, None
    unguarded, bindings = hoist_guards(program, plan.module)
    steady = program.builtins - patched_names(plan.module)  # these are checked on entry alone
    typed = steady & TYPED_BUILTINS
    tested = frozenset() if plan.trusting else _tested_types(unguarded, steady)
    unguarded = unguarded._replace(genuine=program.genuine | typed | tested)
    ints = guess_integers(unguarded)
    if not bindings and not tested and not any(ints.values()):
        return general, None
    relied_on = sorted(unguarded.genuine - program.genuine)
    bindings += [expression(f"NAME is {name}", NAME=name) for name in relied_on]
    bindings = list({ast.dump(test): test for test in bindings}.values())
    countdown = None if options.tail else _useful_countdown(unguarded, ints)
    special = Pipeline(unguarded, Assumptions(bindings, ints, countdown), options)
    if options.style == "loop" and not bindings and _outline(special) == _outline(general):
        return general, None
    return general, special


def _tested_types(program: Program, builtins: frozenset[str]) -> frozenset[str]:
    """The builtins on which it depends that plain values are leaves."""
    leaves = PlainLeaves(builtins)
    found = [case for p in program.procedures.values() for case in leaves.cases(p, p.body)]
    return frozenset(leaves.relied_on if found else ())


def _useful_countdown(program: Program, ints: Assumed) -> Countdown | None:
    program = fold(program, Values(program, ints))
    countdown = find_countdown(program, ints)
    return countdown if countdown and (countdown.is_total or _has_tail_call(program)) else None


def _has_tail_call(program: Program) -> bool:
    marked = mark_tail_calls(program, also_statements=True)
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
