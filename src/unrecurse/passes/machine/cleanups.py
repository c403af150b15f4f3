"""Expands each `finally` and `with` around a call, since a machine's frame cannot hold one.

    try: A                    try: A
    finally: B          =>    except BaseException: B; raise
                              B                                   (and before each jump out of A)

Afterwards a `try` that holds a call has only handlers, and no return is inside a `try` or `with`.
"""

import ast
from functools import partial

from unrecurse.ir import nodes as ir
from unrecurse.ir.exits import redirect
from unrecurse.ir.program import Names, Program, rewrite
from unrecurse.ir.syntax import expression, load, placed, statement
from unrecurse.runtime.segments import any_depth


def return_after_cleanups(program: Program) -> Program:
    """An activation's variables must outlive the cleanups that its return passes through."""
    return program.with_bodies(lambda procedure: _hoist_returns(program.names, procedure.body))


@any_depth
def _hoist_returns(names: Names, block: ir.Block) -> ir.Block:
    result: ir.Block = []
    for stmt in block:
        if not stmt.returns:
            result.append(stmt)
        elif isinstance(stmt, ir.Try | ir.With):
            result += _returning_afterwards(names, stmt)
        else:
            result.append(stmt.with_blocks(partial(_hoist_returns, names)))
    return result


def _returning_afterwards(names: Names, scope: ir.Stmt) -> ir.Block:
    """Each return stores its value and jumps out, to a return that stands after the statement.

    One in a `finally` gets a variable of its own: if it is cancelled, the earlier value counts.
    """
    finals = (stmt.final for stmt in ir.walk([scope]) if isinstance(stmt, ir.Try))
    apart = {stmt for final in finals for stmt in ir.walk(final)}
    ways: dict[ir.Stmt | None, tuple[str, str]] = {}

    def leave(stmt: ir.Stmt) -> ir.Block | None:
        if not isinstance(stmt, ir.Return):
            return None
        way = stmt if stmt in apart else None
        if way not in ways:
            ways[way] = names.temporary("value"), names.label("return")
        value, returning = ways[way]
        return [ir.let(value, stmt.value, stmt.at), ir.Exit(returning)]

    def cancel(stmt: ir.Stmt) -> ir.Block | None:
        """If an inner cleanup fails, the value dies before the handlers around it run."""
        if not (isinstance(stmt, ir.With) or (isinstance(stmt, ir.Try) and stmt.final)):
            return None
        pending = [value for value, returning in ways.values() if returning in ir.exits([stmt])]
        return [ir.Tidying.of([stmt], pending)] if pending else None

    done = names.label("done")
    code = [s.with_blocks(lambda block: rewrite(block, cancel)) for s in rewrite([scope], leave)]
    code += [ir.Exit(done)] if scope.falls else []
    for value, returning in ways.values():
        code = [ir.Catch(returning, code), ir.Return(load(value), scope.at)]
    return [ir.Catch(done, code)] if scope.falls else code


def expand_cleanups(program: Program) -> Program:
    def expand(stmt: ir.Stmt) -> ir.Block | None:
        if stmt.calls and isinstance(stmt, ir.With):
            return _with(program.names, stmt)
        if stmt.calls and isinstance(stmt, ir.Try):
            return _try(program.names, stmt)
        return None

    return program.with_bodies(lambda procedure: rewrite(procedure.body, expand))


def _try(names: Names, stmt: ir.Try) -> ir.Block:
    body = stmt.body
    if stmt.handlers:
        handled = names.label("handled")
        leave: ir.Block = [ir.Exit(handled)] if stmt.orelse else []
        handlers = [h.with_blocks(lambda b: b + leave if ir.falls(b) else b) for h in stmt.handlers]
        body = [stmt.but(handlers=handlers, orelse=[], final=[]), *stmt.orelse]
        body = [ir.Catch(handled, body)] if stmt.orelse else body
    if not stmt.final:
        return body
    again = ir.Do(placed(ast.Raise(), stmt.at))
    return _protected(names, body, [*stmt.final, again], stmt.final, stmt.at)


def _with(names: Names, stmt: ir.With) -> ir.Block:
    leave, at = names.temporary("leave"), stmt.item.context_expr
    value = names.temporary("entered")
    template = "LEAVE, VALUE = _ur_enter(MANAGER)"
    enter = ir.Do(placed(statement(template, LEAVE=leave, VALUE=value, MANAGER=at), at))
    body = stmt.body
    if target := stmt.item.optional_vars:
        body = [ir.Do(placed(statement("TARGET = VALUE", TARGET=target, VALUE=value), at)), *body]
    suppressed = placed(expression("_ur_suppresses(LEAVE)", LEAVE=leave), at)
    failure: ir.Block = [ir.If(suppressed, [], [ir.Do(placed(ast.Raise(), at))], at)]
    success = ir.Do(placed(statement("LEAVE(None, None, None)", LEAVE=leave), at))
    return [enter, *_protected(names, body, failure, [success], stmt.at)]


def _protected(
    names: Names, body: ir.Block, failure: ir.Block, success: ir.Block, at: ast.AST | None
) -> ir.Block:
    done = names.label("done")
    detours = {label: names.label("cleanup") for label in sorted(ir.exits(body))}
    for label, detour in detours.items():
        body = redirect(body, label, [ir.Exit(detour)])
    handler = ir.Handler(expression("BaseException"), None, _then(failure, done))
    code: ir.Block = [ir.Try(body, [handler], at=at)]
    if ir.falls(body):
        code += _then(success, done)
    for label, detour in detours.items():
        code = [ir.Catch(detour, code), *_then(success, label)]
    return [ir.Catch(done, code)]


def _then(block: ir.Block, label: str) -> ir.Block:
    for index, stmt in enumerate(block):
        if not stmt.falls:
            return block[: index + 1]
    return [*block, ir.Exit(label)]
