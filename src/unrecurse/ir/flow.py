"""Data flow over the tree: what is bound, what is held, and what is live at each statement.

Any statement inside a `try` or `with` may raise, so control may reach a handler from any of them.
A node that stands in several places gets one answer that is safe for all of them.
"""

from collections.abc import Callable

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure
from unrecurse.ir.variables import usage
from unrecurse.runtime.segments import any_depth

Variables = frozenset[str]
NONE: Variables = frozenset()


def bound_before(procedure: Procedure) -> dict[ir.Stmt, Variables]:
    """The variables that are certainly bound when each reachable statement starts."""

    def effect(stmt: ir.Stmt) -> tuple[Variables, Variables]:
        return stmt.usage.writes, stmt.usage.deletes

    return _Forward(effect, certain=True).run(procedure)


def held_before(procedure: Procedure) -> dict[ir.Stmt, Variables]:
    """The variables that may hold a value when each reachable statement starts."""

    def effect(stmt: ir.Stmt) -> tuple[Variables, Variables]:
        if isinstance(stmt, ir.Release):
            return NONE, stmt.usage.writes
        if isinstance(stmt, ir.Call):
            return stmt.usage.touches, frozenset(stmt.releases)
        return stmt.usage.touches, stmt.usage.deletes

    return _Forward(effect, certain=False).run(procedure)


class _Forward:
    """One sweep is enough: at a loop's head we assume whatever its body may bind or delete."""

    def __init__(self, effect: Callable[[ir.Stmt], tuple[Variables, Variables]], certain: bool):
        self.effect = effect
        self.certain = certain
        self.before: dict[ir.Stmt, Variables] = {}
        self.arrivals: dict[str, Variables | None] = {}

    def run(self, procedure: Procedure) -> dict[ir.Stmt, Variables]:
        self.block(procedure.body, frozenset(procedure.params))
        return self.before

    def join(self, a: Variables | None, b: Variables | None) -> Variables | None:
        if a is None or b is None:
            return b if a is None else a
        return a & b if self.certain else a | b

    def anywhere_in(self, block: ir.Block, state: Variables) -> Variables:
        for stmt in ir.walk(block):
            gained, lost = self.effect(stmt)
            if not self.certain:
                state |= gained
            elif isinstance(stmt, ir.Handler) and stmt.target:
                state -= {stmt.target.id}
            elif lost:
                state -= lost
        return state

    @any_depth
    def block(self, block: ir.Block, state: Variables | None) -> Variables | None:
        for stmt in block:
            if state is None:
                break
            self.before[stmt] = self.join(self.before.get(stmt), state) or NONE
            gained, lost = self.effect(stmt)
            state = self.statement(stmt, state, (state | gained) - lost)
        return state

    def statement(self, stmt: ir.Stmt, before: Variables, state: Variables) -> Variables | None:
        if isinstance(stmt, ir.Exit):
            self.arrivals[stmt.label] = self.join(self.arrivals.get(stmt.label), state)
        if not stmt.BLOCKS:
            return state if stmt.falls else None
        match stmt:
            case ir.If():
                return self.join(self.block(stmt.then, state), self.block(stmt.orelse, state))
            case ir.Catch():
                self.arrivals[stmt.label] = None
                return self.join(self.block(stmt.body, state), self.arrivals.pop(stmt.label))
            case ir.Loop():
                self.block(stmt.body, self.anywhere_in(stmt.body, state))
                return None
            case ir.For():
                head = self.anywhere_in([stmt], before)
                end = self.block(stmt.body, head | self.effect(stmt)[0])
                return head if self.certain else self.join(before | self.header(stmt), end)
            case ir.With():
                return self.join(self.block(stmt.body, state), self.anywhere_in(stmt.body, state))
            case ir.Handler():
                end = self.block(stmt.body, state)
                return self.unbind(stmt, end, lambda names: names - stmt.usage.writes)
            case ir.Try():
                return self.try_(stmt, state)
        raise AssertionError(stmt)

    def header(self, loop: ir.For) -> Variables:
        return loop.usage.touches - loop.usage.writes

    def try_(self, stmt: ir.Try, state: Variables) -> Variables | None:
        end = self.block(stmt.orelse, self.block(stmt.body, state))
        raised = self.anywhere_in(stmt.body + (stmt.handlers if stmt.star else []), state)
        for handler in stmt.handlers:
            end = self.join(end, self.block([handler], raised))
        if not stmt.final:
            return end
        entered = self.anywhere_in([stmt], state)
        finished = self.block(stmt.final, entered)
        end = self.unbind(stmt, end, lambda names: self.anywhere_in(stmt.final, names))
        if end is None or finished is None:
            return None
        return end | finished if self.certain else end

    def unbind(
        self, stmt: ir.Stmt, end: Variables | None, leave: Callable[[Variables], Variables]
    ) -> Variables | None:
        """Apply `leave` to the state at the end of `stmt`, and at each exit out of it."""
        for label in stmt.exits:
            if (arrival := self.arrivals.get(label)) is not None:
                self.arrivals[label] = self.join(arrival, leave(arrival))
        return None if end is None else leave(end)


class Liveness:
    """`before` and `after` give the variables whose values may still be read.

    A resumable loop's iterator counts as read throughout the loop, as CPython holds it that long.
    """

    def __init__(self, body: ir.Block):
        self.before: dict[ir.Stmt, Variables] = {}
        self.after: dict[ir.Stmt, Variables] = {}
        self.always: dict[ir.Stmt, Variables] = {}  # live even if the statement raises
        self._labels: dict[str, Variables] = {}
        self._settled = True
        self.block(body, NONE, NONE)

    @any_depth
    def block(self, block: ir.Block, live: Variables, always: Variables) -> Variables:
        """`always` are live throughout the block, as a handler or an outer loop needs them."""
        for stmt in reversed(block):
            after = (live if stmt.falls else NONE) | always
            live = self.statement(stmt, after, always) | always
            if self._settled:
                self.after[stmt] = self.after.get(stmt, NONE) | after
                self.before[stmt] = self.before.get(stmt, NONE) | live
                self.always[stmt] = always
        return live

    def statement(self, stmt: ir.Stmt, live: Variables, always: Variables) -> Variables:
        used = stmt.usage
        if isinstance(stmt, ir.Exit):
            return self._labels.get(stmt.label, NONE)
        if not stmt.BLOCKS:
            return live - used.writes | used.reads
        match stmt:
            case ir.If():
                live = self.block(stmt.then, live, always) | self.block(stmt.orelse, live, always)
            case ir.Catch():
                self._labels[stmt.label] = live
                return self.block(stmt.body, live, always)
            case ir.Loop():
                return self.loop(stmt.body, NONE, NONE, always)
            case ir.For():
                # Only a target such as `table[key]` reads anything on later rounds.
                reads = used.reads if stmt.resumable else usage(stmt.target).reads
                held = reads if stmt.resumable else NONE
                target = usage(stmt.target).writes
                return self.loop(stmt.body, live | reads, target, always | held) | used.reads
            case ir.With():
                live = self.block(stmt.body, live, always | live)
            case ir.Handler():
                live = self.block(stmt.body, live, always)
            case ir.Try():
                if stmt.final:
                    self.block(stmt.final, live | self._leaving(stmt), always)
                    always |= self._quietly(stmt.final, NONE, NONE)
                handled = NONE.union(*(self.block([h], live, always) for h in stmt.handlers))
                return self.block(
                    stmt.body, self.block(stmt.orelse, live, always), always | handled
                )
        return live - used.writes | used.reads

    def _leaving(self, stmt: ir.Stmt) -> Variables:
        return NONE.union(*(self._labels.get(label, NONE) for label in stmt.exits))

    def loop(
        self, body: ir.Block, leaving: Variables, assigned: Variables, always: Variables
    ) -> Variables:
        head = leaving | self._quietly(body, leaving, always) - assigned
        if self._settled:
            self.block(body, head, always)
        return head

    def _quietly(self, block: ir.Block, live: Variables, always: Variables) -> Variables:
        settled, self._settled = self._settled, False
        live = self.block(block, live, always)
        self._settled = settled
        return live
