"""Compiles the cycle of a live function from its file's text. Only a cold cache imports this."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import CodeType, FunctionType

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.decorators import DECORATOR, cache_decorator, decorators
from unrecurse.analysis.off_limits import reserved_name
from unrecurse.analysis.scopes import Scope, definition, enclosing, inwards
from unrecurse.analysis.syntax import parameters, type_parameters
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.attach.checks.instrument import Instrumenter
from unrecurse.attach.decorator.blueprint import Blueprint, Member
from unrecurse.attach.decorator.fingerprint import fingerprint, first_line
from unrecurse.attach.decorator.source_file import SourceFile, locate
from unrecurse.compiler.decorate import Decoration, Unit, cycle_of
from unrecurse.compiler.front import needs_no_check
from unrecurse.compiler.strategy import AsWritten, InMachine, choose_strategy
from unrecurse.compiler.target import Target
from unrecurse.compiler.walkers import is_walker
from unrecurse.legality.introspection import reads_own_frame
from unrecurse.lower.plan import Plan, Trust
from unrecurse.runtime.stack_depth import room_left

_AMPLE_ROOM = 500  # frames
# `@unrecurse` makes these anew around its own function.
_REMADE = ("builtins.classmethod", "builtins.property", "builtins.staticmethod")
# A function that uses one of these may look at its caller, and must not find a wrapper there.
_LOOKS_AT_FRAMES = frozenset(("_getframe", "_getframemodulename", "currentframe", "f_back", "warn"))


@dataclass
class Job:
    """The compilation that one function needs. The other members of its cycle need the same."""

    file: SourceFile
    member: Scope
    cycle: Cycle | None
    target: Target
    is_watching: bool  # a debugger or a coverage tool

    @property
    def members(self) -> list[Scope]:
        return self.cycle.members if self.cycle else [self.member]

    @property
    def number(self) -> int:
        return self.members.index(self.member)

    @property
    def first_line(self) -> int:
        return first_line(self.cycle or Cycle(self.members, []))

    def fingerprint(self) -> bytes:
        fronts = [member in self._codes for member in self.members]
        options = repr(
            (
                self.target,
                self.is_watching,
                fronts,
                self._needs_no_check,
                self._is_walker,
                self._is_stage,
            )
        )
        return fingerprint(self.file, self.cycle or Cycle(self.members, []), options)

    def run(self) -> Blueprint:
        """Under `tail`, raises ValueError for a call that cannot be a jump."""
        try:
            plan, unit = self._compiled()
        except Unsupported as refusal:
            raise _not_a_tail_call(self.file, self.member, refusal) from None
        members = [self._described(member, unit) for member in self.members]
        symbols = plan.symbols.items() if plan and unit.machine else ()
        return Blueprint(
            members=members,
            machine=unit.machine,
            symbols=tuple(
                (name, role, self.members.index(owner), variable)
                for name, (role, owner, variable) in symbols
                if unit.machine and name in unit.machine.co_freevars
            ),
            on_ints=unit.on_ints,
            unchecked=tuple(map(self.members.index, unit.unchecked)),
            max_depth=self.target.max_depth,
            starts_plain=self.target.starts_with_plain_calls,
            starts_compiled=unit.starts_compiled,
            stays_as_written=unit.stays_as_written,
            needs_wrapper=not self._needs_no_check and (not unit.fronts or self._needs_wrapper()),
        )

    @cached_property
    def _codes(self) -> dict[Scope, CodeType]:
        """The members that get a front: those that can be decorated, with their code."""
        nested = {inner for member in self.members for inner in inwards(member)[1:]}
        wanted = (
            m
            for m in self.members
            if m is self.member or (m not in nested and m.kind == "function")
        )
        return {member: code for member in wanted if (code := self.file.code_of(member))}

    def _decoration(self) -> Decoration:
        return Decoration(self.file.module, self._codes, self.target, self.is_watching)

    def _compiled(self) -> tuple[Plan | None, Unit]:
        """The first way that Python can compile. With none, the function gets a wrapper."""
        for plan, attempt in (*self._attempts(), (None, self._on_segments)):
            try:
                return plan, attempt()
            except Unsupported:
                if self.target.tail:
                    raise
            except SyntaxError:
                pass  # the loops nest deeper than Python allows
            except RecursionError:
                _blame_the_source()
        return None, Unit()

    def _attempts(self) -> list[tuple[Plan, Callable[[], Unit]]]:
        if not self.cycle:
            return []
        module, cycle = self.file.module, self.cycle
        try:
            strategy = choose_strategy(module, cycle, self.target, self._codes)
        except RecursionError:
            _blame_the_source()
            return []
        if isinstance(strategy, AsWritten):
            return []
        plan = Plan(module, cycle, Trust.NOTHING)
        attempts = []
        if isinstance(strategy, InMachine):
            variants = strategy.variants
            attempts.append((variants.plan, lambda: self._decoration().in_machine(variants)))
        if not any(map(plan.is_cached, cycle.members)):  # the driver cannot step through a cache
            attempts.append((plan, lambda: self._decoration().in_driver(plan)))
        # The driver keeps the body as written at every depth, which is what a debugger wants.
        return attempts[::-1] if self.is_watching and len(cycle.members) == 1 else attempts

    def _on_segments(self) -> Unit:
        if self._needs_no_check or self._has_reserved_name():
            return Unit()
        if self._is_walker:
            return self._decoration().as_walker()
        if self._is_stage:
            return self._decoration().as_stage()
        if not self._needs_wrapper():
            return self._decoration().on_segments(is_checked=True)
        has_closures = self.file.closures_to_check(self.member)
        return self._decoration().on_segments(is_checked=False) if has_closures else Unit()

    @property
    def _needs_no_check(self) -> bool:
        suspends = self.member.is_generator or self.member.is_async
        return not self.cycle and not suspends and needs_no_check(self.file.module, self.member)

    @cached_property
    def _is_walker(self) -> bool:
        has_other_way = self.cycle or self.target.max_depth  # only a wrapper counts a pipeline
        return not has_other_way and is_walker(self.member, self.file.all_cycles)

    @property
    def _checks_steps(self) -> bool:
        """A chain of generators may be made on a shallow stack, so each step needs a check."""
        member = self.member
        suspends = (member.is_generator or member.is_async) and not (self.cycle or self._is_walker)
        return suspends and _LOOKS_AT_FRAMES.isdisjoint(self._codes[member].co_names)

    @cached_property
    def _is_stage(self) -> bool:
        """Whether its front can make those checks, which it then spares the first few stages."""
        member = self.member
        if member.is_async or member.kind != "function" or not self._checks_steps:
            return False
        shows_variables = self.is_watching or reads_own_frame(self.file.module, member, ())
        return not shows_variables and not self.target.max_depth

    def _needs_wrapper(self) -> bool:
        return self._checks_steps and not self._is_stage

    def _has_reserved_name(self) -> bool:
        return any(map(reserved_name, inwards(self.member)))

    def _described(self, member: Scope, unit: Unit) -> Member:
        module, given = self.file.module, definition(member).args
        origins = [origin for _, origin in decorators(module, member)]
        keywords = zip(given.kwonlyargs, given.kw_defaults, strict=True)
        is_made_by_the_machine = member not in self._codes and enclosing(member) in self.members
        return Member(
            written=None if is_made_by_the_machine else self.file.code_of(member),
            path=_path(member),
            front=self._with_checked_closures(member, unit.fronts.get(member)),
            rest=self._with_checked_closures(member, unit.rests.get(member)),
            steps=self._with_checked_closures(member, unit.steps.get(member)),
            defaults=(len(given.defaults), tuple(member.mangle(p.arg) for p, d in keywords if d)),
            is_annotated=_is_annotated(member),
            is_cached=cache_decorator(module, member) is not None,
            is_innermost=[each for each in origins if each not in _REMADE][-1:] == [DECORATOR],
            has_other_decorators=DECORATOR in origins[:-1],
        )

    def _with_checked_closures(self, member: Scope, maker: CodeType | None) -> CodeType | None:
        """The continuations and helpers that plain code makes run as written, on segments."""
        closures = self.file.closures_to_check(member)
        if not maker or not closures:
            return maker
        try:
            tool = Instrumenter(self.file.text, self.file.filename)
        except SyntaxError:
            return maker  # a notebook's cell that awaits at its top level
        return tool.with_checks_inside(maker, closures, self.target.max_depth)


def job_for(
    text: bytes | str,
    function: FunctionType,
    code: CodeType,
    max_depth: int | None,
    tail: bool,
    is_watching: bool,
) -> Job | None:
    """None if `text` is not the source of `code`, which is the function's code as written."""
    try:
        found = locate(text, code, function.__globals__)
    except RecursionError:
        _blame_the_source()
        return None
    if found is None:
        return None
    file, member = found
    target = Target("fast", max_depth, tail, has_runtime=True)
    cycles, refusals = file.cycles
    for refusal in refusals if target.tail else ():
        if refusal.node is member.node or refusal.node in member.nodes:
            raise _not_a_tail_call(file, member, refusal)
    cycle = cycle_of(file.module, cycles, member) if member.kind == "function" else None
    is_watching = is_watching and not target.tail and target.shallow is None
    return Job(file, member, cycle, target, is_watching)


def _blame_the_source() -> None:
    """Pass the current RecursionError on, unless another try could do no better."""
    if room_left(sys.getrecursionlimit()) < _AMPLE_ROOM:
        raise


def _not_a_tail_call(file: SourceFile, member: Scope, refusal: Unsupported) -> ValueError:
    place = f"{file.filename}:{getattr(refusal.node, 'lineno', 0)}"
    return ValueError(f"{place}: `{member.name}` has tail=True, but {refusal.reason}")


def _is_annotated(member: Scope) -> bool:
    node = definition(member)
    notes = [getattr(node, "returns", None), *(each.annotation for each in parameters(node.args))]
    return any([*notes, *type_parameters(node)])


def _path(member: Scope) -> tuple[bool, tuple[str, ...]]:
    """Whether the member is reached from the globals, and by which names."""
    names, scope, home = [], member, enclosing(member)
    while scope is not home and scope.parent:
        if scope.kind != "type_parameters":
            names.append(scope.parent.mangle(scope.name))
        scope = scope.parent
    return home.kind == "module", tuple(reversed(names))
