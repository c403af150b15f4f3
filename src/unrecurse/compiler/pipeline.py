"""The passes in their order: from raw IR to a machine, for one set of assumptions."""

import ast
import os
from functools import cached_property
from typing import NamedTuple

from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.result import Options
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Program
from unrecurse.passes.facts.countdown import Countdown
from unrecurse.passes.facts.values import Assumed, Values
from unrecurse.passes.machine.cleanups import expand_cleanups, return_after_cleanups
from unrecurse.passes.machine.closures import close_over_values
from unrecurse.passes.machine.cps import Continued, to_cps
from unrecurse.passes.machine.defunctionalize import Machine, defunctionalize, share_result
from unrecurse.passes.machine.iterators import name_iterators
from unrecurse.passes.machine.lifetimes import keep_alive, owned_at_tail_calls, release_values
from unrecurse.passes.machine.liveness import choose_saves
from unrecurse.passes.machine.runaway import count_tail_calls, descends_once
from unrecurse.passes.machine.stop_iteration import narrow_stop_handlers
from unrecurse.passes.machine.tail_calls import mark_tail_calls, stacked_calls
from unrecurse.passes.machine.unbound import mark_unbound
from unrecurse.passes.optimise.accumulators import accumulate
from unrecurse.passes.optimise.base_cases import base_cases, has_many_leaves, move_base_cases
from unrecurse.passes.optimise.folding import fold
from unrecurse.passes.optimise.marks import marked
from unrecurse.passes.optimise.moves import without_moves
from unrecurse.passes.optimise.simplify import simplify


def checked(program: Program) -> Program:
    if os.environ.get("UNRECURSE_VERIFY"):
        from unrecurse.ir.verifier import verify

        verify(program)
    return program


class Assumptions(NamedTuple):
    """What a guard on entry has established."""

    bindings: list[ast.expr]
    ints: Assumed
    countdown: Countdown | None = None


class Pipeline:
    """Each stage is made when it is first asked for."""

    def __init__(self, program: Program, assumed: Assumptions, options: Options):
        self.source = checked(program.fork())
        self.assumed = assumed
        self.options = options
        self.ends = assumed.countdown is not None and assumed.countdown.is_total
        self.is_limited = not options.tail and not self.ends
        self.is_tuned = True  # otherwise every call and every tag is left for a student to see
        self.peels = True  # whether base cases may move to the calls
        self.is_traced = False  # whether tracebacks are to show those calls all the same
        self.kept = self.source.names.fresh("kept")

    def values_of(self, program: Program) -> Values:
        return Values(program, self.assumed.ints)

    @cached_property
    def folded(self) -> Program:
        """The last stage at which each activation could still have a frame of its own."""
        return checked(simplify(fold(self.source, self.values_of(self.source))))

    @cached_property
    def flat(self) -> Program:
        """Activations may now share their variables."""
        return checked(mark_unbound(close_over_values(self.folded)))

    @cached_property
    def simple(self) -> Program:
        """Tail calls are jumps, and accumulators are in."""
        values = self.values_of(self.flat)
        program = mark_tail_calls(self.flat, also_statements=True)
        if (
            not self.options.tail
            and stacked_calls(program)
            and owned_at_tail_calls(program, values)
        ):
            # Where there are frames anyway, one more costs less than a keep-alive list.
            program = mark_tail_calls(self.flat, also_statements=False)
        if self.options.tail:
            for call, reason in stacked_calls(program):
                assert call.at
                remedy = "pass what remains to do in an argument, or drop tail=True"
                raise Unsupported(call.at, f"this is not a tail call: {reason}", remedy)
        return checked(accumulate(program, values, self.ends))

    @cached_property
    def owned(self) -> dict[ir.Call, list[str]]:
        """What each tail call of `simple` must keep alive."""
        if self.options.tail:
            return {}
        return owned_at_tail_calls(self.simple, self._simple_values)

    @cached_property
    def runs_no_code(self) -> bool:
        """Whether no other code can be reached from here, and so none can come back."""
        procedures = self.simple.procedures.values()
        return not self.simple.suspends and all(map(self._simple_values.cannot_fail, procedures))

    @cached_property
    def _simple_values(self) -> Values:
        return self.values_of(self.simple)

    @cached_property
    def heads(self) -> dict[str, ir.Block]:
        """For each procedure, the base cases that run before the machine or the shallow path.

        Empty where they stay in their procedures.
        """
        program = self.folded
        # The shallow path has no accumulators, so it makes more calls than the machine.
        calls = mark_tail_calls(program, False) if self.options.goes_native else self.simple
        is_wanted = has_many_leaves(calls) or (
            self.options.goes_native and not descends_once(calls)
        )
        if not (self.is_tuned and self.peels and self.needs_no_frames and is_wanted):
            return {}
        return {
            name: [ir.If(test, code, [], test) for test, code in base_cases(program, procedure)]
            for name, procedure in program.procedures.items()
        }

    @property
    def head_counts(self) -> dict[str, int]:
        return {name: len(head) for name, head in self.heads.items()}

    @cached_property
    def needs_no_frames(self) -> bool:
        """Whether activations could share their variables as written: none is a cell or unbound."""
        pairs = zip(self.folded.procedures.values(), self.flat.procedures.values(), strict=True)
        return all(before.body == after.body for before, after in pairs)

    @cached_property
    def _explicit(self) -> tuple[Program, Values, str]:
        program = keep_alive(self.simple, self.owned, self.kept) if self.owned else self.simple
        if self.heads:
            values = self.values_of(program)
            program = fold(
                move_base_cases(
                    program, values, self.head_counts, marked if self.is_traced else None
                ),
                values,
            )
        program = expand_cleanups(return_after_cleanups(program))
        program = name_iterators(narrow_stop_handlers(program) if self.is_tuned else program)
        if self.is_limited:
            program = count_tail_calls(program, self.assumed.countdown)
        values = self.values_of(program)
        program = release_values(checked(program), values)
        if self.is_tuned:
            program = program.with_bodies(lambda p: without_moves(values, p, p.body))
        program, result = share_result(checked(choose_saves(program, values)))
        return program, values, result

    @cached_property
    def cps(self) -> Continued:
        return to_cps(self._explicit[0])

    @cached_property
    def machine(self) -> Machine:
        return defunctionalize(self.cps, *self._explicit[1:], saves_tags=self.is_tuned)

    @property
    def values(self) -> Values:
        return self._explicit[1]
