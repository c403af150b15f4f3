"""Puts a cycle's variants together as functions: a body for each member, and their helpers."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from unrecurse.analysis.scopes import Scope, definition
from unrecurse.analysis.syntax import parameters
from unrecurse.compiler.machines import own_machine, owned_params, shared_machine
from unrecurse.compiler.pipeline import Pipeline
from unrecurse.compiler.shallow import ShallowPath
from unrecurse.compiler.target import Target
from unrecurse.compiler.variants import Variants, conditions
from unrecurse.emit.blocks import emit_block
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure
from unrecurse.ir.syntax import (
    all_of,
    call,
    define,
    expression,
    load,
    pack,
    placed,
    signature,
    statement,
    store,
)
from unrecurse.lower.entries import enter_shared, finishing, of_its_kind, own_arguments
from unrecurse.passes.machine.tail_calls import stacked_calls

_LEVELS_BEFORE_A_LOOK = 22  # the decorator then asks how much room the stack has
LEVELS_UNSEEN = 128  # in converted source, which cannot look at the stack
_SURELY_DEEP = 600  # a countdown from here would reach the machine anyway
_MOST_COPIED = 120  # the size of all the copies, where each member has a machine of its own


class Function(NamedTuple):
    """A generated function. It shows in tracebacks as `member`."""

    node: ast.FunctionDef | ast.AsyncFunctionDef
    member: Scope


class Assembly:
    """The methods give code for one member, and add the helpers that it calls to `functions`."""

    def __init__(self, variants: Variants, target: Target):
        self.plan, self.raw = variants.plan, variants.raw
        self.target = target
        self.functions: dict[str, Function] = {}
        usual_budget = _LEVELS_BEFORE_A_LOOK if target.has_runtime else LEVELS_UNSEEN
        self.budget = target.shallow or usual_budget
        self.general = _Variant(self, variants.general, "")
        self.special = variants.special and _Variant(self, variants.special, "fast_")
        self.usual = variants.usual

    def body(self, member: Scope) -> list[ast.stmt]:
        """The new body of a member in converted source, whose parameters are as written."""
        if self.usual.only_enters(member):
            return [ast.Return(self.entering(member))]
        special = self.special.body(member) if self.special else []
        return self._whole(member, special, self.general.body(member))

    def whole_machine(self, member: Scope) -> list[ast.stmt]:
        """The body of a cycle's only member, which calls no helper function."""
        special = self.special.own_machine(member) if self.special else []
        return self._whole(member, special, self.general.own_machine(member))

    def on_ints(self, member: Scope) -> list[ast.stmt]:
        """Statements that finish the call if the special variant applies, and else fall through."""
        assert self.special
        return self._if_special(member, self.special.body(member))

    def entry(self, member: Scope, params: Sequence[str], passed: int) -> Function:
        """A function that runs the member in a machine, and takes its `params` by position.

        Its caller has `passed` this many of the member's base cases.
        """
        if self.usual.only_enters(member):
            written = [member.mangle(p.arg) for p in parameters(definition(member).args)]
            values = [*map(load, written), *own_arguments(self.plan, member)[len(written) :]]
            body = _shown_once([ast.Return(self.general.machine_call(member, values))])
        else:
            tried = self.general.heads(member)[:passed]
            special = self.special.entry(member, tried) if self.special else []
            body = self._whole(member, special, self.general.entry(member, tried))
        name = self.plan.generated(member, "entry")
        node = define(name, signature(params), body, member.is_async)
        return Function(placed(node, definition(member)), member)

    def entering(self, member: Scope) -> ast.expr:
        """An expression for the member's own body that runs it in the general machine."""
        return self.general.machine_call(member, own_arguments(self.plan, member))

    def when_spent(self, budget: str, machine: ast.expr) -> ir.Block:
        """What the shallow path does at the end of its budget."""
        leave: ir.Block = [ir.Return(machine)]
        if not self.target.has_runtime or self.target.shallow is not None:
            return leave
        renewed = ir.let(budget, expression("_ur_plain_levels()"))
        return [renewed, ir.If(load(budget), [], leave)]

    def _whole(
        self, member: Scope, special: list[ast.stmt], general: list[ast.stmt]
    ) -> list[ast.stmt]:
        code = (self._if_special(member, special) if special else []) + general
        return [*self.raw.declarations, *of_its_kind(member, code)]

    def _if_special(self, member: Scope, body: list[ast.stmt]) -> list[ast.stmt]:
        assert self.special
        pipeline = self.special.pipeline
        tests, bindings = conditions(self.plan, pipeline, member), pipeline.assumed.bindings
        if not bindings:
            return [ast.If(all_of(tests), body, [])] if tests else body
        # A name that is not bound yet is no error unless the function comes to use it.
        test = all_of(tests + bindings)
        if self.target.has_runtime:  # nobody reads this code, and a jump costs less than a variable
            guard = statement("try:\n if not TEST: break\nexcept Exception: break", TEST=test)
            return [ast.While(ast.Constant(True), [guard, *body], [])]
        names = pipeline.source.names
        holds = names.fresh("assumptions_hold")
        missing = ir.Handler(expression("Exception"), None, [ir.let(holds, ast.Constant(False))])
        start = emit_block([ir.Try([ir.let(holds, test)], [missing])], names)
        return [*start, ast.If(load(holds), body, [])]


class _Variant:
    def __init__(self, assembly: Assembly, pipeline: Pipeline, prefix: str):
        self.assembly = assembly
        self.plan = assembly.plan
        self.pipeline = pipeline
        self.prefix = prefix
        self._shallow: ShallowPath | None = None

    def heads(self, member: Scope) -> ir.Block:
        return self.pipeline.heads.get(self.plan.name(member), [])

    def body(self, member: Scope) -> list[ast.stmt]:
        if not self._wants_shallow_path():
            return self.own_machine(member) if self._has_room_for_copies() else self._enters(member)
        path = self._shallow_path()
        block = path.outermost(self.plan.name(member), self.assembly.budget - 1)
        if self.pipeline.ends and (countdown := self.pipeline.assumed.countdown):
            is_deep = expression("N > DEEP", N=countdown.variable, DEEP=_SURELY_DEEP)
            block = [ir.If(is_deep, [ir.Return(self._call_with_params(member))]), *block]
        return emit_block(self.heads(member) + block, path.names)

    def own_machine(self, member: Scope, passed: int = 0) -> list[ast.stmt]:
        block = own_machine(self.pipeline, self._procedure(member))
        return emit_block(self.heads(member)[passed:] + block, self.pipeline.source.names)

    def entry(self, member: Scope, tried: ir.Block) -> list[ast.stmt]:
        """Empty if it would try these base cases again, and other code could tell."""
        passed = len(tried)
        if self.pipeline.assumed.is_arithmetic:
            passed = 0
        elif _tests(self.heads(member)[:passed]) != _tests(tried):
            return []
        if len(self.plan.members) == 1:
            return self.own_machine(member, passed)
        heads = emit_block(self.heads(member)[passed:], self.pipeline.source.names)
        return heads + _shown_once([ast.Return(self._call_with_params(member))])

    def _enters(self, member: Scope) -> list[ast.stmt]:
        block = [*self.heads(member), ir.Return(self._call_with_params(member))]
        return emit_block(block, self.pipeline.source.names)

    def _procedure(self, member: Scope) -> Procedure:
        return self.pipeline.source.procedures[self.plan.name(member)]

    def _has_room_for_copies(self) -> bool:
        procedures = self.pipeline.source.procedures.values()
        return (len(procedures) - 1) * sum(ir.size(p.body) for p in procedures) <= _MOST_COPIED

    def _wants_shallow_path(self) -> bool:
        program = self.pipeline.simple
        may_start = self.assembly.target.starts_with_plain_calls and not program.suspends
        if not may_start or not self.pipeline.assumed.is_arithmetic:
            return False
        return bool(stacked_calls(program)) or not self._has_room_for_copies()

    def _shallow_path(self) -> ShallowPath:
        def name(procedure: Procedure) -> str:
            return self.plan.generated(procedure.scope, self.prefix + "shallow")

        if self._shallow is None:
            path = self._shallow = ShallowPath(self.pipeline, name)
            for procedure in path.program.procedures.values():
                deeper = self._call_with_params(procedure.scope)
                block = path.inner(procedure.name, self.assembly.when_spent(path.budget, deeper))
                params = [*procedure.params, path.budget]
                self._define(
                    name(procedure), params, emit_block(block, path.names), procedure.scope
                )
        return self._shallow

    def _call_with_params(self, member: Scope) -> ast.expr:
        return self.machine_call(member, [*map(load, self._procedure(member).params)])

    def machine_call(self, member: Scope, values: list[ast.expr]) -> ast.expr:
        """An expression that runs the member in a machine, which is defined on first use."""
        first, names = self.plan.members[0], self.pipeline.source.names
        name = self.plan.generated(first, self.prefix + "machine")
        is_new = name not in self.assembly.functions
        values = self._given_away(member, values)
        if len(self.plan.members) == 1 and not self.plan.has_closures:
            if is_new:
                procedure = self.pipeline.source.first
                block = own_machine(self.pipeline, procedure)
                self._define(name, procedure.params, emit_block(block, names), first)
            return finishing(member, call(load(name), values))
        if is_new:
            entry, arguments = names.fresh("entry"), names.fresh("arguments")
            block = shared_machine(self.pipeline, entry, arguments)
            self._define(name, [entry, arguments], emit_block(block, names), first)
        return enter_shared(self.plan, member, name, values)

    def _given_away(self, member: Scope, values: list[ast.expr]) -> list[ast.expr]:
        """The same values, clearing the caller's variables so that they keep nothing alive."""
        if not owned_params(self.pipeline, self._procedure(member)):
            return values
        names = (value.id for value in values if isinstance(value, ast.Name))
        cleared = [ast.NamedExpr(store(name), ast.Constant(None)) for name in names]
        return [*values[:-1], expression("ALL[0]", ALL=pack([values[-1], *cleared]))]

    def _define(self, name: str, params: list[str], code: list[ast.stmt], member: Scope) -> None:
        body = [*self.pipeline.source.declarations, *of_its_kind(member, code)]
        node = placed(define(name, signature(params), body, member.is_async), definition(member))
        self.assembly.functions[name] = Function(node, member)


def _tests(heads: ir.Block) -> list[str]:
    return [ast.dump(head.test) for head in heads if isinstance(head, ir.If)]


def _shown_once(body: list[ast.stmt]) -> list[ast.stmt]:
    """For code that only enters a machine, whose frame stands for it in a traceback."""
    guarded = statement("try: pass\nexcept BaseException:\n _ur_drop_entry()\n raise")
    assert isinstance(guarded, ast.Try)
    guarded.body = body
    return [guarded]
