"""Puts a cycle's variants together as functions: a body for each member, and their helpers."""

import ast
from typing import NamedTuple

from unrecurse.analysis.scopes import Scope
from unrecurse.compiler.machines import own_machine, shared_machine
from unrecurse.compiler.pipeline import Pipeline
from unrecurse.compiler.result import Options
from unrecurse.compiler.shallow import ShallowPath
from unrecurse.compiler.variants import conditions, variants_of
from unrecurse.emit.blocks import emit_block
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure
from unrecurse.ir.syntax import all_of, call, define, expression, load, placed, signature
from unrecurse.lower.entries import enter_shared, finishing, own_arguments
from unrecurse.lower.functions import lower_cycle
from unrecurse.lower.plan import Plan, definition
from unrecurse.passes.inline import size_of
from unrecurse.passes.runaway import descends_once

_MOST_COPIED = 120  # the size of all the copies, where each member has a machine of its own
_LEAST_LIMIT_FOR_SHALLOW = 2000  # its levels are not counted, so a small limit would be blurred


class Function(NamedTuple):
    """A function that the user never calls. It shows in tracebacks as `member`."""

    node: ast.FunctionDef | ast.AsyncFunctionDef
    member: Scope


class Assembly:
    """`traced` code shows its pending calls in tracebacks, which needs our runtime."""

    def __init__(self, plan: Plan, options: Options, traced: bool):
        self.plan = plan
        self.raw = lower_cycle(plan)
        general, special = variants_of(plan, self.raw, options)
        self.functions: dict[str, Function] = {}
        self.general = _Variant(self, general, "", options, traced)
        self.special = special and _Variant(self, special, "fast_", options, traced)
        self.general.is_second = special is not None
        if any(map(plan.is_closure, plan.members)):
            self.general.machine_call(plan.members[0], [])

    def body(self, member: Scope) -> list[ast.stmt]:
        """The new body of a member, whose parameters are as written."""
        if self.plan.is_closure(member):
            return [ast.Return(self.general.machine_call(member, own_arguments(self.plan, member)))]
        procedure = self.raw.procedures[self.plan.name(member)]
        given = own_arguments(self.plan, member)
        if [member.mangle(vars(value)["id"]) for value in given] != procedure.params:
            # A parameter has another name in the cycle's code, which so cannot stand here.
            return [ast.Return(self.general.machine_call(member, given))]
        code = self.general.body(procedure)
        if self.special:
            code = self._selected(self.special, procedure) + code
        return [*self.raw.declarations, *code]

    def _selected(self, special: "_Variant", procedure: Procedure) -> list[ast.stmt]:
        tests = conditions(self.plan, special.pipeline, procedure.scope)
        bindings, names = special.pipeline.assumed.bindings, special.pipeline.source.names
        start: ir.Block = []
        if bindings:
            # A name that is not bound yet is no error unless the function comes to use it.
            holds = names.fresh("assumptions_hold")
            missing = ir.Handler(
                expression("Exception"), None, [ir.let(holds, ast.Constant(False))]
            )
            start = [ir.Try([ir.let(holds, all_of(tests + bindings))], [missing])]
            tests = [load(holds)]
        body = special.body(procedure)
        return (
            [*emit_block(start, names)[: len(start)], ast.If(all_of(tests), body, [])]
            if tests
            else body
        )


class _Variant:
    def __init__(
        self, assembly: Assembly, pipeline: Pipeline, prefix: str, options: Options, traced: bool
    ):
        self.assembly = assembly
        self.plan = assembly.plan
        self.pipeline = pipeline
        self.prefix = prefix
        self.options = options
        self.traced = traced
        self.is_second = False
        self._shallow: ShallowPath | None = None

    def body(self, procedure: Procedure) -> list[ast.stmt]:
        member, values = procedure.scope, own_arguments(self.plan, procedure.scope)
        if self._wants_shallow_path():
            block = self._shallow_path().outermost(procedure.name, self.options.shallow - 1)
        elif self._has_room_for_copies() and not (self.is_second and self.traced):
            block = own_machine(self.pipeline, procedure, self.traced)
        else:
            block = [ir.Return(self.machine_call(member, values))]
        return emit_block(block, self.pipeline.source.names)

    def _has_room_for_copies(self) -> bool:
        procedures = self.pipeline.source.procedures.values()
        if any(map(self.plan.is_closure, self.plan.members)):
            return False
        return (len(procedures) - 1) * sum(size_of(p.body) for p in procedures) <= _MOST_COPIED

    def _wants_shallow_path(self) -> bool:
        options, program = self.options, self.pipeline.simple
        if options.style != "fast" or options.shallow <= 0 or options.tail or program.suspends:
            return False
        is_one_loop = descends_once(program) and self._has_room_for_copies()
        return options.max_depth >= _LEAST_LIMIT_FOR_SHALLOW and not is_one_loop

    def _shallow_path(self) -> ShallowPath:
        def name(procedure: Procedure) -> str:
            return self.plan.generated(procedure.scope, self.prefix + "shallow")

        if self._shallow is None:
            self._shallow = path = ShallowPath(self.pipeline, name, self.traced)
            for procedure in path.program.procedures.values():
                deeper = self.machine_call(procedure.scope, [*map(load, procedure.params)])
                params = [*procedure.params, path.budget]
                self._define(
                    name(procedure), params, path.inner(procedure.name, deeper), procedure.scope
                )
        return self._shallow

    def machine_call(self, member: Scope, values: list[ast.expr]) -> ast.expr:
        """An expression that runs the member in a machine, which is defined on first use."""
        first, names = self.plan.members[0], self.pipeline.source.names
        name = self.plan.generated(first, self.prefix + "machine")
        is_new = name not in self.assembly.functions
        if len(self.plan.members) == 1:
            if is_new:
                procedure = self.pipeline.source.first
                block = own_machine(self.pipeline, procedure, self.traced)
                self._define(name, procedure.params, block, first)
            return finishing(member, call(load(name), values))
        if is_new:
            entry, arguments = names.fresh("entry"), names.fresh("arguments")
            block = shared_machine(self.pipeline, entry, arguments, self.traced)
            self._define(name, [entry, arguments], block, first)
        return enter_shared(self.plan, member, name, values)

    def _define(self, name: str, params: list[str], block: ir.Block, member: Scope) -> None:
        program = self.pipeline.source
        body = [*program.declarations, *emit_block(block, program.names)]
        node = placed(define(name, signature(params), body, member.is_async), definition(member))
        self.assembly.functions[name] = Function(node, member)
