"""How a function enters a machine that it shares with the rest of its cycle."""

import ast

from unrecurse.analysis.scopes import Scope, definition
from unrecurse.analysis.syntax import docstring, own_nodes, parameters
from unrecurse.ir.syntax import call, expression, load, pack, placed, signature
from unrecurse.lower.plan import Plan


def own_arguments(plan: Plan, member: Scope) -> list[ast.expr]:
    """The member's parameters. A closure adds a lambda that carries its free variables."""
    values: list[ast.expr] = [load(p.arg) for p in parameters(definition(member).args)]
    if variables := plan.captured(member):
        values.append(ast.Lambda(signature([]), pack(map(load, variables))))
    return values


def finishing(member: Scope, started: ast.expr) -> ast.expr:
    """`await` or `yield from` around a call, if the member is a coroutine or a generator."""
    if member.is_async:
        return ast.Await(started)
    return ast.YieldFrom(started) if member.is_generator else started


def of_its_kind(member: Scope, body: list[ast.stmt]) -> list[ast.stmt]:
    """Adds an unreachable `yield` to a generator whose only yields were its recursive calls."""
    yields = (isinstance(node, ast.Yield | ast.YieldFrom) for node in own_nodes(body))
    return [*body, ast.Expr(ast.Yield())] if member.is_generator and not any(yields) else body


def enter_shared(plan: Plan, member: Scope, machine: str, values: list[ast.expr]) -> ast.expr:
    number = expression("N", N=plan.members.index(member))
    return finishing(member, call(load(machine), [number, pack(values)]))


def become_entry(plan: Plan, member: Scope, node: ast.AST) -> ast.AST:
    """Change a copy of a closure's definition so that it enters the cycle's machine."""
    result = enter_shared(plan, member, plan.machine, own_arguments(plan, member))
    register = placed(plan.symbol("closures", member), node)
    if isinstance(node, ast.Lambda):
        node.body = placed(result, node.body)
        return placed(call(register, [node]), node)
    assert isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    node.body = [*docstring(node), placed(ast.Return(result), node)]
    node.decorator_list.append(register)
    return node
