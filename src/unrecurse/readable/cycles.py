"""Which recursive calls a driver can take, and which cycles that converts."""

import ast
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from unrecurse.analysis.assignments import decorator_names, last_word
from unrecurse.analysis.calls import Cycle, Site, find_cycles
from unrecurse.analysis.decorators import cache_decorator, wrappers
from unrecurse.analysis.scopes import Module, Scope, inwards
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.convert import assigned_wrappers
from unrecurse.compiler.cycles import without
from unrecurse.compiler.strategy import is_in_a_string
from unrecurse.legality.introspection import reads_own_frame
from unrecurse.legality.warnings import counts_frames
from unrecurse.readable.evidence import (
    cleanups_at_yields,
    is_opened_up,
    may_ignore_closing,
    may_raise_stop,
    minds_lifetimes,
    recovers,
    runs_on_closing,
)
from unrecurse.readable.sites import How, Surroundings, Work, how_of, makes_generator, makes_value

Modules = Mapping[Scope, Module]  # by their root scopes

BY_HAND = "rewrite the function by hand with a list for a stack"

_KEEP_THEIR_CLASS = frozenset(("dataclass", "final", "total_ordering"))
_HARMLESS = frozenset(("property", "getter", "setter", "deleter", "abstractproperty", "overload"))


@dataclass
class Survey:
    """One cycle of the call graph, as a driver could run it."""

    cycle: Cycle
    parts: list[Cycle] = field(default_factory=list)  # the cycles of the calls that it can take
    work: dict[Scope, Work] = field(default_factory=dict)
    obstacles: list[tuple[Scope, Unsupported]] = field(default_factory=list)
    is_half: bool = False  # whether recursion would surely remain


def survey(modules: Modules, cycle: Cycle) -> Survey:
    """Takes obstacles away until none is left. What remains may need a simpler driver."""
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
    """Unless it `is_strict`, this overlooks what only the driver for generators cannot do."""
    has_generators = is_strict and any(member.is_generator for member in cycle.members)
    reasons = {m: _why_not(around[m].module, m, cycle, has_generators) for m in cycle.members}
    barred = {member: refusal for member, refusal in reasons.items() if refusal}
    obstacles, usable = list(barred.items()), []
    work = {member: Work(around[member].module, member) for member in cycle.members}
    sites = without(cycle.sites, barred)
    givers = _give_generators(sites, around)
    is_careful = has_generators and any(map(runs_on_closing, _cleanups(cycle)))
    may_delegate = has_generators and _only_yields(cycle)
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


def _cleanups(cycle: Cycle) -> Iterator[ast.AST]:
    return (guard for m in cycle.members if m.is_generator for guard in cleanups_at_yields(m))


def _only_yields(cycle: Cycle) -> bool:
    """Whether nothing in the cycle could tell that `send` or `throw` has reached it."""
    for member in cycle.members:
        ignored = {node.value for node in member.nodes if isinstance(node, ast.Expr)}
        if any(isinstance(node, ast.Yield) and node not in ignored for node in member.nodes):
            return False
    return not any(_cleanups(cycle)) and not _may_fail_to_close(cycle)


def _may_fail_to_close(cycle: Cycle) -> bool:
    """Whether closing runs a clean-up, of the cycle's or of a generator that it delegates to."""
    calls = {site.node for site in cycle.sites}
    nodes = (node for member in cycle.members for node in member.nodes)
    delegates = any(isinstance(node, ast.YieldFrom) and node.value not in calls for node in nodes)
    return delegates or any(map(runs_on_closing, _cleanups(cycle)))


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
    if how is None or (has_generators and how not in (How.CALL, How.MAP)):
        name = site.targets[0].function.name
        remedy = f"move the body of `{name}` to an ordinary method, and call that one here"
        raise Unsupported(site.node, f"the interpreter or a library calls `{name}` here", remedy)
    iterated = list(around.iterables(site.node)) if gives_generator else []
    if how is How.MAP:
        refuse(around.why_no_map(site))
        refuse("the generators that it makes are resumed by other code" * gives_generator)
    elif makes_value(site):
        refuse(around.why_no_yield(site.node))
    elif not iterated and (site.caller.is_generator or not around.is_returned(site.node)):
        refuse("the generator made here is resumed by other code")
    for node in iterated:
        refuse(around.why_no_yield(node, is_iterated=True))
        is_looped = not isinstance(around.parents[node], ast.YieldFrom)
        refuse("a generator that cleans up is consumed item by item" * (is_looped and is_careful))
    if has_generators and any(map(around.is_in_handler, (site.node, *iterated))):
        refuse("it runs while an exception is being handled, in a cycle with a generator")
    return how if makes_value(site) else None, iterated


def _why_not(
    module: Module, member: Scope, cycle: Cycle, has_generators: bool
) -> Unsupported | None:
    """Why a function cannot become steps, whatever its calls are like."""
    if refusal := reads_own_frame(module, member, {site.node for site in cycle.sites}):
        return refusal
    if refusal := counts_frames(member):
        return refusal
    if member.kind == "lambda" and is_in_a_string(member):
        return Unsupported(member.node, "the string around it may show its text", "make it a def")
    if is_opened_up(module, member):
        return Unsupported(member.node, "the file reads or sets its code or its defaults", BY_HAND)
    owner = member.defining_class
    if owner and "__class__" in member.free and set(decorator_names(owner)) - _KEEP_THEIR_CLASS:
        reason = "it calls `super()`, and its class has a decorator that may rebuild the class"
        return Unsupported(member.node, reason, "call the base class by name")
    if member.is_async and (len(cycle.members) > 1 or member.is_generator):
        return Unsupported(member.node, "the short driver runs no coroutines", BY_HAND)
    if member.is_generator:
        for guard in cleanups_at_yields(member):
            if may_ignore_closing(member, guard) or (recovers(guard) and _may_fail_to_close(cycle)):
                return Unsupported(
                    guard, "it may swallow the GeneratorExit that closes it", BY_HAND
                )
    elif has_generators and may_raise_stop(module, [member]):
        reason = "it may raise StopIteration, in a cycle with a generator"
        return Unsupported(member.node, reason, "give `next` a default")
    if (cache := cache_decorator(module, member)) and (
        len(cycle.members) > 1 or member.defining_class or member.is_generator
    ):
        return Unsupported(cache, "its calls pass through a cache", "keep the results in a dict")
    for wrapper in assigned_wrappers(module, member):
        return Unsupported(
            wrapper, "its calls pass through this wrapper", "write it as a decorator"
        )
    for decorator in wrappers(module, member):
        if not _is_see_through(module, member, decorator, cycle):
            reason = f"its calls pass through `@{last_word(getattr(decorator, 'func', decorator))}`"
            remedy = "move the body to a function without the decorator, and let that one recurse"
            return Unsupported(decorator, reason, remedy)
    return None


def _is_see_through(module: Module, member: Scope, decorator: ast.expr, cycle: Cycle) -> bool:
    """Whether a decorator gives its function back, or wraps it in a member of the cycle."""
    name = last_word(getattr(decorator, "func", decorator))
    if name in _HARMLESS or is_driver_decorator(decorator):
        return True
    scopes = [s for maker in module.functions if maker.name == name for s in inwards(maker)]
    wrapping = [s for s in scopes[1:] if s.kind in ("function", "lambda") and _calls_a_parameter(s)]
    return bool(scopes) and all(scope in cycle.members for scope in wrapping)


def _calls_a_parameter(closure: Scope) -> bool:
    """Whether it calls something that a function around it was given."""
    calls = (node.func for node in closure.nodes if isinstance(node, ast.Call))
    owners = ((name.id, closure.free.get(name.id)) for name in calls if isinstance(name, ast.Name))
    return any(o and isinstance(o.bindings[name][0], ast.arg) for name, o in owners)


def is_driven(function: ast.AST) -> bool:
    return any(map(is_driver_decorator, getattr(function, "decorator_list", ())))


def is_driver_decorator(decorator: ast.expr) -> bool:
    names = ("recursive", "recursive_generator", "recursive_nested")
    return (
        isinstance(decorator, ast.Name)
        and decorator.id[0] == "_"
        and decorator.id.strip("_") in names
    )
