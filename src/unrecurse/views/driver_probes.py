"""Probes for a cycle that the generator driver runs, where a frame is a suspended generator."""

import ast

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.scopes import Scope, position
from unrecurse.analysis.syntax import descendants, docstring, own_nodes
from unrecurse.compiler.result import Conversion
from unrecurse.ir.syntax import Hole, call, changed, copy, expression, load, store
from unrecurse.rewrite.document import Document
from unrecurse.runtime.portable import PREFIX
from unrecurse.views.frames import generator_kind
from unrecurse.views.probes import RECORDER, callee_of
from unrecurse.views.recording import CallSite, Recorder

_RUN = "__unrecurse_run__"


def add_probes(document: Document, cycle: Cycle, driven: Conversion, recorder: Recorder) -> None:
    """Changes the conversion's own syntax. A lambda has no room for probes."""
    members = {position(member.node): member for member in cycle.members}
    for root in driven.replacements.values():
        for node in reversed(list(descendants(root))):
            is_def = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
            if is_def and (member := members.get(position(node))):
                vars(node)["body"] = _Member(document, cycle, member, recorder).body(node)


def _is_request(node: ast.AST) -> bool:
    """Whether this suspends for the driver, and not for the user."""
    match node:
        case ast.Yield(value) | ast.YieldFrom(value) | ast.Await(value):
            while isinstance(value, ast.Call):
                value = value.func
            return isinstance(value, ast.Name) and value.id.startswith(PREFIX)
    return False


class _Member:
    def __init__(self, document: Document, cycle: Cycle, member: Scope, recorder: Recorder):
        self.document = document
        self.sites = [site for site in cycle.sites if site.caller is member]
        self.member = member
        self.recorder = recorder

    def body(self, node: ast.AST) -> list[ast.stmt]:
        opening = docstring(node)
        code = ast.Module([*vars(node)["body"][len(opening) :], ast.Return()], [])
        # Innermost first, so that each replacement holds those inside it.
        replacements: dict[ast.AST, ast.AST] = {}
        for part in reversed(list(own_nodes(code.body))):
            if isinstance(part, ast.Return | ast.Yield) or _is_request(getattr(part, "func", part)):
                replacements[part] = self._probed(copy(part, replacements))
        callee = callee_of(self.document, self.member)
        self.recorder.callees.append(callee)
        values = [ast.Constant(len(self.recorder.callees) - 1), *map(load, callee.params)]
        begin = call(expression("RECORDER.begin_driven", RECORDER=RECORDER), values)
        return [
            *opening,
            ast.With([ast.withitem(begin, store(_RUN))], copy(code, replacements).body),
        ]

    def _probed(self, node: ast.AST) -> ast.AST:
        line = self.document.origin(node)[0] if hasattr(node, "lineno") else 0
        match node:
            case ast.Return(value):
                given = value or ast.Constant(None)
                return changed(node, value=_probe("RUN.leave(X, N)", X=given, N=line))
            case ast.Yield(value) if not _is_request(node):
                item = _probe("RUN.emit(X, N, 0)", X=value or ast.Constant(None), N=line)
                return _probe("RUN.wake(X)", X=changed(node, value=item))
            case ast.Call(request):
                waiting = _probe("RUN.wait(X, N)", X=vars(request)["value"], N=self._site(node))
                return _probe("RUN.go_on(X)", X=changed(node, func=changed(request, value=waiting)))
        return node

    def _site(self, request: ast.AST) -> int:
        """A request stands where its call does, or where the statement that consumes it starts."""
        later = [site for site in self.sites if position(site.node) >= position(request)]
        kind = generator_kind(self.document, (later or self.sites)[0])
        self.recorder.sites.append(CallSite(kind.line, kind, packed=False))
        return len(self.recorder.sites) - 1


def _probe(template: str, **holes: Hole) -> ast.expr:
    return expression(template, RUN=_RUN, **holes)
