"""The shallow path: private copies of a cycle's functions, which pass down a budget of levels.

It is for cycles that only compute on ints, and so have no object whose lifetime could show.

def _ur_f__shallow(x, budget):
    if not budget: return <the machine>(x)
    <the body, calling _ur_f__shallow(..., budget - 1)>
"""

import ast
from collections.abc import Callable
from functools import cached_property

from unrecurse.compiler.pipeline import Pipeline
from unrecurse.compiler.target import Optimise
from unrecurse.ir import nodes as ir
from unrecurse.ir.exits import tidy_exits
from unrecurse.ir.program import Procedure, rewrite
from unrecurse.ir.syntax import call, expression, load, placed
from unrecurse.passes.facts.arithmetic import Interval, narrow
from unrecurse.passes.machine.cleanups import return_after_cleanups
from unrecurse.passes.optimise.base_cases import move_base_cases
from unrecurse.passes.optimise.expansion import Expansion
from unrecurse.passes.optimise.folding import fold_block
from unrecurse.passes.optimise.marks import marked
from unrecurse.passes.optimise.moves import without_moves
from unrecurse.passes.optimise.releases import tidy_releases
from unrecurse.passes.optimise.temporaries import forward_temporaries


class ShallowPath:
    """Every call tests its callee's base cases first, so the functions below start after them."""

    def __init__(self, pipeline: Pipeline, name: Callable[[Procedure], str]):
        self.name = name
        self.shows_calls = pipeline.target.has_runtime  # in tracebacks, though they are inlined
        self.inlines = pipeline.target.optimise is Optimise.FOR_SPEED and pipeline.needs_no_frames
        self.heads = pipeline.heads
        program = return_after_cleanups(pipeline.folded.fork())
        self.values = values = pipeline.values_of(program)
        self.names = program.names
        self.budget = program.names.fresh("budget")
        self._infallible = {n for n, p in program.procedures.items() if values.cannot_fail(p)}
        if self.heads:
            program = move_base_cases(program, values, pipeline.head_counts, self._marked)
        self.program = program

    def outermost(self, name: str, budget: int) -> ir.Block:
        """The body for the function that the user calls, after its base cases."""
        procedure = self.program.procedures[name]
        body = fold_block(procedure, self.values, procedure.body, self._past_heads(procedure))
        return self._with_plain_calls(procedure, body, ast.Constant(budget))

    def inner(self, name: str, when_spent: ir.Block) -> ir.Block:
        procedure = self.program.procedures[name]
        if not ir.has_call(procedure.body):
            return procedure.body
        known = self._past_heads(procedure)
        if self.inlines:
            body = self._expansion.expanded(procedure, known, name in self._infallible)
        else:
            body = fold_block(procedure, self.values, procedure.body, known)
        body = self._with_plain_calls(procedure, body, expression("BUDGET - 1", BUDGET=self.budget))
        spent = ir.If(load(self.budget), [], when_spent)
        return [spent, *body]

    @cached_property
    def _expansion(self) -> Expansion:
        return Expansion(self.program, self.values, self._marked)

    def _past_heads(self, procedure: Procedure) -> dict[str, Interval]:
        """What follows for int parameters from the base cases that have not applied."""
        ints = self.values.int_params(procedure)
        known = {name: Interval() for name in ints}
        for case in self.heads.get(procedure.name, ()):
            assert isinstance(case, ir.If)
            known = {n: narrow(span, n, case.test, False) for n, span in known.items()}
        return known

    def _marked(self, at_call: ir.Call, callee: Procedure, body: ir.Block) -> ir.Block:
        is_seen = self.shows_calls and callee.name not in self._infallible
        return marked(at_call, callee, body) if is_seen else body

    def _with_plain_calls(self, procedure: Procedure, body: ir.Block, budget: ast.expr) -> ir.Block:
        def plain(stmt: ir.Stmt) -> ir.Block | None:
            if not isinstance(stmt, ir.Call):
                return None
            function = load(self.name(self.program.procedures[stmt.callee]))
            made = placed(call(function, [*stmt.args, budget]), stmt.at)
            done = ir.Let(stmt.target, made, stmt.at) if stmt.target else ir.Do(ast.Expr(made))
            return [done, ir.Release(stmt.releases)]

        body = tidy_exits(rewrite(body, plain))
        if self.inlines:
            body = without_moves(self.values, procedure, body)
        body = tidy_releases(body)
        body = tidy_releases(forward_temporaries(self.program, procedure, body, conditionals=True))
        return _still_local(procedure, body)


def _still_local(procedure: Procedure, body: ir.Block) -> ir.Block:
    """A variable whose every assignment has been folded away must not turn into a global."""
    read = frozenset().union(*(stmt.usage.reads for stmt in ir.walk(body)))
    lost = read.intersection(procedure.variables) - ir.touched(body) - set(procedure.params)
    return [ir.If(ast.Constant(False), [ir.Release(tuple(sorted(lost)))]), *body] if lost else body
