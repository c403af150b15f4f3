"""Decides what each call saves: what is read afterwards, and what must stay alive meanwhile.

    (call value fact [n - 1])    =>    (call value fact [n - 1] (saves n))

A parameter that never changes is not saved, as no callee overwrites it.
"""

from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import Liveness, held_before
from unrecurse.ir.program import Procedure, Program
from unrecurse.passes.facts.effects import invariants
from unrecurse.passes.facts.values import Kind, Values
from unrecurse.runtime.segments import any_depth


def choose_saves(program: Program, values: Values) -> Program:
    fixed = invariants(program)

    def annotated(procedure: Procedure) -> ir.Block:
        live, held = Liveness(procedure.body), held_before(procedure)
        own = program.locals_of(procedure) - fixed
        owned = {v for v in procedure.variables if values.of_variable(procedure, v) == Kind.OWNED}
        owned -= ir.caught(held)

        def saves(call: ir.Call) -> tuple[str, ...]:
            needed = live.after[call] - call.usage.writes | live.always[call]
            return tuple(sorted((needed | owned & held.get(call, frozenset())) & own))

        @any_depth
        def visit(block: ir.Block) -> ir.Block:
            return [
                stmt.but(saves=saves(stmt))
                if isinstance(stmt, ir.Call) and not stmt.tail
                else stmt.with_blocks(visit)
                if stmt.calls
                else stmt
                for stmt in block
            ]

        return visit(procedure.body)

    return program.with_bodies(annotated)
