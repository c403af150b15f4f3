"""Turns `a + f(x)` and `a * f(x)` into tail calls by carrying the pending operand along.

    (call value fact [n - 1]) (return [n * value])    =>    (tail-call fact [n - 1] [product * n])
    (return 1)                                        =>    (return product)

This regroups the arithmetic, so every operand and result must be an exact int. A product also needs
a proof that the recursion ends: a runaway would multiply for hours before it met the limit.
"""

import ast
from functools import partial, reduce

from unrecurse.analysis.syntax import descendants
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program, rewrite
from unrecurse.ir.syntax import load, placed
from unrecurse.passes.facts.arithmetic import constant_of
from unrecurse.passes.facts.values import Kind, Values
from unrecurse.passes.machine.tail_calls import replace_endings

_MOST_TERMS = 8  # so that the expression stays shallow
_CANNOT_FAIL = (ast.Add, ast.Sub, ast.Mult, ast.USub)


def accumulate(program: Program, values: Values, ends: bool) -> Program:
    if any(values.of_result(name) != Kind.INT for name in program.procedures):
        return program
    # In plain recursion a zero is multiplied in first, and keeps the numbers small.
    has_zero = any(
        isinstance(s, ir.Return) and constant_of(s.value) == 0 for s in program.statements()
    )
    for operator in (ast.Add(), ast.Mult()) if ends and not has_zero else (ast.Add(),):
        accumulator = _Accumulator(program, values, operator)
        result = program.with_procedures(accumulator.procedure)
        if accumulator.remarks:
            initial = {**program.initial, accumulator.name: ast.Constant(accumulator.identity)}
            program.remarks.extend(accumulator.remarks)
            return result._replace(initial=initial)
    return program


class _Accumulator:
    def __init__(self, program: Program, values: Values, operator: ast.operator):
        self.program = program
        self.values = values
        self.operator = operator
        self.identity = int(isinstance(operator, ast.Mult))
        self.name = program.names.fresh("product" if self.identity else "total")
        self.remarks: list[ir.Remark] = []

    def procedure(self, procedure: Procedure) -> Procedure:
        extended = rewrite(procedure.body, self._pass_along)
        body = rewrite(replace_endings(extended, partial(self._ending, procedure)), self._finish)
        return procedure._replace(params=[*procedure.params, self.name], body=body)

    def _pass_along(self, stmt: ir.Stmt) -> ir.Block | None:
        if not isinstance(stmt, ir.Call):
            return None
        start = load(self.name) if stmt.tail else ast.Constant(self.identity)
        return [stmt.but(args=[*stmt.args, start])]

    def _finish(self, stmt: ir.Stmt) -> ir.Block | None:
        if not isinstance(stmt, ir.Return):
            return None
        terms = [] if constant_of(stmt.value) == self.identity else [stmt.value]
        return [stmt.but(value=placed(self._combined(terms), stmt.value))]

    def _combined(self, terms: list[ast.expr]) -> ast.expr:
        first: ast.expr = load(self.name)
        return reduce(lambda left, right: ast.BinOp(left, self.operator, right), terms, first)

    def _ending(self, procedure: Procedure, call: ir.Call, end: ir.Return) -> ir.Stmt | None:
        if call.target is None or call.target.id not in self.program.locals_of(procedure):
            return None
        terms = self._terms(end.value)
        others = [term for term in terms if getattr(term, "id", None) != call.target.id]
        if len(others) != len(terms) - 1 or len(others) > _MOST_TERMS:
            return None
        if not all(self._is_early(procedure, term, call.target.id) for term in others):
            return None
        assert call.at
        what = "product" if self.identity else "sum"
        self.remarks.append(ir.Remark(call.at, "accumulated", f"a {what} of ints may be regrouped"))
        return call.but(target=None, tail=True, args=[*call.args[:-1], self._combined(others)])

    def _terms(self, value: ast.expr) -> list[ast.expr]:
        terms, pending = [], [value]
        while pending:
            node = pending.pop()
            if isinstance(node, ast.BinOp) and type(node.op) is type(self.operator):
                pending += (node.right, node.left)
            else:
                terms.append(node)
        return terms

    def _is_early(self, procedure: Procedure, term: ast.expr, result: str) -> bool:
        """Whether the term has no effect and cannot fail, so that it may precede the call."""
        return self.values.of(procedure, term) == Kind.INT and all(
            isinstance(node, ast.Constant)
            or (isinstance(node, ast.Name) and node.id != result)
            or isinstance(getattr(node, "op", None), _CANNOT_FAIL)
            for node in descendants(term)
        )
