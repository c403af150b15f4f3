"""Removes what lowering leaves behind: aliases, single-use exits and needless temporaries.

    (catch next (if c () (exit next)) A) B    =>    (if c A B)      where A does not fall through

A short tail that ends in a return is copied after each call, which shows the tail calls.
"""

import ast
from collections.abc import Mapping
from functools import partial

from unrecurse.analysis.syntax import COMPREHENSIONS
from unrecurse.ir import nodes as ir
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
def tidy_exits(block: ir.Block, ends: frozenset[str] = frozenset()) -> ir.Block:
    """`ends` are the labels that falling off the end of this block reaches."""
    result: ir.Block = []
    for index, stmt in enumerate(block):
        last = index + 1 == len(block)
        if isinstance(stmt, ir.Catch):
            rest = block[index + 1 :]
            body = tidy_exits(stmt.body, frozenset([stmt.label]))
            if stmt.label in ir.exits(body) and (last or isinstance(rest[0], ir.Exit)):
                if not last:
                    body = redirect(body, stmt.label, rest[:1])
            elif rest and _is_single_use(stmt.label, stmt.body) and (ends or not ir.falls(rest)):
                onward = [ir.Exit(min(ends))] if ir.falls(rest) else []
                merged = redirect(stmt.body, stmt.label, rest + onward)
                return result + tidy_exits(merged, ends)
            if last and ends & ir.exits(body):
                body = _without_final_exits(body, ends)
            result += [stmt.but(body=body)] if stmt.label in ir.exits(body) else body
        elif isinstance(stmt, ir.If):
            inner = ends if last else frozenset()
            result.append(stmt.with_blocks(partial(tidy_exits, ends=inner)))
        elif isinstance(stmt, ir.Exit) and stmt.label in ends and stmt.at is None:
            break
        else:
            result.append(stmt.with_blocks(tidy_exits))
        if result and not result[-1].falls:
            break
    return result


def _without_final_exits(body: ir.Block, ends: frozenset[str]) -> ir.Block:
    final = body[-1]
    return (
        body[:-1] if isinstance(final, ir.Exit) and final.label in ends and not final.at else body
    )


def _is_single_use(label: str, body: ir.Block) -> bool:
    """Whether the only way past this body is one exit, which only `if`s stand around."""
    if ir.falls(body):
        return False
    while len(leaving := [stmt for stmt in body if label in stmt.exits]) == 1:
        stmt = leaving[0]
        if not isinstance(stmt, ir.If | ir.Catch):
            return isinstance(stmt, ir.Exit)
        body = [inner for part in stmt.blocks() for inner in part]
    return False


def redirect(block: ir.Block, label: str, code: ir.Block) -> ir.Block:
    """Put code that does not fall through in place of each exit to `label`."""
    return redirect_all(block, {label: code})


@any_depth
def redirect_all(block: ir.Block, codes: Mapping[str, ir.Block]) -> ir.Block:
    result: ir.Block = []
    for stmt in block:
        if codes.keys().isdisjoint(stmt.exits):
            result.append(stmt)
        elif isinstance(stmt, ir.Exit):
            result += codes[stmt.label]
        else:
            result.append(stmt.with_blocks(lambda inner: redirect_all(inner, codes)))
    return result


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
