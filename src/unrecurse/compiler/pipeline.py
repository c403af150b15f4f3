"""The passes in their order, from raw IR to a loop.

raw       each recursive call is a statement, behind its guard
folded    aliases and known tests are gone
flat      activations can share their variables
simple    some calls need no frame
explicit  clean-ups, lifetimes and what each call saves are spelled out
cps       what follows each call is a named block
machine   calls push frames and jump
loop      nested loops again, with the depth limit
"""

import ast
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

from unrecurse.analysis.scopes import Scope, definition
from unrecurse.analysis.syntax import parameters
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.target import Optimise, Target
from unrecurse.ir import nodes as ir
from unrecurse.ir.exits import tidy_exits
from unrecurse.ir.program import Program
from unrecurse.ir.verifier import verify
from unrecurse.lower.plan import Plan
from unrecurse.passes.facts.countdown import Countdown
from unrecurse.passes.facts.effects import may_handle_a_call
from unrecurse.passes.facts.values import Assumed, Values
from unrecurse.passes.machine.cleanups import expand_cleanups, return_after_cleanups
from unrecurse.passes.machine.closures import close_over_values
from unrecurse.passes.machine.cps import Continued, to_cps
from unrecurse.passes.machine.defunctionalize import Machine, defunctionalize, share_result
from unrecurse.passes.machine.iterators import name_iterators
from unrecurse.passes.machine.last_reads import move_last_reads, split_stores
from unrecurse.passes.machine.lifetimes import (
    keep_alive,
    owned_at_tail_calls,
    release_values,
    stack_owning_calls,
)
from unrecurse.passes.machine.liveness import choose_saves
from unrecurse.passes.machine.runaway import Limit, count_tail_calls, descends_once, limit_depth
from unrecurse.passes.machine.stop_iteration import narrow_stop_handlers
from unrecurse.passes.machine.structure import structure
from unrecurse.passes.machine.tail_calls import always_gives_none, mark_tail_calls, stacked_calls
from unrecurse.passes.machine.unbound import mark_unbound
from unrecurse.passes.optimise.accumulators import accumulate
from unrecurse.passes.optimise.base_cases import base_cases, has_many_leaves, move_base_cases
from unrecurse.passes.optimise.folding import fold
from unrecurse.passes.optimise.late_methods import look_up_methods_late
from unrecurse.passes.optimise.marks import marked
from unrecurse.passes.optimise.moves import without_moves
from unrecurse.passes.optimise.releases import tidy_releases
from unrecurse.passes.optimise.simplify import simplify

Pass = Callable[[Program], Program]


def _run(program: Program, *passes: Pass | None) -> Program:
    """Apply the passes in turn. Under UNRECURSE_VERIFY the IR is verified after each."""
    verifies = os.environ.get("UNRECURSE_VERIFY")
    for step in filter(None, passes):
        program = step(program)
        if verifies:
            verify(program)
    return program


def _only(is_wanted: object, step: Pass) -> Pass | None:
    return step if is_wanted else None


def tidied(raw: Program, target: Target) -> Program:
    """The raw IR without what lowering leaves behind. Every variant starts from this."""
    # A promise of tail calls is judged on simplified code, so it may not depend on `optimise`.
    return _run(raw, simplify, look_up_methods_late) if target.optimise or target.tail else raw


@dataclass(frozen=True)
class Assumptions:
    """What a guard on entry has established."""

    bindings: list[ast.expr]
    ints: Assumed
    countdown: Countdown | None = None
    is_arithmetic: bool = False  # the cycle only computes on ints, and so runs no other code


class Pipeline:
    """The stages of one variant. Each is made when it is first asked for."""

    def __init__(self, plan: Plan, program: Program, assumed: Assumptions, target: Target):
        self.plan = plan
        self.source = _run(program, Program.fork)
        self.assumed = assumed
        self.target = target
        self.ends = assumed.countdown is not None and assumed.countdown.is_total
        self.kept = self.source.names.fresh("kept")  # the list that keeps tail callers' values
        self.limit = Limit.named(self.source.names, target.max_depth)
        self._for_speed = target.optimise is Optimise.FOR_SPEED

    @cached_property
    def is_limited(self) -> bool:
        """A countdown ends within the limit on levels, but its objects may still fill memory."""
        is_bounded = self.ends and (not self.target.has_runtime or self.runs_no_code)
        return self.target.has_limit and not self.target.tail and not is_bounded

    def values_of(self, program: Program) -> Values:
        return Values(program, self.assumed.ints)

    def _with_values(self, step: Callable[[Program, Values], Program]) -> Pass:
        return lambda program: step(program, self.values_of(program))

    @cached_property
    def folded(self) -> Program:
        """The last stage at which each activation could still have a frame of its own."""
        if not self.target.optimise:
            return self.source
        return _run(self.source, self._with_values(fold), simplify)

    @cached_property
    def flat(self) -> Program:
        return _run(self.folded, close_over_values, mark_unbound)

    @cached_property
    def simple(self) -> Program:
        values = self.values_of(self.flat)
        for_reading = self.target.optimise is Optimise.FOR_READING
        shows_tail_calls = for_reading and not always_gives_none(self.flat)
        return _run(
            self.flat,
            self._mark_tail_calls,
            _only(self.target.optimise, lambda program: accumulate(program, values, self.ends)),
            _only(not shows_tail_calls, self._with_values(stack_owning_calls)),
        )

    @cached_property
    def _explicit(self) -> tuple[Program, Values, str]:
        program = _run(
            self.simple,
            _only(self.owned, lambda program: keep_alive(program, self.owned, self.kept)),
            _only(self.heads, self._with_values(self._move_base_cases)),
            return_after_cleanups,
            expand_cleanups,
            _only(self._for_speed, narrow_stop_handlers),
            name_iterators,
            _only(self.target.is_exact, self._with_values(split_stores)),
            _only(self.is_limited, partial(count_tail_calls, self.limit, self.assumed.countdown)),
        )
        values = self.values_of(program)
        program = _run(
            program,
            lambda program: release_values(program, values),
            _only(self._for_speed, partial(_remove_moves, values=values)),
            lambda program: choose_saves(program, values),
        )
        program, result = share_result(program)
        moving = _only(self.target.is_exact, lambda p: move_last_reads(p, values, result))
        return _run(program, moving), values, result

    @cached_property
    def cps(self) -> Continued:
        return to_cps(self._explicit[0])

    @cached_property
    def machine(self) -> Machine:
        return defunctionalize(self.cps, *self._explicit[1:], self._for_speed, self.target.is_exact)

    def loop(self, start: ir.Block) -> ir.Block:
        """The machine as nested loops, entered through `start`."""
        machine, target = self.machine, self.target
        body = tidy_exits(structure(machine, start))
        if self.is_limited:
            body = limit_depth(machine, body, self.limit, target.starts_with_plain_calls)
        return machine.generators.around(tidy_releases(body) if target.optimise else body)

    def _mark_tail_calls(self, program: Program) -> Program:
        marked = mark_tail_calls(program)
        stacked = stacked_calls(marked)
        if stacked and self.target.tail:
            call, reason = stacked[0]
            assert call.at
            remedy = "pass what remains to do in an argument, or drop tail=True"
            raise Unsupported(call.at, f"this is not a tail call: {reason}", remedy)
        return marked

    def _move_base_cases(self, program: Program, values: Values) -> Program:
        marker = marked if self.target.has_runtime else None
        return fold(move_base_cases(program, values, self.head_counts, marker), values)

    @property
    def values(self) -> Values:
        return self._explicit[1]

    @cached_property
    def _simple_values(self) -> Values:
        return self.values_of(self.simple)

    @cached_property
    def owned(self) -> dict[ir.Call, list[str]]:
        """What each tail call of `simple` must keep alive."""
        return {} if self.target.tail else owned_at_tail_calls(self.simple, self._simple_values)

    @cached_property
    def runs_no_code(self) -> bool:
        """Whether no other code can be reached from here, and so none can come back."""
        procedures = self.simple.procedures.values()
        return not self.simple.suspends and all(map(self._simple_values.cannot_fail, procedures))

    @cached_property
    def needs_no_frames(self) -> bool:
        """Whether activations could share their variables as written: none is a cell or unbound."""
        pairs = zip(self.folded.procedures.values(), self.flat.procedures.values(), strict=True)
        return all(before.body == after.body for before, after in pairs)

    def only_enters(self, member: Scope) -> bool:
        """Whether the cycle's code cannot stand in the member, as where a parameter is renamed."""
        spelled = [member.mangle(p.arg) for p in parameters(definition(member).args)]
        is_renamed = spelled != self.source.procedures[self.plan.name(member)].params
        return self.plan.has_closures or is_renamed or member.kind == "lambda"

    @cached_property
    def heads(self) -> dict[str, ir.Block]:
        """For each procedure, the base cases that its callers test. Empty if they stay in place."""
        if not self._for_speed or any(map(self.only_enters, self.plan.members)):
            return {}
        if may_handle_a_call(self.folded):
            return {}  # the traceback of a copied base case would not hold its arguments
        program, starts_plain = self.folded, self.target.starts_with_plain_calls
        # The shallow path has no accumulators, so it makes more calls than the machine.
        calls = mark_tail_calls(program, False) if starts_plain else self.simple
        pays = has_many_leaves(calls) or (starts_plain and not descends_once(calls))
        # The decorator's depth check stands after the base cases, so its machine starts there.
        pays = pays or (starts_plain and self.target.has_runtime and bool(stacked_calls(calls)))
        if not (pays and self.needs_no_frames):
            return {}
        return {
            name: [ir.If(test, code, [], test) for test, code in base_cases(program, procedure)]
            for name, procedure in program.procedures.items()
        }

    @property
    def head_counts(self) -> dict[str, int]:
        return {name: len(head) for name, head in self.heads.items()}


def _remove_moves(program: Program, values: Values) -> Program:
    return program.with_bodies(lambda procedure: without_moves(values, procedure, procedure.body))
