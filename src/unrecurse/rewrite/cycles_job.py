"""Converts a set of files: chooses each cycle's form, or hands it to the exact compiler."""

import ast
import functools
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from unrecurse.analysis.assignments import decorator_names
from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.decorators import cache_decorator
from unrecurse.analysis.scopes import Scope, definition, outwards, position
from unrecurse.analysis.syntax import parameters
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.credit import Credit
from unrecurse.compiler.respelling import anchor
from unrecurse.compiler.result import Conversion
from unrecurse.compiler.strategy import AsWritten, InLongForm, choose_strategy
from unrecurse.compiler.target import Style, Target
from unrecurse.readable.annotations import is_typed
from unrecurse.readable.cycles import Survey
from unrecurse.readable.embedding import with_embedded_steps
from unrecurse.readable.evidence import may_replace_errors, reads_parameters
from unrecurse.readable.forms import decorated, decorator_for, in_one_loop, with_own_steps
from unrecurse.readable.members import BY_HAND, is_driven
from unrecurse.readable.sites import Work, iterated_by
from unrecurse.rewrite.document import Place
from unrecurse.rewrite.driver.as_written import driver_names
from unrecurse.rewrite.driver.block import existing_limit
from unrecurse.rewrite.driver.sharing import Changes, apply, imports_driver
from unrecurse.rewrite.driver.spelling import Spelling
from unrecurse.rewrite.exact.job import ExactJob
from unrecurse.rewrite.file import CycleReport, File
from unrecurse.rewrite.local_caches import can_use_dict, with_dicts
from unrecurse.rewrite.remarks import NOT_CONVERTED, PARTLY_CONVERTED, refused_in
from unrecurse.rewrite.scene import Scene, introduce, look_at
from unrecurse.rewrite.splice import splice

_HIDDEN_PARAMETERS = frozenset(("_steps", "_nested_steps"))  # of what `@_recursive` returns
_GIVE_THE_PACKAGE = "convert the whole package"


def convert_cycles(files: list[File], shared: dict[File, File]) -> None:
    """`shared` gives the module from which a file may import its driver."""
    introduce(files)
    tried: set[tuple[File, Place]] = set()
    while (plan := _Plan(look_at(files), shared, tried)).exact or plan.local_caches:
        for file, members in plan.local_caches.items():
            exported = {name for other in files for name in other.names_from(file)}
            file.document = with_dicts(file.document, members, exported)
        for file, only in plan.exact.items():
            ExactJob(file, only=only).run()
            tried.update((file, place) for place in only)
    plan.carry_out()


@dataclass
class _Form:
    """What one member becomes. A decorated body is written later, around what is nested in it."""

    work: Work
    has_generators: bool = False
    node: ast.AST | None = None
    sequel: ast.stmt | None = None
    credit: Credit | None = None  # if the first levels are to run as written

    def written(self, inner: dict[ast.AST, ast.AST]) -> ast.AST:
        if self.credit:
            return with_embedded_steps(self.work, self.has_generators, inner, self.credit)
        return decorated(self.work, self.has_generators, inner)


class _Plan:
    def __init__(self, scene: Scene, shared: dict[File, File], tried: set[tuple[File, Place]]):
        self.scene = scene
        self.shared = shared
        self.forms: dict[Scope, _Form] = {}
        self.exact: defaultdict[File, dict[Place, Style]] = defaultdict(dict)
        self.local_caches: defaultdict[File, list[Scope]] = defaultdict(list)  # to become dicts
        self.reports: list[tuple[File, CycleReport]] = []
        self.refusals = [(m, refusal, [m]) for m, refusal in scene.refusals if self._is_chosen(m)]
        self.members = {member for found in scene.surveys for member in found.cycle.members}
        self.limits: dict[File, int | None] = {}  # of the drivers, once they are known
        for found in scene.surveys:
            places = {(scene.file_of(m), scene.file_of(m).place(m)) for m in found.cycle.members}
            if tried.isdisjoint(places):
                self._decide(found)

    def _is_chosen(self, member: Scope) -> bool:
        return self.scene.file_of(member).is_chosen([member])

    def _decide(self, found: Survey) -> None:
        scene, members = self.scene, found.cycle.members
        file, module = scene.file_of(members[0]), scene.modules[members[0].root]
        target = file.target_of([member for member in members if member.root is module.root])
        offer = scene.offer(found)
        obstacles = found.obstacles if found.parts else found.obstacles[:1]
        match choose_strategy(module, found.cycle, target, offer=offer):
            case InLongForm(style):
                return self._hand_over(members, style)
            case AsWritten(why):
                obstacles, found.parts = [(found.member_of(why), why)], []

        def long_form(**changes: Any) -> InLongForm | None:
            chosen = choose_strategy(module, found.cycle, target, offer=replace(offer, **changes))
            return chosen if isinstance(chosen, InLongForm) and chosen.is_whole else None

        taken: set[Scope] = set()
        for part in found.parts:
            try:
                taken.update(self._convert(part, [found.work[member] for member in part.members]))
            except Unsupported as why:
                has_easy_remedy = why.remedy == _GIVE_THE_PACKAGE
                if instead := long_form(obstacles=[why], has_easy_remedy=has_easy_remedy):
                    return self._hand_over(members, instead.style)
                obstacles.append((part.members[0], why))
        for member, refusal in obstacles:
            if refusal.remedy == BY_HAND and long_form(is_asked_for=True):
                remedy = f"pass --function {member.name} for the long exact form, or {BY_HAND}"
                refusal = Unsupported(refusal.node, refusal.reason, remedy)
            self.refusals.append((member, refusal, members))
        if not taken and obstacles:
            self._report(members, None)
        return None

    def _hand_over(self, members: list[Scope], style: Style) -> None:
        for member in members:
            self.exact[self.scene.file_of(member)][self.scene.file_of(member).place(member)] = style

    def _report(self, members: list[Scope], form: str | None) -> None:
        described = [self.scene.file_of(member).describe(member) for member in members]
        self.reports.append((self.scene.file_of(members[0]), CycleReport(described, form)))

    def _convert(self, part: Cycle, works: list[Work]) -> list[Scope]:
        first = works[0]
        file = self.scene.file_of(first.member)
        own = [member for member in part.members if member.root is first.member.root]
        target = file.target_of(own)
        is_new_and_alone = len(works) == 1 and not is_driven(first.member.node)
        holds_others = any(first.member in outwards(m) for m in self.members - {first.member})
        may_loop = is_new_and_alone and not holds_others and target.style == "loop"
        if may_loop and (node := in_one_loop(first, target.max_depth)):
            self.forms[first.member] = _Form(first, node=node)
            self._report(part.members, "loop")
            return part.members
        if first.member.is_async:
            raise Unsupported(
                first.member.node,
                "it is a coroutine, and the short driver cannot run those",
                BY_HAND,
            )
        self._require_one_driver(works)
        self._require_limit(first.member, target.max_depth)
        is_inside = any(outer in self.members for outer in [*outwards(first.member)][1:])
        if target.starts_with_plain_calls and self._may_embed(part):
            self._embed(part, works, target)
            self._report(part.members, "fast")
            return part.members
        if is_new_and_alone and not (is_inside or holds_others) and (pair := with_own_steps(first)):
            self.forms[first.member] = _Form(first, node=pair[0], sequel=pair[1])
            if not target.is_exact and can_use_dict(file.document, first.module, first.member):
                self.local_caches[file].append(first.member)
        elif cache := cache_decorator(first.module, first.member):
            raise Unsupported(
                cache,
                "its calls go through a cache, which the driver cannot look into here",
                "keep the results in a dict",
            )
        elif not self._decorate(works):
            return part.members
        self._report(part.members, "generator")
        return part.members

    def _may_embed(self, part: Cycle) -> bool:
        """Whether each function can hold its steps. A driver of another style would miss them."""
        if any(map(iterated_by, part.sites)):  # The interpreter would call the body as written.
            return False
        files = {self.scene.file_of(member) for member in part.members}
        documents = [(self.shared.get(file) or file).document for file in files]
        names = [
            driver_names(d.tree, d.markers) for d in (*documents, *(f.document for f in files))
        ]
        return all("_own_steps" in present for present in names if present) and not any(
            is_driven(member.node) or cache_decorator(self.scene.modules[member.root], member)
            for member in part.members
        )

    def _embed(self, part: Cycle, works: list[Work], target: Target) -> None:
        name = f"_{part.members[0].name.strip('_<>')}_credit"
        taken = [form.credit.name for form in self.forms.values() if form.credit]
        while name in taken or any(name in work.module.identifiers for work in works):
            name += "_"
        credit = Credit(part, target, name)
        for work in works:
            is_lambda = work.member.kind == "lambda"  # which cannot hold a second body
            form = _Form(work, _has_generators(works), credit=None if is_lambda else credit)
            self.forms[work.member] = form

    def _require_one_driver(self, works: list[Work]) -> None:
        """A driver can take over only the generators that it has made itself."""
        is_done = not any(work.calls or work.iterated for work in works)
        if is_done or not _has_generators(works):
            return
        files, node = {self.scene.file_of(work.member) for work in works}, works[0].member.node
        if any(imports_driver(file) and file not in self.shared for file in files):
            reason = "it needs its package's driver, which is not among these files"
            raise Unsupported(node, reason, _GIVE_THE_PACKAGE)
        if len({self.shared.get(file, file) for file in files}) > 1:
            reason = "its cycle has generators, and crosses files that cannot share a driver"
            raise Unsupported(node, reason, "move the cycle into one file")

    def _require_limit(self, member: Scope, max_depth: int | None) -> None:
        """Refuses a cycle whose depth limit differs from that of the driver that it would use."""
        file = self.scene.file_of(member)
        home = self.shared.get(file, file)
        if home.document.markers.driver_lines:
            self.limits[home] = existing_limit(home.document)
            max_depth = max_depth or self.limits[home]
        if self.limits.setdefault(home, max_depth) != max_depth:
            reason = "the driver that it would share has another depth limit"
            raise Unsupported(member.node, reason, "give them one --max-depth")
        self.limits[file] = max_depth

    def _decorate(self, works: list[Work]) -> bool:
        """Gives the members the decorated form, and tells whether any has a call to convert."""
        for member in (work.member for work in works):
            if taken := {p.arg for p in parameters(definition(member).args)} & _HIDDEN_PARAMETERS:
                reason = f"the driver needs the name of its parameter `{min(taken)}`"
                raise Unsupported(member.node, reason, "rename the parameter")
        driven = [work.member for work in works if is_driven(work.member.node)]
        kinds = {_decorator_of(member) for member in driven}
        has_generators = bool(kinds - {"recursive"}) or _has_generators(works)
        for member in driven:
            if _decorator_of(member) != decorator_for(member, has_generators):
                reason = "a generator has joined its cycle since it was converted"
                raise Unsupported(member.node, reason, "restore the cycle, and convert it again")
        # A function that only returns a generator of the cycle has nothing to yield.
        new = [work for work in works if work.calls or work.iterated]
        self.forms |= {work.member: _Form(work, has_generators) for work in new}
        return bool(new)

    def carry_out(self) -> None:
        by_file: defaultdict[File, list[Scope]] = defaultdict(list)
        for member in self.forms:
            by_file[self.scene.file_of(member)].append(member)
        for member, refusal, members in self.refusals:
            file = self.scene.file_of(member)
            is_converted = member in self.forms or is_driven(member.node)
            verdict = PARTLY_CONVERTED if is_converted else NOT_CONVERTED
            file.remarks.append(refused_in(file.document, refusal, member, len(members), verdict))
        for file, report in self.reports:
            file.cycles.append(report)
        changes = {file: self._changes(file, members) for file, members in by_file.items()}
        apply(changes, self.shared, self.limits)

    @functools.cached_property
    def _parameter_readers(self) -> list[File]:
        modules = filter(reads_parameters, self.scene.modules.values())
        return [self.scene.files[module.root] for module in modules]

    def _is_near(self, file: File, other: File) -> bool:
        """Whether two files are one, or in one package, or one of the user's imports the other."""
        homes = {self.shared.get(each, each) for each in (file, other)}
        return len(homes) == 1 or file.imports(other) or other.imports(file)

    def _options(self, file: File, members: list[Scope]) -> set[str]:
        """The rarely needed helpers that the driver of these functions is to have."""
        cycles = (found.cycle.members for found in self.scene.surveys)
        partners = (m for cycle in cycles if not set(members).isdisjoint(cycle) for m in cycle)
        needs = {
            "_cut_chain": any(map(may_replace_errors, partners)),
            "_with_parameters": any(
                self._is_near(file, other) for other in self._parameter_readers
            ),
        }
        return {name for name, is_needed in needs.items() if is_needed}

    def _changes(self, file: File, members: list[Scope]) -> Changes:
        is_exported = any(other.has_star_import_of(file) for other in self.scene.files.values())
        spelling, conversion = Spelling(file.document, is_exported), Conversion()
        spelling.options = self._options(file, members)
        written: dict[ast.AST, ast.AST] = {}
        for member in sorted(members, key=lambda member: -len([*outwards(member)])):
            form, old = self.forms[member], definition(member)
            file.converted[file.place(member)] = member.qualname
            node = form.node or form.written(written)
            written[old] = new = spelling.finished(node, member)
            if any(outer in self.forms for outer in [*outwards(member)][1:]):
                conversion.nested.update([position(old)] * (not is_driven(old)))
                continue
            if not isinstance(old, ast.Lambda) and isinstance(new, type(old)):
                own = {position(each): each for each in old.decorator_list}
                new.decorator_list = [own.get(position(each), each) for each in new.decorator_list]
            conversion.replacements[old] = new
            if form.sequel:
                conversion.sequels[old] = spelling.finished(form.sequel, member)
        payers = [(c, m) for m in members if (c := self.forms[m].credit) and m in c.payers]
        for credit, first in dict(sorted(payers, key=lambda p: position(p[1].node))[::-1]).items():
            setup = [spelling.finished(node, first) for node in credit.definition()]
            conversion.preambles.setdefault(anchor(first.root, first.node), []).extend(setup)
        users = [
            m for m in members if self.forms[m].node is None or self.forms[m].sequel
        ] or members
        first_line = min(position(member.node)[0] for member in users)
        edits = splice(file.document, conversion, {})
        return Changes(spelling, edits, first_line, any(map(is_typed, users)))


def _has_generators(works: list[Work]) -> bool:
    return any(work.iterated or work.member.is_generator for work in works)


def _decorator_of(member: Scope) -> str:
    return decorator_names(member)[-1].strip("_")
