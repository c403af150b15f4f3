"""Makes continuations data: a call pushes a frame and jumps, and a return pops one and jumps back.

(call value fact [n - 1] (saves n)) (exit after)    =>    stack.append(n); n = n - 1; (exit fact)
(return [n * value])                                =>    result = n * result; (exit return)
                                          return:    if not stack: return result
                                                     n = stack.pop(); (exit after)
"""

import ast
from typing import NamedTuple

from unrecurse.ir import nodes as ir
from unrecurse.ir.flow import Liveness
from unrecurse.ir.program import Program, substitute_in
from unrecurse.ir.syntax import STORE, expression, load, pack, placed, statement, store
from unrecurse.ir.variables import usage
from unrecurse.passes.facts.arithmetic import offset_of, with_offset
from unrecurse.passes.facts.values import Kind, Values
from unrecurse.passes.machine.cps import Continued, Handlers, catches_any, within
from unrecurse.passes.machine.failure import Failure
from unrecurse.passes.machine.frame_layout import Frame, Layout
from unrecurse.passes.machine.stop_iteration import PendingGenerators
from unrecurse.passes.machine.tail_calls import always_gives_none
from unrecurse.runtime.segments import any_depth


class Machine(NamedTuple):
    """Blocks that only assign, test and jump. A Return in them ends the whole run."""

    program: Program
    layout: Layout
    generators: PendingGenerators
    blocks: dict[str, ir.Block]
    entries: dict[str, str]
    handlers: dict[str, Handlers]
    returning: str  # the block that pops a frame
    result: str
    error: str  # the variable with an exception that is on its way to a handler
    failure: Failure


def share_result(program: Program) -> tuple[Program, str]:
    """Use one variable for the results that are finished with before the next call."""
    result = program.names.fresh("result")

    def renamed(body: ir.Block) -> ir.Block:
        live, statements = Liveness(body), list(ir.walk(body))
        calls = [stmt for stmt in statements if isinstance(stmt, ir.Call)]
        names = {call.target.id for call in calls if call.target} & program.names.temporaries
        names.difference_update(*(call.saves for call in calls))
        for stmt in statements:
            if assigned := names & stmt.usage.touches:
                names -= live.after[stmt] - {min(assigned)}
        return substitute_in(body, dict.fromkeys(names, result))

    return program.with_bodies(lambda procedure: renamed(procedure.body)), result


def defunctionalize(
    continued: Continued, values: Values, result: str, saves_tags: bool, is_exact: bool = False
) -> Machine:
    """With `is_exact`, an exception releases each value when CPython would."""
    layout = Layout(continued, values, saves_tags, is_exact)
    return _Builder(continued, values, result, layout, is_exact).machine()


class _Builder:
    def __init__(
        self, continued: Continued, values: Values, result: str, layout: Layout, is_exact: bool
    ):
        self.continued = continued
        self.program = program = continued.program
        self.values = values
        self.layout = layout
        calls = (continuation.call for continuation in continued.continuations.values())
        self.generators = PendingGenerators(calls, layout.stack, program.names)
        self.result = result
        self.returning = program.names.label("return")
        self.error = program.names.fresh("error")
        self.is_exact = is_exact
        self.has_mortal_result = any(values.of_result(n) > Kind.ROOTED for n in program.procedures)
        self.failure = Failure(program.names, layout.mortality, is_exact)
        statements = list(program.statements())
        # A base case that has moved into its caller gives a result that no procedure returns.
        releases = (s.names if isinstance(s, ir.Release) else () for s in statements)
        endings = (s.releases for s in statements if isinstance(s, ir.Call | ir.Return))
        if self.has_mortal_result or any(result in names for names in (*releases, *endings)):
            self.failure.temporaries.insert(0, result)
        self.is_silent = always_gives_none(program) and not any(
            isinstance(stmt, ir.Call) and stmt.target for stmt in statements
        )
        self.has_tail_calls = any(isinstance(stmt, ir.Call) and stmt.tail for stmt in statements)
        self.intact = {
            p for frame in self.layout.frames.values() for p, _ in frame.recovers.values()
        }

    def machine(self) -> Machine:
        blocks = {label: self._block(block) for label, block in self.continued.blocks.items()}
        if self.layout.frames:
            blocks[self.returning] = self._return_block()
        entries, handlers = self.continued.entries, self.continued.handlers
        return Machine(
            self.program,
            self.layout,
            self.generators,
            blocks,
            entries,
            handlers,
            self.returning,
            self.result,
            self.error,
            self.failure,
        )

    @any_depth
    def _block(self, block: ir.Block) -> ir.Block:
        code: ir.Block = []
        for index, stmt in enumerate(block):
            if isinstance(stmt, ir.Call):
                if stmt.tail:
                    return code + self._jump(stmt)
                (sequel,) = block[index + 1].exits
                frame = self.layout.frames[sequel]
                code += self.layout.push(frame) + self.generators.counted(stmt, "+")
                return code + self._jump(self._handing_over(self._reusing(stmt, frame), frame))
            if isinstance(stmt, ir.Return):
                return code + self._return(stmt)
            code.append(stmt.with_blocks(self._block) if stmt.calls or stmt.returns else stmt)
        return code

    def _reusing(self, call: ir.Call, frame: Frame) -> ir.Call:
        """Read an argument from a variable that already has its value, such as a cache's key."""
        held = {param: name for name, (param, offset) in frame.recovers.items() if not offset}
        pairs = zip(self.program.procedures[call.callee].params, call.args, strict=True)
        return call.but(args=[load(held[p]) if p in held else value for p, value in pairs])

    def _handing_over(self, call: ir.Call, frame: Frame) -> ir.Call:
        """Clear the caller's variables once they are saved, if it may catch the callee's error.

        The callee's traceback would otherwise hold them, even after the handler had rebound them.
        """
        if not (self.is_exact and catches_any(frame.continuation.handlers)):
            return call
        dying = self.layout.mortality[frame.continuation.procedure.name].variables
        return call.but(releases=(*call.releases, *(n for n in dying if n in frame.saves)))

    def _jump(self, call: ir.Call) -> ir.Block:
        callee = self.program.procedures[call.callee]
        params = callee.params

        def is_step(pair: tuple[str, ast.expr]) -> bool:
            """`n = n - 1` on an int has no effect, so it may follow the other arguments."""
            is_int = self.values.of_variable(callee, pair[0]) == Kind.INT
            return is_int and offset_of(pair[1])[0] == pair[0]

        pairs = sorted(zip(params, call.args, strict=True), key=is_step)
        is_atomic = self.is_exact and self._may_strand(call, pairs)
        code = assign_together(pairs, call.at, is_atomic) + self.failure.entering(call.callee)
        code += _release([name for name in call.releases if name not in params])
        tick = ir.Tick(call.at, "nothing" if call.tail else "one")
        return [*code, tick, ir.Exit(self.continued.entries[call.callee])]

    def _may_strand(self, call: ir.Call, pairs: list[tuple[str, ast.expr]]) -> bool:
        """Whether an argument may fail after a new object has been stored for an earlier one."""
        callee = self.program.procedures[call.callee]
        moved = [(name, value) for name, value in pairs if getattr(value, "id", None) != name]
        owns = [self.values.of_variable(callee, name) == Kind.OWNED for name, _ in moved]
        later = moved[owns.index(True) + 1 :] if any(owns) else []
        return not all(isinstance(value, ast.Name | ast.Constant) for _, value in later)

    def _return(self, stmt: ir.Return) -> ir.Block:
        if not self.layout.frames and not stmt.releases:
            return [stmt]
        code = [] if self.is_silent else self._store_result(stmt)
        dying = [name for name in stmt.releases if name != self.result and name not in self.intact]
        if dying[-1:] == [self.layout.popped_first] and not self.has_tail_calls:
            dying.pop()  # popping the next frame overwrites it at once, which releases it anyway
        code += _release(dying)
        return [*code, ir.Exit(self.returning) if self.layout.frames else self._finish()]

    def _store_result(self, stmt: ir.Return) -> ir.Block:
        """The store frees the last call's result, so operands that die sooner must go first."""
        has_rivals = self.is_exact and self.result in stmt.releases[1:]
        if not has_rivals:
            return assign_together([(self.result, stmt.value)], stmt.at)
        first, *others = stmt.releases[: stmt.releases.index(self.result)]
        made = ir.let(first, stmt.value, stmt.at)
        return [made, *_release(others), ir.let(self.result, load(first), stmt.at)]

    def _finish(self) -> ir.Stmt:
        return ir.Return(ast.Constant(None) if self.is_silent else load(self.result))

    def _return_block(self) -> ir.Block:
        frames = list(self.layout.frames.values())
        code: ir.Block = [ir.If(load(self.layout.stack), [], [self._finish()])]
        if not self.layout.tagged:
            return code + self._resume(frames[0])
        popping, tag = self.layout.pop_tag()
        return code + popping + switch(tag, [self._resume(frame) for frame in frames])

    def _resume(self, frame: Frame) -> ir.Block:
        label, procedure, call, handlers = frame.continuation
        recovered = [(name, with_offset(*source)) for name, source in frame.recovers.items()]
        code = assign_together(recovered, None)
        code += self.layout.restore(frame) + self.generators.counted(call, "-")
        code += self.failure.entering(procedure.name)
        if handlers:
            throw = ir.Do(placed(statement("raise _ur_rethrow(ERROR)", ERROR=self.error), call.at))
            code.append(ir.If(load(self.error), within(handlers, [throw])))
        target = call.target and call.target.id
        if target != self.result:
            code += [ir.let(target, load(self.result), call.at)] if target else []
            if self.has_mortal_result:
                code.append(ir.Release((self.result,)))
        return [*code, ir.Exit(label)]


def _release(names: list[str]) -> ir.Block:
    return [ir.Release(tuple(names))] if names else []


def switch(tag: ast.expr, arms: list[ir.Block], first: int = 0) -> ir.Block:
    """Run the arm whose number is `tag`, after a logarithmic number of tests."""
    if len(arms) == 1:
        return arms[0]
    if len(arms) == 2 and not first:
        return [ir.If(tag, arms[1], arms[0])]
    half = 1 if len(arms) < 5 else len(arms) // 2
    test = expression("TAG == N" if half == 1 else "TAG <= N", TAG=tag, N=first + half - 1)
    return [ir.If(test, switch(tag, arms[:half], first), switch(tag, arms[half:], first + half))]


def assign_together(
    pairs: list[tuple[str, ast.expr]], at: ast.AST | None, is_atomic: bool = False
) -> ir.Block:
    """Assign each value as if all were evaluated first, and in this order."""
    pairs = [(name, value) for name, value in pairs if getattr(value, "id", None) != name]
    code: ir.Block = []
    while (
        pairs
        and not is_atomic
        and pairs[0][0] not in usage(*(value for _, value in pairs[1:])).reads
    ):
        code.append(ir.let(*pairs.pop(0), at))
    if pairs:
        targets = pack((store(name) for name, _ in pairs), STORE)
        code.append(ir.Do(placed(ast.Assign([targets], pack(v for _, v in pairs)), at)))
    return code
