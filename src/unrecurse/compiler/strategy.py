"""Chooses how a cycle runs, for `convert`, the decorator and `explain` alike."""

import ast
from collections.abc import Collection
from dataclasses import dataclass

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.scopes import Module, Scope, outwards
from unrecurse.analysis.syntax import descendants
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.target import Target
from unrecurse.compiler.variants import Variants, variants_of
from unrecurse.legality.closures import is_by_value, is_let_go
from unrecurse.legality.placement import Placement
from unrecurse.legality.size import require_modest_size
from unrecurse.legality.warnings import counts_frames
from unrecurse.lower.plan import Plan, Trust


@dataclass(frozen=True)
class InMachine:
    """One loop with an explicit stack."""

    variants: Variants


@dataclass(frozen=True)
class InDriver:
    """Each body as written, with a `yield` at its recursive calls."""

    plan: Plan
    why: Unsupported | None  # what rules out the machine; None if the driver was asked for


@dataclass(frozen=True)
class AsWritten:
    """Not compiled. The decorator gives it segments, and `convert` reports it."""

    why: Unsupported


Strategy = InMachine | InDriver | AsWritten


def choose_strategy(
    module: Module, cycle: Cycle, target: Target, decorated: Collection[Scope] = ()
) -> Strategy:
    """The machine where it can be exact, and otherwise the driver.

    `decorated` are the members that the decorator has been given. Under `tail`, which only the
    machine can honour, raises Unsupported if it cannot.
    """
    if why := _stays_as_written(cycle, target):
        return AsWritten(why)
    trust = _most_trust(target).within(module, cycle.members)
    if target.style != "generator" or target.tail or _has_looping_lambda(module, cycle):
        plan = Plan(module, cycle, trust)
        try:
            if not target.tail:
                require_modest_size(cycle)
            if target.has_runtime:
                _require_own_closures(plan, decorated)
            else:
                _require_room_in_the_source(plan, target)
            return InMachine(variants_of(plan, target))
        except Unsupported as refusal:
            if target.tail:
                raise
            why = refusal
    return InDriver(Plan(module, cycle, trust), why)


def _most_trust(target: Target) -> Trust:
    if target.has_runtime:
        return Trust.NOTHING
    return Trust.OWN_NAME if target.is_exact else Trust.BUILTINS


def _stays_as_written(cycle: Cycle, target: Target) -> Unsupported | None:
    if target.has_runtime:
        return None if target.tail else _is_freed_by_hand(cycle.members)
    for member in cycle.members:
        if member.kind == "lambda" and is_in_a_string(member):
            reason = "the string around it may show its text"
            return Unsupported(member.node, reason, "make it a def")
        if refusal := counts_frames(member):
            return refusal
    return None


def _is_freed_by_hand(members: list[Scope]) -> Unsupported | None:
    reason = "its name is deleted to free it at once, and compiled code would keep it alive"
    return next((Unsupported(member.node, reason) for member in members if is_let_go(member)), None)


def is_in_a_string(member: Scope) -> bool:
    nodes = (node for scope in (*outwards(member), member.root) for node in scope.nodes)
    fields = (node for node in nodes if type(node).__name__ in ("FormattedValue", "Interpolation"))
    return any(member.node in descendants(field) for field in fields)


def _has_looping_lambda(module: Module, cycle: Cycle) -> bool:
    """A lambda has no room for the loop that would let a `yield` drive its comprehension."""
    return any(
        site.caller.kind == "lambda" and Placement(module, site.caller).is_in_comprehension(site)
        for site in cycle.sites
    )


def _require_own_closures(plan: Plan, decorated: Collection[Scope]) -> None:
    """The decorator's machine only recognises the closures that its own code has made."""
    for member in filter(plan.is_closure, plan.members):
        if member in decorated or not plan.is_nested(member):
            raise Unsupported(member.node, "its cycle has closures that other code makes")


def _require_room_in_the_source(plan: Plan, target: Target) -> None:
    """Converted source defines the machine, and what its guards compare with, beside the cycle."""
    if not target.tail and (refusal := _is_freed_by_hand(plan.members)):
        raise refusal
    if plan.home.kind not in ("module", "function"):
        raise Unsupported(plan.home.node, "there is no place here to define a machine")
    passed = {to.function for site in filter(is_by_value, plan.sites) for to in site.targets}
    for member in plan.members:
        is_handed_on = member.defining_class or member in passed
        if is_handed_on and not plan.is_closure(member) and _is_in_loop(plan.home, member):
            raise Unsupported(member.node, "a loop makes many of it, and a guard knows only one")
    if any("__class__" in member.free for member in plan.members):
        for owner in filter(None, (member.defining_class for member in plan.members)):
            assert isinstance(owner.node, ast.ClassDef)
            if "NamedTuple" in map(last_word, owner.node.bases):
                raise Unsupported(owner.node, "a NamedTuple cannot hold a partner's `super()`")


def _is_in_loop(home: Scope, member: Scope) -> bool:
    loops = (node for node in home.nodes if isinstance(node, ast.For | ast.AsyncFor | ast.While))
    return any(member.node in descendants(loop) for loop in loops)
