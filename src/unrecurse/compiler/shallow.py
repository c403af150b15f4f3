"""The shallow path: the first levels as native calls, which beat a push and a pop on CPython.

def _ur_f_shallow(x, budget):
    if not budget: return <the machine>(x)
    budget -= 1
    <the body, a few levels inlined, calling _ur_f_shallow(..., budget)>
"""

import ast
from collections.abc import Callable

from unrecurse.compiler.pipeline import Pipeline
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, rewrite
from unrecurse.ir.syntax import call, expression, load, placed, statement
from unrecurse.passes.base_cases import base_cases, test_at_calls
from unrecurse.passes.cleanups import return_after_cleanups
from unrecurse.passes.folding import fold_block
from unrecurse.passes.inline import Inliner, calls_in, size_of
from unrecurse.passes.lifetimes import release_values
from unrecurse.passes.simplify import tidy_exits

_ROOM = 300  # for inlining, in each function; a statement takes about three
_MOST_LEVELS = 3


def may_inline(pipeline: Pipeline) -> bool:
    """Not where an activation needs a frame of its own: for cells, or to be unbound in."""
    folded, flat = pipeline.folded, pipeline.flat
    if any(flat.procedures[n].body != p.body or p.shared for n, p in folded.procedures.items()):
        return False
    return not any(_needs_frame(stmt) for stmt in folded.statements())


def _needs_frame(stmt: ir.Stmt) -> bool:
    if isinstance(stmt, ir.Try | ir.With) and stmt.calls and stmt.at:
        return True  # an exception would leave the callee's variables behind
    return isinstance(stmt, ir.Do) and isinstance(stmt.node, ast.Import | ast.ImportFrom)


class ShallowPath:
    """Every call tests its callee's base cases first, so the functions below start after them."""

    def __init__(
        self, pipeline: Pipeline, name: Callable[[Procedure], str], traced: bool, inlines: bool
    ):
        self.name = name
        self.traced = traced
        self.levels = _MOST_LEVELS if inlines and may_inline(pipeline) else 0
        program = return_after_cleanups(pipeline.folded)
        self.values = values = pipeline.values_of(program)
        self.budget = program.names.fresh("budget")
        found = {name: base_cases(p, values) for name, p in program.procedures.items()}
        self.cases = {name: base.cases for name, base in found.items()}
        program = program.with_bodies(lambda procedure: found[procedure.name].rest)
        self.program = release_values(test_at_calls(program, values, self.cases), values)

    def outermost(self, name: str, budget: int) -> ir.Block:
        """The body for the function that the user calls."""
        procedure = self.program.procedures[name]
        first: ir.Block = [ir.If(test, [end], [], test) for test, end in self.cases[name]]
        return self._native(procedure, first + procedure.body, ast.Constant(budget))

    def inner(self, name: str, hand_over: ast.expr) -> ir.Block:
        procedure = self.program.procedures[name]
        inliner, body = Inliner(self.program, self.values, procedure, self._marked), procedure.body
        sizes = {name: size_of(p.body) for name, p in self.program.procedures.items()}
        for _ in range(self.levels):
            if size_of(body) + sum(sizes[call.callee] for call in calls_in(body)) > _ROOM:
                break
            body = inliner.inlined(body)
        body = self._native(procedure, body, load(self.budget))
        if not ir.has_call(procedure.body):
            return body
        spend = ir.Do(statement("BUDGET -= 1", BUDGET=self.budget))
        return [ir.If(load(self.budget), [], [ir.Return(hand_over)]), spend, *body]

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
