"""The questions about a cycle that need its syntax: how deep it goes, and if `convert` takes it."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from unrecurse.analysis.calls import Cycle, find_cycles
from unrecurse.analysis.off_limits import made_coroutines, with_reserved_names
from unrecurse.analysis.project.cycles import Edges
from unrecurse.analysis.project.linking import Graph
from unrecurse.analysis.project.sites import sites_on
from unrecurse.analysis.project.summarise import Summariser
from unrecurse.check.depth import judge
from unrecurse.check.places import Span, span_of
from unrecurse.check.report import Depth, Obstacle
from unrecurse.legality.introspection import reads_own_frame
from unrecurse.legality.placement import Placement


class Review(NamedTuple):
    depth: Depth
    sign: tuple[Path, Span, str] | None
    obstacle: Obstacle | None


def review(
    edges: Edges, graph: Graph, files: Mapping[Path, Summariser], *, editable: bool
) -> Review:
    """Unless the files are `editable`, nobody will convert them."""
    [cycle] = find_cycles(sites_on(edges, graph, files))
    obstacle = _obstacle(cycle, files) if editable else None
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
