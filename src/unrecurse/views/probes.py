"""A cycle's general machine, with calls that tell a Recorder what it does and show it the stack."""

import ast
from functools import partial
from itertools import pairwise

from unrecurse.analysis.scopes import Scope, definition
from unrecurse.analysis.syntax import own_nodes, parameters
from unrecurse.compiler.machines import own_machine, shared_machine
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, rewrite, substitute_in
from unrecurse.ir.syntax import Hole, call, copy, expression, load, store
from unrecurse.passes.machine.cps import Continued
from unrecurse.rewrite.document import Document
from unrecurse.views.bodies import Form
from unrecurse.views.derivation import Derivation
from unrecurse.views.frames import frame_kinds
from unrecurse.views.recording import Callee, CallSite, Recorder

RECORDER = "__unrecurse_recorder__"  # a global of the traced module


def callee_of(document: Document, member: Scope) -> Callee:
    node = definition(member)
    end = ast.Pass(lineno=vars(node)["end_lineno"], col_offset=vars(node)["end_col_offset"])
    lines = range(document.origin(node)[0], document.origin(end)[0] + 1)
    return Callee(member.name, lines, [parameter.arg for parameter in parameters(node.args)])


class Probed(Form):
    def __init__(self, document: Document, derived: Derivation, recorder: Recorder):
        super().__init__(derived.plan, derived.general)
        self._document = document
        self._recorder = recorder
        pipeline = self.pipeline
        self._run = pipeline.source.names.fresh("run")
        # The layout, which names the stack, is chosen after the probes are in.
        self._stack = pipeline.source.names.fresh("the_stack")
        self._kinds = frame_kinds(document, pipeline)
        self._packed = pipeline.machine.layout.shape == "tuples"
        pipeline.cps = self._with_probes(pipeline.cps)
        del pipeline.machine
        machine = pipeline.machine
        stack = load(machine.layout.stack) if machine.layout.frames else ast.Constant(0)
        for label, block in machine.blocks.items():
            machine.blocks[label] = substitute_in(block, {self._stack: stack})

    def own(self, procedure: Procedure) -> ir.Block:
        return self._watched(own_machine(self.pipeline, procedure))

    def shared(self, entry: str, arguments: str) -> ir.Block:
        return self._watched(shared_machine(self.pipeline, entry, arguments))

    def _watched(self, machine: ir.Block) -> ir.Block:
        begin = expression("RECORDER.begin()", RECORDER=RECORDER)
        return [ir.With(ast.withitem(begin, store(self._run)), machine)]

    def _with_probes(self, continued: Continued) -> Continued:
        blocks = {label: self._block(block) for label, block in continued.blocks.items()}
        for name, label in continued.entries.items():
            blocks[label] = [self._entering(continued.program.procedures[name]), *blocks[label]]
        for label, continuation in continued.continuations.items():
            resumed = self._probe("RUN.resume(SITE)", SITE=self._site(continuation.call, label))
            blocks[label] = [ir.Do(ast.Expr(resumed)), *blocks[label]]
        return continued._replace(blocks=blocks)

    def _probe(self, template: str, **holes: Hole) -> ast.expr:
        return expression(template, RUN=self._run, STACK=self._stack, **holes)

    def _line(self, node: ast.AST | None) -> int:
        """In the user's own text. Zero stands for the end of the function."""
        return self._document.origin(node)[0] if node and hasattr(node, "lineno") else 0

    def _entering(self, procedure: Procedure) -> ir.Stmt:
        callee, callees = callee_of(self._document, procedure.scope), self._recorder.callees
        accumulators = list(self.pipeline.simple.initial)[:1]
        callees.append(callee._replace(accumulator="".join(accumulators)))
        values = map(load, procedure.params[: len(callee.params)] + accumulators)
        leading = ast.Constant(len(callees) - 1), load(self._stack)
        return ir.Do(ast.Expr(call(self._probe("RUN.enter"), [*leading, *values])))

    def _site(self, stmt: ir.Call, sequel: str | None) -> int:
        sites = self._recorder.sites
        kind = self._kinds[sequel] if sequel else None
        sites.append(CallSite(self._line(stmt.at), kind, self._packed))
        return len(sites) - 1

    def _block(self, block: ir.Block) -> ir.Block:
        sequels = {
            stmt: vars(following)["label"]
            for inner in (block, *(b for stmt in ir.walk(block) for b in stmt.blocks()))
            for stmt, following in pairwise(inner)
            if isinstance(stmt, ir.Call) and not stmt.tail
        }
        return rewrite(block, partial(self._statement, sequels))

    def _statement(self, sequels: dict[ir.Call, str], stmt: ir.Stmt) -> ir.Block:
        line, original = self._line(stmt.at), stmt
        if self.pipeline.source.suspends:
            stmt = stmt.with_syntax(self._with_yields)
        if isinstance(original, ir.Call):
            site = self._site(original, sequels.get(original))
            return [ir.Do(ast.Expr(self._probe("RUN.call(SITE, STACK)", SITE=site))), stmt]
        if isinstance(stmt, ir.Return):
            return [stmt.but(value=self._probe("RUN.give(X, N, STACK)", X=stmt.value, N=line))]
        return [stmt]

    def _with_yields(self, root: ast.AST) -> ast.AST:
        replacements: dict[ast.AST, ast.AST] = {}
        for node in own_nodes([root]):
            if isinstance(node, ast.Yield):
                item, line = node.value or ast.Constant(None), self._line(node)
                replacements[node] = ast.Yield(self._probe("RUN.emit(X, N, STACK)", X=item, N=line))
        return copy(root, replacements) if replacements else root
