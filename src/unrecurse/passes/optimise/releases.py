"""Drops the releases that have no visible effect, once code is in its final order.

(release a) (release a b) (let b 0)    =>    (release a) (let b 0)
(if [a is None] (release a))           =>    (if [a is None])
"""

import ast

from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import builtin_named
from unrecurse.runtime.portable import PREFIX
from unrecurse.runtime.segments import any_depth


@any_depth
def tidy_releases(block: ir.Block, lifeless: frozenset[str] = frozenset()) -> ir.Block:
    """`lifeless` are the variables known to hold None or the like, which need no release."""
    result: ir.Block = []
    for stmt in block:
        last = result[-1] if result else None
        names: tuple[str, ...] = ()
        if isinstance(last, ir.Release):
            names, result = last.names, result[:-1]
        if isinstance(stmt, ir.Release):
            names += tuple(name for name in stmt.names if name not in lifeless)
            result.append(ir.Release(tuple(dict.fromkeys(names))))
            continue
        lifeless = lifeless.union(names)
        if isinstance(stmt, ir.Let) and names[-1:] == (stmt.target.id,) and _is_instant(stmt):
            names = names[:-1]
        result += [ir.Release(names)] * bool(names) + [_inside(stmt, lifeless)]
        if lifeless:
            lifeless -= stmt.touched
        if isinstance(stmt, ir.Let) and _is_lifeless(stmt.value):
            lifeless |= {stmt.target.id}
    return [stmt for stmt in result if not isinstance(stmt, ir.Release) or stmt.names]


def _inside(stmt: ir.Stmt, lifeless: frozenset[str]) -> ir.Stmt:
    if not isinstance(stmt, ir.If):
        return stmt.with_blocks(tidy_releases)
    lifeless -= stmt.usage.touches
    then = tidy_releases(stmt.then, lifeless | _shown_lifeless(stmt.test))
    return stmt.unless_same({"then": then, "orelse": tidy_releases(stmt.orelse, lifeless)})


def _shown_lifeless(test: ast.expr) -> set[str]:
    match test:
        case ast.Compare(ast.Name(name), [ast.Is()], [value]) if _is_lifeless(value):
            return {name}
        case ast.Compare(ast.Call(kind, [ast.Name(name)]), [ast.Is() | ast.In()], [plain]):
            is_plain = builtin_named(plain) == "int" or getattr(plain, "id", "") == PREFIX + "PLAIN"
            return {name} if is_plain and builtin_named(kind) == "type" else set()
    return set()


def _is_lifeless(value: ast.expr) -> bool:
    return isinstance(value, ast.Constant) or getattr(value, "id", "") == PREFIX + "MISSING"


def _is_instant(stmt: ir.Let) -> bool:
    return (
        isinstance(stmt.value, ast.Constant | ast.Name) and stmt.target.id not in stmt.usage.reads
    )
