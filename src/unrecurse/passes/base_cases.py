"""Tests a callee's base cases at the call, so that a leaf costs no frame.

    (call value height [tree.left])    =>    (let tree2 [tree.left])
                                             (if [tree2 is None] (let value 0) (call value height tree2))

The callee may test them again, so only tests that nobody can observe are copied.
"""

import ast
from typing import NamedTuple

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program, rewrite
from unrecurse.ir.syntax import descendants, load, negation
from unrecurse.ir.variables import substitute, usage
from unrecurse.passes.arithmetic import constant_of, offset_of
from unrecurse.passes.plain_leaves import PlainLeaves
from unrecurse.passes.tail_calls import stacked_calls
from unrecurse.passes.values import Kind, Values

_MOST_CASES = 3

Case = tuple[ast.expr, ir.Return]


class BaseCases(NamedTuple):
    cases: list[Case]
    rest: ir.Block  # right wherever none applies


def base_cases(procedure: Procedure, values: Values) -> BaseCases:
    cases: list[Case] = []
    rest = procedure.body
    while len(cases) < _MOST_CASES and isinstance(first := rest[0], ir.If):
        arms = [arm + rest[1:] if ir.falls(arm) else arm for arm in (first.then, first.orelse)]
        is_negated = not isinstance(arms[0][0], ir.Return)
        (end, *_), others = arms[::-1] if is_negated else arms
        if not isinstance(end, ir.Return):
            break
        if not all(_is_silent(procedure, values, part) for part in (first.test, end.value)):
            break
        is_value = isinstance(first.test, ast.Name | ast.List | ast.Tuple)
        if is_value and values.of(procedure, first.test) > Kind.PLAIN:
            break
        cases.append((negation(first.test) if is_negated else first.test, end))
        rest = others
    shortcuts = PlainLeaves(values.program.genuine).cases(procedure, rest)
    cases += [case for case in shortcuts if _is_silent(procedure, values, case[1].value)]
    return BaseCases(cases, rest)


def _is_silent(procedure: Procedure, values: Values, node: ast.expr) -> bool:
    """Whether evaluating this can neither fail nor run the user's code."""
    match node:
        case ast.Constant() | ast.Dict([]):
            return True
        case ast.List(items) | ast.Tuple(items):
            return all(_is_silent(procedure, values, item) for item in items)
        case ast.Name(name) | ast.Compare(
            ast.Name(name), [ast.Is() | ast.IsNot()], [ast.Constant()]
        ):
            return name in procedure.params
    return (
        usage(node).reads <= set(procedure.params)
        and all(
            isinstance(part, ast.Compare | ast.BoolOp | ast.UnaryOp)
            or (isinstance(part, ast.expr) and constant_of(part) is not None)
            or (
                isinstance(part, ast.expr)
                and values.of_variable(procedure, offset_of(part)[0] or "") == Kind.INT
            )
            for part in descendants(node)
        )
        and not any(
            isinstance(o, ast.In | ast.NotIn | ast.Is | ast.IsNot)
            for p in descendants(node)
            for o in getattr(p, "ops", ())
        )
    )


def has_many_leaves(program: Program) -> bool:
    """Whether an activation may push several frames, so that most would be for leaves."""
    stacked = stacked_calls(program)
    return len(stacked) > 1 or any(
        isinstance(s, ir.For | ir.Loop) and s.calls for s in program.statements()
    )


def peel_base_cases(program: Program, values: Values) -> Program:
    found = {name: base_cases(p, values).cases for name, p in program.procedures.items()}
    return test_at_calls(program, values, found)


def test_at_calls(program: Program, values: Values, found: dict[str, list[Case]]) -> Program:
    def peeled(caller: Procedure) -> ir.Block:
        def peel(stmt: ir.Stmt) -> ir.Block | None:
            if not isinstance(stmt, ir.Call) or stmt.tail or not found[stmt.callee]:
                return None
            return _tested(program, values, caller, stmt, found[stmt.callee])

        return rewrite(caller.body, peel)

    return program.with_bodies(peeled)


def _tested(
    program: Program,
    values: Values,
    caller: Procedure,
    call: ir.Call,
    cases: list[Case],
) -> ir.Block:
    code: ir.Block = []
    given: dict[str, ast.expr] = {}
    for param, value in zip(program.procedures[call.callee].params, call.args, strict=True):
        if not values.is_steady(caller, value):
            name = program.names.temporary(param.rstrip("0123456789"))
            values.declare(caller, name, values.of(caller, value))
            code.append(ir.let(name, value, call.at))
            value = load(name)
        given[param] = value
    rest: ir.Block = [call.but(args=list(given.values()))]
    for test, end in reversed(cases):
        result: ir.Block = (
            [ir.Let(call.target, substitute(end.value, given), call.at)] if call.target else []
        )
        rest = [ir.If(substitute(test, given), result, rest, call.at)]
    return code + rest
