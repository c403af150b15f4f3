"""Copies a callee's body to its call, for the shallow path: a call costs more than most bodies.

(call value fib [n - 1])    =>    (if [n - 1 < 2] (let value [n - 1]) (... call fib [n - 1 - 1]))
"""

import ast
from collections.abc import Callable

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program, rewrite, substitute_in
from unrecurse.ir.syntax import load
from unrecurse.passes.facts.values import Kind, Values
from unrecurse.passes.machine.lifetimes import result_holder

# Wraps the copied body, given the call that it stands for.
Marker = Callable[[ir.Call, Procedure, ir.Block], ir.Block]


def size_of(block: ir.Block) -> int:
    return sum(1 + len(s.usage.reads) for s in ir.walk(block) if not isinstance(s, ir.Release))


def calls_in(block: ir.Block) -> list[ir.Call]:
    return [stmt for stmt in ir.walk(block) if isinstance(stmt, ir.Call)]


def parameter_values(
    values: Values, caller: Procedure, call: ir.Call
) -> tuple[list[ir.Let], dict[str, ast.expr]]:
    """Code that evaluates the arguments, and for each parameter what may be read in its place."""
    program = values.program
    code, given = [], {}
    for param, value in zip(program.procedures[call.callee].params, call.args, strict=True):
        if not values.may_replace(caller, param, value):
            name = program.names.temporary(param.rstrip("0123456789"))
            values.declare(caller, name, values.of(caller, value), param)
            code.append(ir.let(name, value, call.at))
            value = load(name)
        given[param] = value
    return code, given


def at_calls(block: ir.Block, change: Callable[[ir.Call], ir.Block | None]) -> ir.Block:
    return rewrite(block, lambda stmt: change(stmt) if isinstance(stmt, ir.Call) else None)


class Inliner:
    """Works on bodies whose releases are explicit, and teaches `values` the new variables."""

    def __init__(self, program: Program, values: Values, host: Procedure, marker: Marker):
        self.program = program
        self.values = values
        self.host = host
        self.marker = marker

    def copied(self, call: ir.Call, body: ir.Block) -> ir.Block:
        """`body` is the callee's, or as much of it as this call can reach."""
        callee = self.program.procedures[call.callee]._replace(body=body)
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
        # A variable that folding has left unassigned must not release the host's of that name.
        for stmt in ir.walk(body):
            for name in getattr(stmt, "releases", ()):
                spelled.setdefault(name, ast.Constant(None))
        done = names.label("returned")

        # The copy may come to stand inside the original.
        labels = {s.label: names.label("inner") for s in ir.walk(body) if isinstance(s, ir.Catch)}

        def finished(stmt: ir.Stmt) -> ir.Block | None:
            if isinstance(stmt, ir.Catch | ir.Exit):
                return [stmt.but(label=labels[stmt.label])]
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
        target, release = call.target, ir.Release(end.releases)
        if not target and isinstance(end.value, ast.Constant):
            return [release]
        holder = (
            target if target and not end.releases else result_holder(self.program.names, target)
        )
        made: ir.Block = [ir.Let(holder, end.value, end.at), release]
        if holder is target:
            return made
        store = [ir.Let(target, load(holder.id))] if target else []
        return [*made, *store, ir.Release((holder.id,))]

    def _variable(self, callee: Procedure, name: str) -> str:
        names = self.program.names
        hint = name.rstrip("0123456789")
        kind = self.values.of_variable(callee, name)
        is_unseen = name in names.temporaries or kind <= Kind.ROOTED
        copy = names.temporary(hint) if is_unseen else names.fresh(hint)
        if name in names.held:
            names.held.add(copy)
        self.values.declare(self.host, copy, kind, name)
        return copy
