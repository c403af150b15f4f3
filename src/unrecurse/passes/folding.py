"""Works out at compile time what is known about exact ints. Inlining leaves much of it.

n - 1 - 2 < 2                     =>    n < 5
x if type(x) is int else slow(x)  =>    x
if n < 2: A else: if n < 1: B     =>    if n < 2: A
"""

import ast
from functools import partial

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program
from unrecurse.ir.syntax import changed, children, copy, placed
from unrecurse.ir.variables import COMPREHENSIONS, SCOPES
from unrecurse.passes.arithmetic import (
    Interval,
    constant_of,
    narrow,
    number,
    offset_of,
    with_offset,
)
from unrecurse.passes.values import Kind, Values
from unrecurse.runtime.segments import any_depth

Known = dict[str, Interval]  # of the int parameters that are never assigned


def fold(program: Program, values: Values) -> Program:
    return program.with_bodies(lambda procedure: fold_block(procedure, values, procedure.body, {}))


def fold_block(procedure: Procedure, values: Values, body: ir.Block, start: Known) -> ir.Block:
    assigned = frozenset().union(*(stmt.usage.touches for stmt in ir.walk(body)))
    known = {
        name: start.get(name, Interval())
        for name in procedure.params
        if name not in assigned and values.of_variable(procedure, name) == Kind.INT
    }
    return _Folder(procedure, values).block(body, known)


class _Folder:
    def __init__(self, procedure: Procedure, values: Values):
        self.procedure = procedure
        self.values = values

    @any_depth
    def block(self, block: ir.Block, known: Known) -> ir.Block:
        result: ir.Block = []
        for stmt in block:
            if any(self._is_int(name) for name in stmt.usage.reads):
                stmt = stmt.with_syntax(partial(self.syntax, known=known))
            if isinstance(stmt, ir.If):
                yes, no = (self._narrowed(known, stmt.test, truth) for truth in (True, False))
                if yes is None or no is None:
                    result += self.block(stmt.orelse if yes is None else stmt.then, known)
                else:
                    stmt = stmt.but(
                        then=self.block(stmt.then, yes), orelse=self.block(stmt.orelse, no)
                    )
                    result.append(stmt)
                    known = (
                        no if not ir.falls(stmt.then) else known if ir.falls(stmt.orelse) else yes
                    )
            else:
                result.append(stmt.with_blocks(partial(self.block, known=known)))
            if result and not result[-1].falls:
                break
        return result

    def _is_int(self, name: str | None) -> bool:
        return bool(name) and self.values.of_variable(self.procedure, name or "") == Kind.INT

    def _narrowed(self, known: Known, test: ast.expr, truth: bool) -> Known | None:
        """None if the test cannot come out this way."""
        if isinstance(test, ast.Constant):
            return known if bool(test.value) == truth else None
        narrowed = {name: narrow(interval, name, test, truth) for name, interval in known.items()}
        return None if any(interval.is_empty for interval in narrowed.values()) else narrowed

    def syntax(self, root: ast.AST, known: Known) -> ast.AST:
        replacements: dict[ast.AST, ast.AST] = {}
        pending = [root]
        while pending:
            node = pending.pop()
            if (folded := self._folded(node, known)) is not None:
                replacements[node] = folded
            elif not isinstance(node, (*SCOPES, *COMPREHENSIONS, ast.Name)):
                pending += children(node)
        return copy(root, replacements) if replacements else root

    def _folded(self, node: ast.AST, known: Known) -> ast.AST | None:
        match node:
            case ast.IfExp(test, body) if self.values.is_true(self.procedure, test):
                return self.syntax(body, known)
            case ast.Compare(ast.BinOp() as left, [operator], [right]):
                (name, offset), bound = offset_of(left), constant_of(right)
                ordering = not isinstance(operator, ast.Is | ast.IsNot | ast.In | ast.NotIn)
                if self._is_int(name) and name and bound is not None and ordering:
                    return changed(
                        node, left=with_offset(name, 0), comparators=[number(bound - offset)]
                    )
            case ast.BinOp() | ast.Name(ctx=ast.Load()):
                name, offset = offset_of(node)
                if name in known and known[name].low == known[name].high:
                    return placed(number(int(known[name].low) + offset), node)
                if name and self._is_int(name) and isinstance(getattr(node, "left", 0), ast.BinOp):
                    return placed(with_offset(name, offset), node)
        return None
