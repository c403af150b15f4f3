"""A function's body as written, with a depth check in it: how its first levels run.

CPython's own calls cost less than a guard and a push, so nothing else is fast while the stack is
shallow. The check stands after the base cases where it can, so that leaves do not pay for it:

    def total(tree):
        if not tree: return 0
        <the depth check>
        return tree.value + total(tree.left) + total(tree.right)
"""

import ast
import builtins
import contextlib
import functools
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from unrecurse.analysis.calls import Cycle, Site, Target
from unrecurse.analysis.decorators import wrappers
from unrecurse.analysis.scopes import Module, Scope, definition, statements_of
from unrecurse.analysis.syntax import descendants, docstring, docstring_in, parameters
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.driving import flattened
from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import changed, negation, placed
from unrecurse.legality.placement import Placement, ancestry, consumer_of
from unrecurse.lower.plan import Plan

_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_TESTS = (ast.BoolOp, ast.Call, ast.Compare, ast.Subscript, ast.UnaryOp)
_QUIET_BUILTINS = {"abs", "bool", "float", "int", "isinstance", "len", "type"} | {
    name for name in vars(builtins) if name.endswith("Error")
}


def as_written(plan: Plan, member: Scope) -> list[ast.stmt]:
    """The member's body, with loops in place of the generator expressions that recurse."""
    sites = _generated_calls(plan, member)
    return _lowered(plan, member, sites) if sites else statements_of(member)


def quickened(plan: Plan, member: Scope) -> list[ast.stmt]:
    """Like `as_written`, with faster code for `any`, `all` and class patterns too."""
    sites = _generated_calls(plan, member) + _searches(plan.module, member)
    if sites or any(map(_reads_fields, member.nodes)):
        with contextlib.suppress(Unsupported):
            return _lowered(plan, member, sites)
    return statements_of(member)


def _reads_fields(node: ast.AST) -> bool:
    """CPython matches other patterns faster than any code of ours."""
    return isinstance(node, ast.MatchClass) and bool(node.patterns or node.kwd_patterns)


def _generated_calls(plan: Plan, member: Scope) -> list[Site]:
    placement = Placement(plan.module, member)

    def is_generated(site: Site) -> bool:
        above = (type(parent) for _, parent in ancestry(site.node, placement.parents))
        return ast.GeneratorExp in above and not placement.feeds_a_frozenset(site)

    return [site for site in plan.sites if site.caller is member and is_generated(site)]


def _searches(module: Module, member: Scope) -> list[Site]:
    """The element of each `any(... for ...)` and `all`, posing as a call so that it is lowered."""
    if member.is_generator or member.is_async:
        return []
    placement, found = Placement(module, member), []
    for node in member.nodes:
        match consumer_of(module, member, node):
            case "builtins.any" | "builtins.all", ast.GeneratorExp(element):
                found.append(Site(element, member, [Target(member, False)], "call", False))
    return [site for site in found if type(site.node) in _TESTS and not placement.obstacle(site)]


def _lowered(plan: Plan, member: Scope, sites: list[Site]) -> list[ast.stmt]:
    narrowed = Plan(plan.module, Cycle(plan.members, sites), plan.trust)
    node = flattened(narrowed, member, lowers=True)[0]
    assert not isinstance(node, ast.Lambda)
    return node.body[len(docstring(node)) :]


def parsed_at(text: str, at: ast.expr | ast.stmt) -> list[ast.stmt]:
    """New syntax on a line that would run next anyway, so that tracers see no new one."""
    tree = ast.parse(text)
    for node in descendants(tree):
        if isinstance(node, ast.expr | ast.stmt | ast.excepthandler | ast.keyword):
            node.lineno = node.end_lineno = at.lineno
            node.col_offset = node.end_col_offset = at.col_offset
    return tree.body


def insert_check(body: list[ast.stmt], check: str, function: ast.expr | ast.stmt) -> list[ast.stmt]:
    """Put `check` first in the body of `function`, or in one of its blocks."""
    start = len(docstring_in(body))
    # A declaration has no line of its own for a tracer.
    running = (s for s in body[start:] if not isinstance(s, ast.Global | ast.Nonlocal))
    first = next(running, function)
    at = first if hasattr(first, "lineno") else function
    return [*body[:start], *parsed_at(check, at), *body[start:]]


class Checked(NamedTuple):
    body: list[ast.stmt]
    passed: int  # how many base cases lie before the check
    rest: list[ast.stmt]  # what runs after it


def check_after(
    cases: list[ir.If], body: list[ast.stmt], check: str, function: ast.expr | ast.stmt
) -> Checked:
    """The body with `check` on the path that these base cases leave."""
    declarations = [*takewhile(lambda s: isinstance(s, ast.Global | ast.Nonlocal), body)]
    first, *rest = body[len(declarations) :] or [ast.Pass()]
    if cases and isinstance(first, ast.Return) and isinstance(choice := first.value, ast.IfExp):
        then, orelse = (changed(first, value=arm) for arm in (choice.body, choice.orelse))
        first = placed(ast.If(choice.test, [then], [orelse]), first)
    if cases and isinstance(first, ast.If):
        case = ast.dump(cases[0].test)
        ends = case == ast.dump(first.test)
        goes_on = case == ast.dump(negation(first.test))
        if ends or goes_on:
            arm = "body" if goes_on else "orelse"
            inner = check_after(cases[1:], getattr(first, arm) or rest, check, function)
            if getattr(first, arm):
                whole, after = [changed(first, **{arm: inner.body}), *rest], [*inner.rest, *rest]
            else:
                whole, after = [first, *inner.body], inner.rest
            return Checked([*declarations, *whole], inner.passed + 1, [*declarations, *after])
    return Checked(insert_check(body, check, function), 0, body)


def quiet_cases(module: Module, member: Scope, heads: ir.Block) -> list[ir.If]:
    """The first base cases, as far as none can lead back to the member. They need no check."""

    def is_quiet(node: ast.AST) -> bool:
        if not isinstance(node, ast.Call):
            return not isinstance(node, ast.JoinedStr | ast.Await | ast.YieldFrom | ast.Starred)
        name = (module.origin(node.func, member) or "").removeprefix("builtins.")
        compares = name in ("min", "max") and len(node.args) > 1
        return not node.keywords and (name in _QUIET_BUILTINS or compares)

    def is_quiet_case(case: ir.If) -> bool:
        roots = (root for stmt in ir.walk([case]) for root in stmt.syntax())
        return all(is_quiet(node) for root in roots for node in descendants(root))

    if may_run_unseen(module, [member]):
        return []
    return [*takewhile(is_quiet_case, (case for case in heads if isinstance(case, ir.If)))]


def needs_no_check(module: Module, function: Scope) -> bool:
    """Whether the function is a method that only returns a constant, a variable or a field."""
    match statements_of(function), parameters(definition(function).args):
        case [ast.Return(ast.Attribute(ast.Name(owner), field))], [first, *_]:
            is_field = field in module.stored_attributes and function.defining_class is not None
            return is_field and owner == first.arg and not may_run_unseen(module, [function])
        case (([] | [ast.Pass() | ast.Return(None | ast.Constant() | ast.Name())]), _):
            return True
    return False


def may_run_unseen(module: Module, functions: list[Scope]) -> bool:
    """Whether a special method or a property of the file may lead to one of the functions.

    An operator or an attribute may then recurse as a call does.
    """
    reached, seen = [*functions], {*functions}
    for callee in reached:
        name = callee.name
        is_special = name[:2] == name[-2:] == "__" and name not in _CONSTRUCTORS
        if is_special or (callee.defining_class and wrappers(module, callee)):
            return True
        callers = [caller for caller in _mentions(module)[name] if caller not in seen]
        reached += callers
        seen.update(callers)
    return False


@functools.lru_cache(maxsize=1)
def _mentions(module: Module) -> defaultdict[str, set[Scope]]:
    """The functions that use each name, as a variable or as an attribute."""
    users = defaultdict(set)
    for scope in module.scopes:
        if scope.host.kind in ("function", "lambda"):
            for name in _names_in(scope):
                users[name].add(scope.host)
    return users


def _names_in(scope: Scope) -> Iterable[str]:
    yield from scope.used
    yield from (node.attr for node in scope.nodes if isinstance(node, ast.Attribute))
