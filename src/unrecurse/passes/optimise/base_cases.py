"""Moves a procedure's base cases to its calls, so that a leaf costs no call and no frame.

    (call value height [tree.left])    =>    (let tree2 [tree.left])
                                             (if [tree2 is None] (let value 0)
                                                                 (call value height tree2))

Whoever enters the cycle from outside must then test them too.
"""

import ast
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from unrecurse.analysis.syntax import COMPREHENSIONS, children, path_of
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program, rewrite, substitute_in
from unrecurse.ir.syntax import load, negation, placed
from unrecurse.ir.variables import substitute
from unrecurse.passes.facts.values import Kind, Values
from unrecurse.passes.machine.lifetimes import Hold, delivered_after
from unrecurse.passes.machine.tail_calls import stacked_calls
from unrecurse.passes.optimise.inline import Marker, parameter_values

_MOST_CASES = 3
_ROOM = 24


class Case(NamedTuple):
    test: ast.expr
    code: ir.Block  # makes no call, assigns nothing, and ends in a return or a raise


def has_many_leaves(program: Program) -> bool:
    """Whether an activation may push several frames, so that most would be for leaves."""
    in_loop = any(isinstance(s, ir.For | ir.Loop) and s.calls for s in program.statements())
    return in_loop or len(stacked_calls(program)) > 1


def base_cases(program: Program, procedure: Procedure) -> list[Case]:
    """The leading `if ...: return ...` statements that are small enough to copy to each call."""

    def is_movable(case: Case) -> bool:
        statements = [ir.If(case.test, []), *case.code]
        nodes = [node for stmt in statements for node in stmt.parts]
        if ir.touched(statements) or any(s.BLOCKS for s in case.code):
            return False
        if program.suspends:
            # A StopIteration must not leave a generator for its caller's code.
            return all(
                isinstance(node, ast.Name | ast.Constant) or _is_identity(node) for node in nodes
            )
        return not any(isinstance(node, (ast.Lambda, *COMPREHENSIONS)) for node in nodes)

    found: list[Case] = []
    for case in _split(procedure.body, _MOST_CASES)[0]:
        room = _ROOM - sum(ir.size([ir.If(c.test, c.code)]) for c in [*found, case])
        if room < 0 or not is_movable(case):
            break
        found.append(case)
    return found


def _is_identity(node: ast.AST) -> bool:
    return isinstance(node, ast.Compare) and all(
        isinstance(o, ast.Is | ast.IsNot) for o in node.ops
    )


def _split(body: ir.Block, most: int) -> tuple[list[Case], ir.Block]:
    cases: list[Case] = []
    while len(cases) < most and isinstance(first := body[0], ir.If):
        then, orelse = (arm + body[1:] if ir.falls(arm) else arm for arm in first.blocks())
        if ir.has_call(then) == ir.has_call(orelse):
            break
        if ir.has_call(then):
            cases.append(Case(negation(first.test), orelse))
            body = then
        else:
            cases.append(Case(first.test, then))
            body = orelse
    return cases, body


def move_base_cases(
    program: Program, values: Values, counts: Mapping[str, int], marker: Marker | None = None
) -> Program:
    """`counts` says how many of each procedure's base cases move to its callers."""
    parts = {name: _split(p.body, counts[name]) for name, p in program.procedures.items()}
    cases = {name: found for name, (found, _) in parts.items()}

    def moved(caller: Procedure) -> ir.Block:
        def at_call(stmt: ir.Stmt) -> ir.Block | None:
            if not isinstance(stmt, ir.Call):
                return None
            tested = cases[stmt.callee]
            return _tested(values, caller, stmt, tested, marker) if tested else None

        return rewrite(parts[caller.name][1], at_call)

    return program.with_bodies(moved)


def _tested(
    values: Values, caller: Procedure, call: ir.Call, cases: list[Case], marker: Marker | None
) -> ir.Block:
    callee = values.program.procedures[call.callee]
    code, given = parameter_values(values, caller, call)
    # The callee's parameters would have held these until it returned.
    made = {step.target.id for step in code}
    passed = [getattr(given.get(variable), "id", "") for variable in callee.variables]
    owned = [
        name for name in passed if name in made and values.of_variable(caller, name) > Kind.ROOTED
    ]
    own = values.locals_of(caller)
    rest: ir.Block = [call.but(args=list(given.values()))]
    for written, ending in reversed(cases):
        steps = _in_place_of(values, caller, call, substitute_in(ending, given), owned)
        test = substitute(written, given)
        may_fail = _may_fail([r for s in steps if not isinstance(s, Hold) for r in s.syntax()], own)
        if may_fail or not _is_identity(test) or _may_fail(children(test), own):
            values.program.names.held.update(owned)
        if may_fail and marker:
            steps = marker(call, callee, steps)
        rest = [ir.If(test, steps, rest, call.at)]
    return [*code, *rest]


def _in_place_of(
    values: Values, caller: Procedure, call: ir.Call, ending: ir.Block, owned: list[str]
) -> ir.Block:
    *steps, last = ending
    if not isinstance(last, ir.Return) or (call.tail and not owned):
        return ending
    names, holds = values.program.names, [Hold.of(owned)] if owned else []
    if call.tail:
        result = names.temporary("value")
        values.declare(caller, result, values.of_result(call.callee), "")
        return [*steps, ir.let(result, last.value, last.at), *holds, last.but(value=load(result))]
    if not call.target and isinstance(last.value, ast.Constant):
        return [*steps, *holds]
    if holds:
        made = delivered_after(
            names, call.target, lambda t: ir.Let(t, last.value, last.at), [*holds]
        )
        for holder in made[0].usage.writes:
            values.declare(caller, holder, values.of_result(call.callee), "")
        return steps + made
    name = path_of(last.value)
    if name in values.locals_of(caller) and (not call.target or call.target.id == name):
        return steps
    if call.target:
        return [*steps, ir.Let(call.target, last.value, last.at)]
    return [*steps, ir.Do(placed(ast.Expr(last.value), last.at))]


def _may_fail(roots: Iterable[ast.AST], own: frozenset[str]) -> bool:
    return not all(isinstance(root, ast.Constant) or path_of(root) in own for root in roots)
