"""Decides which calls the shallow path inlines: whole levels while there is room, then leaves."""

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program
from unrecurse.passes.facts.arithmetic import Interval
from unrecurse.passes.facts.values import Values
from unrecurse.passes.optimise.folding import fold_block
from unrecurse.passes.optimise.inline import Inliner, Marker, at_calls, calls_in

# These two are in the units of `ir.size`.
_SLIGHT = 40
_ROOM = 700  # in each function
_MOST_LEVELS = 2
_DEEPEST = 18  # Python allows about 20 nested blocks
_NESTING = (ir.Loop, ir.For, ir.Catch, ir.Try, ir.Handler, ir.With)


class Expansion:
    def __init__(self, program: Program, values: Values, marker: Marker):
        self.program = program
        self.values = values
        self.marker = marker
        self.bodies = {name: procedure.body for name, procedure in program.procedures.items()}
        self.leaves = {name: body for name, body in self.bodies.items() if not ir.has_call(body)}

    def expanded(self, host: Procedure, known: dict[str, Interval], is_cheap: bool) -> ir.Block:
        """The host's body with calls inlined, and folded."""
        # Past one level only the smallest bodies gain: the rest just make larger frames.
        levels = _MOST_LEVELS if is_cheap or ir.size(host.body) <= _SLIGHT else 1
        body = fold_block(host, self.values, host.body, known)
        for _ in range(levels):
            if not (larger := self._with(host, body, known, self.bodies)):
                break
            body = larger
        return self._with(host, body, known, self.leaves) or body

    def _with(
        self,
        host: Procedure,
        body: ir.Block,
        known: dict[str, Interval],
        callees: dict[str, ir.Block],
    ) -> ir.Block | None:
        """The body with these callees at its calls, if there are any and they fit."""
        inliner = Inliner(self.program, self.values, host, self.marker)
        wanted = {call: callees[call.callee] for call in calls_in(body) if call.callee in callees}
        if not wanted or ir.size(body) + sum(map(ir.size, wanted.values())) > _ROOM:
            return None
        larger = at_calls(body, lambda c: inliner.copied(c, wanted[c]) if c in wanted else None)
        if ir.nesting(larger, _NESTING) > _DEEPEST:
            return None
        return fold_block(host, self.values, larger, known)
