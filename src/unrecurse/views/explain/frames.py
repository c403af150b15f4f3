"""A machine's kinds of frame in the user's terms."""

import ast
from dataclasses import dataclass
from string import digits

from unrecurse.analysis.calls import Site
from unrecurse.analysis.scopes import Scope
from unrecurse.compiler.pipeline import Pipeline
from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import Liveness
from unrecurse.ir.program import Procedure, rewrite
from unrecurse.passes.machine.cps import Continued
from unrecurse.rewrite.document import Document
from unrecurse.views.spans import Span, span_of

_WIDEST_EXCERPT = 40
_SPELLINGS = {"value": "{}", "field": "{}", "callee": "{}", "iterator": "iter({})"}


@dataclass(frozen=True)
class Saved:
    words: str  # the user's own: a variable, or an expression
    variable: str  # empty if the user gave the value no name
    span: Span  # of that expression


@dataclass(frozen=True)
class FrameKind:
    name: str
    line: int
    call: str
    span: Span  # of the call
    saves: list[Saved]  # read once the call has returned
    keeps: list[Saved]  # never read, but held so that no finaliser runs early


def excerpt(document: Document, node: ast.AST) -> str:
    text = " ".join(document.text[document.start(node) : document.end(node)].split())
    return text if len(text) <= _WIDEST_EXCERPT else text[: _WIDEST_EXCERPT - 3] + "..."


def as_written(scope: Scope, variable: str) -> str:
    """A variable's name without the number that kept it from a clash."""
    names = {*scope.free, *(name for s in (scope, *scope.children) for name in s.bindings)}
    stems = [name for name in names if variable.startswith(name)]
    numbered = [name for name in stems if not variable[len(name) :].strip(digits)]
    return max(numbered, key=len, default=variable.rstrip(digits))


def frame_numbers(continued: Continued) -> dict[str, int]:
    """Each continuation's place in the order that its call ends in the source, from 1."""

    def end(label: str) -> tuple[int, int]:
        call = vars(continued.continuations[label].call.at)
        return call["end_lineno"], call["end_col_offset"]

    return {label: n for n, label in enumerate(sorted(continued.continuations, key=end), 1)}


def frame_kinds(document: Document, pipeline: Pipeline) -> dict[str, FrameKind]:
    """By the label of the continuation."""
    procedures = pipeline.cps.program.procedures
    views = {name: _Variables(document, pipeline, p) for name, p in procedures.items()}
    kinds = {}
    for label, number in frame_numbers(pipeline.cps).items():
        frame = pipeline.machine.layout.frames[label]
        call, view = frame.continuation.call, views[frame.continuation.procedure.name]
        assert call.at
        read = view.live.after[call] | view.live.always[call]
        shown = [name for name in frame.saves if name not in view.bookkeeping]
        saves = [view.saved(name) for name in shown if name in read]
        keeps = [view.saved(name) for name in shown if name not in read]
        line, text = document.origin(call.at)[0], excerpt(document, call.at)
        kinds[label] = FrameKind(f"After{number}", line, text, span_of(call.at), saves, keeps)
    return kinds


def generator_kind(document: Document, site: Site) -> FrameKind:
    """Under the generator driver, a frame is the suspended caller with all of its variables."""
    names, line = site.caller.bindings, document.origin(site.node)[0]
    saves = [Saved(name, name, span_of(None)) for name in names]
    call = excerpt(document, site.node)
    return FrameKind(site.caller.name, line, call, span_of(site.node), saves, [])


class _Variables:
    """Tells one procedure's own variables from those that passes have added."""

    def __init__(self, document: Document, pipeline: Pipeline, procedure: Procedure):
        self.document = document
        self.scope = procedure.scope
        self.kept = pipeline.kept
        self.temporaries = pipeline.cps.program.names.temporaries
        self.bookkeeping = pipeline.cps.program.initial.keys() - pipeline.simple.initial.keys()
        self.origins: dict[str, ast.AST] = {}
        simple = pipeline.simple.procedures[procedure.name]
        for stmt in ir.walk(simple.body + procedure.body):
            if isinstance(stmt, ir.Let | ir.Call) and stmt.target:
                if self.kept in stmt.usage.reads:
                    self.bookkeeping.add(stmt.target.id)
                elif stmt.at and hasattr(stmt.at, "lineno"):
                    self.origins.setdefault(stmt.target.id, stmt.at)
        self.live = Liveness(rewrite(procedure.body, self._without_keeping))

    def _without_keeping(self, stmt: ir.Stmt) -> ir.Block | None:
        """Moving a value to the keep-alive list does not count as reading it."""
        match stmt:
            case ir.If(_, [ir.Do() as move], []) if self.kept in move.usage.reads:
                return []
        return None

    def saved(self, name: str) -> Saved:
        if name not in self.temporaries:
            return Saved(as_written(self.scope, name), as_written(self.scope, name), span_of(None))
        hint, origin = name.rstrip(digits), self.origins.get(name)
        if hint in _SPELLINGS and origin:
            words = _SPELLINGS[hint].format(excerpt(self.document, origin))
            return Saved(words, "", span_of(origin if hint == "value" else None))
        return Saved(name, "", span_of(None))
