"""A cycle's two variants: a general one, and a faster one that a guard selects on entry."""

import ast
from dataclasses import replace

from unrecurse.analysis.scopes import Scope
from unrecurse.compiler.pipeline import Assumptions, Pipeline
from unrecurse.compiler.result import Options
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Program
from unrecurse.ir.syntax import expression
from unrecurse.lower.plan import Plan
from unrecurse.passes.countdown import find_countdown, within
from unrecurse.passes.guards import hoist_guards
from unrecurse.passes.integers import guess_integers
from unrecurse.passes.simplify import simplify
from unrecurse.passes.values import TYPED_BUILTINS


def variants_of(plan: Plan, raw: Program, options: Options) -> tuple[Pipeline, Pipeline | None]:
    """The general variant, and the special one if there is anything to assume."""
    program = simplify(raw)
    general = Pipeline(_with_known_builtins(plan, program), Assumptions(), options)
    if any(map(plan.is_closure, plan.members)):
        return general, None
    unguarded, bindings = hoist_guards(program)
    ints = guess_integers(unguarded)
    if not bindings and not any(ints.values()):
        return general, None
    if not plan.trusting:
        relied_on = sorted(program.builtins & TYPED_BUILTINS)
        tests = [expression(f"NAME is {name}", NAME=name) for name in relied_on]
        bindings = list({ast.dump(test): test for test in bindings + tests}.values())
    countdown = None if options.tail else find_countdown(unguarded, ints)
    special = Pipeline(unguarded, Assumptions(bindings, ints, countdown), options)
    if options.style == "loop" and not bindings and _outline(special) == _outline(general):
        return general, None
    return general, special


def _with_known_builtins(plan: Plan, program: Program) -> Program:
    """Without a guard, only `convert` may take a builtin's result on trust."""
    return (
        program if plan.trusting else replace(program, builtins=program.builtins - TYPED_BUILTINS)
    )


def _outline(pipeline: Pipeline) -> tuple[int, int]:
    """What makes a second variant worth its lines to a reader."""
    calls = [stmt for stmt in pipeline.simple.statements() if isinstance(stmt, ir.Call)]
    return sum(call.tail for call in calls), len(pipeline.owned)


def conditions(plan: Plan, special: Pipeline, member: Scope) -> list[ast.expr]:
    """What must be true of the arguments for the special variant to be right."""
    procedure = special.source.procedures[plan.name(member)]
    ints = special.assumed.ints[procedure.name]
    tests = [expression("type(X) is int", X=name) for name in procedure.params if name in ints]
    if countdown := special.assumed.countdown:
        tests.append(within(countdown))
    return tests
