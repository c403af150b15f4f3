"""Removes and redirects jumps.

(catch next (if c () (exit next)) A) B    =>    (if c A B)      where A does not fall through
"""

from collections.abc import Mapping
from functools import partial

from unrecurse.ir import nodes as ir
from unrecurse.runtime.segments import any_depth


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
