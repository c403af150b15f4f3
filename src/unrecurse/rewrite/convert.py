"""Converts the cycles of one source text, and says what it left and why."""

import ast
import warnings
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, get_args

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.scopes import Scope
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.convert import convert_cycle
from unrecurse.compiler.cycles import compilable_cycles
from unrecurse.compiler.result import Options, Style
from unrecurse.rewrite.decorators import Use, drop_unused_imports, find_uses, our_imports
from unrecurse.rewrite.document import Document, Edit
from unrecurse.rewrite.helper_block import LIMIT, existing_limit, provide_helpers
from unrecurse.rewrite.printer.literals import constant
from unrecurse.rewrite.source import SourceError, check_compiles, check_size
from unrecurse.rewrite.splice import splice
from unrecurse.runtime.portable import DEFAULT_MAX_DEPTH, PREFIX

BOM = "\ufeff"

# The line and column in the user's own text, which name a function through every round of edits.
Place = tuple[int, int]


class Remark(NamedTuple):
    line: int
    column: int
    message: str
    help: str
    is_left: bool = True  # whether it tells of recursion that stays


@dataclass
class Outcome:
    text: str
    converted: dict[Place, str] = field(default_factory=dict)  # qualified names
    remarks: list[Remark] = field(default_factory=list)
    names_found: set[str] = field(default_factory=set)  # of those asked for


class UnconvertedWarning(UserWarning):
    """Something in the converted text is still bound by the recursion limit."""


def convert_source(
    text: str,
    style: Style = "loop",
    *,
    functions: str | Collection[str] = (),
    max_depth: int | None = None,
) -> str:
    """Give `text` with its recursive functions as loops, in source that stands alone.

    `functions` narrows the work to the cycles of those names. What is left as written is told in
    an `UnconvertedWarning`. Text that does not compile raises SyntaxError.
    """
    if not isinstance(text, str):
        raise TypeError(f"convert_source takes source text, not {type(text).__name__}")
    if style not in get_args(Style):
        raise ValueError(f"style must be one of {', '.join(get_args(Style))}, not {style!r}")
    if max_depth is not None and (type(max_depth) is not int or max_depth < 1):
        raise ValueError(f"max_depth must be a positive integer, not {max_depth!r}")
    names = [functions] if isinstance(functions, str) else functions
    try:
        outcome = convert_text(text, style, names, max_depth)
    except SourceError as error:
        message = error.message.removeprefix("syntax error: ")
        raise SyntaxError(message, ("<source>", error.line, error.column, None)) from None
    if unknown := set(names) - outcome.names_found:
        raise ValueError(f"no function is named {min(unknown)!r}")
    for remark in outcome.remarks:
        warnings.warn(f"line {remark.line}: {remark.message}", UnconvertedWarning, stacklevel=2)
    return outcome.text


def convert_text(
    text: str, style: Style, functions: Collection[str] = (), max_depth: int | None = None
) -> Outcome:
    check_size(len(text))
    code = text.removeprefix(BOM)
    check_compiles(code)
    outcome = _Job(Document(code), style, functions, max_depth).run()
    outcome.text = BOM * text.startswith(BOM) + outcome.text
    outcome.remarks = sorted(set(outcome.remarks))
    return outcome


class _Attempt(NamedTuple):
    cycle: Cycle
    options: Options
    edits: list[Edit]
    left: list[Unsupported]


class _Job:
    """Cycles that nest or share a line take a round each, the inner ones first."""

    def __init__(
        self, document: Document, style: Style, functions: Collection[str], max_depth: int | None
    ):
        self.document = self.original = document
        self.functions = set(functions)
        self.outcome = Outcome(document.text)
        existing = existing_limit(document)
        self.defaults = Options(style, max_depth or existing or DEFAULT_MAX_DEPTH)
        self.block_limit = existing or self.defaults.max_depth
        self.decorated: dict[Place, Use] = {}

    def run(self) -> Outcome:
        for scope in self.document.module.scopes:
            self.outcome.names_found |= self.functions & _names(scope)
        dropped = self._drop_decorators()
        cycles, refusals = self._cycles()
        for refusal in refusals:
            owners = self._enclosing(refusal.node)
            if not self.functions or any(map(self._is_asked_for, owners)):
                self._report(refusal, owners[:1], "is not converted")
        pending = [cycle for cycle in cycles if self._is_chosen(cycle)]
        while pending:
            pending = self._round(pending)
        if self.outcome.converted:
            self.document = self.document.edited(provide_helpers(self.document, self.block_limit))
        if self.document is not self.original:
            self._check_result()
        self._report_lost_decorators(dropped)
        self.outcome.text = self.document.text
        return self.outcome

    def _cycles(self) -> tuple[list[Cycle], list[Unsupported]]:
        module, markers = self.document.module, self.document.markers
        skip: set[Scope] = set()
        for scope in module.scopes[1:]:
            if (
                scope.parent in skip
                or scope.name.startswith(PREFIX)
                or markers.is_ignored(scope.node)
                or (scope.kind == "function" and markers.is_converted(scope.node))
            ):
                skip.add(scope)
        return compilable_cycles(module, skip)

    def _place(self, scope: Scope) -> Place:
        return self.document.origin(scope.node)

    def _is_asked_for(self, scope: Scope) -> bool:
        return any(self.functions & _names(outer) for outer in _outwards(scope))

    def _is_chosen(self, cycle: Cycle) -> bool:
        return not self.functions or any(map(self._is_asked_for, cycle.members))

    def _round(self, pending: list[Cycle]) -> list[Cycle]:
        """Convert as many cycles as can be edited at once, and give the rest in the new text."""
        batch = _independent(self.document, pending)
        waiting = [cycle for cycle in pending if cycle not in batch]
        places = {self._place(member): member.name for cycle in waiting for member in cycle.members}
        tried = (self._attempt(cycle, self._options(cycle)) for cycle in batch)
        attempts = [attempt for attempt in tried if attempt]
        if attempts and self._compile_error(attempts):
            attempts = [kept for attempt in attempts if (kept := self._make_compile(attempt))]
        if not attempts:
            return waiting
        for attempt in attempts:
            self._record(attempt)
        self.document = self.document.edited(e for attempt in attempts for e in attempt.edits)
        return self._find_again(places) if waiting else []

    def _find_again(self, places: dict[Place, str]) -> list[Cycle]:
        cycles = [c for c in self._cycles()[0] if any(self._place(m) in places for m in c.members)]
        found = {self._place(member) for cycle in cycles for member in cycle.members}
        for place in places.keys() - found:
            message = f"`{places[place]}` is not converted: its cycle is entangled with another"
            self.outcome.remarks.append(Remark(*place, message, "move the nested function out"))
        return cycles

    def _options(self, cycle: Cycle) -> Options:
        places = (self._place(outer) for member in cycle.members for outer in _outwards(member))
        given = [self.decorated[place].options for place in places if place in self.decorated]
        limits = [options["max_depth"] for options in given if "max_depth" in options]
        limit = max(limits, default=self.defaults.max_depth)
        return replace(self.defaults, max_depth=limit, tail=any(o.get("tail") for o in given))

    def _attempt(self, cycle: Cycle, options: Options) -> _Attempt | None:
        try:
            conversion = convert_cycle(self.document.module, cycle, options)
        except Unsupported as refusal:
            if not options.tail:
                self._report(refusal, cycle.members, "is not converted")
                return None
            attempt = self._attempt(cycle, replace(options, tail=False))
            if attempt:
                self._report(refusal, cycle.members, "is converted without tail=True")
            return attempt
        is_shared = options.max_depth == self.block_limit
        spellings = {} if is_shared else {LIMIT: constant(options.max_depth)}
        return _Attempt(
            cycle, options, splice(self.document, conversion, spellings), conversion.left
        )

    def _compile_error(self, attempts: list[_Attempt]) -> SourceError | None:
        try:
            check_compiles(self.document.edited(e for a in attempts for e in a.edits).text)
        except SourceError as error:
            return error
        return None

    def _make_compile(self, attempt: _Attempt) -> _Attempt | None:
        """A loop nests deeper than the user's code did, and may pass one of Python's limits."""
        error = self._compile_error([attempt])
        if error is None:
            return attempt
        if attempt.options.style != "generator":
            second = self._attempt(attempt.cycle, replace(attempt.options, style="generator"))
            return second and self._make_compile(second)
        reason = (
            f"Python cannot compile the result ({error.message.removeprefix('syntax error: ')})"
        )
        members = attempt.cycle.members
        refusal = Unsupported(members[0].node, reason, "move its innermost blocks to a function")
        self._report(refusal, members, "is not converted")
        return None

    def _record(self, attempt: _Attempt) -> None:
        members = attempt.cycle.members
        self.outcome.converted |= {self._place(member): member.qualname for member in members}
        for call in attempt.left:
            self._report(call, members, "still has a recursive call")

    def _report(self, refusal: Unsupported, members: list[Scope], verdict: str) -> None:
        has_place = hasattr(refusal.node, "lineno")
        owners = [scope for scope in self._enclosing(refusal.node) if scope in members] or members
        subject = f"`{owners[0].qualname}`" if owners else "a cycle"
        if len(members) > 1 and verdict == "is not converted":
            others = len(members) - 1
            subject += (
                f" (with {others} more {'function' if others == 1 else 'functions'} in its cycle)"
            )
        place = self.document.origin(refusal.node if has_place else members[0].node)
        message = f"{subject} {verdict}: {refusal.reason}"
        self.outcome.remarks.append(Remark(*place, message, refusal.remedy))

    def _enclosing(self, node: ast.AST) -> list[Scope]:
        """The functions around a node, innermost first."""
        if not hasattr(node, "lineno"):
            return []
        document, offset = self.document, self.document.start(node)
        return [
            scope
            for scope in reversed(document.module.functions)
            if document.outer_start(scope.node) <= offset < document.end(scope.node)
        ]

    def _drop_decorators(self) -> list[Use]:
        """Done first, so that the compiler sees what a second run would see."""
        uses = find_uses(self.document)
        self.decorated = {self._place(use.target): use for use in uses if use.target}
        if uses and self.functions:
            chosen = {
                m for cycle in self._cycles()[0] if self._is_chosen(cycle) for m in cycle.members
            }
            uses = [
                u for u in uses if u.target and (u.target in chosen or self._is_asked_for(u.target))
            ]
        for use in uses:
            for keyword in use.unreadable:
                message = f"@unrecurse's `{keyword.arg or '**'}` cannot be read, and is dropped"
                self._note(self.document.origin(keyword), message, "write its value as a literal")
        if uses:
            stripped = self.document.edited(edit for use in uses for edit in use.removal)
            self.document = drop_unused_imports(stripped)
        if uses and not self.functions:
            for statement, _ in our_imports(self.document):
                message = "the result still imports unrecurse"
                self._note(self.document.origin(statement), message, "remove its other uses")
        return uses

    def _report_lost_decorators(self, uses: list[Use]) -> None:
        """A decorator also guarded recursion that no loop replaces."""
        first, converted = self.original, self.outcome.converted
        left = sorted(remark[:2] for remark in self.outcome.remarks if remark.is_left)
        for use in uses:
            node = use.target.node if use.target else use.node
            start, end = first.origin(node), (getattr(node, "end_lineno", 0) + 1, 0)
            if any(start <= place < end for place in left):
                cause = "its recursion that is left"
            elif not any(start <= place < end for place in converted):
                cause = "any recursion through other code"
            else:
                continue
            name = f"`{use.target.qualname}`" if use.target else "a function"
            message = f"{name} loses @unrecurse, so the recursion limit applies to {cause}"
            self._note(
                first.origin(use.node), message, "name the others with --function to keep it"
            )

    def _note(self, place: Place, message: str, help: str) -> None:
        self.outcome.remarks.append(Remark(*place, message, help, is_left=False))

    def _check_result(self) -> None:
        try:
            check_compiles(self.document.text)
        except SourceError as error:
            raise SourceError(f"the converted text does not compile ({error.message})") from None


def _names(scope: Scope) -> set[str]:
    if scope.kind not in ("function", "class"):
        return set()
    return {scope.name, scope.qualname, scope.qualname.replace(".<locals>", "")}


def _outwards(scope: Scope) -> Iterator[Scope]:
    while scope.parent:
        yield scope
        scope = scope.parent


def _independent(document: Document, cycles: list[Cycle]) -> list[Cycle]:
    """Cycles that hold no other and share no line; at least one."""
    cycle_of = {member: index for index, cycle in enumerate(cycles) for member in cycle.members}
    holders = {
        cycle_of[outer]
        for member, index in cycle_of.items()
        for outer in _outwards(member)
        if cycle_of.get(outer, index) != index
    }
    taken: set[int] = set()
    batch = []
    for index, cycle in enumerate(cycles):
        if index not in holders and taken.isdisjoint(lines := set(_lines(document, cycle.members))):
            taken |= lines
            batch.append(cycle)
    return batch or cycles[:1]


def _lines(document: Document, members: Iterable[Scope]) -> Iterator[int]:
    for member in members:
        first, last = document.outer_start(member.node), document.end(member.node) - 1
        start = document.logical_line(document.line_at(first)).start
        yield from range(start, document.logical_line(document.line_at(last)).stop)
