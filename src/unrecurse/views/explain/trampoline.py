"""Puts a `cps` or `defun` form into the file, with the loop that makes its jumps.

A function that only calls itself holds all of that. A larger cycle shares one new function.
"""

import ast

from unrecurse.analysis.scopes import Scope, definition
from unrecurse.compiler.assembly import Function
from unrecurse.compiler.convert_machine import conversion_of
from unrecurse.compiler.result import Conversion
from unrecurse.emit.blocks import emit_block
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure
from unrecurse.ir.syntax import (
    STORE,
    call,
    copy,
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
from unrecurse.lower.plan import Plan
from unrecurse.passes.machine.defunctionalize import switch
from unrecurse.views.explain.arms import sequence_tests
from unrecurse.views.explain.continuations import Continuations

_IS_SEQUENCE = """
def {}(value):
    match value:
        case [*_]:
            return True
    return False
"""


class Trampoline:
    def __init__(self, plan: Plan, form: Continuations):
        self.plan = plan
        self.functions: dict[str, Function] = {}
        self._form = form
        self._program = form.program
        self._step = form.fresh("step")

    def conversion(self) -> Conversion:
        return conversion_of(self.plan, self)

    def body(self, member: Scope) -> list[ast.stmt]:
        procedure, given = self._program.first, own_arguments(self.plan, member)
        names = [member.mangle(getattr(value, "id", "")) for value in given]
        is_alone = self.plan.members == [member] and not self.plan.is_closure(member)
        if is_alone and names == self._params(procedure):
            return self._whole([self._start(procedure)])
        return [ast.Return(self.entering(member))]

    def entering(self, member: Scope) -> ast.expr:
        name, first = self.plan.machine, self.plan.members[0]
        if name not in self.functions:
            entry, arguments = self._form.fresh("entry"), self._form.fresh("arguments")
            arms = [self._entry(each, arguments) for each in self._program.procedures.values()]
            body = self._whole(switch(load(entry), arms))
            node = define(name, signature([entry, arguments]), body, first.is_async)
            self.functions[name] = Function(placed(node, definition(first)), first)
        return enter_shared(self.plan, member, name, own_arguments(self.plan, member))

    def _params(self, procedure: Procedure) -> list[str]:
        """The parameters as written. Lowering has dropped a hand-written continuation from them."""
        if self._form.cut.by_hand:
            return [getattr(value, "id", "") for value in own_arguments(self.plan, procedure.scope)]
        return self._form.cut.given[procedure.name]

    def _entry(self, procedure: Procedure, arguments: str) -> ir.Block:
        params = pack(map(store, self._params(procedure)), STORE)
        unpack = self._form.do("PARAMS = ARGUMENTS", PARAMS=params, ARGUMENTS=arguments)
        return [*[unpack] * bool(params.elts), self._start(procedure)]

    def _start(self, procedure: Procedure) -> ir.Stmt:
        return ir.let(self._step, self._form.first_step(procedure))

    def _whole(self, start: ir.Block) -> list[ast.stmt]:
        form, kept = self._form, self._form.cut.kept
        handles = any(sequel.handlers for sequel in form.cut.sequels)
        jump = f"def {form.jump}(function, *arguments): return lambda: function(*arguments)"
        lists = [ir.let(name, expression("[]")) for name in (kept, form.handlers * handles) if name]
        run = self._bounce(handles)
        if kept:  # the inner functions refer to each other, so the list would outlive the call
            run = [ir.Try(run, [], [], [form.do("KEPT.clear()", KEPT=kept)])]
        block = [*form.functions(), ir.Do(statement(jump)), *lists, *start, *run]
        whole, test = (
            ast.Module(emit_block(block, self._program.names), []),
            form.fresh("is_sequence"),
        )
        code = whole.body
        if tests := sequence_tests(whole, test):
            code = [statement(_IS_SEQUENCE.format(test)), *copy(whole, tests).body]
        return [*self._program.declarations, *of_its_kind(self._program.first.scope, code)]

    def _bounce(self, handles: bool) -> ir.Block:
        form, step = self._form, self._step
        turn: ir.Block = [ir.let(step, finishing(self.plan.members[0], call(load(step), [])))]
        if handles:
            handler = expression("HANDLERS.pop()", HANDLERS=form.handlers)
            unhandled = ir.If(load(form.handlers), [], [ir.Do(ast.Raise())])
            caught = [unhandled, ir.let(step, form.throw(handler))]
            clause = ir.Handler(expression("BaseException"), store(form.error), caught)
            turn = [ir.Try(turn, [clause])]
        label = self._program.names.label("finished")
        test = ir.If(expression("callable(STEP)", STEP=step), [], [ir.Exit(label)])
        ending = ir.Return(expression("STEP[0]", STEP=step))
        return [ir.Catch(label, [ir.Loop([test, *turn])]), ending]
