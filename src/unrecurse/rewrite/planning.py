"""Decides which cycles of a set of files are left, and which go to the exact compiler."""

import ast
import contextlib
import functools
from collections import defaultdict
from dataclasses import dataclass, field

from unrecurse.analysis.calls import Cycle, Site, find_cycles
from unrecurse.analysis.decorators import cache_decorator, wrappers
from unrecurse.analysis.project.cycles import MAX_CYCLE_ACROSS_FILES
from unrecurse.analysis.project.sites import recursion_in
from unrecurse.analysis.scopes import Module, Scope, inwards, outwards
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.cycles import compilable_cycles, without
from unrecurse.compiler.target import Style
from unrecurse.legality.patching import replaced_imports
from unrecurse.legality.placement import Placement
from unrecurse.legality.warnings import counts_frames
from unrecurse.readable.cycles import Survey, survey
from unrecurse.readable.evidence import words_in
from unrecurse.readable.members import BY_HAND, is_driven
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

    def is_asked_for(self, cycle: Cycle) -> bool:
        return any(self.file_of(member).is_asked_for(member) for member in cycle.members)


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
    """Without the functions that are ignored, or that are converted past adding to."""
    callers = {site.caller for site in sites}
    ignored = {member for member in callers if _is_ignored(scene, member)}
    finished = {member for member in callers - ignored if _is_finished(scene, member)}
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


def _is_finished(scene: Scene, member: Scope) -> bool:
    markers = scene.file_of(member).document.markers
    return any(markers.is_generated(s) and not is_driven(s.node) for s in outwards(member))


def reasons_to_leave(scene: Scene, found: Survey) -> list[tuple[Scope, Unsupported]]:
    """Why a cycle that a driver could take, in whole or in part, is left unless it is named."""
    if scene.is_asked_for(found.cycle):
        return []
    for member in found.cycle.members:
        if is_generated(scene.file_of(member).original):
            remedy = f"change what generates it, or pass --function {member.name}"
            return [(member, Unsupported(member.node, "a tool generates its file", remedy))]
    return found.obstacles if found.is_half else []


_SMALL_CYCLE = 4  # functions


def exact_style(scene: Scene, found: Survey) -> Style | None:
    """The style in which the exact compiler should take a cycle, if it should.

    Its output is long, so for people it takes, in a folder, only what they have asked for.
    """
    members = found.cycle.members
    file, module = scene.file_of(members[0]), scene.modules[members[0].root]
    is_asked_for = scene.is_asked_for(found.cycle)
    is_wanted = is_asked_for or (len(scene.files) == 1 and len(members) <= _SMALL_CYCLE)
    is_fast = file.defaults.style == "fast"
    if any(m.root is not module.root or is_driven(m.node) for m in members):
        return None
    if not (is_wanted or is_fast) or (is_generated(file.original) and not is_asked_for):
        return None
    if is_fast and _exact_compiler_reaches(module, found, is_asked_for):
        return "fast"
    if any(_makes_finalisers(module, member) for member in members):
        return "fast"
    if file.target_of(members).tail or any(_is_looked_into(module, m, members) for m in members):
        return file.defaults.style
    is_better = found.obstacles and exact_compiler_takes(module, found, is_asked_for)
    return file.defaults.style if is_better else None


def exact_compiler_takes(module: Module, found: Survey, is_asked_for: bool) -> bool:
    """Whether it is the way round a survey's obstacles. The cycle must be in this one file."""
    members = found.cycle.members
    if (not is_asked_for and len(members) > _SMALL_CYCLE) or any(map(counts_frames, members)):
        return False
    takes_all = not any(Placement(module, s.caller).obstacle(s) for s in found.cycle.sites)
    is_worded = any(refusal.remedy != BY_HAND for _, refusal in found.obstacles)
    return takes_all and (is_asked_for or not is_worded or _is_cached(module, members))


def would_be_taken_by_name(scene: Scene, found: Survey) -> bool:
    roots = {member.root for member in found.cycle.members}
    return len(roots) == 1 and exact_compiler_takes(scene.modules[roots.pop()], found, True)


def _exact_compiler_reaches(module: Module, found: Survey, is_asked_for: bool) -> bool:
    """Whether it takes the whole cycle, or at least all that the short driver would."""

    def takes(cycle: Cycle) -> bool:
        if any(wrappers(module, member) for member in cycle.members):
            return False
        calls = _calls_in(cycle)
        # It leaves its whole cycle as written for one member that counts frames.
        return any(
            calls <= own and not any(map(counts_frames, members))
            for members, own in _compilable_calls(module)
        )

    may_be_partial = found.parts and (is_asked_for or not found.is_half)
    return takes(found.cycle) or bool(may_be_partial and all(map(takes, found.parts)))


@functools.lru_cache(maxsize=1)
def _compilable_calls(module: Module) -> list[tuple[list[Scope], set[tuple[ast.AST, Scope]]]]:
    return [(cycle.members, _calls_in(cycle)) for cycle in compilable_cycles(module)[0]]


def _calls_in(cycle: Cycle) -> set[tuple[ast.AST, Scope]]:
    return {(site.node, callee.function) for site in cycle.sites for callee in site.targets}


def _is_cached(module: Module, members: list[Scope]) -> bool:
    return any(cache_decorator(module, member) for member in members)


def _is_looked_into(module: Module, member: Scope, members: list[Scope]) -> bool:
    """Whether the file asks what a short driver would answer differently."""
    is_wrapped = member.is_generator and (len(members) > 1 or bool(member.defining_class))
    return is_wrapped and "isgeneratorfunction" in words_in(module)


def _makes_finalisers(module: Module, member: Scope) -> bool:
    """Only real frames free such objects in the very order that the interpreter would."""
    classes = {s.name for s in module.scopes if s.kind == "class" and "__del__" in s.bindings}
    return any(classes & scope.used for scope in inwards(member))
