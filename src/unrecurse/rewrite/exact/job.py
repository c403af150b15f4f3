"""Converts the cycles of one file with the exact machine or driver, in rounds.

Cycles that nest or share a line take a round each, the inner ones first, and the text is parsed
again in between.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.scopes import Scope
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.convert import convert_cycle
from unrecurse.compiler.result import Conversion
from unrecurse.compiler.target import Style, Target
from unrecurse.rewrite.document import Document, Edit, Place
from unrecurse.rewrite.exact.helper_block import LIMIT, helper_suffix, provide_helpers
from unrecurse.rewrite.exact.library import definitions
from unrecurse.rewrite.file import CycleReport, File, count_lines
from unrecurse.rewrite.printer.literals import constant
from unrecurse.rewrite.remarks import (
    NOT_CONVERTED,
    PARTLY_CONVERTED,
    Remark,
    functions_around,
    refused,
)
from unrecurse.rewrite.selection import independent, open_cycles
from unrecurse.rewrite.source import SourceError, check_compiles
from unrecurse.rewrite.splice import splice

Compiler = Callable[[Document, Cycle, Target], Conversion]


def compile_exactly(document: Document, cycle: Cycle, options: Target) -> Conversion:
    return convert_cycle(document.module, cycle, options)


class _Attempt(NamedTuple):
    cycle: Cycle
    options: Target
    edits: list[Edit]
    remarks: list[Remark]


class ExactJob:
    def __init__(
        self,
        file: File,
        compiler: Compiler = compile_exactly,
        only: dict[Place, Style] | None = None,
    ):
        """`only` narrows the work to the cycles of some functions, and gives the style of each."""
        self.file = file
        self.compiler = compiler
        self.only = only
        self.tried: set[Place] = set()
        suffix = helper_suffix(file.document)
        self._helper_names = {name: name + suffix for name in definitions()}
        self.converted, self.remarks = file.converted, file.remarks

    @property
    def document(self) -> Document:
        return self.file.document

    def _is_chosen(self, scopes: list[Scope]) -> bool:
        if self.only is None:
            return self.file.is_chosen(scopes)
        return any(self.file.place(scope) in self.only for scope in scopes)

    def _options(self, cycle: Cycle) -> Target:
        target = self.file.target_of(cycle.members)
        styles = (self.only.get(self.file.place(m)) for m in cycle.members) if self.only else ()
        return replace(target, style=next(filter(None, styles), target.style))

    def run(self) -> None:
        first = self.document
        cycles, refusals = self._open_cycles()
        # Now, since these functions have their places only in the text as it is before any round.
        refusals = [r for r in refusals if self._is_chosen(functions_around(first, r.node)[:1])]
        seen: dict[Place, str] = {}
        while pending := [cycle for cycle in cycles if self._is_pending(cycle)]:
            seen |= self._names(pending)
            if self._round(independent(self.document, pending)):
                # New code can also make the analysis suspect a new cycle. A second run would
                # convert that, so this one does.
                cycles = self._open_cycles()[0]
        for place in seen.keys() - self.tried:
            message = (
                f"`{seen[place]}` {NOT_CONVERTED}: its cycle and another are nested in each other"
            )
            self.remarks.append(Remark(place, message, "move the nested function out"))
        for refusal in refusals:
            owners = functions_around(first, refusal.node)[:1]
            is_converted = any(first.origin(owner.node) in self.converted for owner in owners)
            verdict = PARTLY_CONVERTED if is_converted else NOT_CONVERTED
            self.remarks.append(refused(first, refusal, owners, verdict))

    def _open_cycles(self) -> tuple[list[Cycle], list[Unsupported]]:
        self.file.with_context(self.document.module)
        return open_cycles(self.document, may_forward=True)

    def _is_pending(self, cycle: Cycle) -> bool:
        return self._is_chosen(cycle.members) and not self.tried.issuperset(self._names([cycle]))

    def _names(self, cycles: Iterable[Cycle]) -> dict[Place, str]:
        return {self.file.place(m): m.qualname for cycle in cycles for m in cycle.members}

    def _round(self, batch: list[Cycle]) -> bool:
        """Convert cycles that can be edited at once, and tell whether the text has changed."""
        self.tried.update(self._names(batch))
        made = (self._attempt(cycle, self._options(cycle)) for cycle in batch)
        attempts = self._compiling([attempt for attempt in made if attempt])
        self.file.cycles += (self._report(cycle, attempts) for cycle in batch)
        if attempts:
            self.converted |= self._names(attempt.cycle for attempt in attempts)
            self.remarks += (remark for attempt in attempts for remark in attempt.remarks)
            spliced = self._edited(attempts)
            self.file.document = spliced.edited(provide_helpers(spliced))
        return bool(attempts)

    def _report(self, cycle: Cycle, attempts: list[_Attempt]) -> CycleReport:
        report = CycleReport([*map(self.file.describe, cycle.members)], None)
        for attempt in (attempt for attempt in attempts if attempt.cycle is cycle):
            text = self.document.text
            report.form = "fast" if attempt.options.style == "fast" else "exact"
            for start, end, new in attempt.edits:
                report.lines_added += count_lines(new) - count_lines(text[start:end])
            report.lines_added -= len(cycle.members)  # each marker ends a line that was there
        return report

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
        spellings = {**self._helper_names, LIMIT: constant(options.levels)}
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
