"""Copies a callee's body to its call, for the shallow path: a call costs more than most bodies.

(call value fib [n - 1])    =>    (if [n - 1 < 2] (let value [n - 1]) (... call fib [n - 1 - 1]))
"""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program, rewrite, substitute_in
from unrecurse.ir.syntax import load
from unrecurse.passes.values import Kind, Values
from unrecurse.runtime.segments import any_depth

# Wraps the copied body, given the call that it stands for.
Marker = Callable[[ir.Call, Procedure, ir.Block], ir.Block]


def size_of(block: ir.Block) -> int:
    return sum(1 + len(s.usage.reads) for s in ir.walk(block) if not isinstance(s, ir.Release))


def calls_in(block: ir.Block) -> list[ir.Call]:
    return [stmt for stmt in ir.walk(block) if isinstance(stmt, ir.Call)]


class Inliner:
    """Works on bodies whose releases are explicit, and teaches `values` the new variables."""

    def __init__(self, program: Program, values: Values, host: Procedure, marker: Marker):
        self.program = program
        self.values = values
        self.host = host
        self.marker = marker

    @any_depth
    def inlined(self, block: ir.Block, body_for: Callable[[ir.Call], ir.Block]) -> ir.Block:
        result: ir.Block = []
        for stmt in block:
            if isinstance(stmt, ir.Call):
                result += self._copied(
                    stmt, replace(self.program.procedures[stmt.callee], body=body_for(stmt))
                )
            else:
                result.append(
                    stmt.with_blocks(partial(self.inlined, body_for=body_for))
                    if stmt.calls
                    else stmt
                )
        return result

    def _copied(self, call: ir.Call, callee: Procedure) -> ir.Block:
        names = self.program.names
        assigned = ir.touched(callee.body)
        spelled: dict[str, ast.expr | str] = {}
        start: ir.Block = []
        releases = list(call.releases)
        for param, value in zip(callee.params, call.args, strict=True):
            moved = value.id if isinstance(value, ast.Name) and value.id in releases else ""
            if (
                moved
                and sum(moved in call.but(args=[a]).usage.reads for a in call.args) == 1
                and self.values.of_variable(callee, param) > Kind.ROOTED
            ):
                spelled[param] = moved  # the temporary becomes the parameter
                releases.remove(moved)
                names.held.add(moved)
            elif (
                param not in assigned
                and not moved
                and self.values.may_replace(self.host, param, value)
            ):
                spelled[param] = value
            else:
                spelled[param] = copy = self._variable(callee, param)
                start.append(ir.let(copy, value, call.at))
        for name in sorted(assigned & self.values.locals_of(callee) - spelled.keys()):
            spelled[name] = self._variable(callee, name)
        done = names.label("returned")

        def finished(stmt: ir.Stmt) -> ir.Block | None:
            if not isinstance(stmt, ir.Return):
                return None
            return [*self._result(call, stmt), ir.Exit(done)]

        body = rewrite(substitute_in(callee.body, spelled), finished)
        return [
            *start,
            ir.Release(tuple(releases)),
            ir.Catch(done, self.marker(call, callee, body)),
        ]

    def _result(self, call: ir.Call, end: ir.Return) -> ir.Block:
        names, release = self.program.names, ir.Release(end.releases)
        if not call.target and isinstance(end.value, ast.Constant):
            return [release]
        if call.target and (not end.releases or call.target.id in names.temporaries):
            return [ir.Let(call.target, end.value, end.at), release]
        # The result, or the old value that it replaces, dies after the callee's variables.
        value = names.temporary("value")
        names.held.add(value)
        store = [ir.Let(call.target, load(value))] if call.target else []
        return [ir.let(value, end.value, end.at), release, *store, ir.Release((value,))]

    def _variable(self, callee: Procedure, name: str) -> str:
        names = self.program.names
        hint = name.rstrip("0123456789")
        kind = self.values.of_variable(callee, name)
        is_unseen = name in names.temporaries or kind <= Kind.ROOTED
        copy = names.temporary(hint) if is_unseen else names.fresh(hint)
        self.values.declare(self.host, copy, kind, name)
        return copy
