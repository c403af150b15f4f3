"""Hands the loop that returns to `for`, where each frame is one value that keeps nothing alive.

while stack: n = stack.pop(); ...    =>    for n in reversed(stack): ...
"""

import ast

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import rewrite
from unrecurse.ir.syntax import expression, load
from unrecurse.passes.facts.values import Kind, Values
from unrecurse.passes.machine.defunctionalize import Machine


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
