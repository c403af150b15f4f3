"""Decides which calls the shallow path inlines: whole levels while there is room, then leaves."""

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program
from unrecurse.passes.facts.arithmetic import Interval
from unrecurse.passes.facts.values import Values
from unrecurse.passes.optimise.exact_arms import Arms, arms_of, choose_at_call
from unrecurse.passes.optimise.folding import fold_block
from unrecurse.passes.optimise.inline import Inliner, Marker, at_calls, calls_in, size_of

# Sizes, in which a statement takes about three.
_SLIGHT = 40
_ROOM = 700  # in each function
_MOST_LEVELS = 2
_DEEPEST = 18  # Python allows about 20 nested blocks
_NESTING = (ir.Loop, ir.For, ir.Catch, ir.Try, ir.Handler, ir.With)

Part = ir.Block | Arms  # what is copied of a callee


class Expansion:
    def __init__(self, program: Program, values: Values, marker: Marker):
        self.program = program
        self.values = values
        self.marker = marker
        self.wholes: dict[str, Part] = {}
        self.leaves: dict[str, Part] = {}
        self.dispatchers: set[str] = set()
        for name, procedure in program.procedures.items():
            arms = arms_of(program, procedure)
            if arms and arms.only_forward and arms.size < _ROOM // 3:
                self.dispatchers.add(name)
            self.wholes[name] = arms or procedure.body
            if not ir.has_call(procedure.body):
                self.leaves[name] = procedure.body
            elif arms and (leaves := arms.leaves()):
                self.leaves[name] = leaves

    def expanded(self, host: Procedure, known: dict[str, Interval], is_cheap: bool) -> ir.Block:
        """The host's body with calls inlined, and folded."""
        whole = self.wholes[host.name]
        if isinstance(whole, Arms):
            rest = at_calls(host.body[1:], lambda call: [call.but(rare=True)])
            body = whole.chosen(list, rest)
        else:
            body = whole
        room = _ROOM + size_of(body) - _size(whole)
        # Past one level only the smallest bodies gain: the rest just make larger frames.
        levels = _MOST_LEVELS if is_cheap or _size(whole) <= _SLIGHT else 1
        if self.dispatchers:  # each handler inlines them, and that saves more than the reverse
            levels = int(host.name not in self.dispatchers)
        body = fold_block(host, self.values, body, known)
        for _ in range(levels):
            if not (larger := self._with(host, body, known, room, self.wholes)):
                break
            body = larger
        return self._with(host, body, known, room, self.leaves) or body

    def _with(
        self,
        host: Procedure,
        body: ir.Block,
        known: dict[str, Interval],
        room: int,
        parts: dict[str, Part],
    ) -> ir.Block | None:
        """The body with these parts at its calls, if there are any and they fit."""
        inliner = Inliner(self.program, self.values, host, self.marker)
        wanted = {c: parts[c.callee] for c in calls_in(body) if c.callee in parts and not c.rare}
        if not wanted or size_of(body) + sum(map(_size, wanted.values())) > room:
            return None

        def inlined(call: ir.Call) -> ir.Block | None:
            part = wanted.get(call)
            if isinstance(part, Arms):  # if these are all the arms, little else is left
                return choose_at_call(inliner, call, part, rare=part is self.wholes[call.callee])
            return part and inliner.copied(call, part)

        larger = at_calls(body, inlined)
        if ir.nesting(larger, _NESTING) > _DEEPEST:
            return None
        return fold_block(host, self.values, larger, known)


def _size(part: Part) -> int:
    return part.size if isinstance(part, Arms) else size_of(part)
