"""Removes what lowering leaves behind: aliases, single-use exits and needless temporaries.

If a short return follows a branch that holds a call, it is copied into the branch. The call may
then stand just before a return, and so become a tail call.
"""

import ast

from unrecurse.analysis.syntax import COMPREHENSIONS
from unrecurse.ir import nodes as ir
from unrecurse.ir.exits import redirect, tidy_exits
from unrecurse.ir.program import Procedure, Program
from unrecurse.passes.optimise.copies import drop_copies
from unrecurse.passes.optimise.temporaries import forward_temporaries
from unrecurse.runtime.segments import any_depth

_SHORT_TAIL = 14  # nodes of syntax


def simplify(program: Program) -> Program:
    def simplified(procedure: Procedure) -> ir.Block:
        body = tidy_exits(drop_copies(program, procedure, program.names.temporaries))
        return forward_temporaries(program, procedure, _copy_tails(body))

    return program.with_bodies(simplified)


@any_depth
def _copy_tails(block: ir.Block) -> ir.Block:
    result: ir.Block = []
    for index, stmt in enumerate(block):
        if stmt.calls and isinstance(stmt, ir.If | ir.Catch):
            tail = block[index + 1 :]
            if _is_worth_copying(stmt, tail):
                stmt = stmt.with_blocks(lambda part: part + tail if ir.falls(part) else part)  # noqa: B023
                if isinstance(stmt, ir.Catch) and not _leaves_a_scope(stmt):
                    return result + _copy_tails(redirect(stmt.body, stmt.label, tail))
        result.append(stmt.with_blocks(_copy_tails) if stmt.calls else stmt)
        if not stmt.falls:
            break
    return result


def _is_worth_copying(stmt: ir.Stmt, tail: ir.Block) -> bool:
    if len(tail) > 2 or not tail or not isinstance(tail[-1], ir.Return):
        return False
    if not isinstance(tail[0], ir.Let | ir.Return):
        return False
    parts = [node for step in tail for node in step.parts]
    if len(parts) > _SHORT_TAIL or any(isinstance(p, (ast.Lambda, *COMPREHENSIONS)) for p in parts):
        return False
    if isinstance(stmt, ir.Catch) and _leaves_a_scope(stmt):
        return False
    # Calls that share their continuation also share a kind of frame.
    only_moves = all(isinstance(part, ast.Name | ast.Constant) for part in parts)
    return only_moves or sum(isinstance(inner, ir.Call) for inner in ir.walk([stmt])) == 1


def _leaves_a_scope(catch: ir.Catch) -> bool:
    scopes = (ir.For, ir.Loop, ir.Try, ir.With)
    return any(isinstance(s, scopes) and catch.label in s.exits for s in ir.walk(catch.body))
