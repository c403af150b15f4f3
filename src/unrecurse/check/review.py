"""Reviews one cycle: how deep it may go, and whether `convert` would take it."""

import ast
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from unrecurse.analysis.calls import Cycle, find_cycles
from unrecurse.analysis.project.sites import Link, sites_of
from unrecurse.analysis.scopes import Scope
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.check.depth import judge
from unrecurse.check.opened import Opened
from unrecurse.check.places import Span, is_installed, span_of
from unrecurse.check.report import Depth
from unrecurse.compiler.strategy import AsWritten, InLongForm, InShortForm, choose_strategy
from unrecurse.compiler.target import Target
from unrecurse.readable.cycles import survey


class Remark(NamedTuple):
    path: Path
    span: Span
    text: str


class Review(NamedTuple):
    depth: Depth
    sign: Remark | None = None  # the call that shows the depth
    obstacle: Remark | None = None  # why `convert` would leave the cycle, or a call in it


def review(links: list[Link], opened: Mapping[Path, Opened]) -> Review:
    paths = dict.fromkeys(link.caller[0] for link in links)
    files = {opened[path].module.root: opened[path] for path in paths}
    [cycle] = find_cycles(sites_of(links, {path: opened[path].summariser for path in paths}))

    def remark(function: Scope, node: ast.AST, text: str) -> Remark:
        return Remark(files[function.root].summariser.path, span_of(node), text)

    reviewed = Review(Depth.UNKNOWN)
    if verdict := judge(cycle, {root: file.summariser.flow for root, file in files.items()}):
        reviewed = Review(verdict.depth, remark(verdict.function, verdict.node, verdict.reason))
    # Nobody converts an installed package in place.
    if not any(map(is_installed, paths)) and (obstacle := _obstacle(cycle, files)):
        member, refusal = obstacle
        reviewed = reviewed._replace(obstacle=remark(member, refusal.node, refusal.reason))
    return reviewed


def _obstacle(cycle: Cycle, files: Mapping[Scope, Opened]) -> tuple[Scope, Unsupported] | None:
    """Why `convert` would leave the cycle, if it were given all of the cycle's files."""
    for member in cycle.members:
        file = files[member.root]
        if file.markers.is_finished(member):
            return member, Unsupported(
                member.node, "this function was converted without the others"
            )
        if member in file.off_limits:
            return member, file.off_limits[member]
    found = survey({root: file.module for root, file in files.items()}, cycle)
    module = files[cycle.members[0].root].module
    generated = [member for member in cycle.members if files[member.root].is_generated]
    offer = found.offer(module, is_asked_for=False, is_alone=True, generated=generated)
    match choose_strategy(module, cycle, Target(), offer=offer):
        case AsWritten(why):
            return found.member_of(why), why
        case InShortForm() | InLongForm(is_whole=False) if found.obstacles:
            return found.obstacles[0]
    return None
