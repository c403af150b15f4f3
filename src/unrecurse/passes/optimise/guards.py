"""Asks a cycle's guards once, on entry, where nothing that it does can change their answers.

    (if [f is MEMBER] (call f ...) (let value [f(...)]))    =>    (call f ...)

As unknown code may rebind anything, a cycle that calls any keeps a guard at each call.
"""

import ast

from unrecurse.analysis.scopes import Module
from unrecurse.analysis.syntax import descendants
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Program, rewrite
from unrecurse.ir.variables import usage
from unrecurse.passes.facts.containers import guess_containers, with_containers
from unrecurse.passes.facts.effects import effects_of, invariants
from unrecurse.passes.optimise.simplify import simplify


def hoist_guards(program: Program, module: Module) -> tuple[Program, list[ast.expr]]:
    """The program without its guards, and what must be true on entry for it to be right."""
    assumed: dict[str, ast.expr] = {}

    def drop(stmt: ir.Stmt) -> ir.Block | None:
        if not isinstance(stmt, ir.If) or not stmt.assumes:
            return None
        is_list = isinstance(stmt.assumes, ast.BoolOp)
        parts = vars(stmt.assumes)["values"] if is_list else [stmt.assumes]
        assumed.update((ast.dump(part), part) for part in parts)
        return stmt.then

    unguarded = program.with_bodies(lambda procedure: rewrite(procedure.body, drop))
    if not assumed:
        return program, []
    unguarded = simplify(unguarded)
    containers = guess_containers(unguarded, module)
    unguarded = with_containers(unguarded, set(containers))
    effects = effects_of(unguarded)
    variables = {name for p in program.procedures.values() for name in program.locals_of(p)}
    changing = effects.stored | (variables - invariants(unguarded))
    tests = [*assumed.values(), *(guess.test for guess in containers.values())]
    read = (*tests, *(guess.receiver for guess in containers.values()))
    attributes = {n.attr for t in read for n in descendants(t) if isinstance(n, ast.Attribute)}
    if effects.calls_unknown or effects.reaches_namespaces:
        return program, []
    if usage(*tests).reads & changing or attributes & effects.stored:
        return program, []
    return unguarded, tests
