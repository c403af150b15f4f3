"""Chooses the readable form of a cycle, and writes each member in it.

| Form | For | Looks like |
|---|---|---|
| one loop | a function that calls itself, in the `loop` style | `while` and a list of tuples |
| own steps | one that calls itself by name | `f` runs `_f_steps`, which stands after it |
| decorated | any other cycle | `@_recursive` on each body, where it stands |
"""

import ast
import contextlib

from unrecurse.analysis.calls import Cycle, Site
from unrecurse.analysis.decorators import cache_decorator
from unrecurse.analysis.scopes import Scope, definition, inwards
from unrecurse.analysis.signatures import defaults_of
from unrecurse.analysis.syntax import docstring
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.credit import passing_on
from unrecurse.ir.syntax import call, changed, copy, expression, helper, load
from unrecurse.legality.introspection import reads_own_frame
from unrecurse.legality.placement import Placement
from unrecurse.lower.plan import Plan, Trust
from unrecurse.readable.annotations import (
    declared_result,
    generator_annotation,
    gets_what_it_returns,
    steps_annotation,
)
from unrecurse.readable.evidence import minds_lifetimes
from unrecurse.readable.loop.function import as_one_loop
from unrecurse.readable.loop.self_calls import bind, is_literal
from unrecurse.readable.members import is_driven
from unrecurse.readable.sites import Work
from unrecurse.readable.steps import Protocol, with_yields


def sites_in(work: Work) -> list[Site]:
    return [*(site for site, _ in work.calls), *work.makers]


def _trusted(work: Work) -> set[ast.AST]:
    """The calls by which a function is sure to reach itself: only its own name is trusted."""
    module, member = work.module, work.member
    plan = Plan(module, Cycle([member], []), Trust.BUILTINS.within(module, [member]))
    found: set[ast.AST] = set()
    for site in sites_in(work):
        if isinstance(site.node, ast.Call):
            callee = site.node.args[0] if site.kind == "map" else site.node.func
            if plan.trusts(site._replace(node=call(callee, []), kind="call")):
                found.add(site.node)
    return found


def in_one_loop(work: Work, max_depth: int | None) -> ast.AST | None:
    if minds_lifetimes(work.module, work.member) or cache_decorator(work.module, work.member):
        return None
    if Placement(work.module, work.member).stray_raise():  # It would free the callers' variables.
        return None
    if _dispatches(work.member):  # A handler that is added later must be able to join it.
        return None
    with contextlib.suppress(Unsupported):
        return as_one_loop(work, _trusted(work), max_depth)
    return None


def _dispatches(member: Scope) -> bool:
    """Whether it finds its object's methods by name, as a visitor does."""
    for node in member.nodes if member.defining_class else ():
        match node:
            case ast.Call(ast.Name("getattr"), [ast.Name("self"), name, *_]):
                if not isinstance(name, ast.Constant):
                    return True
    return False


def with_own_steps(work: Work) -> tuple[ast.AST, ast.stmt] | None:
    """The function, which keeps its signature and its docstring, and the steps that it runs."""
    module, member, node = work.module, work.member, definition(work.member)
    name = steps_name(member.name)
    is_cached = cache_decorator(module, member) is not None
    if isinstance(node, ast.Lambda) or name in module.identifiers or not _can_stand_apart(work):
        return None
    if any(steps_name(f.name) == name and len(f.name) > len(member.name) for f in module.functions):
        return None  # Of `walk` and `_walk`, only the second may have a `_walk_steps`.
    protocol = Protocol(member.is_generator, name, is_cached)
    steps = with_yields(work, protocol)
    assert isinstance(steps, ast.FunctionDef)
    arguments = steps.args
    if _has_computed_default(member):
        arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    returns = declared_result(member)
    if returns and not member.is_generator:
        is_uniform = gets_what_it_returns(module, member, sites_in(work))
        returns = generator_annotation(returns, is_uniform)
    body = steps.body[len(docstring(steps)) :]
    sibling = changed(steps, name=name, body=body, decorator_list=[], returns=returns)
    start = passing_on(member, load(name))
    run: ast.stmt = ast.Return(call(helper("run_cached" if is_cached else "run"), [start]))
    if member.is_generator:
        items = ast.YieldFrom(expression("_ur_drive([X])", X=start))
        run = ast.Return(items) if _returns_a_value(member) else ast.Expr(items)
    decorators = [*[helper("counts_once")] * is_cached, *node.decorator_list]
    return changed(node, body=[*docstring(node), run], decorator_list=decorators), sibling


def steps_name(function: str) -> str:
    return f"_{function.lstrip('_')}_steps"


def _has_computed_default(member: Scope) -> bool:
    """The steps then get no defaults, since each must be evaluated only once."""
    return not all(map(is_literal, defaults_of(member).values()))


def _returns_a_value(member: Scope) -> bool:
    return any(isinstance(node, ast.Return) and node.value for node in member.nodes)


def _can_stand_apart(work: Work) -> bool:
    """Whether the body can move to `_NAME_steps` with no change of behaviour."""
    module, member, sites = work.module, work.member, sites_in(work)
    home = member.parent
    if not home or home.kind not in ("module", "function") or len(_trusted(work)) < len(sites):
        return False
    if home.kind == "function" and reads_own_frame(module, home, ()):
        return False
    if any(scope.kind in ("function", "class") for scope in inwards(member)[1:]):
        return False
    if set(work.iterated) != {site.node for site in work.makers}:
        return False
    try:
        for site in sites:
            assert isinstance(site.node, ast.Call)
            made = call(site.node, site.node.args[1:]) if site.kind == "map" else site.node
            passed = len(made.args) + len(made.keywords)
            if len(bind(member, made)) > passed and _has_computed_default(member):
                return False
    except Unsupported:
        return False
    return True


def decorated(work: Work, has_generators: bool, inner: dict[ast.AST, ast.AST]) -> ast.AST:
    """The body in place, as steps, under the decorator that runs them."""
    member = work.member
    node = with_yields(work, Protocol(has_generators), inner)
    decorator = helper(decorator_for(member, has_generators))
    if isinstance(node, ast.Lambda):
        return call(decorator, [node])
    if is_driven(node):
        return node
    node.decorator_list.append(decorator)
    if (result := declared_result(member)) and not member.is_generator:
        is_uniform = gets_what_it_returns(work.module, member, sites_in(work))
        node.returns = steps_annotation(copy(result), is_uniform and not has_generators)
    return node


def decorator_for(member: Scope, has_generators: bool) -> str:
    if member.is_generator:
        return "recursive_generator"
    return "recursive_nested" if has_generators else "recursive"
