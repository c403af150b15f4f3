"""Finds the cycles of a set of files that are still open to conversion, and surveys them."""

import contextlib
from collections import defaultdict
from dataclasses import dataclass, field

from unrecurse.analysis.calls import Cycle, Site, find_cycles
from unrecurse.analysis.project.cycles import MAX_CYCLE_ACROSS_FILES
from unrecurse.analysis.project.sites import recursion_in
from unrecurse.analysis.scopes import Module, Scope, outwards
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.cycles import without
from unrecurse.compiler.strategy import Offer
from unrecurse.legality.patching import replaced_imports
from unrecurse.readable.cycles import Survey, survey
from unrecurse.readable.members import is_driven
from unrecurse.readable.stopping import functions_that_never_stop
from unrecurse.rewrite.driver.as_written import seen_as_written
from unrecurse.rewrite.file import File, is_generated
from unrecurse.rewrite.selection import off_limits


@dataclass
class Scene:
    """A set of files as the analysis sees them: with converted cycles as they were written."""

    files: dict[Scope, File] = field(default_factory=dict)  # by their root scopes
    modules: dict[Scope, Module] = field(default_factory=dict)
    surveys: list[Survey] = field(default_factory=list)
    refusals: list[tuple[Scope, Unsupported]] = field(default_factory=list)

    def file_of(self, member: Scope) -> File:
        return self.files[member.root]

    def offer(self, found: Survey) -> Offer:
        files = {member: self.file_of(member) for member in found.cycle.members}
        return found.offer(
            self.modules[found.cycle.members[0].root],
            is_asked_for=any(file.is_asked_for(member) for member, file in files.items()),
            is_alone=len(self.files) == 1,
            generated=[member for member, file in files.items() if is_generated(file.original)],
        )


def introduce(files: list[File]) -> None:
    """Tells each file what the others show about it."""
    modules = [file.document.module for file in files]
    never_stop = functions_that_never_stop(modules)
    replaced: defaultdict[str, set[str]] = defaultdict(set)
    for dotted in (dotted for module in modules for dotted in replaced_imports(module)):
        owner, _, name = dotted.rpartition(".")
        replaced[owner.rpartition(".")[2]].add(name)
    for file in files:
        file.never_stop, file.replaced_elsewhere = never_stop, replaced[file.module_name]


def look_at(files: list[File]) -> Scene:
    """Surveys the chosen cycles. A survey's work leaves out what a driver already has."""
    scene, done = Scene(), set[object]()
    with contextlib.ExitStack() as stack:
        for file in files:
            document = file.document
            changed = stack.enter_context(seen_as_written(document.tree, document.markers))
            module = file.with_context(Module(document.tree) if changed else document.module)
            scene.files[module.root], scene.modules[module.root] = file, module
            done |= changed
        paths = {scene.files[root].path: module for root, module in scene.modules.items()}
        sites, tangles = recursion_in(paths)
        for tangle in tangles:
            chosen = (member for member in tangle if scene.file_of(member).is_chosen([member]))
            scene.refusals += [(member, _too_large(member)) for member in chosen][:1]
        for cycle in _open_cycles(scene, sites):
            if any(scene.file_of(member).is_chosen([member]) for member in cycle.members):
                scene.surveys.append(survey(scene.modules, cycle))
    for work in (work for found in scene.surveys for work in found.work.values()):
        work.calls = [(site, how) for site, how in work.calls if site.node not in done]
        work.iterated = [node for node in work.iterated if node not in done]
    return scene


def _too_large(member: Scope) -> Unsupported:
    reason = f"its cycle may take in more than {MAX_CYCLE_ACROSS_FILES} functions in several files"
    return Unsupported(member.node, reason, "convert only the files that the traceback shows")


def _open_cycles(scene: Scene, sites: list[Site]) -> list[Cycle]:
    """The cycles, less the functions that are ignored or that no new partner can join."""
    callers = {site.caller for site in sites}
    ignored = {member for member in callers if _is_ignored(scene, member)}
    finished = {
        member
        for member in callers - ignored
        if scene.file_of(member).document.markers.is_finished(member)
    }
    sites = without(sites, ignored)
    for cycle in find_cycles(site for site in sites if site.certain):
        if not finished.isdisjoint(cycle.members):
            reason = "its cycle passes through a function that was converted without it"
            remedy = "restore that function, and convert the two together"
            newcomers = (member for member in cycle.members if member not in finished)
            scene.refusals += [(m, Unsupported(m.node, reason, remedy)) for m in newcomers][:1]
    sites = without(sites, finished)
    barred: dict[Scope, Unsupported] = {}
    for root in {site.caller.root for site in sites}:
        barred |= off_limits(scene.modules[root], scene.files[root].document.markers)
    barred |= {m: refusal for m in callers if (refusal := _has_lookalike(scene, m))}
    members = (member for cycle in find_cycles(sites) for member in cycle.members)
    scene.refusals += ((member, barred[member]) for member in members if member in barred)
    return find_cycles(without(sites, barred))


def _has_lookalike(scene: Scene, member: Scope) -> Unsupported | None:
    """A decorator of the user's own that is named like the driver's."""
    if not is_driven(member.node) or scene.file_of(member).document.markers.is_generated(member):
        return None
    reason = "its decorator is named like one that `convert` writes"
    return Unsupported(member.node, reason, "rename the decorator")


def _is_ignored(scene: Scene, member: Scope) -> bool:
    markers = scene.file_of(member).document.markers
    return any(markers.is_ignored(scope.node) for scope in outwards(member))
