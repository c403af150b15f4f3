"""What becomes of each call of a cycle, and the stack that follows from it."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from unrecurse.analysis.calls import Cycle, Site
from unrecurse.analysis.decorators import wrappers
from unrecurse.analysis.off_limits import Left
from unrecurse.analysis.scopes import Scope, enclosing
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.attach.decorator.machine_code_build import llvm_of
from unrecurse.compiler.strategy import AsWritten, InDriver, InMachine, choose_strategy
from unrecurse.compiler.variants import Variants
from unrecurse.ir.program import Program
from unrecurse.legality.introspection import reads_own_frame
from unrecurse.legality.placement import Placement
from unrecurse.lower.plan import Plan, Trust
from unrecurse.passes.machine.tail_calls import mark_tail_calls, stacked_calls
from unrecurse.rewrite.document import Document
from unrecurse.rewrite.selection import off_limits
from unrecurse.runtime import options
from unrecurse.views.explain.derivation import FOR_READING, Derivation, Subject, guard_of
from unrecurse.views.explain.frames import (
    FrameKind,
    excerpt,
    frame_kinds,
    generator_kind,
    may_be_finalised,
)
from unrecurse.views.explain.plain import Plain
from unrecurse.views.spans import Span, span_of

Kind = Literal["tail", "accumulated", "stacked", "guarded", "segments"]
Stack = Literal["none", "counter", "values", "tagged", "generators", "native"]
PYTHONS_OWN: Stack = "native"  # nothing is compiled; the JSON has always spelled it so


@dataclass(frozen=True)
class CallSummary:
    line: int
    column: int
    call: str
    span: Span
    kind: Kind
    reason: str
    frame: FrameKind | None = None  # the one that it pushes
    holds: list[str] = field(default_factory=list)  # variables that block a tail call


@dataclass
class MachineSummary:
    calls: list[CallSummary]
    stack: Stack
    keep_alive: bool = False  # whether the exact machine's tail calls leave objects in a list

    @property
    def frames(self) -> list[FrameKind]:
        calls = sorted(self.calls, key=lambda call: call.span.end)
        return [call.frame for call in calls if call.frame]


@dataclass
class CycleSummary:
    functions: list[str]
    line: int
    general: MachineSummary
    derivation: Derivation | None = None  # none if nothing of it is compiled
    guard: str = ""  # empty if the faster variant always applies
    special: MachineSummary | None = None
    notes: list[str] = field(default_factory=list)


def summarise(subject: Subject) -> list[CycleSummary]:
    document, compiled = subject.document, subject.compiled_cycles
    summaries = [summary_of(subject, cycle) for cycle in compiled]
    owners = {m: s for cycle, s in zip(compiled, summaries, strict=True) for m in cycle.members}
    taken = {site.node for cycle in compiled for site in cycle.sites}
    left = off_limits(document.module, document.markers)
    for cycle in subject.all_cycles:
        sites = [site for site in cycle.sites if site.node not in taken]
        if others := [member for member in cycle.members if member not in owners]:
            summaries.append(_new_summary(others, MachineSummary([], PYTHONS_OWN)))
            owners.update(dict.fromkeys(others, summaries[-1]))
            summaries[-1].notes += _machine_code_notes(subject, cycle)
        for site, reason in _left_as_written(document, cycle, sites, left):
            owners[site.caller].general.calls.append(_ordinary(document, site.node, reason))
    for summary in summaries:
        summary.general.calls.sort(key=lambda call: (call.line, call.column))
    return sorted(summaries, key=lambda summary: summary.line)


def summary_of(subject: Subject, cycle: Cycle) -> CycleSummary:
    document, derived = subject.document, subject.derive(cycle)
    machine = derived.machine
    if isinstance(derived.strategy, AsWritten):
        calls = [_ordinary(document, s.node, derived.strategy.why.reason) for s in cycle.sites]
        summary = _new_summary(cycle.members, MachineSummary(calls, PYTHONS_OWN))
        summary.notes += _machine_code_notes(subject, cycle)
        return summary
    if isinstance(machine, Unsupported):
        summary = _new_summary(cycle.members, _in_driver(document, derived, machine))
    else:
        summary = _new_summary(cycle.members, _in_machine(document, derived, machine))
        assert isinstance(derived.strategy, InMachine)
        fast = derived.strategy.variants
        summary.general.keep_alive = bool(fast.general.owned)
        summary.guard = guard_of(fast) if fast.special else ""
        summary.special = _faster(summary.general, fast)
    summary.derivation = derived
    summary.notes += _machine_code_notes(subject, cycle)
    summary.notes += _on_the_decorator(derived)
    return summary


def _on_the_decorator(derived: Derivation) -> Iterator[str]:
    """A note for each way in which the decorator differs from `convert --style fast`."""
    module, cycle = derived.module, derived.cycle
    plan = Plan(module, cycle, Trust.NOTHING)
    if any(plan.is_cached(m) and not plan.has_plain_cache(m) for m in cycle.members):
        yield "@unrecurse leaves it as written, since its cache is bounded or typed"
    elif any(enclosing(member).kind != "module" for member in cycle.members):
        match choose_strategy(module, cycle, replace(FOR_READING, style="fast", has_runtime=True)):
            case AsWritten(why):
                yield f"@unrecurse leaves it as written, since {why.reason}"
            case InDriver(why=Unsupported() as why) if isinstance(derived.strategy, InMachine):
                yield f"@unrecurse uses paused generators instead, since {why.reason}"


def _machine_code_notes(subject: Subject, cycle: Cycle) -> list[str]:
    if not options.jit and not subject.asks_for_jit(cycle):
        return []
    try:
        llvm_of(subject.document.text, cycle.members)
    except Unsupported as refusal:
        line = span_of(refusal.node).start[0]
        return [f"jit=True leaves it to bytecode: {refusal.reason} (line {line})"]
    return ["jit=True compiles it to machine code; see --stage llvm"]


def _new_summary(members: list[Scope], general: MachineSummary) -> CycleSummary:
    line = span_of(members[0].node).start[0]
    return CycleSummary([member.qualname for member in members], line, general)


def _call(document: Document, node: ast.AST, kind: Kind, reason: str) -> CallSummary:
    return CallSummary(*document.origin(node), excerpt(document, node), span_of(node), kind, reason)


def _ordinary(document: Document, node: ast.AST, reason: str) -> CallSummary:
    return _call(document, node, "segments", f"stays an ordinary call: {reason}")


def _stack_of(calls: list[CallSummary]) -> Stack:
    frames = [call.frame for call in calls if call.frame]
    if len(frames) == 1:
        return "values" if frames[0].saves or frames[0].keeps else "counter"
    return "tagged" if frames else "none"


def _in_machine(document: Document, derived: Derivation, machine: Variants) -> MachineSummary:
    """Read from the textbook form where there is one, so that it agrees with the steps shown."""
    plain, general = derived.plain, machine.general
    if isinstance(plain, Plain) and not plain.by_hand:
        program = plain.program
    else:
        program = mark_tail_calls(general.flat)
    verdicts = _verdicts(document, derived, program)
    checked = {span_of(r.at) for r in general.simple.remarks if r.kind == "guarded"}
    calls = []
    for site in derived.cycle.sites:
        span = span_of(site.node)
        if all(wrappers(document.module, target.function) for target in site.targets):
            call = _ordinary(document, site.node, "it passes through a decorator")
        elif span not in verdicts:
            call = _ordinary(
                document, site.node, "it is never reached, or its arguments do not fit"
            )
        elif span in checked:
            reason = f"{verdicts[span].reason}; the loop checks which function it reaches"
            call = replace(verdicts[span], kind="guarded", reason=reason)
        else:
            call = verdicts[span]
        calls.append(call)
    return MachineSummary(calls, _stack_of(calls))


def _verdicts(document: Document, derived: Derivation, program: Program) -> dict[Span, CallSummary]:
    found, frames = {}, frame_kinds(document, program, derived.tags)
    for procedure in program.procedures.values():
        for call, held in may_be_finalised(document, program, procedure).items():
            if call.tail and call.at:
                verdict = _tail_verdict(document, call.at, {} if derived.target.tail else held)
                found[verdict.span] = verdict
    for call, reason in stacked_calls(program):
        assert call.at
        verdict = _call(document, call.at, "stacked", f"not a tail call: {reason}")
        found[verdict.span] = replace(verdict, frame=frames[verdict.span])
    return found


def _tail_verdict(document: Document, node: ast.AST, held: dict[str, int]) -> CallSummary:
    if not held:
        return _call(document, node, "tail", "a tail call: nothing is left to do after it")
    places = " and ".join(f"`{name}` from line {line}" for name, line in held.items())
    reason = f"not a tail call: {places} may have a finaliser; `del {', '.join(held)}` first"
    return replace(_call(document, node, "stacked", reason), holds=list(held))


def _faster(general: MachineSummary, machine: Variants) -> MachineSummary | None:
    """The variant that usually runs, if it differs: a running sum may replace a frame there."""
    remarks = machine.usual.simple.remarks
    reasons = {span_of(r.at): r.reason for r in remarks if r.kind == "accumulated"}
    if not reasons and not machine.special:
        return None
    calls = [
        replace(
            call, kind="accumulated", reason=f"needs no frame: {reasons[call.span]}", frame=None
        )
        if call.span in reasons
        else call
        for call in general.calls
    ]
    return MachineSummary(calls, _stack_of(calls), bool(machine.usual.owned))


def _in_driver(document: Document, derived: Derivation, refusal: Unsupported) -> MachineSummary:
    place = f" (line {line})" if (line := span_of(refusal.node).start[0]) else ""
    reason = f"its caller waits as a paused generator, since {refusal.reason}{place}"
    calls = [
        replace(
            _call(document, site.node, "stacked", reason),
            frame=generator_kind(document, site, derived.tags),
        )
        for site in derived.cycle.sites
    ]
    return MachineSummary(calls, "generators")


def _left_as_written(
    document: Document, cycle: Cycle, sites: list[Site], left: Left
) -> Iterator[tuple[Site, str]]:
    module, resolved = document.module, {site.node for site in cycle.sites}
    by_caller: defaultdict[Scope, list[Site]] = defaultdict(list)
    for site in sites:
        by_caller[site.caller].append(site)
    for caller, own in by_caller.items():
        placement = Placement(module, caller)
        refusal = left.get(caller) or reads_own_frame(module, caller, resolved)
        for site in own:
            reason = refusal.reason if refusal else placement.obstacle(site)
            yield site, reason or "the rest of its cycle is left as written"
