"""Drops the releases that nobody could notice, once a machine's code is in its final order.

(release a) (release a b) (let b 0)    =>    (release a) (let b 0)
"""

import ast

from unrecurse.ir import nodes as ir
from unrecurse.runtime.segments import any_depth


@any_depth
def tidy_releases(block: ir.Block) -> ir.Block:
    result: ir.Block = []
    for stmt in block:
        last = result[-1] if result else None
        names: tuple[str, ...] = ()
        if isinstance(last, ir.Release):
            names, result = last.names, result[:-1]
        if isinstance(stmt, ir.Release):
            result.append(ir.Release(tuple(dict.fromkeys(names + stmt.names))))
            continue
        if isinstance(stmt, ir.Let) and names[-1:] == (stmt.target.id,) and _is_instant(stmt):
            names = names[:-1]
        result += [ir.Release(names)] * bool(names) + [stmt.with_blocks(tidy_releases)]
    return [stmt for stmt in result if not isinstance(stmt, ir.Release) or stmt.names]


def _is_instant(stmt: ir.Let) -> bool:
    return (
        isinstance(stmt.value, ast.Constant | ast.Name) and stmt.target.id not in stmt.usage.reads
    )
