"""Ends a recursion that has no end with RecursionError, at the least cost that will do.

- Where all calls are one loop, that loop is a `for` over `range(MAX_DEPTH)`.
- Otherwise the loops take their turns from an iterator that looks at the stack now and then.
- Tail calls leave no frame, so where they mix with others they are counted in a variable.
"""

import ast
from dataclasses import replace

from unrecurse.analysis.cycles import cyclic_components
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Procedure, Program, rewrite
from unrecurse.ir.syntax import expression, load, placed, statement, store
from unrecurse.passes.countdown import Countdown, lowers
from unrecurse.passes.defunctionalize import Machine
from unrecurse.passes.inline import size_of
from unrecurse.passes.simplify import tidy_exits
from unrecurse.runtime.segments import any_depth

_COPIES = 4  # of a short loop's body, so that fewer turns are counted
_LONGEST_UNROLLED = 30


def _runaway(at: ast.AST | None) -> ir.Stmt:
    return ir.Do(placed(statement("raise _ur_too_deep(_ur_MAX_DEPTH)"), at))


def _check(amount: ast.expr, at: ast.AST | None) -> ir.Stmt:
    return ir.If(expression("N > _ur_MAX_DEPTH", N=amount), [_runaway(at)])


def descends_once(program: Program) -> bool:
    """Whether no call can follow the return of another, so that every call goes one deeper."""
    return not any(_calls_again(procedure.body, False) for procedure in program.procedures.values())


def _calls_again(block: ir.Block, more_follow: bool) -> bool:
    pending = [(block, more_follow)]
    while pending:
        block, more_follow = pending.pop()
        for stmt in reversed(block):
            more_follow &= stmt.falls or bool(stmt.exits)
            if isinstance(stmt, ir.Call) and not stmt.tail and more_follow:
                return True
            if stmt.calls:
                repeats = more_follow or not isinstance(stmt, ir.If | ir.Catch | ir.Call)
                pending += [(inner, repeats) for inner in stmt.blocks()]
                more_follow = True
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
        return replace(procedure, params=[*procedure.params, count], body=body)

    initial = {**program.initial, count: ast.Constant(0)}
    return replace(program.with_procedures(extended), initial=initial)


def limit_depth(machine: Machine, body: ir.Block, unrolls: bool = False) -> ir.Block:
    """Replace the ticks of a structured machine."""
    layout, names = machine.layout, machine.program.names
    if descends_once(machine.program):
        if counted := _count_the_one_loop(machine, body, unrolls):
            return counted
        level = names.fresh("level")
        step = ir.Do(statement("N += 1", N=level))
        return [ir.let(level, ast.Constant(0)), *_at_ticks(body, [step], load(level))]
    if layout.shape == "counter":
        return _at_ticks(body, [], load(layout.stack))
    if layout.handles or not _loops_cover_ticks(body):
        # An exception must come from the call itself where it may be handled.
        size = "len(STACK)" if layout.width == 1 else "len(STACK) // WIDTH"
        return _at_ticks(body, [], expression(size, STACK=layout.stack, WIDTH=layout.width))
    turns = names.fresh("turns")
    watch = "_ur_watching(STACK, _ur_MAX_DEPTH, WIDTH)"
    start = ir.let(turns, expression(watch, STACK=layout.stack, WIDTH=layout.width))
    return [start, *_counted(machine, body, load(turns))]


def _at_ticks(body: ir.Block, first: ir.Block, amount: ast.expr) -> ir.Block:
    return rewrite(
        body, lambda s: [*first, _check(amount, s.at)] if isinstance(s, ir.Tick) else None
    )


def _ticks(block: ir.Block) -> list[ir.Stmt]:
    return [stmt for stmt in ir.walk(block) if isinstance(stmt, ir.Tick)]


def _loops_cover_ticks(body: ir.Block) -> bool:
    return any(isinstance(stmt, ir.Loop) and _ticks([stmt]) for stmt in ir.walk(body))


def _counted(machine: Machine, body: ir.Block, turns: ast.expr) -> ir.Block:
    names = machine.program.names
    turn = "_turn" if "_" in names.taken else "_"
    turn = names.fresh(turn) if turn in names.taken else turn

    def counted(stmt: ir.Stmt) -> ir.Block | None:
        if not isinstance(stmt, ir.Loop) or _TICKED not in _paths(stmt.body, {_FRESH}, {}, turns):
            return None
        return [ir.For(store(turn), turns, stmt.body), _runaway(_ticks([stmt])[0].at)]

    return rewrite(body, counted)


_FRESH, _TICKED, _COUNTED = range(3)


@any_depth
def _paths(
    block: ir.Block, states: set[int], exits: dict[str, set[int]], turns: ast.expr
) -> set[int]:
    """How control can reach the end: having gone deeper or not, or having taken a turn."""
    for stmt in block:
        if isinstance(stmt, ir.Tick):
            states = {max(state, _TICKED) for state in states}
        elif isinstance(stmt, ir.Exit):
            exits.setdefault(stmt.label, set()).update(states)
        elif isinstance(stmt, ir.Loop | ir.For):
            if isinstance(stmt, ir.For) and stmt.iterable is turns:
                states = {_COUNTED}
            states = states | _paths(stmt.body, states, exits, turns)
            _paths(stmt.body, states, exits, turns)
        elif isinstance(stmt, ir.Catch):
            states = _paths(stmt.body, states, exits, turns) | exits.pop(stmt.label, set())
        elif stmt.BLOCKS:
            states = set().union(*(_paths(inner, states, exits, turns) for inner in stmt.blocks()))
        if not stmt.falls:
            return set()
    return states


def _count_the_one_loop(machine: Machine, body: ir.Block, unrolls: bool) -> ir.Block | None:
    """Only if each turn of the loop is a call, so that no other jump is counted as one."""
    loops = [stmt for stmt in ir.walk(body) if isinstance(stmt, ir.Loop) and _ticks([stmt])]
    if len(loops) != 1 or not _always_ticks(loops[0]):
        return None
    if unrolls and machine.layout.frames and size_of(loops[0].body) < _LONGEST_UNROLLED:
        longer: ir.Block = [loops[0].but(body=loops[0].body * _COPIES)]
        body = rewrite(body, lambda stmt: longer if stmt is loops[0] else None)
        turns = expression("_ur_repeat(None, _ur_MAX_DEPTH // N + 1)", N=_COPIES)
        return _counted(machine, body, turns)
    # A short loop starts sooner over a range, and a long one runs faster without its ints.
    levels = "_ur_repeat(None, _ur_MAX_DEPTH)" if machine.layout.frames else "_ur_LEVELS"
    return _counted(machine, body, expression(levels))


def _always_ticks(loop: ir.Loop) -> bool:
    escape = ir.Do(ast.Raise())
    cut = rewrite(loop.body, lambda stmt: [escape] if isinstance(stmt, ir.Tick) else None)
    return not ir.falls(tidy_exits(cut))
