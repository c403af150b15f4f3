"""The conversion of one text: drop our decorators, then convert cycles in rounds.

Cycles that nest or share a line take a round each, the inner ones first, and the text is parsed
again in between. A function is known throughout by its place in the user's own text.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.scopes import Scope, outwards
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.convert import convert_cycle
from unrecurse.compiler.result import Conversion
from unrecurse.compiler.target import Style, Target
from unrecurse.rewrite.decorators import Use, find_uses, our_imports, without_uses
from unrecurse.rewrite.document import Document, Edit, Place
from unrecurse.rewrite.exemptions import exempt
from unrecurse.rewrite.helper_block import LIMIT, existing_limit, provide_helpers
from unrecurse.rewrite.printer.literals import constant
from unrecurse.rewrite.remarks import (
    NOT_CONVERTED,
    PARTLY_CONVERTED,
    Remark,
    functions_around,
    on_dropping,
    refused,
)
from unrecurse.rewrite.selection import independent, is_named, names_of, open_cycles
from unrecurse.rewrite.source import SourceError, check_compiles, check_size
from unrecurse.rewrite.splice import splice


@dataclass
class Outcome:
    text: str
    converted: dict[Place, str] = field(default_factory=dict)  # qualified names
    remarks: list[Remark] = field(default_factory=list)
    names_found: set[str] = field(default_factory=set)  # of those asked for


Compiler = Callable[[Document, Cycle, Target], Conversion]


def _compile(document: Document, cycle: Cycle, options: Target) -> Conversion:
    return convert_cycle(document.module, cycle, options)


def convert_text(
    text: str,
    style: Style,
    functions: Collection[str] = (),
    max_depth: int | None = None,
    compiler: Compiler = _compile,
) -> Outcome:
    """Another `compiler` may give an earlier stage of the pipeline, or code with probes."""
    check_size(len(text))
    check_compiles(text)
    return _Job(Document(text), style, functions, max_depth, compiler).run()


class _Attempt(NamedTuple):
    cycle: Cycle
    options: Target
    edits: list[Edit]
    remarks: list[Remark]


class _Job:
    def __init__(
        self,
        document: Document,
        style: Style,
        functions: Collection[str],
        max_depth: int | None,
        compiler: Compiler,
    ):
        self.compiler = compiler
        self.document = document
        self.functions = set(functions)
        self.defaults = Target(style, max_depth or existing_limit(document))
        self.uses = find_uses(document)
        self.decorated = {self._place(use.target): use for use in self.uses if use.target}
        self.tried: set[Place] = set()
        self.converted: dict[Place, str] = {}
        self.remarks: list[Remark] = []

    def run(self) -> Outcome:
        original = self.document
        # First, so that the compiler sees what a second run would see.
        dropped = self._drop_decorators()
        self._convert_cycles()
        if self.converted:
            self.document = self.document.edited(exempt(original, self.document))
        if self.document is not original and (error := _compile_error(self.document)):
            raise SourceError(f"the converted text does not compile ({error})")
        left = [remark.place for remark in self.remarks if remark.is_left]
        for use in dropped:
            self.remarks += on_dropping(original, use, self.converted, left)
        found = self.functions & set().union(*map(names_of, original.module.scopes))
        return Outcome(self.document.text, self.converted, sorted(set(self.remarks)), found)

    def _place(self, scope: Scope) -> Place:
        return self.document.origin(scope.node)

    def _is_chosen(self, scopes: list[Scope]) -> bool:
        return not self.functions or any(is_named(scope, self.functions) for scope in scopes)

    def _drop_decorators(self) -> list[Use]:
        uses = self.uses
        if uses and self.functions:
            cycles = [c for c in open_cycles(self.document)[0] if self._is_chosen(c.members)]
            chosen = {member for cycle in cycles for member in cycle.members}
            uses = [
                u for u in uses if u.target and (u.target in chosen or self._is_chosen([u.target]))
            ]
        if uses:
            self.document = without_uses(self.document, uses)
        if uses and not self.functions:
            message, help = "the result still imports unrecurse", "remove its other uses"
            for statement, _ in our_imports(self.document):
                self.remarks.append(Remark(self.document.origin(statement), message, help, False))
        return uses

    def _convert_cycles(self) -> None:
        first = self.document
        cycles, refusals = self._open_cycles()
        seen: dict[Place, str] = {}
        while pending := [cycle for cycle in cycles if self._is_pending(cycle)]:
            seen |= self._names(pending)
            if self._round(independent(self.document, pending)):
                # New code can also make the analysis suspect a new cycle. A second run would
                # convert that, so this one does.
                cycles = self._open_cycles()[0]
        for place in seen.keys() - self.tried:
            message = f"`{seen[place]}` {NOT_CONVERTED}: its cycle is entangled with another"
            self.remarks.append(Remark(place, message, "move the nested function out"))
        for refusal in refusals:
            owners = functions_around(first, refusal.node)[:1]
            is_converted = any(first.origin(owner.node) in self.converted for owner in owners)
            if self._is_chosen(owners):
                verdict = PARTLY_CONVERTED if is_converted else NOT_CONVERTED
                self.remarks.append(refused(first, refusal, owners, verdict))

    def _open_cycles(self) -> tuple[list[Cycle], list[Unsupported]]:
        module = self.document.module
        definitions = (scope for scope in module.scopes if scope.kind in ("function", "class"))
        module.were_decorated = {s for s in definitions if self._place(s) in self.decorated}
        return open_cycles(self.document)

    def _is_pending(self, cycle: Cycle) -> bool:
        return self._is_chosen(cycle.members) and not self.tried.issuperset(self._names([cycle]))

    def _names(self, cycles: Iterable[Cycle]) -> dict[Place, str]:
        return {self._place(m): m.qualname for cycle in cycles for m in cycle.members}

    def _round(self, batch: list[Cycle]) -> bool:
        """Convert cycles that can be edited at once, and tell whether the text has changed."""
        self.tried.update(self._names(batch))
        made = (self._attempt(cycle, self._options(cycle)) for cycle in batch)
        attempts = self._compiling([attempt for attempt in made if attempt])
        if attempts:
            self.converted |= self._names(attempt.cycle for attempt in attempts)
            self.remarks += (remark for attempt in attempts for remark in attempt.remarks)
            spliced = self._edited(attempts)
            self.document = spliced.edited(provide_helpers(spliced))
        return bool(attempts)

    def _options(self, cycle: Cycle) -> Target:
        places = (self._place(outer) for member in cycle.members for outer in outwards(member))
        given = [self.decorated[place].options for place in places if place in self.decorated]
        limits = [options["max_depth"] for options in given if "max_depth" in options]
        limit = max(limits, default=self.defaults.max_depth)
        # A nested cycle inherits a limit, but makes no promise about its own calls.
        owners = (scope for m in cycle.members for scope in (m, m.defining_class) if scope)
        uses = (self.decorated.get(self._place(owner)) for owner in owners)
        tail = any(use and use.options.get("tail") for use in uses)
        return replace(self.defaults, max_depth=limit, tail=tail)

    def _attempt(self, cycle: Cycle, options: Target) -> _Attempt | None:
        document, members = self.document, cycle.members
        try:
            conversion = self.compiler(document, cycle, options)
        except Unsupported as refusal:
            if not options.tail:
                self.remarks.append(refused(document, refusal, members))
                return None
            # The decorator is gone, so a second run would convert it in this way.
            if attempt := self._attempt(cycle, replace(options, tail=False)):
                verdict = "is converted without tail=True"
                self.remarks.append(refused(document, refusal, members, verdict))
            return attempt
        spellings = {LIMIT: constant(options.levels)}
        remarks = [refused(document, call, members, PARTLY_CONVERTED) for call in conversion.left]
        return _Attempt(cycle, options, splice(document, conversion, spellings), remarks)

    def _edited(self, attempts: list[_Attempt]) -> Document:
        return self.document.edited(edit for attempt in attempts for edit in attempt.edits)

    def _compiling(self, attempts: list[_Attempt]) -> list[_Attempt]:
        """A loop nests deeper than the user's code did, and may pass one of Python's limits."""
        error = _compile_error(self._edited(attempts)) if attempts else None
        if error is None:
            return attempts
        if half := len(attempts) // 2:
            return self._compiling(attempts[:half]) + self._compiling(attempts[half:])
        cycle, options, _, _ = attempts[0]
        if options.style != "generator":
            flatter: Style = "loop" if options.style == "fast" else "generator"
            second = self._attempt(cycle, replace(options, style=flatter))
            return self._compiling([second] if second else [])
        reason = f"Python cannot compile the result ({error})"
        refusal = Unsupported(cycle.members[0].node, reason, "move its inner blocks to a function")
        self.remarks.append(refused(self.document, refusal, cycle.members))
        return []


def _compile_error(document: Document) -> str | None:
    try:
        check_compiles(document.text)
    except SourceError as error:
        return error.message.removeprefix("syntax error: ")
    return None
