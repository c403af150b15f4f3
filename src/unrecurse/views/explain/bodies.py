"""Puts another form of a cycle's general machine where `convert` would put the loop."""

import abc
import ast

from unrecurse.analysis.scopes import Scope, definition
from unrecurse.compiler.assembly import Function
from unrecurse.compiler.convert_machine import conversion_of
from unrecurse.compiler.pipeline import Pipeline
from unrecurse.compiler.result import Conversion
from unrecurse.emit.blocks import emit_block
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure
from unrecurse.ir.syntax import define, placed, signature
from unrecurse.lower.entries import enter_shared, of_its_kind, own_arguments
from unrecurse.lower.plan import Plan


class Form(abc.ABC):
    """A lone `def` holds the form itself. Several functions enter one that they share."""

    def __init__(self, plan: Plan, pipeline: Pipeline):
        self.plan = plan
        self.pipeline = pipeline
        self.functions: dict[str, Function] = {}

    @abc.abstractmethod
    def own(self, procedure: Procedure) -> ir.Block:
        """For a function whose parameters are those of the procedure."""

    @abc.abstractmethod
    def shared(self, entry: str, arguments: str) -> ir.Block:
        """For a function that is given a procedure's number and a tuple of its arguments."""

    def conversion(self) -> Conversion:
        return conversion_of(self.plan, self)

    def body(self, member: Scope) -> list[ast.stmt]:
        procedure, given = self.pipeline.source.first, own_arguments(self.plan, member)
        names = [member.mangle(getattr(value, "id", "")) for value in given]
        is_alone = self.plan.members == [member] and not self.plan.is_closure(member)
        if is_alone and names == procedure.params:
            return self._emitted(self.own(procedure))
        return [ast.Return(self.entering(member))]

    def entering(self, member: Scope) -> ast.expr:
        self._define_shared()
        values = own_arguments(self.plan, member)
        return enter_shared(self.plan, member, self.plan.machine, values)

    def _define_shared(self) -> None:
        name, first, names = self.plan.machine, self.plan.members[0], self.pipeline.source.names
        if name not in self.functions:
            params = [names.fresh("entry"), names.fresh("arguments")]
            node = define(
                name, signature(params), self._emitted(self.shared(*params)), first.is_async
            )
            self.functions[name] = Function(placed(node, definition(first)), first)

    def _emitted(self, block: ir.Block) -> list[ast.stmt]:
        program = self.pipeline.source
        return [
            *program.declarations,
            *of_its_kind(program.first.scope, emit_block(block, program.names)),
        ]
