"""Copies a callee's body to its call, for the shallow path: a call costs more than most bodies.

    (call value fib [n - 1])    =>    (if [n - 1 < 2] (let value [n - 1]) (... call fib [n - 1 - 1]))

Where there is no room for a whole body, a first test that nobody can observe is still copied.
"""

import ast
from collections.abc import Callable
from functools import partial

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program, rewrite, substitute_in
from unrecurse.ir.syntax import descendants
from unrecurse.passes.arithmetic import constant_of, offset_of
from unrecurse.passes.values import Kind, Values
from unrecurse.runtime.segments import any_depth

# Wraps the copied body, given the call that it stands for.
Marker = Callable[[ir.Call, Procedure, ir.Block], ir.Block]


def size_of(block: ir.Block) -> int:
    return sum(1 + len(stmt.usage.reads) for stmt in ir.walk(block))


def calls_in(block: ir.Block) -> list[ir.Call]:
    return [stmt for stmt in ir.walk(block) if isinstance(stmt, ir.Call)]


class Inliner:
    """Works on bodies whose releases are explicit, and teaches `values` the new variables."""

    def __init__(self, program: Program, values: Values, host: Procedure, marker: Marker):
        self.program = program
        self.values = values
        self.host = host
        self.marker = marker
        self.own = set(program.locals_of(host))

    def whole(self, block: ir.Block) -> ir.Block:
        return self._at_calls(block, lambda callee: callee.body)

    def base_cases(self, block: ir.Block, skipped: dict[str, int]) -> ir.Block:
        """Copy each callee's first few statements, which the call that remains then skips."""
        return self._at_calls(block, lambda callee: callee.body[: skipped[callee.name]])

    @any_depth
    def _at_calls(self, block: ir.Block, part: Callable[[Procedure], ir.Block]) -> ir.Block:
        result: ir.Block = []
        for index, stmt in enumerate(block):
            if isinstance(stmt, ir.Call):
                callee = self.program.procedures[stmt.callee]
                if copied := part(callee):
                    returns = _is_returned(stmt, block[index + 1 : index + 2])
                    result += self._copied(stmt, callee, copied, returns)
                    if returns and not result[-1].falls:
                        break
                    continue
            elif stmt.calls:
                stmt = stmt.with_blocks(partial(self._at_calls, part=part))
            result.append(stmt)
        return result

    def _copied(self, call: ir.Call, callee: Procedure, body: ir.Block, returns: bool) -> ir.Block:
        names = self.program.names
        is_whole = body is callee.body
        assigned = frozenset().union(*(stmt.usage.touches for stmt in ir.walk(body)))
        spelled: dict[str, ast.expr | str] = {}
        start: ir.Block = []
        passed: list[ast.expr] = []
        for param, value in zip(callee.params, call.args, strict=True):
            if param not in assigned and self._is_steady(value, call):
                spelled[param] = value
            else:
                spelled[param] = self._variable(callee, param)
                start.append(ir.let(str(spelled[param]), value, call.at))
                value = ast.Name(str(spelled[param]), ast.Load())
            passed.append(value)
        if call.releases:
            start.append(ir.Release(call.releases))
        for name in sorted(assigned & self.program.locals_of(callee) - spelled.keys()):
            spelled[name] = self._variable(callee, name)
        done = names.label("returned")

        def finished(stmt: ir.Stmt) -> ir.Block | None:
            if not isinstance(stmt, ir.Return) or returns:
                return None
            target = call.target.id if call.target else ""
            code: ir.Block = [ir.let(target, stmt.value, stmt.at)] if target else []
            if not target and not isinstance(stmt.value, ast.Constant):
                waste = names.temporary("_")
                code = [ir.let(waste, stmt.value, stmt.at), ir.Release((waste,))]
            if target and stmt.releases and target not in names.temporaries:
                value = names.temporary("value")  # the target's old value dies last
                code = [ir.let(value, stmt.value, stmt.at), ir.Release(stmt.releases)]
                return [
                    *code,
                    ir.let(target, ast.Name(value, ast.Load())),
                    ir.Release((value,)),
                    ir.Exit(done),
                ]
            return [*code, ir.Release(stmt.releases), ir.Exit(done)]

        body = rewrite(substitute_in(body, spelled), finished)
        if is_whole:
            return [*start, ir.Catch(done, self.marker(call, callee, body))]
        mortal = [
            str(spelled[p])
            for p in callee.params
            if isinstance(spelled[p], str) and self.values.of_variable(callee, p) > Kind.ROOTED
        ]
        return [*start, ir.Catch(done, [*body, call.but(args=passed, releases=tuple(mortal))])]

    def _variable(self, callee: Procedure, name: str) -> str:
        names = self.program.names
        hint = name.rstrip("0123456789")
        copy = names.temporary(hint) if name in names.temporaries else names.fresh(hint)
        self.own.add(copy)
        self.values.declare(self.host, copy, self.values.of_variable(callee, name))
        return copy

    def _is_steady(self, value: ast.expr, call: ir.Call) -> bool:
        """Whether the argument may be evaluated wherever the parameter is read."""
        if isinstance(value, ast.Name):
            return value.id in self.own and value.id not in call.releases
        name, _ = offset_of(value)
        if name is not None:
            return name in self.own and self.values.of_variable(self.host, name) == Kind.INT
        return constant_of(value) is not None


def _is_returned(call: ir.Call, following: ir.Block) -> bool:
    match following:
        case [ir.Return(ast.Name(name), _, releases)] if call.target:
            return name == call.target.id and set(releases) <= {name}
    return False


def base_case_length(procedure: Procedure, values: Values) -> int:
    """How many statements at the start are early returns whose tests nobody can observe."""
    count = 0
    for stmt in procedure.body:
        if not isinstance(stmt, ir.If) or stmt.orelse or ir.falls(stmt.then) or stmt.calls:
            break
        if size_of([stmt]) > 10 or not _is_silent(procedure, values, stmt.test):
            break
        count += 1
    return count


def _is_silent(procedure: Procedure, values: Values, test: ast.expr) -> bool:
    match test:
        case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot()], [ast.Constant()]):
            return name in procedure.params
    return all(
        values.of(procedure, node) <= Kind.PLAIN and not isinstance(node, ast.Call | ast.NamedExpr)
        for node in descendants(test)
        if isinstance(node, ast.expr)
    )
