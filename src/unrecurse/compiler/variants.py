"""A cycle's two variants: a general one, and a faster one that a guard selects on entry."""

import ast
from dataclasses import replace

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.scopes import Scope, position
from unrecurse.compiler.pipeline import Assumptions, Pipeline
from unrecurse.compiler.result import Options
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Program, rewrite
from unrecurse.ir.syntax import expression, pack
from unrecurse.lower.dispatch import with_leaves
from unrecurse.lower.functions import lower_cycle
from unrecurse.lower.plan import Plan
from unrecurse.passes.countdown import find_countdown, within
from unrecurse.passes.effects import effects_of, invariants
from unrecurse.passes.guards import hoist_guards
from unrecurse.passes.integers import guess_integers
from unrecurse.passes.simplify import simplify
from unrecurse.passes.tail_calls import mark_tail_calls
from unrecurse.passes.values import TYPED_BUILTINS


def lowered(plan: Plan, options: Options) -> tuple[Plan, Program]:
    """The raw IR, with dispatch tables if this is a visitor that can keep them."""
    visitor = with_leaves(plan.module, Cycle(plan.members, plan.sites))
    if visitor and not options.tail and not any(map(plan.is_cached, plan.members)):
        remembering = Plan(plan.module, visitor, plan.trusting, remembers=True)
        if not any(map(remembering.is_closure, visitor.members)):
            program = lower_cycle(remembering)
            if _keeps_its_methods(remembering, program):
                return remembering, program
    return plan, lower_cycle(plan)


def _keeps_its_methods(plan: Plan, program: Program) -> bool:
    """Whether only the ordinary calls, which empty the tables, can rebind a method."""
    calls = {position(site.node) for site in plan.sites}

    def accounted_for(stmt: ir.Stmt) -> ir.Block | None:
        is_call = isinstance(stmt, ir.Let) and isinstance(stmt.value, ast.Call)
        if not is_call or position(vars(stmt)["value"]) not in calls:
            return None
        value = vars(stmt)["value"]
        return [stmt.but(value=pack([*value.args, *(keyword.value for keyword in value.keywords)]))]

    rest = program.with_bodies(lambda procedure: rewrite(procedure.body, accounted_for))
    effects = effects_of(rest)
    receivers = {procedure.params[0] for procedure in program.procedures.values()}
    rebinds = effects.stored & {
        "__class__",
        "__dict__",
        "__name__",
        *(m.name for m in plan.members),
    }
    return not (effects.calls_unknown or rebinds) and receivers <= invariants(rest)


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
    if countdown and not countdown.is_total and not _has_tail_call(unguarded):
        countdown = None
    special = Pipeline(unguarded, Assumptions(bindings, ints, countdown), options)
    if options.style == "loop" and not bindings and _outline(special) == _outline(general):
        return general, None
    return general, special


def _has_tail_call(program: Program) -> bool:
    marked = mark_tail_calls(program, also_statements=True)
    return any(isinstance(stmt, ir.Call) and stmt.tail for stmt in marked.statements())


def _with_known_builtins(plan: Plan, program: Program) -> Program:
    """Without a guard, only `convert` may take a builtin's result on trust."""
    return (
        program if plan.trusting else replace(program, builtins=program.builtins - TYPED_BUILTINS)
    )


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
