"""Carries an exception from a callee to the nearest frame that may handle it.

    while True:
        try: <the block that `state` chooses>
        except BaseException:
            if not unwind(error, stack, ...): raise
            state = <return>            # whose frame finds `error` and raises it inside its `try`

Between two blocks the machine is inside nobody's `try`. An interrupt that arrives there is saved,
and raised at the start of the next block, so that no `finally` is skipped.
"""

import ast

from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import call, expression, helper, load, pack, statement
from unrecurse.legality.placement import flavour
from unrecurse.passes.machine.cps import catches_any, within
from unrecurse.passes.machine.defunctionalize import Machine


def on_escape(machine: Machine, outer: list[str]) -> ir.Block:
    """For an exception that leaves the machine: releases each value when CPython would.

    The variables in `outer` are released after all the frames, the first of them last.
    """
    layout, failure = machine.layout, machine.failure
    code: ir.Block = [ir.Release(tuple(failure.temporaries))] if failure.temporaries else []
    if any(frame.lasting < len(frame.saves) for frame in layout.frames.values()):
        drop = "_ur_drop_temporaries(STACK, WIDTHS, LASTING, MARK)"
        code.append(ir.Do(statement(drop, **layout.described())))
    if failure.variables:
        holders = [*map(load, [*outer, *[layout.stack] * bool(layout.frames)]), failure.held()]
        code.append(ir.Do(ast.Expr(call(helper("leave_to_traceback"), holders))))
    return code


class Unwinding:
    def __init__(self, machine: Machine):
        self.machine = machine
        self.interrupt = machine.program.names.fresh("interrupt")
        self.protected = {label for label, hs in machine.handlers.items() if catches_any(hs)}
        frames = machine.layout.frames.values()
        self.catches_any = any(catches_any(frame.continuation.handlers) for frame in frames)

    @property
    def handlers_lead_to(self) -> list[str]:
        """The blocks that an interrupt's handlers may jump to."""
        tries = [handler for label in self.protected for handler in self.machine.handlers[label]]
        return sorted(ir.exits([*tries]))

    def create(self) -> ir.Block:
        boxes = [self.machine.error, *[self.interrupt] * bool(self.protected)]
        return [ir.let(box, expression("[]")) for box in boxes]

    def first_in(self, label: str) -> ir.Block:
        """The start of a block that `state` chooses, which raises any saved interrupt."""
        if not self.protected:
            return []
        throw = ir.Do(statement("raise _ur_rethrow(BOX)", BOX=self.interrupt))
        return [ir.If(load(self.interrupt), within(self.machine.handlers.get(label, ()), [throw]))]

    def around(self, choice: ir.Block, state: str) -> ir.Block:
        """The whole loop. The block that returns is number 0."""
        machine, program, failure = self.machine, self.machine.program, self.machine.failure
        tags = [f.tag for f in machine.layout.frames.values() if f.continuation.handlers]
        unwound = expression(
            "_ur_unwind(ERROR, STACK, TAGS, LASTING, OWN, KIND)",
            ERROR=machine.error,
            TAGS=pack(map(ast.Constant, tags)),
            OWN=failure.held(),
            KIND=ast.Constant(flavour(program.first.scope) if program.suspends else ""),
            **machine.layout.described(),
        )
        escape = ir.Do(ast.Raise())
        giving_up = [ir.let(state, ast.Constant(None))] if self.protected else []
        unwind: ir.Block = [
            ir.Release(tuple(failure.temporaries)),
            ir.If(unwound, [], [*giving_up, escape]),
        ]
        unwind += [ir.Release(tuple(failure.variables)), ir.let(state, ast.Constant(0))]
        caught = expression("BaseException" if self.catches_any else "StopIteration")
        loop = ir.Loop([ir.Try(choice, [ir.Handler(caught, None, unwind)])])
        if not self.protected:
            return [loop]
        box_error: ir.Block = [
            ir.If(expression("STATE is None", STATE=state), [escape]),
            ir.Do(statement("_ur_box_error(BOX, None)", BOX=self.interrupt)),
        ]
        return [
            ir.Loop([ir.Try([loop], [ir.Handler(expression("BaseException"), None, box_error)])])
        ]
