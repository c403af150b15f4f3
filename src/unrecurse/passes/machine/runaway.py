"""Ends a recursion that has no end with RecursionError, at the least cost that will do.

- Where all calls are one loop, that loop is a `for` over `range(MAX_DEPTH)`.
- Otherwise each call spends some fuel, and the one that finds none looks at the stack.
- Tail calls leave no frame, so where they mix with others they are counted in a variable.
"""

import ast

from unrecurse.analysis.cycles import cyclic_components
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program, rewrite
from unrecurse.ir.syntax import expression, load, placed, statement, store
from unrecurse.passes.facts.countdown import Countdown, lowers
from unrecurse.passes.machine.defunctionalize import Machine
from unrecurse.passes.optimise.inline import size_of
from unrecurse.passes.optimise.simplify import tidy_exits
from unrecurse.runtime.portable.machine import watch

_COPIES = 4  # of a short loop's body, so that fewer turns are counted
_LONGEST_UNROLLED = 30


def _runaway(at: ast.AST | None) -> ir.Stmt:
    return ir.Do(placed(statement("raise _ur_too_deep(_ur_MAX_DEPTH)"), at))


def _check(amount: ast.expr, at: ast.AST | None) -> ir.Stmt:
    return ir.If(expression("N > _ur_MAX_DEPTH", N=amount), [_runaway(at)])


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


def count_tail_calls(program: Program, countdown: Countdown | None) -> Program:
    if descends_once(program) or not _tail_calls_may_not_end(program, countdown):
        return program
    count = program.names.fresh("tail_calls")

    def counted(stmt: ir.Stmt) -> ir.Block | None:
        if not isinstance(stmt, ir.Call):
            return None
        if not stmt.tail:
            return [stmt.but(args=[*stmt.args, load(count)])]
        more = expression("N + 1", N=count)
        return [_check(load(count), stmt.at), stmt.but(args=[*stmt.args, more])]

    def extended(procedure: Procedure) -> Procedure:
        body = rewrite(procedure.body, counted)
        return procedure._replace(params=[*procedure.params, count], body=body)

    initial = {**program.initial, count: ast.Constant(0)}
    return program.with_procedures(extended)._replace(initial=initial)


def limit_depth(machine: Machine, body: ir.Block, max_depth: int, unrolls: bool) -> ir.Block:
    """Replace the ticks of a structured machine."""
    layout, names = machine.layout, machine.program.names
    if descends_once(machine.program):
        if counted := _count_the_one_loop(machine, body, unrolls):
            return counted
        level = names.fresh("level")
        step = ir.Do(statement("N += 1", N=level))
        return [ir.let(level, ast.Constant(0)), *_at_ticks(body, [step], load(level))]
    body = rewrite(body, lambda s: [] if isinstance(s, ir.Tick) and s.pushes == "nothing" else None)
    if layout.shape == "counter":
        return _at_ticks(body, [], load(layout.stack))
    if layout.handles:  # where the error may be handled, it must come again at the same depth
        return _at_ticks(body, [], expression("len(STACK)", STACK=layout.stack))
    fuel = names.fresh("fuel")
    look = expression("_ur_watch(STACK, _ur_MAX_DEPTH, N)", STACK=layout.stack, N=layout.width)
    spent = expression("FUEL - 1 or LOOK", FUEL=fuel, LOOK=look)

    def watched(stmt: ir.Stmt) -> ir.Block | None:
        if not isinstance(stmt, ir.Tick):
            return None
        return [ir.let(fuel, look if stmt.pushes == "many" else spent, stmt.at)]

    start = ir.let(fuel, ast.Constant(watch([], max_depth, 1)))
    return [start, *rewrite(body, watched)] if layout.frames else body


def _at_ticks(body: ir.Block, first: ir.Block, amount: ast.expr) -> ir.Block:
    return rewrite(
        body, lambda s: [*first, _check(amount, s.at)] if isinstance(s, ir.Tick) else None
    )


def _ticks(block: ir.Block) -> list[ir.Stmt]:
    return [stmt for stmt in ir.walk(block) if isinstance(stmt, ir.Tick)]


def _count_the_one_loop(machine: Machine, body: ir.Block, unrolls: bool) -> ir.Block | None:
    """Only if each turn of the loop is a call, so that no other jump is counted as one."""
    loops = [stmt for stmt in ir.walk(body) if isinstance(stmt, ir.Loop) and _ticks([stmt])]
    if len(loops) != 1 or not _always_ticks(loops[0]):
        return None
    loop, names = loops[0], machine.program.names
    turn, each = "_turn" if "_" in names.taken else "_", loop.body
    # A short loop starts sooner over a range, and a long one runs faster without its ints.
    turns = expression("_ur_repeat(None, _ur_MAX_DEPTH)" if machine.layout.frames else "_ur_LEVELS")
    if unrolls and machine.layout.frames and size_of(each) < _LONGEST_UNROLLED:
        each = each * _COPIES
        turns = expression("_ur_repeat(None, _ur_MAX_DEPTH // N + 1)", N=_COPIES)
    target = store(names.fresh(turn) if turn in names.taken else turn)
    counted = [ir.For(target, turns, each), _runaway(_ticks(each)[0].at)]
    return rewrite(body, lambda stmt: counted if stmt is loop else None)


def _always_ticks(loop: ir.Loop) -> bool:
    escape = ir.Do(ast.Raise())
    cut = rewrite(loop.body, lambda stmt: [escape] if isinstance(stmt, ir.Tick) else None)
    return not ir.falls(tidy_exits(cut))
