"""Finds the variables that a caller can work out again from its callee's parameters.

    (call visit child node (saves child node))    =>    child, node = node, parent    on return
    (call value fib [n - 1] (saves n))            =>    n = n + 1                     on return

This works for a parameter that is never assigned and that every call restores, since it then still
has its first value when its activation returns.
"""

import ast
from collections import Counter
from typing import NamedTuple

from unrecurse.ir import nodes as ir
from unrecurse.passes.facts.arithmetic import offset_of
from unrecurse.passes.facts.values import Kind, Values
from unrecurse.passes.machine.cps import Continued


class Source(NamedTuple):
    param: str
    offset: int


def recoveries_of(continued: Continued, values: Values) -> dict[str, dict[str, Source]]:
    """For each continuation, the variables that it recovers."""
    program, continuations = continued.program, continued.continuations
    statements = list(program.statements())
    if len(program.procedures) > 1 or any(c.handlers for c in continuations.values()):
        return {}
    if sum(isinstance(stmt, ir.Call) for stmt in statements) != len(continuations):
        return {}
    calls = {label: continuation.call for label, continuation in continuations.items()}
    arguments = _Arguments(values, statements)
    found: dict[str, dict[str, Source]] = {label: {} for label in calls}
    for index, param in enumerate(program.first.params):
        if arguments.assigned[param] or values.of_variable(program.first, param) > Kind.BORROWED:
            continue
        known = {
            label: arguments.known_from(param, call.args[index]) for label, call in calls.items()
        }
        is_intact = all(param in (*call.saves, *known[label]) for label, call in calls.items())
        if is_intact and any(known[label].keys() & call.saves for label, call in calls.items()):
            for label, call in calls.items():
                found[label] |= {v: s for v, s in known[label].items() if v in (*call.saves, param)}
    return found


class _Arguments:
    def __init__(self, values: Values, statements: list[ir.Stmt]):
        procedure = values.program.first
        self.assigned = Counter(name for stmt in statements for name in stmt.usage.touches)
        own = values.locals_of(procedure)
        self.ints = {name for name in own if values.of_variable(procedure, name) == Kind.INT}
        self.owned = {name for name in own if values.of_variable(procedure, name) == Kind.OWNED}
        steady = {name for name in procedure.params if not self.assigned[name]}
        self.definitions = {
            stmt.target.id: stmt.value
            for stmt in statements
            if isinstance(stmt, ir.Let)
            and self.assigned[stmt.target.id] == 1
            and stmt.target.id not in procedure.params
            and offset_of(stmt.value)[0] in steady
        }

    def known_from(self, param: str, argument: ast.expr) -> dict[str, Source]:
        """The caller's variables that can be worked out again from this argument."""
        known = {}
        if isinstance(argument, ast.Name):
            known[argument.id] = Source(param, 0)
            argument = self.definitions.get(argument.id, argument)
        name, offset = offset_of(argument)
        if name and {name, param} <= self.ints:
            known[name] = Source(param, -offset)
            for other, value in self.definitions.items():
                if offset_of(value) == (name, offset):
                    known[other] = Source(param, 0)
        # When an exception passes, an object must die with the frame of the call that owns it.
        return {name: source for name, source in known.items() if name not in self.owned}
