"""Writes a cycle's blocks as Python functions. A subclass says what form continuations take.

Every call is then a tail call, but Python still gives each a frame. So a form that must run at any
depth *bounces*: each function returns its next call, as `jump(f, ...)`, and a loop makes that call.
A call inside `try` puts its handler on a list, which the loop reads when an exception arrives.
"""

import abc
import ast
from collections.abc import Iterable
from itertools import pairwise

from unrecurse.analysis.syntax import own_nodes
from unrecurse.emit.blocks import emit_block
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program
from unrecurse.ir.syntax import Hole, call, define, load, signature, statement
from unrecurse.ir.variables import usage
from unrecurse.passes.machine.cps import Continuation
from unrecurse.runtime.segments import any_depth
from unrecurse.views.explain.arms import with_matches
from unrecurse.views.explain.block_graph import BlockGraph, declared_in
from unrecurse.views.explain.by_hand import escaped
from unrecurse.views.explain.cut import Cut


def calling(program: Program, function: str, values: Iterable[ast.expr]) -> ast.expr:
    """An ordinary call of one of the program's functions, which may be generators."""
    made = call(load(function), values)
    return ast.YieldFrom(made) if program.first.scope.is_generator else made


class Continuations(abc.ABC):
    def __init__(self, cut: Cut, bounces: bool):
        self.cut = cut
        self.continued = continued = cut.continued
        self.program = program = continued.program
        self.fresh = program.names.fresh
        self.k = cut.by_hand.name if cut.by_hand else self.fresh("k")
        self.jump = self.fresh("jump") if bounces else ""
        self.handlers, self.error = self.fresh("handlers"), self.fresh("failure")
        self.callees = {name: self.fresh(f"{name}_cps") for name in program.procedures}
        self.blocks = BlockGraph(cut, self.error, calls_at_once=not bounces)
        self.declared = declared_in(program)
        self._joins: dict[str, str] = {}  # for each block that is jumped to, its function's name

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
        """The functions and records that the continuations use."""

    def first_step(self, procedure: Procedure) -> ast.expr:
        values: list[ast.expr] = [*map(load, self.cut.given[procedure.name])]
        values += [*self.program.initial.values(), self.empty_continuation()]
        return self.jump_to(self.callees[procedure.name], values)

    def finishing(self, result: ast.expr) -> ir.Stmt:
        """What the empty continuation does."""
        return self._ending(self.cut.final(result))

    def _ending(self, result: ast.expr) -> ir.Stmt:
        """The final result is put in a list, so that the loop does not take it for a jump."""
        return ir.Return(ast.List([result], ast.Load()) if self.jump else result)

    def functions(self) -> ir.Block:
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
        return functions

    def do(self, template: str, **holes: Hole) -> ir.Stmt:
        return ir.Do(statement(template, **holes))

    def jump_to(self, function: str, values: Iterable[ast.expr]) -> ast.expr:
        if not self.jump:
            return calling(self.program, function, values)
        return call(load(self.jump), [load(function), *values])

    def function(
        self, name: str, params: list[str], body: ir.Block | ast.stmt, held: Iterable[str] = ()
    ) -> ir.Stmt:
        """A generator or a coroutine if the members are. `held` come in as defaults."""
        first, held = self.program.first.scope, list(held)
        code = [body] if isinstance(body, ast.stmt) else emit_block(body, self.program.names)
        yields = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own_nodes(code))
        if first.is_generator and not yields:
            code.insert(0, statement("yield from ()"))
        assigned = usage(*code).touches
        declared = self.program.declarations if assigned & self.declared else []
        arguments = signature([*params, *held], map(load, held))
        return ir.Do(with_matches(define(name, arguments, [*declared, *code], first.is_async)))

    def resumed(self, label: str, bound: Iterable[str], outline: bool = False) -> ir.Block:
        """A block's code, for a place where only the `bound` variables have values."""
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
        for stmt, following in pairwise([*block, None]):
            if isinstance(stmt, ir.Call):
                made: ir.Block = []
                k: ast.expr = load(self.k)
                if isinstance(following, ir.Exit) and not stmt.tail:
                    made, k = self.continuation(self.continued.continuations[following.label])
                jump = self.jump_to(self.callees[stmt.callee], [*stmt.args, k])
                return [*code, *made, ir.Return(jump)]
            if isinstance(stmt, ir.Return):
                result = escaped(stmt.value)
                code.append(self._ending(result) if result else ir.Return(self.give(stmt.value)))
            elif isinstance(stmt, ir.Exit) and stmt.label in self.blocks.code:
                code.append(self._outlined(stmt.label))
            elif stmt:
                code.append(stmt.with_blocks(self._translated))
        return code
