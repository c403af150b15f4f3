"""Which recursive calls a driver can take, and which cycles that converts."""

import ast
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from unrecurse.analysis.calls import Cycle, Site, find_cycles
from unrecurse.analysis.scopes import Module, Scope
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.cycles import without
from unrecurse.compiler.strategy import Offer
from unrecurse.readable.evidence import (
    minds_lifetimes,
    needs_real_frames,
    runs_on_closing,
    words_in,
)
from unrecurse.readable.members import BY_HAND, cleanups, is_driven, only_yields, why_not
from unrecurse.readable.sites import (
    How,
    Surroundings,
    Work,
    how_of,
    is_in_handler,
    iterated_by,
    makes_generator,
    makes_value,
)
from unrecurse.readable.stopping import cannot_stop
from unrecurse.readable.unassigned import may_read_too_early

Modules = Mapping[Scope, Module]  # by their root scopes


@dataclass
class Survey:
    """One cycle of the call graph, as a driver could run it."""

    cycle: Cycle
    parts: list[Cycle] = field(default_factory=list)  # the cycles of the calls that it can take
    work: dict[Scope, Work] = field(default_factory=dict)
    obstacles: list[tuple[Scope, Unsupported]] = field(default_factory=list)
    is_half: bool = False  # whether recursion would surely remain

    def offer(
        self, module: Module, is_asked_for: bool, is_alone: bool, generated: Collection[Scope]
    ) -> Offer:
        """`module` is the first member's, and `generated` has those whose files a tool writes."""
        members, obstacles = self.cycle.members, [refusal for _, refusal in self.obstacles]
        is_theirs = any(m.root is not module.root or is_driven(m.node) for m in members)
        is_wrapped = any(m.is_generator and (len(members) > 1 or m.defining_class) for m in members)
        return Offer(
            self.parts,
            obstacles,
            self.is_half,
            is_asked_for,
            is_alone,
            next(map(_for_generated_file, generated), None),
            is_theirs,
            has_easy_remedy=any(refusal.remedy != BY_HAND for refusal in obstacles),
            needs_real_frames=any(needs_real_frames(module, member) for member in members),
            needs_real_generators=is_wrapped and "isgeneratorfunction" in words_in(module),
        )

    def member_of(self, refusal: Unsupported) -> Scope:
        """The function that an obstacle stands in, or that is refused as a whole."""
        owners = {why: member for member, why in self.obstacles}
        return owners.get(refusal) or next(m for m in self.cycle.members if m.node is refusal.node)


def _for_generated_file(member: Scope) -> Unsupported:
    remedy = f"change what generates it, or pass --function {member.name}"
    return Unsupported(member.node, "a tool generates its file", remedy)


def survey(modules: Modules, cycle: Cycle) -> Survey:
    """Drops what a driver cannot take, and looks again at the cycles that remain."""
    found = Survey(cycle)
    around = {member: Surroundings(modules[member.root], member) for member in cycle.members}
    pending, taken = [cycle], set[ast.AST]()
    while pending:
        part = pending.pop()
        usable, obstacles, work = _sift(part, around, is_strict=False)
        if not obstacles:
            usable, obstacles, work = _sift(part, around, is_strict=True)
        found.obstacles += obstacles
        if obstacles:
            pending += reversed(find_cycles(usable))
        else:
            found.parts.append(part)
            found.work |= work
            taken.update(site.node for site in usable)
    found.is_half = _is_half(cycle, taken)
    return found


def _sift(
    cycle: Cycle, around: Mapping[Scope, Surroundings], is_strict: bool
) -> tuple[list[Site], list[tuple[Scope, Unsupported]], dict[Scope, Work]]:
    """The usable calls, the obstacles and the work. `is_strict` adds the rules for generators."""
    has_generators = is_strict and any(member.is_generator for member in cycle.members)
    reasons = {m: why_not(around[m].module, m, cycle, has_generators) for m in cycle.members}
    barred = {member: refusal for member, refusal in reasons.items() if refusal}
    obstacles, usable = list(barred.items()), []
    work = {member: Work(around[member].module, member) for member in cycle.members}
    sites = without(cycle.sites, barred)
    givers = _give_generators(sites, around)
    is_careful = has_generators and any(map(runs_on_closing, cleanups(cycle)))
    may_delegate = has_generators and only_yields(cycle)
    for site in sites:
        own, gives = work[site.caller], any(t.function in givers for t in site.targets)
        try:
            how, iterated = _take(site, around[own.member], gives, has_generators, is_careful)
        except Unsupported as refusal:
            obstacles.append((site.caller, refusal))
            continue
        usable.append(site)
        own.calls += [(site, how)] if how else []
        own.makers += [site] * (not how)
        iterated = [node for node in iterated if node not in own.iterated]
        own.iterated += iterated
        if may_delegate and not minds_lifetimes(own.module, own.member):
            own.reyields += filter(None, map(around[own.member].reyield_of, iterated))
    return usable, obstacles, work


def _is_half(cycle: Cycle, taken: Collection[ast.AST]) -> bool:
    is_alone = len(cycle.members) == 1
    sure = [
        site._replace(targets=site.targets[:1]) for site in cycle.sites if site.certain or is_alone
    ]
    return any(site.node not in taken for part in find_cycles(sure) for site in part.sites)


def _give_generators(sites: list[Site], around: Mapping[Scope, Surroundings]) -> set[Scope]:
    """The plain functions that return a generator of the cycle."""
    returned = [site for site in sites if around[site.caller].is_returned(site.node)]
    givers = {site.caller for site in returned if makes_generator(site)}
    while more := {
        site.caller
        for site in returned
        if site.caller not in givers and any(t.function in givers for t in site.targets)
    }:
        givers |= more
    return givers


def _take(
    site: Site, around: Surroundings, gives_generator: bool, has_generators: bool, is_careful: bool
) -> tuple[How | None, list[ast.expr]]:
    """How the call is made, unless it only makes a generator, and where that is consumed."""

    def refuse(reason: str | None) -> None:
        if reason:
            raise Unsupported(site.node, reason, BY_HAND)

    how, gives_generator = how_of(around.module, site), gives_generator or makes_generator(site)
    iterable = iterated_by(site)
    iterated = list(around.iterables(site.node)) if gives_generator and not iterable else []
    if iterable:
        iterated = [iterable]
    elif how is None or (has_generators and how not in (How.CALL, How.MAP)):
        name = site.targets[0].function.name
        remedy = f"move the body of `{name}` to an ordinary method, and call that one here"
        raise Unsupported(site.node, f"the interpreter or a library calls `{name}` here", remedy)
    refuse(
        "its comprehension may read an unassigned variable" * may_read_too_early(around, site.node)
    )
    if how is How.MAP:
        refuse(around.why_no_map(site))
        if has_generators and not cannot_stop(around.module, site.caller):
            refuse("a StopIteration could not end this `map`, in a cycle with a generator")
        refuse("the generators that it makes are resumed by other code" * gives_generator)
    elif makes_value(site):
        refuse(around.why_no_yield(site.node))
    elif not iterated and (site.caller.is_generator or not around.is_returned(site.node)):
        refuse("the generator made here is resumed by other code")
    for node in iterated:
        refuse(around.why_no_yield(node, is_iterated=True))
        is_looped = not isinstance(around.parents[node], ast.YieldFrom)
        refuse("a generator that cleans up is consumed item by item" * (is_looped and is_careful))
    if has_generators and any(is_in_handler(n, around.parents) for n in (site.node, *iterated)):
        refuse("it runs while an exception is being handled, in a cycle with a generator")
    if has_generators and makes_value(site) and around.may_catch_stop(site.node):
        refuse("a StopIteration from it could not be caught, in a cycle with a generator")
    return how if makes_value(site) else None, iterated
