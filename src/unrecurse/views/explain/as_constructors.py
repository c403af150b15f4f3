"""The `defun` stage as Python: each continuation is a constructor, and `apply` holds their code.

return n * fact(n - 1)    =>    return fact_cps(n - 1, AfterFact(n, k))
                      apply:    case AfterFact(n, k): return apply(k, n * result)
"""

import ast
from collections.abc import Mapping, Sequence

from unrecurse.emit.blocks import emit_block
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Names
from unrecurse.ir.syntax import call, expression, load, store
from unrecurse.passes.machine.cps import Continuation
from unrecurse.views.explain.block_graph import declared_in
from unrecurse.views.explain.continuations import Continuations
from unrecurse.views.explain.cut import Cut
from unrecurse.views.explain.tags import frame_name


class AsConstructors(Continuations):
    def __init__(self, cut: Cut, bounces: bool):
        super().__init__(cut, bounces)
        self._apply, self._fail, self._done = map(self.fresh, ("apply", "fail", "Done"))
        self._constructors = {s.label: self.fresh(frame_name(cut.tag(s))) for s in cut.sequels}
        self._result = result_variable(cut)
        self._last_fields = [self.k] if cut.by_hand else []  # `Done` holds the caller's own `k`

    def empty_continuation(self) -> ast.expr:
        return call(load(self._done), map(load, self._last_fields))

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
        fields = {self._constructors[s.label]: self._fields(s) for s in self.cut.sequels}
        made = records({self._done: self._last_fields, **fields}, self.program.names)
        code: ir.Block = [*map(ir.Do, made)]
        ending = self.finishing(load(self._result))
        applying, failing = [self._case(self._done, self._last_fields, [ending])], []
        for sequel in self.cut.sequels:
            name = self._constructors[sequel.label]
            body = [*taking(sequel, self._result), *self.after(sequel)]
            applying.append(self._case(name, fields[name], body))
            if sequel.handlers:
                failing.append(self._case(name, fields[name], self.failing(sequel)))
        for name, param, cases in (
            (self._apply, self._result, applying),
            (self._fail, self.error, failing),
        ):
            if cases:
                code.append(self.function(name, [self.k, param], ast.Match(load(self.k), cases)))
        return code

    def _fields(self, sequel: Continuation) -> list[str]:
        return [*sequel.call.saves, self.k]

    def _case(self, constructor: str, fields: list[str], body: ir.Block) -> ast.match_case:
        if "_" in fields:  # a variable that no pattern can bind
            spare = self.fresh("underscore")
            body = [ir.let("_", load(spare)), *body]
            fields = [spare if field == "_" else field for field in fields]
        return ast.match_case(
            record_pattern(constructor, fields), None, emit_block(body, self.program.names)
        )


def records(fields: Mapping[str, Sequence[str]], names: Names) -> list[ast.stmt]:
    """Defines a constructor of each name."""
    maker = names.fresh("namedtuple")
    alias = ast.alias("namedtuple", None if maker == "namedtuple" else maker)
    code: list[ast.stmt] = [ast.ImportFrom("collections", [alias], 0)]
    for name, own in fields.items():
        made = call(load(maker), map(ast.Constant, (name, " ".join(own))))
        if any(field.startswith("_") for field in own):
            made.keywords = [ast.keyword("rename", ast.Constant(True))]
        code.append(ast.Assign([store(name)], made))
    return code


def record_pattern(constructor: str, fields: list[str]) -> ast.pattern:
    return ast.MatchClass(load(constructor), [ast.MatchAs(None, f) for f in fields], [], [])


def result_variable(cut: Cut) -> str:
    """A name for the result of a call: one that the code has already, unless a frame saves it."""
    program, sequels = cut.continued.program, cut.continued.continuations.values()
    variables = {v for p in program.procedures.values() for v in program.locals_of(p)}
    targets = {name for sequel in sequels for name in sequel.call.usage.writes}
    common = targets if len(targets) == 1 else targets - variables
    common -= {name for sequel in sequels for name in sequel.call.saves} | declared_in(program)
    return min(common) if common else program.names.fresh("result")


def taking(sequel: Continuation, result: str) -> ir.Block:
    target = sequel.call.target
    return [ir.let(target.id, load(result))] if target and target.id != result else []
