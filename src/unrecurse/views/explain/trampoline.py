"""The blocks of the `cps` stage as Python functions, whatever form their continuations take.

Python has no tail calls, so each function returns its next call and a loop makes it. A call inside
`try` leaves its handler on a list, where that loop finds it.
"""

import abc
import ast
from collections.abc import Iterable

from unrecurse.analysis.syntax import own_nodes
from unrecurse.compiler.machines import entered, given_params
from unrecurse.compiler.pipeline import Pipeline
from unrecurse.emit.blocks import emit_block
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure
from unrecurse.ir.syntax import (
    Hole,
    call,
    define,
    expression,
    load,
    signature,
    statement,
    store,
)
from unrecurse.ir.variables import usage
from unrecurse.lower.entries import finishing
from unrecurse.lower.plan import Plan
from unrecurse.passes.machine.cps import Continuation
from unrecurse.runtime.segments import any_depth
from unrecurse.views.explain.block_graph import BlockGraph
from unrecurse.views.explain.bodies import Form
from unrecurse.views.explain.frames import frame_numbers


class Trampolined(Form):
    def __init__(self, plan: Plan, pipeline: Pipeline):
        super().__init__(plan, pipeline)
        pipeline.is_limited = False  # counting calls is the loop's business
        self.continued = continued = pipeline.cps
        self.program = program = continued.program
        self.fresh = program.names.fresh
        self.k, self.jump, self.handlers = map(self.fresh, ("k", "jump", "handlers"))
        self.error, self._step = self.fresh("failure"), self.fresh("step")
        self.handles = any(c.handlers for c in continued.continuations.values())
        self.callees = {name: self.fresh(f"{name}_cps") for name in program.procedures}
        self.blocks = BlockGraph(pipeline, self.error)
        self.declared = {name for d in program.declarations for name in vars(d)["names"]}
        self.numbers = frame_numbers(continued)
        self._joins: dict[str, str] = {}

    @abc.abstractmethod
    def empty_continuation(self) -> ast.expr: ...

    @abc.abstractmethod
    def give(self, value: ast.expr) -> ast.expr:
        """The jump that hands a result to `k`."""

    @abc.abstractmethod
    def continuation(self, sequel: Continuation) -> tuple[ir.Block, ast.expr]:
        """Code that makes what remains to do after a call, and leaves its handler on the list."""

    @abc.abstractmethod
    def throw(self, handler: ast.expr) -> ast.expr:
        """The jump that hands the exception to an item of the list of handlers."""

    @abc.abstractmethod
    def definitions(self) -> ir.Block:
        """What the continuations need."""

    def own(self, procedure: Procedure) -> ir.Block:
        return self._whole(self._start(procedure))

    def shared(self, entry: str, arguments: str) -> ir.Block:
        return self._whole(entered(self.pipeline, entry, arguments, self._start))

    def _start(self, procedure: Procedure) -> ir.Block:
        values: list[ast.expr] = [*map(load, given_params(self.pipeline, procedure))]
        values += [*self.program.initial.values(), self.empty_continuation()]
        return [ir.let(self._step, self.jump_to(self.callees[procedure.name], values))]

    def _whole(self, start: ir.Block) -> ir.Block:
        functions: ir.Block = []
        for name, procedure in self.program.procedures.items():
            body = self.resumed(self.continued.entries[name], procedure.params)
            functions.append(self.function(self.callees[name], [*procedure.params, self.k], body))
        functions += self.definitions()
        done = 0
        while done < len(self._joins):  # a join may jump to further ones
            label, name = list(self._joins.items())[done]
            params = [*self.blocks.live[label], self.k]
            functions.append(self.function(name, params, self.resumed(label, params)))
            done += 1
        jump = "def JUMP(function, *arguments): return lambda: function(*arguments)"
        functions.append(ir.Do(statement(jump.replace("JUMP", self.jump))))
        lists = [self.pipeline.kept] * bool(self.pipeline.owned) + [self.handlers] * self.handles
        setup = [ir.let(name, expression("[]")) for name in lists]
        run = self._bounce()
        if self.pipeline.owned:
            # The functions above form a cycle that holds the list.
            run = [ir.Try(run, [], [], [self.do("KEPT.clear()", KEPT=self.pipeline.kept)])]
        return [*functions, *setup, *start, *run]

    def _bounce(self) -> ir.Block:
        """The empty continuation ends the loop by giving a list that holds the result."""
        step = self._step
        made = finishing(self.plan.members[0], call(load(step), []))
        turn: ir.Block = [ir.let(step, made)]
        if self.handles:
            handler = expression("HANDLERS.pop()", HANDLERS=self.handlers)
            unhandled = ir.If(load(self.handlers), [], [ir.Do(ast.Raise())])
            caught = [unhandled, ir.let(step, self.throw(handler))]
            clause = ir.Handler(expression("BaseException"), store(self.error), caught)
            turn = [ir.Try(turn, [clause])]
        label = self.program.names.label("finished")
        test = ir.If(expression("callable(STEP)", STEP=step), [], [ir.Exit(label)])
        ending = ir.Return(expression("STEP[0]", STEP=step))
        return [ir.Catch(label, [ir.Loop([test, *turn])]), ending]

    def do(self, template: str, **holes: Hole) -> ir.Stmt:
        return ir.Do(statement(template, **holes))

    def jump_to(self, function: str, values: Iterable[ast.expr]) -> ast.expr:
        return call(load(self.jump), [load(function), *values])

    def function(
        self, name: str, params: list[str], body: ir.Block | ast.stmt, held: Iterable[str] = ()
    ) -> ir.Stmt:
        """`held` are taken from the function around as defaults. It is of the members' kind."""
        first, held = self.plan.members[0], list(held)
        code = [body] if isinstance(body, ast.stmt) else emit_block(body, self.program.names)
        yields = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own_nodes(code))
        if first.is_generator and not yields:
            code.insert(0, statement("yield from ()"))
        assigned = usage(*code).touches
        declared = self.program.declarations if assigned & self.declared else []
        arguments = signature([*params, *held], map(load, held))
        return ir.Do(define(name, arguments, [*declared, *code], first.is_async))

    def resumed(self, label: str, bound: Iterable[str], outline: bool = False) -> ir.Block:
        """A block's code, for a place where these variables have values."""
        missing = sorted({*self.blocks.live[label]}.difference(bound))
        code = [self._outlined(label)] if outline else self._translated(self.blocks.code[label])
        return [ir.Release(tuple(missing)), *code]

    def after(self, sequel: Continuation, outline: bool = False) -> ir.Block:
        """What a continuation does once it has its result."""
        bound = [*sequel.call.saves, *sequel.call.usage.writes]
        pop = [self.do("HANDLERS.pop()", HANDLERS=self.handlers)] if sequel.handlers else []
        return [*pop, *self.resumed(sequel.label, bound, outline)]

    def failing(self, sequel: Continuation, outline: bool = False) -> ir.Block:
        """What a continuation does with an exception from its call."""
        return self.resumed(
            self.blocks.failures[sequel.label], [*sequel.call.saves, self.error], outline
        )

    def _outlined(self, label: str) -> ir.Stmt:
        """A jump to the block, as a function of its live variables."""
        if label not in self._joins:
            self._joins[label] = self.fresh(f"{self.blocks.owners[label].name}_{label}")
        values = map(load, [*self.blocks.live[label], self.k])
        return ir.Return(self.jump_to(self._joins[label], values))

    @any_depth
    def _translated(self, block: ir.Block) -> ir.Block:
        code: ir.Block = []
        for index, stmt in enumerate(block):
            if isinstance(stmt, ir.Call):
                made: ir.Block = []
                k: ast.expr = load(self.k)
                if not stmt.tail:
                    label = vars(block[index + 1])["label"]
                    made, k = self.continuation(self.continued.continuations[label])
                jump = self.jump_to(self.callees[stmt.callee], [*stmt.args, k])
                return [*code, *made, ir.Return(jump)]
            if isinstance(stmt, ir.Return):
                code.append(ir.Return(self.give(stmt.value)))
            elif isinstance(stmt, ir.Exit) and stmt.label in self.blocks.code:
                code.append(self._outlined(stmt.label))
            else:
                code.append(stmt.with_blocks(self._translated))
        return code
