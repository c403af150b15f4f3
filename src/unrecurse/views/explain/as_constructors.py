"""The `defun` stage as Python: each continuation is a constructor, and `apply` holds their code.

return n * fact(n - 1)    =>    return jump(fact_cps, n - 1, After1(n, k))
                      apply:    case After1(n, k): return jump(apply, k, n * result)
"""

import ast

from unrecurse.compiler.pipeline import Pipeline
from unrecurse.emit.blocks import emit_block
from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import call, expression, load
from unrecurse.lower.plan import Plan
from unrecurse.passes.machine.cps import Continuation
from unrecurse.views.explain.trampoline import Trampolined


class AsConstructors(Trampolined):
    def __init__(self, plan: Plan, pipeline: Pipeline):
        super().__init__(plan, pipeline)
        self._apply, self._fail, self._done = map(self.fresh, ("apply", "fail", "Done"))
        self._record = self.fresh("namedtuple")
        self._sequels = [self.continued.continuations[label] for label in self.numbers]
        self._constructors = {label: self.fresh(f"After{n}") for label, n in self.numbers.items()}
        # The variable that most results already go to, unless a frame may hold it.
        variables = {v for p in self.program.procedures.values() for v in self.program.locals_of(p)}
        targets = {name for sequel in self._sequels for name in sequel.call.usage.writes}
        common = targets - variables - self.declared
        self._result = min(common) if common else self.fresh("outcome")

    def empty_continuation(self) -> ast.expr:
        return call(load(self._done), [])

    def give(self, value: ast.expr) -> ast.expr:
        return self.jump_to(self._apply, [load(self.k), value])

    def throw(self, handler: ast.expr) -> ast.expr:
        return self.jump_to(self._fail, [handler, load(self.error)])

    def continuation(self, sequel: Continuation) -> tuple[ir.Block, ast.expr]:
        frame = call(load(self._constructors[sequel.label]), map(load, self._fields(sequel)))
        if not sequel.handlers:
            return [], frame
        push = self.do("HANDLERS.append(FRAME)", HANDLERS=self.handlers, FRAME=frame)
        return [push], expression("HANDLERS[-1]", HANDLERS=self.handlers)

    def definitions(self) -> ir.Block:
        alias = ast.alias("namedtuple", None if self._record == "namedtuple" else self._record)
        code: ir.Block = [ir.Do(ast.ImportFrom("collections", [alias], 0))]
        code.append(self._constructor(self._done, []))
        ending = ir.Return(expression("[RESULT]", RESULT=self._result))
        applying, failing = [self._case(self._done, [], [ending])], []
        for sequel in self._sequels:
            name, fields = self._constructors[sequel.label], self._fields(sequel)
            code.append(self._constructor(name, fields))
            target = sequel.call.target and sequel.call.target.id
            taking: ir.Block = []
            if target and target != self._result:
                taking.append(ir.let(target, load(self._result)))
            applying.append(self._case(name, fields, taking + self.after(sequel)))
            if sequel.handlers:
                failing.append(self._case(name, fields, self.failing(sequel)))
        for name, param, cases in (
            (self._apply, self._result, applying),
            (self._fail, self.error, failing),
        ):
            if cases:
                code.append(self.function(name, [self.k, param], ast.Match(load(self.k), cases)))
        return code

    def _fields(self, sequel: Continuation) -> list[str]:
        return [*sequel.call.saves, self.k]

    def _constructor(self, name: str, fields: list[str]) -> ir.Stmt:
        made = call(load(self._record), map(ast.Constant, (name, " ".join(fields))))
        if any(field.startswith("_") for field in fields):
            vars(made)["keywords"] = [ast.keyword("rename", ast.Constant(True))]
        return ir.let(name, made)

    def _case(self, constructor: str, fields: list[str], body: ir.Block) -> ast.match_case:
        if "_" in fields:  # a variable that no pattern can bind
            spare = self.fresh("underscore")
            body = [ir.let("_", load(spare)), *body]
            fields = [spare if field == "_" else field for field in fields]
        pattern = ast.MatchClass(load(constructor), [ast.MatchAs(None, f) for f in fields], [], [])
        return ast.match_case(pattern, None, emit_block(body, self.program.names))
