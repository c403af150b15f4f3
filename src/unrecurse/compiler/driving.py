"""Readies one function for the generator driver, in which no `yield` may be in a comprehension."""

import ast
from collections.abc import Callable

from unrecurse.analysis.calls import Site
from unrecurse.analysis.decorators import dispatch_decorator
from unrecurse.analysis.scopes import Scope, definition
from unrecurse.analysis.syntax import Function, docstring
from unrecurse.emit.blocks import emit_block
from unrecurse.emit.generator import Callees, Kinds
from unrecurse.ir.exits import tidy_exits
from unrecurse.ir.program import Program
from unrecurse.ir.syntax import changed, copy, statement
from unrecurse.legality.placement import Placement, flavours_of
from unrecurse.lower.functions import lower_comprehensions
from unrecurse.lower.plan import Plan
from unrecurse.lower.prepare import duplicate
from unrecurse.passes.facts.values import Values
from unrecurse.passes.machine.last_reads import move_last_reads, split_stores
from unrecurse.passes.machine.lifetimes import release_temporaries
from unrecurse.runtime.portable.driver_generators import AWAITING, YIELDING

Adjust = Callable[[dict[ast.AST, ast.AST]], None]


def flattened(
    plan: Plan, member: Scope, adjust: Adjust = lambda copies: None, lowers: bool = False
) -> tuple[Function, dict[ast.Call, Kinds]]:
    """A copy of the definition, and its recursive calls.

    `adjust` gets the copy of each of the module's nodes, before any variable is renamed.
    With `lowers`, the body goes through the IR even if no call is in a comprehension.
    """
    node, placement = definition(member), Placement(plan.module, member)
    own = [site for site in plan.sites if site.caller is member]
    sites: dict[ast.AST, Site]
    if isinstance(node, ast.Lambda) or not (lowers or any(map(placement.is_in_comprehension, own))):
        copies: dict[ast.AST, ast.AST] = {}
        node = copy(node, copies=copies)
        adjust(copies)
        sites = {copies[site.node]: site for site in own}
    else:
        prepared = duplicate(member)
        adjust(prepared.copies)
        program, sites = lower_comprehensions(plan, member, prepared)
        program, sites = _with_lifetimes(plan, program, sites)
        body = emit_block(program.first.body, program.names)
        node = changed(node, body=[*docstring(node), *program.declarations, *body])
    kinds = {
        call: flavours_of(plan.module, site)
        for call, site in sites.items()
        if isinstance(call, ast.Call) and site.kind != "map"
    }
    return node, kinds


def _with_lifetimes(
    plan: Plan, program: Program, sites: dict[ast.AST, Site]
) -> tuple[Program, dict[ast.AST, Site]]:
    """Ends the lives of the temporaries that lowering has made. Some calls get copied."""
    program = program.with_bodies(lambda procedure: tidy_exits(procedure.body))
    if not plan.is_exact:
        return release_temporaries(program), sites
    program = release_temporaries(split_stores(program, Values(program, {}), has_frame=True))
    copies: dict[ast.AST, ast.AST] = {}
    program = move_last_reads(program, Values(program, {}), copies=copies)
    return program, {copies.get(call, call): site for call, site in sites.items()}


def callees_of(plan: Plan, member: Scope) -> Callees:
    by_name = [
        site
        for site in plan.sites
        if site.caller is member
        and isinstance(site.node, ast.Call)
        and getattr(site.node.func, "id", None) == member.name
    ]
    is_own = not plan.is_cached(member) and all(
        plan.trusts(site) and site.targets[0].function is member for site in by_name
    )
    may_be_wrapped = any(map(plan.is_cached, plan.members)) or any(
        dispatch_decorator(plan.module, function) for function in plan.module.functions
    )
    return Callees(member.name if is_own else None, may_be_wrapped)


def resuming(member: Scope, chain: ast.expr) -> list[ast.stmt]:
    """The body of a generator or coroutine that stands for a chain of the driver."""
    loop = AWAITING if member.is_async else YIELDING
    whole = statement("async def f():\n  _ur_chain = CHAIN" + loop, CHAIN=chain)
    assert isinstance(whole, ast.AsyncFunctionDef)
    return whole.body
