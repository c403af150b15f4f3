"""The `defun` stage as one loop: `k` is a list of frames, and each tail call is a jump.

    return fact_cps(n - 1, AfterFact(n, k))    =>    stack.append(AfterFact(n)); n = n - 1

This is the last step that `explain` shows where `convert` writes something other than a loop.
"""

import ast
from itertools import pairwise

from unrecurse.emit.blocks import emit_block
from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import STORE, call, expression, load, pack, statement, store
from unrecurse.lower.entries import of_its_kind
from unrecurse.runtime.segments import any_depth
from unrecurse.views.explain.arms import as_branches
from unrecurse.views.explain.as_constructors import record_pattern, records, result_variable, taking
from unrecurse.views.explain.block_graph import BlockGraph
from unrecurse.views.explain.by_hand import escaped
from unrecurse.views.explain.cut import Cut
from unrecurse.views.explain.tags import frame_name

_RETURN = "return"


class AsLoop:
    """In the code that this writes, the variable `step` names the block that runs next."""

    def __init__(self, cut: Cut):
        self._cut = cut
        self._continued = continued = cut.continued
        self._names = names = continued.program.names
        self._blocks = BlockGraph(cut, names.fresh("failure"))
        self._result = result_variable(cut)
        self._stack, self._step = names.fresh("stack"), names.fresh("step")
        self._again = names.label("again")
        self._sequels = cut.sequels
        self._frames = {s.label: names.fresh(frame_name(cut.tag(s))) for s in self._sequels}
        self._steps = {label: name for name, label in continued.entries.items()}
        for label, owner in self._blocks.owners.items():
            is_reached = any(label in ir.exits(code) for code in self._blocks.code.values())
            if is_reached and label not in self._frames:
                self._steps[label] = f"{owner.name} {label}"

    def frames(self) -> list[ast.stmt]:
        fields = {self._frames[s.label]: s.call.saves for s in self._sequels}
        return records(fields, self._names) if fields else []

    def body(self) -> list[ast.stmt]:
        """The body of the cycle's first function, which holds the code of all of them."""
        steps = {name: self._jumping(self._blocks.code[n], name) for n, name in self._steps.items()}
        if self._sequels:
            steps[_RETURN] = self._returning()
        *others, (_, chain) = steps.items()
        for name, block in reversed(others):
            test = expression("STEP == NAME", STEP=self._step, NAME=ast.Constant(name))
            chain = [ir.If(test, block, chain, ast.If(test, [], [ast.Pass()]))]
        setup = [ir.let(self._stack, expression("[]"))] * bool(self._sequels)
        setup += [ir.let(self._step, ast.Constant(next(iter(steps))))] * bool(others)
        code = emit_block([*setup, ir.Loop([ir.Catch(self._again, chain)])], self._names)
        program = self._continued.program
        return [*program.declarations, *of_its_kind(program.first.scope, code)]

    def _returning(self) -> ir.Block:
        cases, bodies = [], []
        for sequel in self._sequels:
            pattern = record_pattern(self._frames[sequel.label], list(sequel.call.saves))
            cases.append(ast.match_case(pattern, None, []))
            block = self._jumping(self._blocks.code[sequel.label], _RETURN)
            bodies.append([*taking(sequel, self._result), *block])
        pop = expression("STACK.pop()", STACK=self._stack)
        is_empty = expression("not STACK", STACK=self._stack)
        finish = ir.If(is_empty, [ir.Return(self._cut.final(load(self._result)))])
        return [finish, *as_branches(ast.Match(pop, cases), pop, bodies)]

    @any_depth
    def _jumping(self, block: ir.Block, own: str) -> ir.Block:
        code: ir.Block = []
        for stmt, following in pairwise([*block, None]):
            if isinstance(stmt, ir.Call):
                return [*code, *self._call(stmt, following), *self._go(stmt.callee, own)]
            if isinstance(stmt, ir.Return):
                code += self._return(stmt.value, own)
            elif isinstance(stmt, ir.Exit) and stmt.label in self._steps:
                code += self._go(self._steps[stmt.label], own)
            elif stmt:
                code.append(stmt.with_blocks(lambda inner: self._jumping(inner, own)))
        return code

    def _go(self, step: str, own: str) -> ir.Block:
        return [*[ir.let(self._step, ast.Constant(step))] * (step != own), ir.Exit(self._again)]

    def _return(self, value: ast.expr, own: str) -> ir.Block:
        if result := escaped(value):
            return [ir.Return(result)]
        if not self._sequels:
            return [ir.Return(self._cut.final(value))]
        is_there = getattr(value, "id", "") == self._result
        return [*[ir.let(self._result, value)] * (not is_there), *self._go(_RETURN, own)]

    def _call(self, stmt: ir.Call, following: ir.Stmt | None) -> ir.Block:
        code: list[ast.stmt] = []
        if isinstance(following, ir.Exit) and not stmt.tail:
            frame = call(load(self._frames[following.label]), map(load, stmt.saves))
            code.append(statement("STACK.append(FRAME)", STACK=self._stack, FRAME=frame))
        params = self._continued.program.procedures[stmt.callee].params
        pairs = zip(params, stmt.args, strict=True)
        changed = {name: value for name, value in pairs if getattr(value, "id", "") != name}
        if len(changed) == 1:
            code += (ast.Assign([store(name)], value) for name, value in changed.items())
        elif changed:
            code.append(ast.Assign([pack(map(store, changed), STORE)], pack(changed.values())))
        return [*map(ir.Do, code)]
