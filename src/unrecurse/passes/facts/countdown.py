"""Proves that a recursion ends, because every call lowers an int that a test keeps above a floor.

    def fact(n): return 1 if n == 0 else n * fact(n - 1)    =>    ends within n calls if n >= 0

A variant that is guarded by that range needs no runaway check.
"""

import ast
import itertools
import math
from typing import NamedTuple

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Program
from unrecurse.ir.syntax import expression
from unrecurse.passes.facts.arithmetic import Interval, narrow, number, offset_of
from unrecurse.passes.facts.effects import invariants
from unrecurse.passes.facts.values import Assumed
from unrecurse.runtime.segments import any_depth

_FLOORS = (-1, 0, 1, 2)


class Countdown(NamedTuple):
    variable: str
    floor: int  # the variable never falls below this, provided that it starts at or above it
    is_total: bool = True  # every call lowers it; if False, some pass it on unchanged


def find_countdown(program: Program, ints: Assumed) -> Countdown | None:
    assigned = frozenset().union(*(stmt.usage.touches for stmt in program.statements()))
    names = sorted(frozenset.intersection(*ints.values()) - assigned - invariants(program))
    for is_total, name in itertools.product((True, False), names):
        for floor in _FLOORS:
            proof = Countdown(name, floor, is_total)
            start = Interval(floor, math.inf)
            if all(_holds(program, proof, p.body, start) for p in program.procedures.values()):
                return proof
    return None


@any_depth
def _holds(program: Program, proof: Countdown, block: ir.Block, known: Interval) -> bool:
    for stmt in block:
        if isinstance(stmt, ir.Call):
            value = stmt.args[program.procedures[stmt.callee].params.index(proof.variable)]
            name, step = offset_of(value)
            descends = step < 0 if proof.is_total else step <= 0
            if name != proof.variable or not descends or known.low + step < proof.floor:
                return False
        elif isinstance(stmt, ir.If):
            yes, no = (narrow(known, proof.variable, stmt.test, truth) for truth in (True, False))
            if stmt.calls and not (
                _holds(program, proof, stmt.then, yes) and _holds(program, proof, stmt.orelse, no)
            ):
                return False
            known = no if not ir.falls(stmt.then) else yes if not ir.falls(stmt.orelse) else known
        elif stmt.calls and not all(_holds(program, proof, b, known) for b in stmt.blocks()):
            return False
    return True


def lowers(program: Program, proof: Countdown, call: ir.Call) -> bool:
    return offset_of(call.args[program.procedures[call.callee].params.index(proof.variable)])[1] < 0


def within(proof: Countdown) -> ast.expr:
    """The guard under which the recursion ends, and does so within the limit."""
    return expression("LOW <= N < _ur_MAX_DEPTH", LOW=number(proof.floor), N=proof.variable)
