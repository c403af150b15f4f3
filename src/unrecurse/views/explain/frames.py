"""What each call must keep while it waits, in the user's own words."""

import ast
from dataclasses import dataclass
from string import digits

from unrecurse.analysis.calls import Site
from unrecurse.analysis.scopes import Scope
from unrecurse.analysis.syntax import descendants
from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import held_before
from unrecurse.ir.program import Procedure, Program
from unrecurse.passes.facts.effects import invariants
from unrecurse.readable.evidence import minds_lifetimes
from unrecurse.rewrite.document import Document
from unrecurse.views.explain.cut import with_saves
from unrecurse.views.explain.tags import Tags, frame_name
from unrecurse.views.spans import NOWHERE, Span, span_of
from unrecurse.views.text import clipped

_WIDEST_EXCERPT = 40


@dataclass(frozen=True)
class Saved:
    words: str  # a variable, an expression, or a phrase such as "the rest of xs"
    variable: str = ""  # if it is one of the user's
    span: Span = NOWHERE  # if it is the value of an expression


@dataclass(frozen=True)
class FrameKind:
    name: str
    line: int
    call: str
    saves: list[Saved]  # read once the call has returned
    keeps: list[str]  # never read, but held so that no finaliser runs early


def excerpt(document: Document, node: ast.AST) -> str:
    text = document.text[document.start(node) : document.end(node)]
    return clipped(" ".join(text.split()), _WIDEST_EXCERPT)


def frame_kinds(document: Document, program: Program, tags: Tags) -> dict[Span, FrameKind]:
    """By the span of the call, in the order in which the calls are made."""
    program = with_saves(program.fork(), invariants(program))
    kinds = {}
    for procedure in program.procedures.values():
        words = _Words(document, program, procedure)
        finalised = may_be_finalised(document, program, procedure)
        for call in ir.walk(procedure.body):
            if isinstance(call, ir.Call) and not call.tail and call.at:
                span = span_of(call.at)
                saves = list(dict.fromkeys(words.saved(name, span) for name in call.saves))
                keeps = [name for name in finalised[call] if name not in call.saves]
                name = frame_name(tags.get(span, call.callee))
                kinds[span] = FrameKind(
                    name, span.start[0], excerpt(document, call.at), saves, keeps
                )
    return dict(sorted(kinds.items(), key=lambda pair: pair[0].end))


def generator_kind(document: Document, site: Site, tags: Tags) -> FrameKind:
    """In the driver, a frame is the paused caller with all of its variables."""
    saves, span = [Saved(name, name) for name in site.caller.bindings], span_of(site.node)
    return FrameKind(frame_name(tags[span]), span.start[0], excerpt(document, site.node), saves, [])


def may_be_finalised(
    document: Document, program: Program, procedure: Procedure
) -> dict[ir.Call, dict[str, int]]:
    """For each call, the variables whose objects must outlast it, each with the line that made it.

    Only a file that shows a finaliser, a weak reference or an open file has any.
    """
    module, scope = document.module, procedure.scope
    made: dict[str, int] = {}
    for stmt in ir.walk(procedure.body) if minds_lifetimes(module, scope) else ():
        calls = [n for n in stmt.parts if isinstance(n, ast.Call) and hasattr(n, "lineno")]
        origins = {module.origin(call.func, scope) or "" for call in calls} - {"builtins.open"}
        is_made = len(origins) < len(calls) or not all(o.startswith("builtins.") for o in origins)
        if is_made and not isinstance(stmt, ir.Call):
            for name in sorted(stmt.usage.touches.intersection(procedure.variables)):
                made.setdefault(name, calls[0].lineno)
    held = held_before(procedure)
    return {
        call: {
            program.names.spelling(name): line
            for name, line in made.items()
            if name in held.get(call, ()) and name not in (getattr(a, "id", "") for a in call.args)
        }
        for call in ir.walk(procedure.body)
        if isinstance(call, ir.Call)
    }


class _Words:
    """Says what one procedure's variables, and the temporaries that lowering added, stand for."""

    def __init__(self, document: Document, program: Program, procedure: Procedure):
        self._document = document
        self._names = program.names
        self._scope = procedure.scope
        statements = list(ir.walk(procedure.body))
        loops = (stmt for stmt in statements if isinstance(stmt, ir.For) and stmt.resumable)
        self._iterators = {name for loop in loops for name in loop.usage.reads}
        self._origins: dict[str, list[Span]] = {}
        for stmt in statements:
            if isinstance(stmt, ir.Let | ir.Call) and stmt.target and hasattr(stmt.at, "lineno"):
                self._origins.setdefault(stmt.target.id, []).append(span_of(stmt.at))

    def saved(self, name: str, call: Span) -> Saved:
        if name not in self._names.temporaries:
            written = _as_written(self._scope, self._names.spelling(name))
            return Saved(written, written)
        source = self._expression(self._origins.get(name, []))
        if source and name in self._iterators:
            return Saved(f"the rest of {excerpt(self._document, source)}")
        if not source or span_of(source).holds(call):  # it is still being worked out
            return Saved(f"the {name.rstrip(digits)} so far")
        text = excerpt(self._document, source)
        return Saved(text, text if isinstance(source, ast.Name) else "", span_of(source))

    def _expression(self, parts: list[Span]) -> ast.expr | None:
        """The smallest that holds all of the parts, as `a if c else b` holds both of its arms."""
        nodes = (node for node in descendants(self._scope.node) if isinstance(node, ast.expr))
        holding = [node for node in nodes if parts and all(map(span_of(node).holds, parts))]
        return holding[-1] if holding else None


def _as_written(scope: Scope, variable: str) -> str:
    """A variable's name without the number that kept it from a clash."""
    names = {*scope.free, *(name for s in (scope, *scope.children) for name in s.bindings)}
    stems = [name for name in names if variable.startswith(name)]
    numbered = [name for name in stems if not variable[len(name) :].strip(digits)]
    return max(numbered, key=len, default=variable.rstrip(digits))
