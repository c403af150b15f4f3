"""Works out at compile time what is known about exact ints. Inlining leaves much of it.

x if type(x) is int else slow(x)  =>    x
if n < 2: A else: if n < 1: B     =>    if n < 2: A
m = n - 1; ...; f(m)              =>    f(n - 1)          so that no frame need save `m`
"""

import ast
from functools import partial
from typing import NamedTuple

from unrecurse.analysis.syntax import CHILD_FIELDS, COMPREHENSIONS, SCOPES
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program, rewrite
from unrecurse.ir.syntax import changed, placed
from unrecurse.passes.facts.arithmetic import (
    Interval,
    is_idle,
    narrow,
    number,
)
from unrecurse.passes.facts.values import Kind, Values
from unrecurse.passes.optimise.identities import simplified
from unrecurse.runtime.segments import any_depth


class _Known(NamedTuple):
    ranges: dict[str, Interval]  # of the int parameters that are never assigned
    copies: dict[str, ast.expr]  # temporaries that equal a constant, or such a parameter plus one

    def without(self, block: ir.Block) -> "_Known":
        if not self.copies:
            return self
        touched = ir.touched(block)
        return _Known(self.ranges, {k: v for k, v in self.copies.items() if k not in touched})


def fold(program: Program, values: Values) -> Program:
    return program.with_bodies(lambda procedure: fold_block(procedure, values, procedure.body, {}))


def fold_block(
    procedure: Procedure, values: Values, body: ir.Block, start: dict[str, Interval]
) -> ir.Block:
    assigned = ir.touched(body)
    ints = [name for name in values.int_params(procedure) if name not in assigned]
    ranges = {name: start.get(name, Interval()) for name in ints}
    folder = _Folder(procedure, values)
    body, _ = folder.block(body, _Known(ranges, {}))
    unread = folder.copied.difference(*(stmt.usage.reads for stmt in ir.walk(body)))
    if not unread:
        return body
    return rewrite(body, lambda s: [] if s in folder.copying and s.usage.writes <= unread else None)


class _Folder:
    def __init__(self, procedure: Procedure, values: Values):
        self.procedure = procedure
        self.values = values
        self.temporaries = values.program.names.temporaries - values.program.names.held
        self.copied: set[str] = set()
        self.copying: set[ir.Stmt] = set()

    @any_depth
    def block(self, block: ir.Block, known: _Known) -> tuple[ir.Block, _Known]:
        result: ir.Block = []
        for stmt in block:
            if isinstance(stmt, ir.For):  # its target is evaluated again on each turn
                known = known.without([stmt])
            if isinstance(stmt, ir.If) or any(map(self._is_int, stmt.usage.reads)):
                stmt = stmt.with_syntax(partial(self.syntax, known=known))
            if isinstance(stmt, ir.If):
                code, known = self._branch(stmt, known)
            elif isinstance(stmt, ir.Catch):
                body, after = self.block(stmt.body, known)
                code, known = self._caught(stmt.label, body, known, after)
            else:
                known = known.without([stmt])
                code = [stmt.with_blocks(lambda inner: self.block(inner, known)[0])]  # noqa: B023
                if isinstance(stmt, ir.Let) and self._is_copy(stmt, known):
                    known = _Known(known.ranges, {**known.copies, stmt.target.id: stmt.value})
            result += code
            if code and not code[-1].falls:
                break
        return result, known

    def _caught(
        self, label: str, body: ir.Block, before: _Known, after: _Known
    ) -> tuple[ir.Block, _Known]:
        if body and isinstance(last := body[-1], ir.Exit) and last.label == label:
            body = body[:-1]
        if label in ir.exits(body):
            return [ir.Catch(label, body)], before.without(body)
        return body, after

    def _branch(self, stmt: ir.If, known: _Known) -> tuple[ir.Block, _Known]:
        known = known.without([ir.If(stmt.test, [])]) if stmt.usage.touches else known
        yes, no = (self._narrowed(known, stmt.test, truth) for truth in (True, False))
        is_settled = yes is None or no is None
        if is_settled and (isinstance(stmt.test, ast.Constant) or is_idle(stmt.test, known.ranges)):
            return self.block(stmt.orelse if yes is None else stmt.then, known)
        yes, no = yes or known, no or known
        (then, yes), (orelse, no) = self.block(stmt.then, yes), self.block(stmt.orelse, no)
        if not ir.falls(then) or not ir.falls(orelse):
            known = yes if ir.falls(then) else no
        else:
            known = known.without(then + orelse)
        return [stmt.unless_same({"then": then, "orelse": orelse})], known

    def _is_copy(self, stmt: ir.Let, known: _Known) -> bool:
        is_cheap = (
            self.values.is_steady(self.procedure, stmt.value)
            and stmt.usage.reads <= known.ranges.keys()
        )
        if (
            not is_cheap
            or stmt.target.id not in self.temporaries
            or not self._is_int(stmt.target.id)
        ):
            return False
        self.copied.add(stmt.target.id)
        self.copying.add(stmt)
        return True

    def _is_int(self, name: str | None) -> bool:
        return self.values.variables.get((self.procedure.name, name or "")) == Kind.INT

    def _narrowed(self, known: _Known, test: ast.expr, truth: bool) -> _Known | None:
        """None if the test cannot come out this way."""
        if isinstance(test, ast.Constant):
            return known if bool(test.value) == truth else None
        ranges = {name: narrow(span, name, test, truth) for name, span in known.ranges.items()}
        return (
            None if any(span.is_empty for span in ranges.values()) else _Known(ranges, known.copies)
        )

    @any_depth
    def syntax(self, node: ast.AST, known: _Known) -> ast.AST:
        if isinstance(node, ast.Name):
            return self._variable(node, known) if isinstance(node.ctx, ast.Load) else node
        if isinstance(node, (ast.Constant, *SCOPES, *COMPREHENSIONS)):
            return node
        if isinstance(node, ast.IfExp) and self.values.is_true(self.procedure, node.test):
            return self.syntax(node.body, known)
        for field in CHILD_FIELDS[type(node)]:
            old = getattr(node, field, None)
            if isinstance(old, list):
                new: object = [self.syntax(x, known) if isinstance(x, ast.AST) else x for x in old]
            else:
                new = self.syntax(old, known) if isinstance(old, ast.AST) else old
            if new != old:
                node = changed(node, **{field: new})
        return simplified(node, self._is_int) or node

    def _variable(self, node: ast.Name, known: _Known) -> ast.AST:
        if node.id in self.values.never_literal:
            return node
        if copied := known.copies.get(node.id):
            return self.syntax(copied, known)
        span = known.ranges.get(node.id)
        return placed(number(int(span.low)), node) if span and span.low == span.high else node
