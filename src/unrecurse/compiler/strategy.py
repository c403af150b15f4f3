"""Chooses how a cycle runs, for `convert`, the decorator and `explain` alike."""

import ast
import functools
from collections.abc import Collection
from dataclasses import dataclass
from typing import overload

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.decorators import cache_decorator, wrappers
from unrecurse.analysis.scopes import Module, Scope, outwards
from unrecurse.analysis.syntax import descendants
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.cycles import compilable_cycles
from unrecurse.compiler.target import Style, Target
from unrecurse.compiler.variants import Variants, variants_of
from unrecurse.legality.closures import is_by_value, is_let_go
from unrecurse.legality.placement import Placement
from unrecurse.legality.size import require_modest_size
from unrecurse.legality.warnings import counts_frames
from unrecurse.lower.plan import Plan, Trust
from unrecurse.passes.optimise.base_cases import has_many_leaves

_SMALL_CYCLE = 4  # functions


@dataclass(frozen=True)
class Offer:
    """What the short forms, a plain loop or a short driver, can do for a cycle in `convert`."""

    parts: list[Cycle]  # those that they would convert
    obstacles: list[Unsupported]  # to converting the rest
    is_half: bool  # whether recursion would surely remain
    is_asked_for: bool  # the user has named a member, or had decorated one
    is_alone: bool  # no other file is being converted
    is_generated: Unsupported | None  # says so, if a tool writes a member's file
    is_theirs: bool  # it crosses files or already has a short driver, so nothing else can take it
    has_easy_remedy: bool  # a small edit would remove an obstacle
    needs_real_frames: bool  # to free its objects in order
    needs_real_generators: bool  # as the file tests for generator functions


@dataclass(frozen=True)
class InShortForm:
    """For people to read, or for what only the short driver reaches."""


@dataclass(frozen=True)
class InLongForm:
    """The exact compiler takes what it can of the cycle."""

    style: Style
    is_whole: bool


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


@overload
def choose_strategy(
    module: Module, cycle: Cycle, target: Target, decorated: Collection[Scope] = ()
) -> Strategy: ...
@overload
def choose_strategy(
    module: Module, cycle: Cycle, target: Target, *, offer: Offer
) -> InShortForm | InLongForm | AsWritten: ...
def choose_strategy(
    module: Module,
    cycle: Cycle,
    target: Target,
    decorated: Collection[Scope] = (),
    *,
    offer: Offer | None = None,
) -> Strategy | InShortForm | InLongForm:
    """A short form if one is on offer and will do, else the machine, and else the driver.

    `convert` makes its offer for a cycle of the whole project. Where the answer is the long form,
    it asks again without one, for each part of that cycle that the exact compiler can take.

    `decorated` are the members that the decorator has been given. Under `tail`, which only the
    machine can honour, raises Unsupported if it cannot.
    """
    if offer:
        if offer.is_generated and not offer.is_asked_for:
            return AsWritten(offer.is_generated)
        if style := _long_form_style(module, cycle, target, offer):
            return InLongForm(style, _exact_compiler_takes(module, target, cycle))
        is_futile = offer.is_half and offer.obstacles and not offer.is_asked_for
        return AsWritten(offer.obstacles[0]) if is_futile else InShortForm()
    if why := _stays_as_written(module, cycle, target):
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


def prefers_frames(plan: Plan, target: Target, machine: Variants | None = None) -> bool:
    """Whether the decorator should put off its machine or driver while the same stack has room.

    Where a level makes several calls, a frame is faster than a guard, a push and a choice of where
    to return. So it is where closures are made and called. With one plain call the machine is about
    as fast, in a fifth of the memory. But only compiled code counts levels exactly, or resumes a
    deep chain in one step.
    """
    if target.shallow is not None or not may_keep_frames(plan, target):
        return False
    if machine is None or plan.has_closures:
        return True
    return has_many_leaves(machine.general.simple) and not machine.usual.assumed.is_arithmetic


def may_keep_frames(plan: Plan, target: Target) -> bool:
    """Whether deep levels may run as written. Those of closures that plain code has made must."""
    suspends = any(member.is_generator or member.is_async for member in plan.members)
    return target.starts_with_plain_calls and not target.max_depth and not suspends


def _long_form_style(module: Module, cycle: Cycle, target: Target, offer: Offer) -> Style | None:
    """It adds hundreds of lines, so people get it only for a small cycle, or when they ask."""
    is_wanted = offer.is_asked_for or (offer.is_alone and len(cycle.members) <= _SMALL_CYCLE)
    if offer.is_theirs or not (is_wanted or target.is_exact):
        return None
    takes = functools.partial(_exact_compiler_takes, module, target)
    if target.is_exact:
        may_be_partial = offer.parts and (offer.is_asked_for or not offer.is_half)
        if takes(cycle) or (may_be_partial and all(map(takes, offer.parts))):
            return "fast"
    if offer.needs_real_frames:
        return "fast"
    if target.tail or offer.needs_real_generators:
        return target.style
    is_cached = any(cache_decorator(module, member) for member in cycle.members)
    is_needed = offer.obstacles and (offer.is_asked_for or is_cached or not offer.has_easy_remedy)
    return target.style if is_needed and takes(cycle) else None


def _exact_compiler_takes(module: Module, target: Target, cycle: Cycle) -> bool:
    """Whether it converts every call of the cycle. It leaves those that pass through a wrapper."""
    calls = _calls_in(cycle)
    return not any(wrappers(module, member) for member in cycle.members) and any(
        calls <= its_calls and not _stays_as_written(module, compilable, target)
        for compilable, its_calls in _compilable_calls(module)
    )


@functools.lru_cache(maxsize=1)
def _compilable_calls(module: Module) -> list[tuple[Cycle, set[tuple[ast.AST, Scope]]]]:
    cycles = compilable_cycles(module, may_forward=True)[0]
    return [(cycle, _calls_in(cycle)) for cycle in cycles]


def _calls_in(cycle: Cycle) -> set[tuple[ast.AST, Scope]]:
    return {(site.node, callee.function) for site in cycle.sites for callee in site.targets}


def _most_trust(target: Target) -> Trust:
    if target.has_runtime:
        return Trust.NOTHING
    return Trust.OWN_NAME if target.is_exact else Trust.BUILTINS


def _stays_as_written(module: Module, cycle: Cycle, target: Target) -> Unsupported | None:
    if target.has_runtime:
        why = _is_freed_by_hand(cycle.members) or _would_hash_twice(module, cycle)
        return None if target.tail else why
    return next(filter(None, map(why_source_must_stay, cycle.members)), None)


def why_source_must_stay(member: Scope) -> Unsupported | None:
    """What rules out every style of `convert`."""
    if member.kind == "lambda" and _is_in_a_string(member):
        return Unsupported(
            member.node,
            "it is a lambda inside an f-string, which may print its source",
            "make it a def",
        )
    return counts_frames(member)


def _is_freed_by_hand(members: list[Scope]) -> Unsupported | None:
    reason = "its name is deleted to free it at once, and compiled code would keep it alive"
    return next((Unsupported(member.node, reason) for member in members if is_let_go(member)), None)


def _would_hash_twice(module: Module, cycle: Cycle) -> Unsupported | None:
    placements = {member: Placement(module, member) for member in cycle.members}
    sites = (site for site in cycle.sites if placements[site.caller].feeds_a_frozenset(site))
    reason = "only `frozenset` itself can hash each of these results just once"
    return next((Unsupported(site.node, reason) for site in sites), None)


def _is_in_a_string(member: Scope) -> bool:
    nodes = (node for scope in (*outwards(member), member.root) for node in scope.nodes)
    fields = (node for node in nodes if type(node).__name__ in ("FormattedValue", "Interpolation"))
    return any(member.node in descendants(field) for field in fields)


def _has_looping_lambda(module: Module, cycle: Cycle) -> bool:
    """Whether a lambda recurses in a comprehension, which only the machine can make a loop."""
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
    """Refuses a cycle beside which converted source cannot define a machine and its guards."""
    if not target.tail and (refusal := _is_freed_by_hand(plan.members)):
        raise refusal
    if plan.home.kind not in ("module", "function"):
        raise Unsupported(plan.home.node, "there is no place here to define a machine")
    passed = {to.function for site in filter(is_by_value, plan.sites) for to in site.targets}
    for member in plan.members:
        is_handed_on = member.defining_class or member in passed
        if is_handed_on and not plan.is_closure(member) and _is_in_loop(plan.home, member):
            raise Unsupported(
                member.node, "a loop defines it many times, and compiled code knows only one"
            )
    if any("__class__" in member.free for member in plan.members):
        for owner in filter(None, (member.defining_class for member in plan.members)):
            assert isinstance(owner.node, ast.ClassDef)
            if "NamedTuple" in map(last_word, owner.node.bases):
                raise Unsupported(owner.node, "a NamedTuple cannot hold a partner's `super()`")


def _is_in_loop(home: Scope, member: Scope) -> bool:
    loops = (node for node in home.nodes if isinstance(node, ast.For | ast.AsyncFor | ast.While))
    return any(member.node in descendants(loop) for loop in loops)
