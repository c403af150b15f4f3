"""Runs the middle of a countdown over a range, or in one step where a builtin can do its work.

    while n != 0: log(n); n -= 1             =>    for n in range(n, 0, -1): log(n)
    while n != 0: total += n; n -= 1         =>    total += sum(range(n, 0, -1))
    while n != 0: stack.append(n); n -= 1    =>    stack += range(n, 0, -1)

The loop itself stays, for the last few turns and for short runs.
"""

import ast
import math

from unrecurse.analysis.syntax import descendants
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import rewrite, substitute_in
from unrecurse.ir.syntax import all_of, expression, load, negation, statement, store
from unrecurse.passes.facts.arithmetic import (
    Interval,
    constant_of,
    is_idle,
    narrow,
    number,
    offset_of,
    with_offset,
)
from unrecurse.passes.facts.values import Kind, Values
from unrecurse.passes.machine.defunctionalize import Machine

_SHORTEST_RANGE = 12  # turns; fewer do not pay for making the range


def count_loops(machine: Machine, values: Values, body: ir.Block, ends: bool) -> ir.Block:
    """Unless this is one descent that surely `ends`, only pushes are made at once.

    The limit sees those.
    """
    program = machine.program
    kinds = [(name, kind) for (_, name), kind in values.variables.items() if kind]
    ints = {name for name, _ in kinds}.difference(name for name, kind in kinds if kind != Kind.INT)

    def counted(loop: ir.Stmt) -> ir.Block | None:
        if not isinstance(loop, ir.Loop) or not any(
            isinstance(s, ir.Tick) for s in ir.walk([loop])
        ):
            return None
        for name in (param for param in program.first.params if param in ints):
            turn = _Turn(name, ints)
            if not turn.follow(loop.body):
                continue
            code = _in_one_step(turn, machine.layout.stack, only_pushes=not ends)
            if code is None and ends and not machine.layout.tagged:
                code = [ir.For(store(name), turn.numbers(), turn.code)]
                code.append(ir.let(name, with_offset(name, -turn.step)))
            if code is not None:
                skip = ir.If(turn.applies(ends), code if ends else [*code, ir.Tick(pushes="many")])
                return [skip, loop] if ends else [loop.but(body=[skip, *loop.body])]
        return None

    return rewrite(body, counted)


class _Turn:
    """One turn of a loop, while its variable is above every constant that it is compared with."""

    def __init__(self, name: str, ints: set[str]):
        self.name = name
        self.ints = ints
        self.code: ir.Block = []
        self.conditions: list[ast.expr] = []  # of other ints, which the turn leaves alone
        self.step = 0
        self.floor = 0

    def follow(self, body: ir.Block) -> bool:
        pending: list[ir.Stmt | str] = [*body[::-1]]  # a label stands for the end of its catch
        while pending:
            stmt = pending.pop()
            if isinstance(stmt, str):
                continue
            if isinstance(stmt, ir.Catch):
                pending += [stmt.label, *stmt.body[::-1]]
            elif isinstance(stmt, ir.Exit) and stmt.label in pending:
                del pending[pending.index(stmt.label) :]
            elif isinstance(stmt, ir.If) and (arm := self._arm(stmt)) is not None:
                pending += arm[::-1]
            elif (
                isinstance(stmt, ir.Let) and stmt.target.id == offset_of(stmt.value)[0] == self.name
            ):
                self.step -= offset_of(stmt.value)[1]
            elif stmt.exits or stmt.returns or self.name in stmt.touched:
                return False
            elif not isinstance(stmt, ir.Tick):
                self.code += substitute_in([stmt], {self.name: with_offset(self.name, -self.step)})
        tested = frozenset().union(*(ir.If(test, []).usage.reads for test in self.conditions))
        return self.step > 0 and tested.isdisjoint(ir.touched(self.code))

    def _arm(self, stmt: ir.If) -> ir.Block | None:
        parts = [node for node in descendants(stmt.test) if isinstance(node, ast.expr)]
        if is_idle(stmt.test, {self.name}):
            bound = sum(abs(constant_of(part) or 0) for part in parts)
            for truth, other in ((True, stmt.orelse), (False, stmt.then)):
                if narrow(Interval(bound + 1, math.inf), self.name, stmt.test, truth).is_empty:
                    self.floor = max(self.floor, bound + self.step)
                    return other
        match stmt.test:
            case ast.Compare(left, [_], [right]) if constant_of(right) is not None:
                is_detour = self.name not in ir.touched(stmt.then)
                if is_detour and offset_of(left)[0] in self.ints - {self.name}:
                    self.conditions.append(negation(stmt.test))
                    return stmt.orelse
        return None

    def applies(self, ends: bool) -> ast.expr:
        low = number(self.floor + _SHORTEST_RANGE * self.step)
        is_long = expression("N > LOW" if ends else "LOW < N < _ur_MAX_DEPTH", N=self.name, LOW=low)
        return all_of([is_long, *self.conditions])

    def numbers(self, offset: int = 0) -> ast.expr:
        first, low = with_offset(self.name, offset), number(self.floor + offset)
        return expression("range(N, LOW, -STEP)", N=first, LOW=low, STEP=self.step)


def _in_one_step(turn: _Turn, stack: str, only_pushes: bool) -> ir.Block | None:
    """For a turn that only pushes or adds up the variable, or what does not change."""
    code: ir.Block = []
    changing, name = ir.touched(turn.code) | {turn.name}, turn.name
    count = expression("len(NUMBERS)", NUMBERS=turn.numbers())
    for stmt in turn.code:
        match stmt:
            case ir.Do(ast.Expr(ast.Call(ast.Attribute(ast.Name(target), "append"), [item]))) if (
                target == stack and len(turn.code) == 1
            ):
                templates = "STACK += NUMBERS", "STACK += [ITEM] * COUNT"
            case ir.Let(ast.Name(target), ast.BinOp(ast.Name(same), ast.Add(), item)) if (
                target == same and target in turn.ints and not only_pushes
            ):
                templates = "TOTAL += sum(NUMBERS)", "TOTAL += ITEM * COUNT"
            case _:
                return None
        variable, offset = offset_of(item)
        is_steady = constant_of(item) is not None or variable in turn.ints - changing
        if variable != name and not is_steady:
            return None
        holes = {"NUMBERS": turn.numbers(offset), "ITEM": item, "COUNT": count}
        code.append(ir.Do(statement(templates[is_steady], STACK=stack, TOTAL=target, **holes)))
    if only_pushes and not code:
        return None
    steps = count if turn.step == 1 else expression("STEP * COUNT", STEP=turn.step, COUNT=count)
    last = (
        number(turn.floor) if turn.step == 1 else expression("N - STEPS", N=load(name), STEPS=steps)
    )
    return [*code, ir.let(name, last)]
