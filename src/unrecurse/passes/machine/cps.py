"""Continuation-passing: what remains to do after each call becomes a block with a name.

    (call value fact [n - 1])          fact:   ... (call value fact [n - 1]) (exit after)
    (return [n * value])         =>    after:  (return [n * value])

The loops and joins around a call become blocks too. Each piece of a `try` gets its own copy of
the handlers, so a function without one pays nothing.
"""

import itertools
from typing import NamedTuple

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program
from unrecurse.ir.syntax import builtin_named
from unrecurse.runtime.segments import any_depth

Handlers = tuple[ir.Try, ...]  # outermost first, with empty bodies


class Continuation(NamedTuple):
    label: str
    procedure: Procedure
    call: ir.Call
    handlers: Handlers


class Continued(NamedTuple):
    """No block falls through. Each stacked call is followed by an exit to its continuation."""

    program: Program
    blocks: dict[str, ir.Block]
    entries: dict[str, str]  # each procedure's first block
    continuations: dict[str, Continuation]
    handlers: dict[str, Handlers]  # those that are in force where each block starts


def to_cps(program: Program) -> Continued:
    result = Continued(program, {}, {}, {}, {})
    for name, procedure in program.procedures.items():
        result.entries[name] = label = program.names.label(name)
        _Splitter(result, procedure).define(label, procedure.body, "", ())
    return result


def catches_any(handlers: Handlers) -> bool:
    """Whether these are more than the handlers that give StopIteration its meaning."""
    clauses = (clause for handler in handlers for clause in handler.handlers)
    return any([*map(builtin_named, clause.syntax())] != ["StopIteration"] for clause in clauses)


def within(handlers: Handlers, block: ir.Block) -> ir.Block:
    """The block inside a copy of each `try`, unless nothing in it can raise."""
    if all(isinstance(stmt, ir.Exit | ir.Release) for stmt in block):
        return block
    for handler in reversed(handlers):
        block = [handler.but(body=block)]
    return block


def _spelling(stmt: ir.Stmt) -> object:
    """Equal for two copies of a simple statement."""
    details = [getattr(stmt, field, None) for field in ("names", "releases", "label")]
    return type(stmt), stmt.at, *details, *(getattr(node, "id", type(node)) for node in stmt.parts)


def _is_short(block: ir.Block) -> bool:
    steps = [stmt for stmt in block if not isinstance(stmt, ir.Release)]
    return len(steps) <= 2 and not any(stmt.BLOCKS or stmt.calls for stmt in steps)


def _calls_once(branch: ir.If) -> bool:
    inside = list(itertools.islice(ir.walk([branch]), 24))
    return len(inside) < 24 and sum(isinstance(stmt, ir.Call) for stmt in inside) == 1


class _Splitter:
    def __init__(self, result: Continued, procedure: Procedure):
        self.result = result
        self.procedure = procedure
        self.label = result.program.names.label
        self.shared: dict[object, str] = {}

    def define(self, label: str, block: ir.Block, after: str, handlers: Handlers) -> str:
        self.result.blocks[label] = []  # keeps the blocks in source order
        self.result.handlers[label] = handlers
        self.result.blocks[label] = within(handlers, self.split(block, after, handlers))
        return label

    @any_depth
    def split(self, block: ir.Block, after: str, handlers: Handlers) -> ir.Block:
        """The code up to the first call on each path. `after` is where the block falls to."""
        for index, stmt in enumerate(block):
            if stmt.calls:
                return block[:index] + self._statement(stmt, block[index + 1 :], after, handlers)
            if not stmt.falls:
                return block[: index + 1]
        return [*block, ir.Exit(after)]

    def _statement(self, stmt: ir.Stmt, rest: ir.Block, after: str, handlers: Handlers) -> ir.Block:
        if isinstance(stmt, ir.Call):
            return [stmt] if stmt.tail else self._call(stmt, rest, after, handlers)
        if isinstance(stmt, ir.Catch):
            if stmt.falls:
                self.define(stmt.label, rest, after, handlers)
            return self.split(stmt.body, stmt.label, handlers)
        if isinstance(stmt, ir.If) and _is_short(rest) and _calls_once(stmt):
            # Copying the short rest saves a jump, so an arm with no call stays inside its loop.
            stmt, rest = stmt.with_blocks(lambda arm: arm + rest if ir.falls(arm) else arm), []
        if rest and stmt.falls:
            after = self.define(self.label("join"), rest, after, handlers)
        match stmt:
            case ir.If():
                return [stmt.with_blocks(lambda arm: self.split(arm, after, handlers))]
            case ir.Loop():
                head = self.label("loop")
                return [ir.Exit(self.define(head, stmt.body, head, handlers))]
            case ir.For():
                head = self.label("loop")
                loop = stmt.but(body=self.split(stmt.body, head, handlers))
                self.result.blocks[head] = within(handlers, [loop, ir.Exit(after)])
                self.result.handlers[head] = handlers
                return [ir.Exit(head)]
            case ir.Try():
                clauses = [h.with_blocks(lambda b: self.split(b, after, ())) for h in stmt.handlers]
                empty = stmt.but(body=[], handlers=clauses)
                return within((empty,), self.split(stmt.body, after, (*handlers, empty)))
        raise AssertionError(stmt)

    def _call(self, call: ir.Call, rest: ir.Block, after: str, handlers: Handlers) -> ir.Block:
        # The arms of one guarded call usually continue alike, and can then share a continuation.
        is_simple = len(rest) < 8 and not any(stmt.BLOCKS or stmt.calls for stmt in rest)
        sequel = tuple(map(_spelling, rest)) if is_simple else object()
        key = (
            call.at,
            call.in_generator,
            call.target and call.target.id,
            call.saves,
            after,
            sequel,
        )
        if key not in self.shared:
            label = self.shared[key] = self.label("after")
            self.result.continuations[label] = Continuation(label, self.procedure, call, handlers)
            self.define(label, rest, after, handlers)
        label = self.shared[key]
        code: ir.Block = [call, ir.Exit(label)]
        if not handlers:
            return code
        # Once the frame is pushed, it is what handles an exception from the arguments.
        outside = self.label("call")
        self.result.blocks[outside] = code
        return [ir.Exit(outside)]
