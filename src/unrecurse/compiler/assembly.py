"""Puts a cycle's variants together as functions: a body for each member, and their helpers."""

import ast
from collections.abc import Callable
from typing import NamedTuple

from unrecurse.analysis.scopes import Scope, definition
from unrecurse.compiler.machines import own_machine, shared_machine
from unrecurse.compiler.pipeline import Pipeline
from unrecurse.compiler.shallow import ShallowPath
from unrecurse.compiler.target import Optimise, Target
from unrecurse.compiler.variants import Variants, conditions
from unrecurse.emit.blocks import emit_block
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure
from unrecurse.ir.syntax import all_of, call, define, expression, load, placed, signature, statement
from unrecurse.lower.entries import enter_shared, finishing, of_its_kind, own_arguments
from unrecurse.passes.machine.tail_calls import stacked_calls
from unrecurse.passes.optimise.inline import size_of
from unrecurse.runtime.portable import PREFIX

SEGMENTS = PREFIX + "segments_"

_LEVELS_BETWEEN_LOOKS = 22  # as `runtime.gauge` allows for
LEVELS_UNSEEN = 80  # in converted source, which cannot look at the stack
_SURELY_DEEP = 600  # a countdown from here would reach the machine anyway
_MOST_COPIED = 120  # the size of all the copies, where each member has a machine of its own


class Function(NamedTuple):
    """A generated function. It shows in tracebacks as `member`."""

    node: ast.FunctionDef | ast.AsyncFunctionDef
    member: Scope


# Puts a depth check before some code, which it is told may take many frames or few.
Check = Callable[[list[ast.stmt], bool], list[ast.stmt]]


def _unchecked(body: list[ast.stmt], _takes_many: bool) -> list[ast.stmt]:
    return body


class Assembly:
    def __init__(self, variants: Variants, target: Target):
        self.plan, self.raw = variants.plan, variants.raw
        self.target = target
        self.traced = target.has_runtime
        self.has_closures = any(map(self.plan.is_closure, self.plan.members))
        self.functions: dict[str, Function] = {}
        general, special = variants.general, variants.special
        self.budget = target.shallow or (_LEVELS_BETWEEN_LOOKS if self.traced else LEVELS_UNSEEN)
        self.general = _Variant(self, general, "", is_second=special is not None)
        self.special = special and _Variant(self, special, "fast_", is_second=False)
        self.usual = variants.usual

    def body(self, member: Scope, check: Check = _unchecked) -> list[ast.stmt]:
        """The new body of a member, whose parameters are as written."""
        if self.usual.only_enters(member):
            return check([ast.Return(self.entering(member))], False)
        procedure = self.raw.procedures[self.plan.name(member)]
        code = self.general.body(procedure, check)
        if self.special:
            code = self._selected(self.special, procedure, check) + code
        return [*self.raw.declarations, *of_its_kind(member, code)]

    def entering(self, member: Scope) -> ast.expr:
        """An expression for the member's own body that runs it in the general machine."""
        values = own_arguments(self.plan, member)
        return self.general.machine_call(member, values)

    def when_spent(self, budget: str, machine: ast.expr) -> ir.Block:
        """What the shallow path does at the end of its budget."""
        leave: ir.Block = [ir.Return(machine)]
        if not self.traced or self.target.shallow is not None:
            return leave
        # The decorator can see how much room the stack has, and so uses more of it.
        renewed = ir.let(budget, expression(SEGMENTS + "native_levels()"))
        return [renewed, ir.If(load(budget), [], leave)]

    def _selected(self, special: "_Variant", procedure: Procedure, check: Check) -> list[ast.stmt]:
        tests = conditions(self.plan, special.pipeline, procedure.scope)
        bindings, names = special.pipeline.assumed.bindings, special.pipeline.source.names
        if not bindings:
            body = special.body(procedure, check)
            return [ast.If(all_of(tests), body, [])] if tests else body
        # A name that is not bound yet is no error unless the function comes to use it.
        test = all_of(tests + bindings)
        if self.traced:  # nobody reads this code, and a jump costs less than a variable
            guard = statement("try:\n if not TEST: break\nexcept Exception: break", TEST=test)
            return [ast.While(ast.Constant(True), [guard, *special.body(procedure, check)], [])]
        holds = names.fresh("assumptions_hold")
        missing = ir.Handler(expression("Exception"), None, [ir.let(holds, ast.Constant(False))])
        start = emit_block([ir.Try([ir.let(holds, test)], [missing])], names)
        return [*start, ast.If(load(holds), special.body(procedure, check), [])]


class _Variant:
    def __init__(self, assembly: Assembly, pipeline: Pipeline, prefix: str, is_second: bool):
        self.assembly = assembly
        self.plan = assembly.plan
        self.pipeline = pipeline
        self.prefix = prefix
        self.is_second = is_second  # it only runs when the other's guard fails
        self._shallow: ShallowPath | None = None

    def body(self, procedure: Procedure, check: Check) -> list[ast.stmt]:
        member, traced = procedure.scope, self.assembly.traced
        values = [*map(load, procedure.params)]
        names = self.pipeline.source.names
        goes_native = self._wants_shallow_path()
        if goes_native:
            path = self._shallow_path()
            block, names = path.outermost(procedure.name, self.assembly.budget - 1), path.names
            if self.pipeline.ends and (countdown := self.pipeline.assumed.countdown):
                is_deep = expression("N > DEEP", N=countdown.variable, DEEP=_SURELY_DEEP)
                block = [ir.If(is_deep, [ir.Return(self.machine_call(member, [*values]))]), *block]
        elif self._has_room_for_copies() and not (self.is_second and traced):
            block = own_machine(self.pipeline, procedure)
        else:
            block = [ir.Return(self.machine_call(member, [*values]))]
        body = emit_block(self.pipeline.heads.get(procedure.name, []) + block, names)
        return check(body, goes_native) if goes_native or not self.pipeline.runs_no_code else body

    def _has_room_for_copies(self) -> bool:
        procedures = self.pipeline.source.procedures.values()
        return (len(procedures) - 1) * sum(size_of(p.body) for p in procedures) <= _MOST_COPIED

    def _wants_shallow_path(self) -> bool:
        program = self.pipeline.simple
        if not self.assembly.target.starts_with_plain_calls or program.suspends:
            return False
        return bool(stacked_calls(program)) or not self._has_room_for_copies()

    def _shallow_path(self) -> ShallowPath:
        def name(procedure: Procedure) -> str:
            return self.plan.generated(procedure.scope, self.prefix + "shallow")

        if self._shallow is None:
            path = ShallowPath(
                self.pipeline,
                name,
                self.assembly.traced,
                inlines=not self.is_second and self.pipeline.target.optimise is Optimise.FOR_SPEED,
            )
            self._shallow = path
            for procedure in path.program.procedures.values():
                deeper = self.machine_call(procedure.scope, [*map(load, procedure.params)])
                block = path.inner(procedure.name, self.assembly.when_spent(path.budget, deeper))
                self._define(
                    name(procedure), [*procedure.params, path.budget], block, procedure.scope
                )
        return self._shallow

    def machine_call(self, member: Scope, values: list[ast.expr]) -> ast.expr:
        """An expression that runs the member in a machine, which is defined on first use."""
        first, names = self.plan.members[0], self.pipeline.source.names
        name = self.plan.generated(first, self.prefix + "machine")
        is_new = name not in self.assembly.functions
        if len(self.plan.members) == 1 and not self.assembly.has_closures:
            if is_new:
                procedure = self.pipeline.source.first
                self._define(name, procedure.params, own_machine(self.pipeline, procedure), first)
            return finishing(member, call(load(name), values))
        if is_new:
            entry, arguments = names.fresh("entry"), names.fresh("arguments")
            block = shared_machine(self.pipeline, entry, arguments)
            self._define(name, [entry, arguments], block, first)
        return enter_shared(self.plan, member, name, values)

    def _define(self, name: str, params: list[str], block: ir.Block, member: Scope) -> None:
        program = self.pipeline.source
        names = self._shallow.names if self._shallow and name.endswith("shallow") else program.names
        body = [*program.declarations, *of_its_kind(member, emit_block(block, names))]
        node = placed(define(name, signature(params), body, member.is_async), definition(member))
        self.assembly.functions[name] = Function(node, member)
