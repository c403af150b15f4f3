"""Hands a machine's simplest loops to `for`, which the interpreter runs several times faster.

    while stack: n = stack.pop(); ...     =>    for n in reversed(stack): ...
    while n != 0: total += n; n -= 1      =>    for n in range(n, 0, -1): total += n

A countdown's own loop stays, for the last few turns and for short runs.
"""

import ast
import math
from functools import partial

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import rewrite, substitute_in
from unrecurse.ir.syntax import descendants, expression, load, store
from unrecurse.passes.arithmetic import (
    Interval,
    constant_of,
    narrow,
    number,
    offset_of,
    with_offset,
)
from unrecurse.passes.defunctionalize import Machine
from unrecurse.passes.values import Kind, Values

_SHORTEST_RANGE = 12  # turns; fewer do not pay for making the range


def down_the_stack(machine: Machine, values: Values, body: ir.Block, holder: str) -> ir.Block:
    """If there is a `holder`, that variable keeps the iterator, which knows what is pending."""
    layout = machine.layout
    if layout.shape != "flat" or layout.tagged or layout.width > 1:
        return body
    (frame,) = layout.frames.values()
    if values.of_variable(frame.continuation.procedure, frame.saves[0]) > Kind.ROOTED:
        return body  # the list would keep each value until the end

    def tightened(loop: ir.Stmt) -> ir.Block | None:
        match loop:
            case ir.Loop([ir.If(ast.Name(layout.stack), [], finish), ir.Let(target), *rest]):
                if ir.exits(rest) or any(layout.stack in s.usage.reads for s in ir.walk(rest)):
                    return None
                items = expression("reversed(STACK)", STACK=layout.stack)
                start: ir.Block = [ir.let(holder, items)] if holder else []
                return [*start, ir.For(target, load(holder) if holder else items, rest), *finish]
        return None

    return rewrite(body, tightened)


def over_a_range(name: str, body: ir.Block) -> ir.Block:
    """For a machine that descends once, while the int variable `name` counts down."""
    return rewrite(body, partial(_counted, name))


def _counted(name: str, loop: ir.Stmt) -> ir.Block | None:
    if not isinstance(loop, ir.Loop):
        return None
    turn = _Turn(name)
    if not turn.follow(loop.body) or not turn.step:
        return None
    last = expression("N - STEP", N=name, STEP=turn.step)
    numbers = expression("range(N, LOW, -STEP)", N=name, LOW=number(turn.floor), STEP=turn.step)
    is_long = expression("N > LOW", N=name, LOW=number(turn.floor + _SHORTEST_RANGE * turn.step))
    return [ir.If(is_long, [ir.For(store(name), numbers, turn.code), ir.let(name, last)]), loop]


class _Turn:
    """One turn of a loop, while its variable is above every constant that it is compared with."""

    def __init__(self, name: str):
        self.name = name
        self.code: ir.Block = []
        self.step = 0
        self.floor = 0

    def follow(self, body: ir.Block) -> bool:
        pending, inside = body[::-1], set()
        while pending:
            stmt = pending.pop()
            if isinstance(stmt, ir.Catch) and not pending:
                inside.add(stmt.label)
                pending = stmt.body[::-1]
            elif isinstance(stmt, ir.Exit):
                return stmt.label in inside
            elif isinstance(stmt, ir.If) and (arm := self._arm(stmt)) is not None:
                pending += arm[::-1]
            elif (
                isinstance(stmt, ir.Let) and stmt.target.id == offset_of(stmt.value)[0] == self.name
            ):
                self.step -= offset_of(stmt.value)[1]
            elif stmt.exits or stmt.returns or self.name in ir.touched([stmt]):
                return False
            elif not isinstance(stmt, ir.Tick):
                self.code += substitute_in([stmt], {self.name: with_offset(self.name, -self.step)})
        return True

    def _arm(self, stmt: ir.If) -> ir.Block | None:
        parts = (node for node in descendants(stmt.test) if isinstance(node, ast.expr))
        bound = sum(abs(constant_of(part) or 0) for part in parts)
        above = Interval(bound + 1, math.inf)
        for truth, other in ((True, stmt.orelse), (False, stmt.then)):
            if (
                stmt.usage.reads == {self.name}
                and narrow(above, self.name, stmt.test, truth).is_empty
            ):
                self.floor = max(self.floor, bound + self.step)
                return other
        return None
