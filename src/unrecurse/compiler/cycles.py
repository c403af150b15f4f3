"""Chooses the cycles that can be compiled, and says why the others cannot."""

from collections.abc import Collection

from unrecurse.analysis.calls import Cycle, Site, Target, find_cycles
from unrecurse.analysis.scopes import Module, Scope, surroundings
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.legality.closures import is_by_value
from unrecurse.legality.introspection import reads_own_frame
from unrecurse.legality.placement import Placement, forwarders, sites_of


def compilable_cycles(
    module: Module, skip: Collection[Scope] = (), may_forward: bool = False
) -> tuple[list[Cycle], list[Unsupported]]:
    """The cycles to compile, and a refusal for each place where recursion stays as written."""
    sites = sites_of(module)
    resolved = {site.node for site in sites}
    refusals, compilable, recursive = [], [], set()
    for cycle in find_cycles(without(sites, skip)):
        frame_readers = {m: r for m in cycle.members if (r := reads_own_frame(module, m, resolved))}
        placements = {member: Placement(module, member) for member in cycle.members}
        obstacles = list(frame_readers.values())
        usable = []
        for site in without(cycle.sites, frame_readers):
            if reason := placements[site.caller].obstacle(site, may_forward):
                obstacles.append(Unsupported(site.node, reason))
            else:
                usable.append(site)
        refusals += obstacles if find_cycles(usable) else obstacles[:1]
        compilable += usable
        recursive.update(set(cycle.members).difference(frame_readers, forwarders(module)))
    return cycles_with_closures(
        compilable + _calls_of_closures(module, sites, compilable, recursive)
    ), refusals


def _calls_of_closures(
    module: Module, sites: list[Site], known: list[Site], recursive: set[Scope]
) -> list[Site]:
    """Calls from one cycle into another whose functions it makes."""
    seen, found = {site.node for site in known}, []
    for site in sites:
        if site.caller in recursive and site.node not in seen and is_by_value(site):
            made = [
                t
                for t in site.targets
                if t.function in recursive and site.caller in surroundings(t.function)
            ]
            site = site._replace(targets=made)
            if made and not Placement(module, site.caller).obstacle(site):
                found.append(site)
    return found


def cycles_with_closures(sites: list[Site]) -> list[Cycle]:
    """A closure that a function makes and then calls, as a continuation, joins that one's cycle."""
    origins = [
        Site(target.function.node, target.function, [Target(site.caller, False)], "made", False)
        for site in filter(is_by_value, sites)
        for target in site.targets
        if site.caller in surroundings(target.function)
    ]
    joined = find_cycles(sites + origins)
    cycles = (Cycle(c.members, [site for site in c.sites if site.kind != "made"]) for c in joined)
    return [cycle for cycle in cycles if find_cycles(cycle.sites)]


def without(sites: list[Site], functions: Collection[Scope]) -> list[Site]:
    """The sites that neither start nor end in one of these functions."""
    kept = []
    for site in sites:
        targets = [target for target in site.targets if target.function not in functions]
        if targets and site.caller not in functions:
            certain = site.certain and targets[0] == site.targets[0]
            kept.append(site._replace(targets=targets, certain=certain))
    return kept
