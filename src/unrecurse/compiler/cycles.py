"""Chooses the cycles that can be compiled, and says why the others cannot."""

from collections.abc import Collection

from unrecurse.analysis.calls import Cycle, Site, call_sites, find_cycles
from unrecurse.analysis.scopes import Module, Scope
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.lower.introspection import reads_own_frame
from unrecurse.lower.sites import Placement


def compilable_cycles(
    module: Module, skip: Collection[Scope] = ()
) -> tuple[list[Cycle], list[Unsupported]]:
    """The cycles to compile, and a refusal for each place where recursion stays as written."""
    sites = call_sites(module)
    resolved = {site.node for site in sites}
    cycles, refusals = [], []
    for cycle in find_cycles(without(sites, skip)):
        frame_readers = {m: r for m in cycle.members if (r := reads_own_frame(module, m, resolved))}
        placements = {member: Placement(module, member) for member in cycle.members}
        obstacles = list(frame_readers.values())
        usable = []
        for site in without(cycle.sites, frame_readers):
            if reason := placements[site.caller].obstacle(site):
                obstacles.append(Unsupported(site.node, reason))
            else:
                usable.append(site)
        found = find_cycles(usable)
        cycles += found
        refusals += obstacles if found else obstacles[:1]
    return cycles, refusals


def without(sites: list[Site], functions: Collection[Scope]) -> list[Site]:
    """The sites that neither start nor end in one of these functions."""
    kept = []
    for site in sites:
        targets = [target for target in site.targets if target.function not in functions]
        if targets and site.caller not in functions:
            certain = site.certain and targets[0] == site.targets[0]
            kept.append(site._replace(targets=targets, certain=certain))
    return kept
