"""The shallow path: the first levels as native calls, which beat a push and a pop on CPython.

def _ur_f_shallow(x, budget):
    if not budget: return <the machine>(x)
    budget -= 1
    <the body, a few levels inlined, calling _ur_f_shallow(..., budget)>
"""

import ast
from collections.abc import Callable
from functools import cached_property

from unrecurse.compiler.pipeline import Pipeline
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, rewrite
from unrecurse.ir.syntax import call, expression, load, placed, statement
from unrecurse.passes.cleanups import return_after_cleanups
from unrecurse.passes.folding import fold_block
from unrecurse.passes.inline import Inliner, base_case_length, calls_in, size_of
from unrecurse.passes.lifetimes import release_values
from unrecurse.passes.simplify import tidy_exits

_ROOM = 260  # for inlining, in each function; about four to a statement
_MOST_LEVELS = 3


class ShallowPath:
    def __init__(self, pipeline: Pipeline, name: Callable[[Procedure], str], traced: bool):
        self.pipeline = pipeline
        self.name = name
        self.traced = traced
        program = return_after_cleanups(pipeline.folded)
        self.values = pipeline.values_of(program)
        self.program = release_values(program, self.values)
        self.budget = program.names.fresh("budget")
        self.skipped = {
            name: base_case_length(procedure, self.values) if self._may_inline else 0
            for name, procedure in self.program.procedures.items()
        }

    @cached_property
    def _may_inline(self) -> bool:
        """Not where an activation needs a frame of its own: for cells, or to be unbound in."""
        folded, flat = self.pipeline.folded, self.pipeline.flat
        if any(flat.procedures[n].body != p.body or p.shared for n, p in folded.procedures.items()):
            return False
        return not any(_needs_frame(stmt) for stmt in folded.statements())

    def outermost(self, name: str, budget: int) -> ir.Block:
        """The body for the function that the user calls."""
        procedure = self.program.procedures[name]
        body = self._inliner(procedure).base_cases(procedure.body, self.skipped)
        return self._native(procedure, body, ast.Constant(budget))

    def inner(self, name: str, hand_over: ast.expr) -> ir.Block:
        """The body for the levels below, whose callers have already tested the base cases."""
        procedure = self.program.procedures[name]
        inliner, body = self._inliner(procedure), procedure.body[self.skipped[name] :]
        for _ in range(_MOST_LEVELS if self._may_inline else 0):
            callees = [self.program.procedures[call.callee] for call in calls_in(body)]
            if size_of(body) + sum(size_of(callee.body) for callee in callees) > _ROOM:
                break
            body = inliner.whole(body)
        body = self._native(procedure, inliner.base_cases(body, self.skipped), load(self.budget))
        spend = ir.Do(statement("BUDGET -= 1", BUDGET=self.budget))
        return [ir.If(load(self.budget), [], [ir.Return(hand_over)]), spend, *body]

    def _inliner(self, host: Procedure) -> Inliner:
        return Inliner(self.program, self.values, host, self._marked)

    def _marked(self, at_call: ir.Call, callee: Procedure, body: ir.Block) -> ir.Block:
        """A traceback shows an inlined call as if it had been made."""
        if not self.traced:
            return body
        show = statement(
            "_ur_show_inlined(LINE, NAME)",
            LINE=vars(at_call.at)["lineno"],
            NAME=ast.Constant(callee.scope.name),
        )
        handler = ir.Handler(expression("BaseException"), None, [ir.Do(show), ir.Do(ast.Raise())])
        return [ir.Try(body, [handler])]

    def _native(self, procedure: Procedure, body: ir.Block, budget: ast.expr) -> ir.Block:
        def native(stmt: ir.Stmt) -> ir.Block | None:
            if not isinstance(stmt, ir.Call):
                return None
            function = load(self.name(self.program.procedures[stmt.callee]))
            made = placed(call(function, [*stmt.args, budget]), stmt.at)
            done = ir.Let(stmt.target, made, stmt.at) if stmt.target else ir.Do(ast.Expr(made))
            return [done, ir.Release(stmt.releases)]

        return tidy_exits(rewrite(fold_block(procedure, self.values, body, {}), native))


def _needs_frame(stmt: ir.Stmt) -> bool:
    if isinstance(stmt, ir.Try | ir.With) and stmt.calls and stmt.at:
        return True  # an exception would leave the callee's variables behind
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
    return isinstance(stmt, ir.Do) and isinstance(stmt.node, kinds)
