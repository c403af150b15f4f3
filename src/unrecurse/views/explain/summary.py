"""What the compiler decided for each call of a cycle, and the stack that follows from it."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from unrecurse.analysis.calls import Cycle, Site
from unrecurse.analysis.decorators import wrappers
from unrecurse.analysis.off_limits import Left
from unrecurse.analysis.scopes import Scope
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.pipeline import Pipeline
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure
from unrecurse.legality.introspection import reads_own_frame
from unrecurse.legality.placement import Placement
from unrecurse.passes.facts.effects import builtin_called
from unrecurse.passes.machine.tail_calls import stacked_calls
from unrecurse.rewrite.document import Document
from unrecurse.rewrite.selection import off_limits
from unrecurse.views.explain.derivation import Derivation, Subject
from unrecurse.views.explain.frames import (
    FrameKind,
    as_written,
    excerpt,
    frame_kinds,
    generator_kind,
)
from unrecurse.views.spans import Span, span_of

Verdict = tuple[str, str]  # a kind and a reason


@dataclass
class CallSummary:
    line: int
    column: int
    call: str
    kind: str  # tail, accumulated, stacked, guarded or segments
    reason: str
    span: Span
    frame: FrameKind | None = None  # the one that it pushes
    holds: list[str] = field(default_factory=list)  # with no frame: what may have a finaliser
    jump: Literal["tail", "accumulated"] | None = None


@dataclass
class FrameSummary:
    name: str
    line: int
    call: str
    saves: list[str]
    keeps: list[str]


@dataclass
class MachineSummary:
    calls: list[CallSummary]
    frames: list[FrameSummary]
    stack: str  # none, counter, values, tagged, generators or native
    keep_alive: bool = False  # whether tail calls leave values in a list


@dataclass
class CycleSummary:
    functions: list[str]
    line: int
    general: MachineSummary
    guard: str = ""
    special: MachineSummary | None = None


def summarise(subject: Subject) -> list[CycleSummary]:
    document, compiled = subject.document, subject.compiled_cycles()
    summaries = [_summary(subject, cycle) for cycle in compiled]
    owners = {m: s for cycle, s in zip(compiled, summaries, strict=True) for m in cycle.members}
    taken = {site.node for cycle in compiled for site in cycle.sites}
    left = off_limits(document.module, document.markers)
    for cycle in subject.all_cycles():
        sites = [site for site in cycle.sites if site.node not in taken]
        if others := [member for member in cycle.members if member not in owners]:
            summaries.append(_new_summary(others, MachineSummary([], [], "native")))
            owners.update(dict.fromkeys(others, summaries[-1]))
        for site, reason in _left_to_segments(document, cycle, sites, left):
            owners[site.caller].general.calls.append(_call(document, site.node, "segments", reason))
    for summary in summaries:
        summary.general.calls.sort(key=lambda call: (call.line, call.column))
    return sorted(summaries, key=lambda summary: summary.line)


def general_machine(subject: Subject, cycle: Cycle) -> MachineSummary:
    return _summary(subject, cycle).general


def _new_summary(members: list[Scope], general: MachineSummary) -> CycleSummary:
    line = vars(members[0].node)["lineno"]
    return CycleSummary([member.qualname for member in members], line, general)


def _summary(subject: Subject, cycle: Cycle) -> CycleSummary:
    document, derived = subject.document, subject.derive(cycle)
    if isinstance(derived, Unsupported):
        return _new_summary(cycle.members, _driven(document, cycle, derived))
    summary = _new_summary(cycle.members, _machine(document, derived, derived.general))
    if derived.special:
        summary.guard = derived.guard()
        summary.special = _machine(document, derived, derived.special)
    return summary


def _call(document: Document, node: ast.AST, kind: str, reason: str) -> CallSummary:
    return CallSummary(*document.origin(node), excerpt(document, node), kind, reason, span_of(node))


def _frame(kind: FrameKind) -> FrameSummary:
    saves, keeps = [s.words for s in kind.saves], [s.words for s in kind.keeps]
    return FrameSummary(kind.name, kind.line, kind.call, saves, keeps)


def _machine(document: Document, derived: Derivation, pipeline: Pipeline) -> MachineSummary:
    verdicts = dict(_verdicts(pipeline))
    checked = {span_of(r.at) for r in pipeline.simple.remarks if r.kind == "guarded"}
    calls, kinds = [], frame_kinds(document, pipeline).values()
    for site in derived.plan.sites:
        span = span_of(site.node)
        kind, reason = verdicts.get(span, ("segments", "it is never reached, or it cannot bind"))
        if all(wrappers(document.module, target.function) for target in site.targets):
            kind, reason = "segments", "it passes through a decorator, unless that gives it back"
        elif span in checked and span in verdicts and not pipeline.assumed.bindings:
            reason = f"{kind} if the callee proves to be in the cycle; {reason}"
            kind = "guarded"
        calls.append(call := _call(document, site.node, kind, reason))
        if kind != "segments":
            call.frame = next((each for each in kinds if each.span == span), None)
            verdict, reason = verdicts[span]
            call.jump = "accumulated" if verdict == "accumulated" else "tail"
            if verdict == "stacked" and "`del " in reason:
                call.holds = reason.split("`del ")[1].split("`")[0].split(", ")
    frames = [*map(_frame, kinds)]
    layout = pipeline.machine.layout
    stack: str = layout.shape
    if stack not in ("none", "counter"):
        stack = "tagged" if layout.tagged else "values"
    return MachineSummary(calls, frames, stack, bool(pipeline.owned))


def _verdicts(pipeline: Pipeline) -> Iterator[tuple[Span, Verdict]]:
    """Of two verdicts on one call, the later holds."""
    program = pipeline.simple
    for procedure in program.procedures.values():
        for stmt in ir.walk(procedure.body):
            if isinstance(stmt, ir.Call) and stmt.tail:
                yield span_of(stmt.at), _tail_verdict(pipeline, procedure, stmt)
    for call, reason in stacked_calls(program):
        yield span_of(call.at), ("stacked", f"not a tail call: {reason}")
    for remark in program.remarks:
        if remark.kind != "guarded":
            yield span_of(remark.at), (remark.kind, remark.reason)


def _tail_verdict(pipeline: Pipeline, procedure: Procedure, call: ir.Call) -> Verdict:
    owned = sorted(pipeline.owned.get(call, []))
    passed = {value.id for value in call.args if isinstance(value, ast.Name)}
    made = _made_by_other_code(pipeline, procedure)
    held = {as_written(procedure.scope, n): made[n] for n in owned if n in made.keys() - passed}
    if held:
        places = " and ".join(f"`{name}` from line {line}" for name, line in held.items())
        remedy = f"`del {', '.join(held)}` first"
        return "stacked", f"not a tail call: {places} may have a finaliser; {remedy}"
    reason = "nothing is left to do after it"
    if owned:
        listing = ", ".join(f"`{as_written(procedure.scope, name)}`" for name in owned)
        reason += f"; any object in {listing} is kept alive"
    return "tail", reason


def _made_by_other_code(pipeline: Pipeline, procedure: Procedure) -> dict[str, int]:
    """The variables that get their value from code outside the cycle, each with its line."""
    lines: dict[str, int] = {}
    for stmt in ir.walk(procedure.body):
        if stmt.usage.touches and hasattr(stmt.at, "lineno") and not isinstance(stmt, ir.Call):
            calls = (n for n in stmt.parts if isinstance(n, ast.Call) and hasattr(n, "lineno"))
            if any(builtin_called(pipeline.simple, call) in (None, "open") for call in calls):
                for name in stmt.usage.touches:
                    lines.setdefault(name, vars(stmt.at)["lineno"])
    return lines


def _driven(document: Document, cycle: Cycle, refusal: Unsupported) -> MachineSummary:
    """Each pending call is a suspended generator, which holds all of its variables."""
    place = f" (line {vars(refusal.node)['lineno']})" if hasattr(refusal.node, "lineno") else ""
    reason = f"the generator driver runs this cycle: {refusal.reason}{place}"
    calls = [_call(document, site.node, "stacked", reason) for site in cycle.sites]
    for call, site in zip(calls, cycle.sites, strict=True):
        call.frame = generator_kind(document, site)
    frames = [_frame(call.frame) for call in calls if call.frame]
    return MachineSummary(calls, frames, "generators")


def _left_to_segments(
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
            yield site, reason or "its way back leads through code that is left as written"
