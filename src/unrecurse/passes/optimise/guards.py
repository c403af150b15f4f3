"""Takes the guards out of a cycle, so that they can be asked once, on entry.

    (if [f is MEMBER] (call f ...) (let value [f(...)]))    =>    (call f ...)

Other code may rebind any name, so this is right only for a cycle that runs none.
"""

import ast

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Program, rewrite
from unrecurse.ir.variables import usage
from unrecurse.passes.optimise.simplify import simplify


def hoist_guards(program: Program) -> tuple[Program, list[ast.expr]]:
    """The program without its guards, and what must be true throughout for it to be right."""
    assumed: list[ast.expr] = []
    variables = frozenset().union(*map(program.locals_of, program.procedures.values()))

    def drop(stmt: ir.Stmt) -> ir.Block | None:
        if not isinstance(stmt, ir.If) or not stmt.assumes or usage(stmt.assumes).reads & variables:
            return None
        test = stmt.assumes
        assumed.extend(test.values if isinstance(test, ast.BoolOp) else [test])
        return stmt.then

    unguarded = program.with_bodies(lambda procedure: rewrite(procedure.body, drop))
    return (simplify(unguarded), assumed) if assumed else (program, [])
