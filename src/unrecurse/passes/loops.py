"""Hands a machine's simplest loops to `for`, which the interpreter runs several times faster.

while stack: n = stack.pop(); ...    =>    for n in reversed(stack): ...
"""

import ast

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import rewrite
from unrecurse.ir.syntax import expression, load
from unrecurse.passes.countdown import Countdown
from unrecurse.passes.defunctionalize import Machine
from unrecurse.passes.values import Kind, Values


def tighten_loops(
    machine: Machine, values: Values, countdown: Countdown | None, body: ir.Block
) -> tuple[ir.Block, str]:
    """The new body, and the variable of the iterator that runs down the stack, if there is one."""
    unwinding = machine.program.names.fresh("unwinding")
    result = rewrite(body, lambda stmt: _down_the_stack(machine, values, stmt, unwinding))
    return result, unwinding if result != body else ""


def _down_the_stack(
    machine: Machine, values: Values, loop: ir.Stmt, unwinding: str
) -> ir.Block | None:
    layout = machine.layout
    if not isinstance(loop, ir.Loop) or layout.shape != "flat" or layout.tagged or layout.width > 1:
        return None
    (frame,) = layout.frames.values()
    # The list would keep each value until the end.
    if values.of_variable(frame.continuation.procedure, frame.saves[0]) > Kind.ROOTED:
        return None
    match loop.body:
        case [ir.If(ast.Name(layout.stack), [], finish), ir.Let(target), *rest] if not any(
            layout.stack in stmt.usage.reads for stmt in ir.walk(rest)
        ) and not ir.exits(rest):
            start = ir.let(unwinding, expression("reversed(STACK)", STACK=layout.stack))
            return [start, ir.For(target, load(unwinding), rest), *finish]
    return None
