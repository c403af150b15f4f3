"""Copies a callee's body to its call, in a cycle that only computes on ints.

(call value fib [n - 1])    =>    (if [n - 1 < 2] (let value [n - 1]) (... call fib [n - 1 - 1]))

Anywhere else the missing frame could show: in a log record, or in the order of finalisers.
"""

import ast
from collections.abc import Callable

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program, rewrite, substitute_in
from unrecurse.ir.syntax import load, placed
from unrecurse.passes.facts.values import Kind, Values

# Wraps the copied body, given the call that it stands for.
Marker = Callable[[ir.Call, Procedure, ir.Block], ir.Block]


def calls_in(block: ir.Block) -> list[ir.Call]:
    return [stmt for stmt in ir.walk(block) if isinstance(stmt, ir.Call)]


def parameter_values(
    values: Values, caller: Procedure, call: ir.Call
) -> tuple[list[ir.Let], dict[str, ast.expr]]:
    """Code that evaluates the arguments, and for each parameter what may be read in its place."""
    program = values.program
    code, given = [], {}
    for param, value in zip(program.procedures[call.callee].params, call.args, strict=True):
        # A temporary dies at its last use, but a parameter only when the call ends.
        is_temporary = isinstance(value, ast.Name) and value.id in program.names.temporaries
        is_mortal = is_temporary and values.of(caller, value) > Kind.ROOTED
        if is_mortal or not values.may_replace(caller, param, value):
            name = program.names.temporary(param.rstrip("0123456789"))
            values.declare(caller, name, values.of(caller, value), param)
            code.append(ir.let(name, value, call.at))
            value = load(name)
        given[param] = value
    return code, given


def at_calls(block: ir.Block, change: Callable[[ir.Call], ir.Block | None]) -> ir.Block:
    return rewrite(block, lambda stmt: change(stmt) if isinstance(stmt, ir.Call) else None)


class Inliner:
    """Also teaches `values` the new variables."""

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
        for param, value in zip(callee.params, call.args, strict=True):
            if param not in assigned and self.values.may_replace(self.host, param, value):
                spelled[param] = value
            else:
                spelled[param] = copy = self._variable(callee, param)
                start.append(ir.let(copy, value, call.at))
        for name in sorted(assigned & self.values.locals_of(callee) - spelled.keys()):
            spelled[name] = self._variable(callee, name)
        done = names.label("returned")

        # The copy may come to stand inside the original.
        labels = {s.label: names.label("inner") for s in ir.walk(body) if isinstance(s, ir.Catch)}

        def finished(stmt: ir.Stmt) -> ir.Block | None:
            if isinstance(stmt, ir.Catch | ir.Exit):
                return [stmt.but(label=labels[stmt.label])]
            if not isinstance(stmt, ir.Return):
                return None
            if call.target:
                return [ir.Let(call.target, stmt.value, stmt.at), ir.Exit(done)]
            return [ir.Do(placed(ast.Expr(stmt.value), stmt.at)), ir.Exit(done)]  # it may raise

        body = rewrite(substitute_in(callee.body, spelled), finished)
        return [*start, ir.Catch(done, self.marker(call, callee, body))]

    def _variable(self, callee: Procedure, name: str) -> str:
        copy = self.program.names.temporary(name.rstrip("0123456789"))
        self.values.declare(self.host, copy, self.values.of_variable(callee, name), name)
        return copy
