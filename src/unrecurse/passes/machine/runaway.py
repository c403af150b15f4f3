"""Ends a recursion that has no end with RecursionError, at the least cost that will do.

    stack.append(n)      ->      stack.append(n)
    <tick>                       if len(stack) > next_look:
                                     next_look, budget = look(len(stack), max_depth, budget)

`look` checks the limits, and gives the depth at which to call it again. Three cases differ:

- If each call is one turn of a single loop, a `for` counts the turns until the next look.
- Where speed matters, each call counts down `fuel`, and the depth is tested only when that is zero.
- Tail calls leave no frame, so where they mix with others they are counted in a variable.
"""

import ast
from collections.abc import Callable
from typing import NamedTuple

from unrecurse.analysis.cycles import cyclic_components
from unrecurse.ir import nodes as ir
from unrecurse.ir.exits import tidy_exits
from unrecurse.ir.program import Names, Procedure, Program, rewrite
from unrecurse.ir.syntax import expression, load, placed, statement, store
from unrecurse.passes.facts.countdown import Countdown, lowers
from unrecurse.passes.machine.defunctionalize import Machine
from unrecurse.runtime.portable.limits import FIRST_LOOK, first_look

_COPIES = 4  # of a short loop's body, so that fewer turns are counted
_LONGEST_UNROLLED = 30
_FUEL = 256  # the largest int that the interpreter need not allocate


class Limit(NamedTuple):
    """The user's limit, if any, and the two variables that `runtime.budget.look` assigns."""

    max_depth: int | None
    next_look: str
    budget: str

    @classmethod
    def named(cls, names: Names, max_depth: int | None) -> "Limit":
        return cls(max_depth, names.fresh("next_look"), names.fresh("memory_budget"))

    def create(self) -> ir.Block:
        first = ast.Constant(first_look(self.max_depth))
        return [ir.let(self.next_look, first), ir.let(self.budget, ast.Constant(None))]

    def look(self, depth: ast.expr, at: ast.AST | None) -> ir.Stmt:
        look = statement(
            "NEXT, BUDGET = _ur_look(DEPTH, LIMIT, BUDGET)",
            NEXT=self.next_look,
            BUDGET=self.budget,
            DEPTH=depth,
            LIMIT=ast.Constant(self.max_depth),
        )
        return ir.Do(placed(look, at))

    def check(self, depth: ast.expr, at: ast.AST | None) -> ir.Stmt:
        is_due = expression("DEPTH > NEXT", DEPTH=depth, NEXT=self.next_look)
        return ir.If(is_due, [self.look(depth, at)])


def descends_once(program: Program) -> bool:
    """Whether no call can follow the return of another, so that every call goes one deeper."""
    return not any(_calls_again(procedure.body) for procedure in program.procedures.values())


def _calls_again(body: ir.Block) -> bool:
    """Sweeps each block backwards, knowing whether a call follows its end and each label."""
    pending: list[tuple[ir.Block, bool, dict[str, bool]]] = [(body, False, {})]
    while pending:
        block, more_follow, labels = pending.pop()
        for stmt in reversed(block):
            more_follow &= stmt.falls
            if isinstance(stmt, ir.Call) and more_follow:
                return True
            if stmt.calls and isinstance(stmt, ir.Try | ir.With):
                return True  # after an exception, as in a search that backtracks
            if stmt.calls:
                repeats = more_follow or not isinstance(stmt, ir.If | ir.Catch | ir.Call)
                own = {stmt.label: more_follow} if isinstance(stmt, ir.Catch) else {}
                pending += [(inner, repeats, labels | own) for inner in stmt.blocks()]
            more_follow |= stmt.calls or any(labels[label] for label in stmt.exits)
    return False


def _tail_calls_may_not_end(program: Program, countdown: Countdown | None) -> bool:
    graph = {
        name: [
            stmt.callee
            for stmt in ir.walk(procedure.body)
            if isinstance(stmt, ir.Call)
            and stmt.tail
            and not (countdown and lowers(program, countdown, stmt))
        ]
        for name, procedure in program.procedures.items()
    }
    return bool(list(cyclic_components(graph)))


def count_tail_calls(limit: Limit, countdown: Countdown | None, program: Program) -> Program:
    if descends_once(program) or not _tail_calls_may_not_end(program, countdown):
        return program
    count = program.names.fresh("tail_calls")

    def counted(stmt: ir.Stmt) -> ir.Block | None:
        if not isinstance(stmt, ir.Call):
            return None
        if not stmt.tail:
            return [stmt.but(args=[*stmt.args, load(count)])]
        more = expression("N + 1", N=count)
        return [limit.check(load(count), stmt.at), stmt.but(args=[*stmt.args, more])]

    def extended(procedure: Procedure) -> Procedure:
        body = rewrite(procedure.body, counted)
        return procedure._replace(params=[*procedure.params, count], body=body)

    initial = {**program.initial, count: ast.Constant(0)}
    return program.with_procedures(extended)._replace(initial=initial)


def limit_depth(machine: Machine, body: ir.Block, limit: Limit, for_speed: bool) -> ir.Block:
    """Replace the ticks of a structured machine."""
    checked = _checked(machine, body, limit, for_speed)
    return [*limit.create(), *checked] if limit.budget in ir.touched(checked) else checked


def _checked(machine: Machine, body: ir.Block, limit: Limit, for_speed: bool) -> ir.Block:
    layout, names = machine.layout, machine.program.names
    if descends_once(machine.program):
        if counted := _count_the_one_loop(machine, body, limit, for_speed):
            return counted
        level = names.fresh("level")
        step = ir.Do(statement("N += 1", N=level))
        counted = _at_ticks(body, lambda at: [step, limit.check(load(level), at)])
        return [ir.let(level, ast.Constant(0)), *counted]
    body = rewrite(body, lambda s: [] if isinstance(s, ir.Tick) and s.pushes == "nothing" else None)
    if layout.shape in ("counter", "none"):
        return _at_ticks(body, lambda at: [limit.check(load(layout.stack), at)])
    text = "len(STACK)" if layout.width == 1 else "len(STACK) // WIDTH"
    depth = expression(text, STACK=layout.stack, WIDTH=layout.width)
    # Where the error may be handled, it must come again at the same depth.
    if layout.handles or not for_speed:
        return _at_ticks(body, lambda at: [limit.check(depth, at)])
    fuel = names.fresh("fuel")
    refill, spend = ir.let(fuel, ast.Constant(_FUEL)), ir.Do(statement("N -= 1", N=fuel))
    is_spent = expression("not N", N=fuel)
    return [
        refill,
        *_at_ticks(body, lambda at: [spend, ir.If(is_spent, [refill, limit.check(depth, at)])]),
    ]


def _at_ticks(body: ir.Block, code: Callable[[ast.AST | None], ir.Block]) -> ir.Block:
    return rewrite(body, lambda stmt: code(stmt.at) if isinstance(stmt, ir.Tick) else None)


def _ticks(block: ir.Block) -> list[ir.Stmt]:
    return [stmt for stmt in ir.walk(block) if isinstance(stmt, ir.Tick)]


def _count_the_one_loop(
    machine: Machine, body: ir.Block, limit: Limit, unrolls: bool
) -> ir.Block | None:
    """Turns the loop into a `for` that counts calls. None unless each of its turns is a call."""
    loops = [stmt for stmt in ir.walk(body) if isinstance(stmt, ir.Loop) and _ticks([stmt])]
    if len(loops) != 1 or not _always_ticks(loops[0]):
        return None
    loop, names = loops[0], machine.program.names
    copies = 1
    if unrolls and machine.layout.frames and ir.size(loop.body) < _LONGEST_UNROLLED:
        copies = _COPIES
    turn = "_turn" if "_" in names.taken else "_"
    target = store(names.fresh(turn) if turn in names.taken else turn)
    turns, level = names.fresh("turns"), names.fresh("level")
    count = first_look(limit.max_depth) // copies
    first = expression("_ur_FIRST_TURNS" if count == FIRST_LOOK else "_ur_repeat(None, N)", N=count)
    left = "NEXT - LEVEL" if copies == 1 else f"(NEXT - LEVEL) // {copies}"
    stretch: ir.Block = [
        ir.For(target, load(turns), loop.body * copies),
        ir.let(level, expression("NEXT + 1", NEXT=limit.next_look)),
        limit.look(load(level), _ticks(loop.body)[0].at),
        ir.let(
            turns, expression(f"_ur_repeat(None, {left} + 1)", NEXT=limit.next_look, LEVEL=level)
        ),
    ]
    counted = [ir.let(turns, first), ir.Loop(stretch)]
    return rewrite(body, lambda stmt: counted if stmt is loop else None)


def _always_ticks(loop: ir.Loop) -> bool:
    escape = ir.Do(ast.Raise())
    cut = rewrite(loop.body, lambda stmt: [escape] if isinstance(stmt, ir.Tick) else None)
    return not ir.falls(tidy_exits(cut))
