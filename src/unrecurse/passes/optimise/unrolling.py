"""Unrolls a countdown's last few levels, where most of a branching recursion's calls are made.

(if [n < 5] (if [n < 3] <the body for n = 2, with no call left> ...))
<the body for n >= 5, whose base cases cannot apply for some levels>
"""

import math

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure
from unrecurse.ir.syntax import expression
from unrecurse.passes.facts.arithmetic import Interval, constant_of, number
from unrecurse.passes.optimise.folding import fold_block
from unrecurse.passes.optimise.inline import Inliner, at_calls, calls_in, size_of
from unrecurse.passes.optimise.simplify import tidy_exits

_MOST_VALUES = 8
_ROOM = 150


def unroll(
    inliner: Inliner, procedure: Procedure, name: str, low: int
) -> tuple[ir.Block, Interval]:
    """Code that returns for the lowest values of the variable, and the values that are left."""
    index = procedure.params.index(name)
    bodies: dict[int | None, ir.Block] = {}
    while len(bodies) < _MOST_VALUES:
        known = {name: Interval(low + len(bodies), low + len(bodies))}
        body = fold_block(procedure, inliner.values, procedure.body, known)
        if not all(constant_of(call.args[index]) in bodies for call in calls_in(body)):
            break
        body = at_calls(
            body, lambda call: inliner.copied(call, bodies[constant_of(call.args[index])])
        )
        body = tidy_exits(fold_block(procedure, inliner.values, body, known))
        if sum(map(size_of, [body, *bodies.values()])) > _ROOM:
            break
        bodies[low + len(bodies)] = body
    top = low + len(bodies)
    if not bodies:
        return [], Interval(low, math.inf)
    small = ir.If(
        expression("N < TOP", N=name, TOP=number(top)), _choose(name, low, [*bodies.values()])
    )
    return [small], Interval(top, math.inf)


def _choose(name: str, low: int, bodies: list[ir.Block]) -> ir.Block:
    if len(bodies) == 1:
        return bodies[0]
    half = (len(bodies) + 1) // 2
    test = expression("N < MIDDLE", N=name, MIDDLE=number(low + half))
    return [
        ir.If(test, _choose(name, low, bodies[:half]), _choose(name, low + half, bodies[half:]))
    ]
