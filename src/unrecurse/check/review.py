"""The questions about a cycle that need its syntax: how deep it goes, and if `convert` takes it."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from unrecurse.analysis.calls import Cycle, find_cycles
from unrecurse.analysis.off_limits import made_coroutines, with_reserved_names
from unrecurse.analysis.project.sites import Link, sites_of
from unrecurse.analysis.project.summarise import Summariser
from unrecurse.check.depth import judge
from unrecurse.check.places import Span, is_installed, span_of
from unrecurse.check.report import Depth, Obstacle
from unrecurse.legality.introspection import reads_own_frame
from unrecurse.legality.placement import Placement


class Review(NamedTuple):
    depth: Depth
    sign: tuple[Path, Span, str] | None
    obstacle: Obstacle | None


def review(links: list[Link], files: Mapping[Path, Summariser]) -> Review:
    files = {link.caller[0]: files[link.caller[0]] for link in links}
    [cycle] = find_cycles(sites_of(links, files))
    # Nobody converts an installed package in place.
    obstacle = None if any(map(is_installed, files)) else _obstacle(cycle, files)
    verdict = judge(cycle, {file.module.root: file.flow for file in files.values()})
    if verdict is None:
        return Review(Depth.UNKNOWN, None, obstacle)
    path = next(path for path, file in files.items() if file.module.root is verdict.function.root)
    return Review(verdict.depth, (path, span_of(verdict.node), verdict.reason), obstacle)


def _obstacle(cycle: Cycle, files: Mapping[Path, Summariser]) -> Obstacle | None:
    if len(files) > 1:
        return Obstacle("it spans files", "")
    [file] = files.values()
    left = with_reserved_names(file.module) | made_coroutines(file.module)
    resolved = {site.node for site in cycle.sites}
    for member in cycle.members:
        if refusal := left.get(member) or reads_own_frame(file.module, member, resolved):
            return Obstacle(refusal.reason, refusal.remedy)
    placements = {member: Placement(file.module, member) for member in cycle.members}
    for site in cycle.sites:
        if reason := placements[site.caller].obstacle(site):
            return Obstacle(reason, "")
    return None
