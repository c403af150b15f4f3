"""Takes calls out of the `try` that turns a generator expression's StopIteration into an error.

    (try (A) (call value f x) (B) <stop>)    =>    (try A <stop>) (call value f x) (try B <stop>)

That handler only raises RuntimeError, so it need not be found by unwinding the stack. One handler
around the whole machine serves for all pending calls, which saves the machine all its code for
exceptions. It covers a call's arguments too, as they are evaluated after its frame is pushed.
"""

import ast
from collections.abc import Iterable
from itertools import groupby
from typing import Literal

from unrecurse.analysis.syntax import descendants
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Names, Program
from unrecurse.ir.syntax import builtin_named, expression, load, statement
from unrecurse.runtime.portable import PREFIX
from unrecurse.runtime.segments import any_depth


def narrow_stop_handlers(program: Program) -> Program:
    tries = [stmt for stmt in program.statements() if stmt.calls and isinstance(stmt, ir.Try)]
    if not tries or program.suspends or not all(map(_is_narrowable, tries)):
        return program
    return program.with_bodies(lambda procedure: _narrowed(program, procedure.body, None))


class PendingGenerators:
    """Tells that outer handler whether any pending call stands in a generator expression.

    If all the cycle's calls do, the stack says so. If only some do, a variable counts those.
    """

    def __init__(self, calls: Iterable[ir.Call], stack: str, names: Names):
        kinds = {call.in_generator for call in calls}
        self._count = names.fresh("generators") if len(kinds) == 2 else ""
        self._test = stack if kinds == {True} else self._count

    def create(self) -> ir.Block:
        return [ir.let(self._count, ast.Constant(0))] if self._count else []

    def counted(self, call: ir.Call, sign: Literal["+", "-"]) -> ir.Block:
        is_counted = self._count and call.in_generator
        return [ir.Do(statement(f"COUNT {sign}= 1", COUNT=self._count))] if is_counted else []

    def around(self, machine: ir.Block) -> ir.Block:
        if not self._test:
            return machine
        convert = ir.If(load(self._test), [ir.Do(statement("raise _ur_stop_as_error()"))])
        handler = ir.Handler(expression("StopIteration"), None, [convert, ir.Do(ast.Raise())])
        return [ir.Try(machine, [handler])]


def _is_narrowable(stmt: ir.Try) -> bool:
    match stmt.handlers:
        case [ir.Handler(body=[ir.Do() as action])] if (
            PREFIX + "stop_as_error" in action.usage.reads
        ):
            return not any(s.calls and isinstance(s, ir.For | ir.Loop) for s in ir.walk(stmt.body))
    return False


@any_depth
def _narrowed(program: Program, block: ir.Block, around: ir.Try | None) -> ir.Block:
    def guarded(part: ir.Block) -> ir.Block:
        is_safe = around is None or all(map(_cannot_stop, ir.walk(part)))
        return [around.but(body=part)] if around and not is_safe else part

    result: ir.Block = []
    for calls, group in groupby(block, lambda stmt: stmt.calls):
        if not calls:
            result += guarded(list(group))
        for stmt in group if calls else ():
            if isinstance(stmt, ir.Call):
                result.append(stmt.but(in_generator=around is not None))
            elif isinstance(stmt, ir.Try):
                result += _narrowed(program, stmt.body, stmt)
            else:
                if around and isinstance(stmt, ir.If) and not _cannot_stop(stmt):
                    truth = program.names.temporary("truth")
                    result += guarded([ir.let(truth, _as_jumps(stmt.test), stmt.at)])
                    stmt = stmt.but(test=load(truth))
                result.append(stmt.with_blocks(lambda inner: _narrowed(program, inner, around)))
    return result


def _as_jumps(test: ast.expr) -> ast.expr:
    return ast.IfExp(test, ast.Constant(True), ast.Constant(False))


def _cannot_stop(stmt: ir.Stmt) -> bool:
    """Whether this node, apart from its blocks, runs none of the user's code."""
    match stmt:
        case ir.Let(value=ast.Name() | ast.Constant()) | ir.Exit() | ir.Catch() | ir.Release():
            return True
        case ir.If(test):
            parts = test.values if isinstance(test, ast.BoolOp) else [test]
            return all(isinstance(part, ast.Compare) for part in parts) and all(
                map(_is_inert, descendants(test))
            )
    return False


def _is_inert(node: ast.AST) -> bool:
    match node:
        case ast.Compare(_, [ast.In()], [ast.Name(name)]):
            return name == PREFIX + "PLAIN"
        case ast.Compare(_, operators):
            return all(isinstance(operator, ast.Is | ast.IsNot) for operator in operators)
        case ast.Call(function):
            return builtin_named(function) == "type"
        case ast.Attribute(_, name):
            is_ours = not hasattr(node, "lineno") and name in ("__func__", "__self__")
            return is_ours or builtin_named(node) is not None
    return isinstance(node, ast.Name | ast.Constant | ast.BoolOp)
