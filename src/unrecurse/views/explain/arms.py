"""Lets a `match` pass through the IR as it is written, so that a reader never meets its tests.

Each arm becomes an `If` whose test stands for the pattern, and whose first statement stands for
the names that it binds. The passes see the right data flow, and `with_matches` undoes it all.
"""

import ast
from dataclasses import dataclass

from unrecurse.analysis.syntax import descendants, names_bound_by
from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import STORE, Node, call, copy, helper, load, pack, store
from unrecurse.ir.variables import usage


@dataclass(frozen=True, eq=False)
class _Arm:
    statement: ast.Match
    case: ast.match_case


def bound_by(case: ast.match_case) -> list[str]:
    return [name for node in descendants(case.pattern) for name in names_bound_by(node)]


def as_branches(node: ast.Match, subject: ast.expr, bodies: list[ir.Block]) -> ir.Block:
    chain: ir.Block = []
    for case, body in zip(node.cases[::-1], bodies[::-1], strict=True):
        arm, bound = _holding(_Arm(node, case)), bound_by(case)
        parts = [case.pattern, *filter(None, [case.guard])]
        read = sorted(usage(*parts).reads.difference(bound))
        test = call(arm, [subject, *map(load, read)])
        binding = ir.Do(ast.Assign([pack(map(store, bound), STORE)], arm))
        if _is_wildcard(case) and len(node.cases) > 1:
            chain = body or [ir.Do(ast.Pass())]
        else:
            # An `if` that was written with an `else` is emitted with one.
            chain = [ir.If(test, [binding, *body], chain, ast.If(test, [], [ast.Pass()]))]
    return chain


def _is_wildcard(case: ast.match_case) -> bool:
    return isinstance(case.pattern, ast.MatchAs) and not case.pattern.name and not case.guard


def _holding(arm: _Arm) -> ast.Constant:
    constant = ast.Constant(None)
    constant.value = arm  # type: ignore[assignment]
    return constant


def _arm_in(node: ast.AST) -> _Arm | None:
    value: object = node.value if isinstance(node, ast.Constant) else None
    return value if isinstance(value, _Arm) else None


def with_matches(root: Node) -> Node:
    root = copy(root)
    made: dict[ast.AST, ast.Match] = {}  # the statement as written, for each new one
    for node in reversed(list(descendants(root))):
        for field in ("body", "orelse"):
            block = getattr(node, field, None)
            if block and isinstance(block, list):
                kept = [s for s in block if not (isinstance(s, ast.Assign) and _arm_in(s.value))]
                block[:] = [_as_match(stmt, made) for stmt in kept] or [ast.Pass()]
    return root


def _as_match(node: ast.stmt, made: dict[ast.AST, ast.Match]) -> ast.stmt:
    if not (isinstance(node, ast.If) and isinstance(node.test, ast.Call)):
        return node
    if not (arm := _arm_in(node.test.func)):
        return node
    cases = [ast.match_case(arm.case.pattern, arm.case.guard, node.body)]
    match node.orelse:
        case [ast.Match(cases=later) as following] if made.get(following) is arm.statement:
            cases += later
        case [_, *_]:
            cases.append(ast.match_case(ast.MatchAs(None, None), None, node.orelse))
    whole = ast.Match(node.test.args[0], cases)
    made[whole] = arm.statement
    return whole


def sequence_tests(root: ast.AST, function: str) -> dict[ast.AST, ast.AST]:
    """A call of this function, to replace each of the compiler's own tests for a sequence."""
    found: dict[ast.AST, ast.AST] = {}
    for node in descendants(root):
        match node:
            case ast.BinOp(ast.Attribute(ast.Call(_, [subject]), "__flags__"), _, ast.Name(flag)):
                if flag == helper("SEQUENCE").id:
                    found[node] = call(load(function), [subject])
    return found
