"""Lets variables whose lives do not overlap share one slot.

Every slot of a frame is set and cleared on each call, and large frames make CPython allocate and
free chunks of its stack as a recursion goes back and forth across their edges.
"""

from collections.abc import Collection

from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import NONE, Variables, held_before
from unrecurse.ir.program import Procedure, substitute_in


def share_slots(procedure: Procedure, shareable: Collection[str]) -> ir.Block:
    """No shareable variable may be read before it is assigned, or hold a life past its last use."""
    body = procedure.body
    statements = list(ir.walk(body))
    # No release follows a `raise`, so it is the last use of all that is held there.
    raises = [
        s for s in statements if isinstance(s, ir.Do) and not s.falls and hasattr(s.node, "lineno")
    ]
    held = held_before(procedure) if raises else {}
    ending: dict[ir.Stmt, Variables] = {stmt: held.get(stmt, NONE) for stmt in raises}
    spans: dict[str, list[int]] = {}
    for index, stmt in enumerate(statements):
        for name in sorted(stmt.usage.reads | stmt.usage.touches | ending.get(stmt, NONE)):
            if name in shareable:
                spans.setdefault(name, [index, index])[1] = index
    for index, stmt in enumerate(statements):
        if isinstance(stmt, ir.Loop | ir.For):
            end = index + sum(1 for _ in ir.walk(stmt.body))
            for span in spans.values():
                if span[0] <= index <= span[1]:
                    span[1] = max(span[1], end)
    free_after: dict[str, int] = {}
    slots = {}
    for name, (first, last) in spans.items():
        slots[name] = slot = next((s for s, busy in free_after.items() if busy < first), name)
        free_after[slot] = last
    return substitute_in(body, {name: slot for name, slot in slots.items() if name != slot})
