"""A cycle split at its recursive calls into blocks. `explain` writes each form from these."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from unrecurse.compiler.pipeline import Pipeline
from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import Liveness
from unrecurse.ir.program import Procedure, Program, rewrite
from unrecurse.ir.syntax import expression, load, placed
from unrecurse.passes.facts.effects import invariants
from unrecurse.passes.facts.values import Kind
from unrecurse.passes.machine.cps import Continuation, Continued, to_cps
from unrecurse.readable.tags import iterator_hint
from unrecurse.views.explain.by_hand import ByHand
from unrecurse.views.explain.plain import Plain
from unrecurse.views.explain.tags import Tags
from unrecurse.views.spans import Span, span_of


@dataclass(frozen=True)
class Cut:
    continued: Continued
    tags: Tags
    given: dict[str, list[str]]  # for each procedure, the parameters that its callers supply
    fixed: frozenset[str]  # variables that no call changes, which blocks share and do not pass on
    is_owned: Callable[[Procedure, str], bool]  # whether a variable's value must be kept alive
    kept: str = ""  # the name of the list that keeps such values alive across tail calls
    by_hand: ByHand | None = None

    @property
    def sequels(self) -> list[Continuation]:
        """What is left to do after each call that waits, in the order in which calls are made."""
        return sorted(self.continued.continuations.values(), key=lambda s: span_of(s.call.at).end)

    def tag(self, sequel: Continuation) -> str:
        return self.tags.get(span_of(sequel.call.at), sequel.call.callee)

    def final(self, result: ast.expr) -> ast.expr:
        """What the outermost call returns, given the result of the last block."""
        return self.by_hand.finish(result) if self.by_hand else result


def cut_exactly(pipeline: Pipeline, tags: Tags) -> Cut:
    def is_owned(procedure: Procedure, name: str) -> bool:
        return pipeline.values.of_variable(procedure, name) == Kind.OWNED

    given = {name: procedure.params for name, procedure in pipeline.source.procedures.items()}
    kept = pipeline.kept if pipeline.owned else ""
    return Cut(pipeline.cps, tags, given, invariants(pipeline.cps.program), is_owned, kept)


def cut_plainly(plain: Plain, shares_fixed: bool, holds: Mapping[Span, list[str]] = {}) -> Cut:
    """`holds` names the variables that some calls must save although nothing reads them."""
    fixed = invariants(plain.program) if shares_fixed else frozenset()
    program = with_saves(plain.program.fork(), fixed, holds)
    given = {name: procedure.params for name, procedure in program.procedures.items()}
    return Cut(to_cps(program), plain.tags, given, fixed, lambda *_: False, by_hand=plain.by_hand)


def with_saves(
    program: Program, fixed: frozenset[str], holds: Mapping[Span, list[str]] = {}
) -> Program:
    """Each call saves just what is read after it, in the order of the source."""
    names = program.names

    def explicit(stmt: ir.Stmt) -> ir.Block | None:
        if isinstance(stmt, ir.For) and stmt.calls and not stmt.resumable:
            rest = names.temporary(iterator_hint(stmt.target))
            start = placed(expression("iter(XS)", XS=stmt.iterable), stmt.iterable)
            return [ir.let(rest, start, start), stmt.but(iterable=load(rest), resumable=True)]
        if isinstance(stmt, ir.Call) and stmt.tail and holds.get(span_of(stmt.at)):
            result = names.temporary("result")
            waiting = stmt.but(tail=False, target=ast.Name(result, ast.Store()))
            return [waiting, ir.Return(load(result))]
        return None

    def saving(procedure: Procedure) -> ir.Block:
        body = rewrite(procedure.body, explicit)
        live = Liveness(body)
        assigned = (name for stmt in ir.walk(body) for name in sorted(stmt.usage.touches))
        own = program.locals_of(procedure._replace(body=body)) - fixed
        order = [name for name in dict.fromkeys([*procedure.params, *assigned]) if name in own]

        def annotated(stmt: ir.Stmt) -> ir.Block | None:
            if not isinstance(stmt, ir.Call) or stmt.tail:
                return None
            needed = live.after[stmt] - stmt.usage.writes | live.always[stmt]
            needed |= {*holds.get(span_of(stmt.at), ())}
            return [stmt.but(saves=tuple(name for name in order if name in needed))]

        return rewrite(body, annotated)

    return program.with_bodies(saving)
