"""Prepares each block of a cycle to become a function, and finds the variables that it needs."""

import ast
from collections import Counter
from functools import partial

from unrecurse.ir import nodes as ir
from unrecurse.ir.exits import redirect
from unrecurse.ir.flow import Liveness
from unrecurse.ir.program import Procedure, Program, rewrite
from unrecurse.ir.syntax import load, pack, statement
from unrecurse.passes.machine.cps import within
from unrecurse.runtime.segments import any_depth
from unrecurse.views.explain.by_hand import escaped
from unrecurse.views.explain.cut import Cut


def declared_in(program: Program) -> set[str]:
    statements = (
        node for node in program.declarations if isinstance(node, ast.Global | ast.Nonlocal)
    )
    return {name for statement in statements for name in statement.names}


def _changing_variables(cut: Cut) -> frozenset[str]:
    """The variables that a block must be passed. Any other name means the same in all blocks."""
    program = cut.continued.program
    found = frozenset().union(*map(program.locals_of, program.procedures.values()))
    found = found.union(*(stmt.usage.touches for stmt in program.statements()))
    return found.difference(cut.fixed, declared_in(program))


class BlockGraph:
    """For a call inside `try` or `with`, `failures` names a block that raises `error` there.

    `calls_at_once` says that a jump or a return will be written as a call, which must not be made
    inside a `try` or a `with`.
    """

    def __init__(self, cut: Cut, error: str, calls_at_once: bool = False):
        self._calls_at_once = calls_at_once
        self._is_owned = cut.is_owned
        self._continued = continued = cut.continued
        self._names = names = continued.program.names
        self._variables = _changing_variables(cut) | {error}
        self.code = dict(continued.blocks)
        self.failures: dict[str, str] = {}
        again = ir.Do(statement("raise _ur_rethrow([None, ERROR])", ERROR=error))
        for label, continuation in continued.continuations.items():
            if continuation.handlers:
                self.failures[label] = names.label("failed")
                self.code[self.failures[label]] = within(continuation.handlers, [again])
        self.owners = self._owners()
        exits = (s.label for b in self.code.values() for s in ir.walk(b) if isinstance(s, ir.Exit))
        self._uses = Counter(exits)
        self.code = {
            label: rewrite(self._joined(self._looping(label)), partial(self._adapted, procedure))
            for label, procedure in self.owners.items()
        }
        self.live: dict[str, list[str]] = {label: [] for label in self.code}
        while sum(map(self._grow, reversed(self.code))):
            pass

    def _owners(self) -> dict[str, Procedure]:
        owners = {}
        for name, procedure in self._continued.program.procedures.items():
            reached = [self._continued.entries[name]]
            for label in reached:
                owners[label] = procedure
                onward = {*ir.exits(self.code[label]), self.failures.get(label, label)}
                reached += sorted(onward.difference(reached))
        return owners

    def _looping(self, label: str) -> ir.Block:
        """Where a `for` jumps back to its own block, let it simply take its next item."""
        match self.code[label]:
            case [ir.For() as loop, *rest] if label in loop.exits:
                following = self._names.label("next")
                body = redirect(loop.body, label, [ir.Exit(following)])
                return [loop.but(body=[ir.Catch(following, body)]), *rest]
        return self.code[label]

    @any_depth
    def _joined(self, block: ir.Block) -> ir.Block:
        """A block that only one branch leads to needs no function of its own."""
        code: ir.Block = []
        for stmt in block:
            if isinstance(stmt, ir.If):
                code.append(stmt.with_blocks(self._joined))
            elif isinstance(stmt, ir.Exit) and self._is_private(stmt.label):
                code += self._joined(self.code[stmt.label])
            else:
                code.append(stmt)
        return code

    def _is_private(self, label: str) -> bool:
        is_plain = label in self.code and label not in self._continued.continuations
        return is_plain and self._uses[label] == 1

    def _grow(self, label: str) -> bool:
        procedure = self.owners[label]
        block = rewrite(self.code[label], partial(self._as_reads, procedure))
        needed = Liveness(block).before[block[0]] & self._variables
        live = [name for name in procedure.params if name in needed]
        live += sorted(needed.difference(live))
        has_grown, self.live[label] = live != self.live[label], live
        return has_grown

    def _as_reads(self, procedure: Procedure, stmt: ir.Stmt) -> ir.Block | None:
        """For finding live variables: spell out what a jump, a call or a release depends on."""

        def reading(*names: str) -> ir.Stmt:
            return ir.Do(ast.Expr(pack(map(load, names))))

        def owned(names: tuple[str, ...]) -> list[str]:
            mine = (name for name in names if name in procedure.variables)
            return [n for n in mine if self._is_owned(procedure, n)]

        match stmt:
            case ir.Exit(label) if label in self.code:
                needed = [] if label in self._continued.continuations else self.live[label]
                return [reading(*needed), ir.Return(ast.Constant(None))]
            case ir.Call():
                return [reading(*stmt.saves), stmt]
            case ir.Return():
                return [reading(*owned(stmt.releases)), stmt]
            case ir.Release():
                return [reading(*owned(stmt.names)), stmt]
        return None

    def _adapted(self, procedure: Procedure, stmt: ir.Stmt) -> ir.Block | None:
        if isinstance(stmt, ir.Release):
            # A temporary dies with the function that holds it.
            names = tuple(name for name in stmt.names if name in procedure.variables)
            return [ir.Release(names)] if names else []
        # A jump takes its block's variables along, and so must wait until `finally` has run.
        has_finally = isinstance(stmt, ir.Try) and stmt.final
        if not (has_finally or (self._calls_at_once and isinstance(stmt, ir.Try | ir.With))):
            return None
        code: ir.Block = [stmt]
        for label in sorted(stmt.exits & self.code.keys()):
            detour = self._names.label("detour")
            code = self._then(redirect(code, label, [ir.Exit(detour)]), detour, ir.Exit(label))
        if self._calls_at_once and stmt.returns:
            detour, result = self._names.label("detour"), self._names.fresh("result")

            def leaving(inner: ir.Stmt) -> ir.Block | None:
                if isinstance(inner, ir.Return) and not escaped(inner.value):
                    return [ir.let(result, inner.value), ir.Exit(detour)]
                return None

            code = self._then(rewrite(code, leaving), detour, ir.Return(load(result)))
        return code

    def _then(self, code: ir.Block, detour: str, sequel: ir.Stmt) -> ir.Block:
        """The code, with `sequel` where it exits to `detour`."""
        done = self._names.label("done")
        return [ir.Catch(done, [ir.Catch(detour, [*code, ir.Exit(done)]), sequel])]
