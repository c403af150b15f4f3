"""Lowers a cycle, with dispatch tables if it is a visitor that cannot make them stale."""

import ast

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.syntax import path_of
from unrecurse.compiler.result import Options
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Program, rewrite
from unrecurse.ir.syntax import all_of, changed, copy, expression, pack
from unrecurse.lower.dispatch import may_look_up, with_leaves
from unrecurse.lower.functions import lower_cycle
from unrecurse.lower.plan import Plan
from unrecurse.passes.facts.containers import (
    Guess,
    guess_containers,
    with_containers,
    with_local_containers,
)
from unrecurse.passes.facts.effects import effects_of, invariants
from unrecurse.runtime.portable import PREFIX


def lowered(plan: Plan, options: Options) -> tuple[Plan, Program]:
    visitor = with_leaves(plan.module, Cycle(plan.members, plan.sites))
    if visitor and not options.tail and not any(map(plan.is_cached, plan.members)):
        remembering = Plan(plan.module, visitor, plan.trusting, remembers=True)
        if not any(map(remembering.is_closure, visitor.members)):
            program = lower_cycle(remembering)
            fields = _container_fields(remembering, program)
            if _keeps_its_methods(remembering, program, fields):
                return remembering, _filling_tables_only_with(program, fields)
    return plan, lower_cycle(plan)


def _container_fields(plan: Plan, program: Program) -> dict[str, Guess]:
    """The visitor's attributes that seem to hold containers, as where it collects its output."""
    prefix = "".join(program.first.params[:1]) + "."
    guesses = guess_containers(program, plan.module).items()
    return {path: guess for path, guess in guesses if path.startswith(prefix)}


def _keeps_its_methods(plan: Plan, program: Program, fields: dict[str, Guess]) -> bool:
    """Whether only the ordinary calls, which empty the tables, can rebind a method or a field."""

    def accounted_for(stmt: ir.Stmt) -> ir.Block | None:
        match stmt:
            case ir.Let(_, ast.Call(ast.Name(callee), args, keywords)) if (
                callee in program.names.lasting
            ):
                return [stmt.but(value=pack([*args, *(keyword.value for keyword in keywords)]))]
        return None

    rest = program.with_bodies(lambda procedure: rewrite(procedure.body, accounted_for))
    effects = effects_of(with_containers(with_local_containers(rest), set(fields)))
    receivers = {procedure.params[0] for procedure in program.procedures.values()}
    names = {last_word(guess.receiver) for guess in fields.values()}
    rebinds = effects.reaches_namespaces or any(
        name in names or may_look_up(plan, name) for name in effects.stored
    )
    return not (effects.calls_unknown or rebinds) and receivers <= invariants(rest)


def _filling_tables_only_with(program: Program, fields: dict[str, Guess]) -> Program:
    """While a field holds anything else its methods are unknown code, so the tables stay empty."""
    tests = [guess.test for guess in fields.values()]

    def guarded(stmt: ir.Stmt) -> ir.Block:
        fills: dict[ast.AST, ast.AST] = {
            node: changed(node, args=[_or_spare(node.args[0], tests), *node.args[1:]])
            for node in stmt.parts
            if isinstance(node, ast.Call) and path_of(node.func) == PREFIX + "remember"
        }
        return [stmt.with_syntax(lambda root: copy(root, fills)) if fills else stmt]

    return program.with_bodies(lambda p: rewrite(p.body, guarded)) if tests else program


def _or_spare(table: ast.expr, tests: list[ast.expr]) -> ast.expr:
    return expression("TABLE if TESTS else {}", TABLE=table, TESTS=all_of(tests))
