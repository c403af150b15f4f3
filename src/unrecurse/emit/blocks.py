"""Turns IR into Python statements. Exits take most care, as Python has no labelled `break`.

In order of preference an exit is: nothing, where falling through leads there; a `break` or
`continue`; a `break` out of a loop that runs once; a `break` and a flag that says where to go on.
"""

import ast
from typing import NamedTuple

from unrecurse.analysis.syntax import descendants
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Names
from unrecurse.ir.syntax import changed, copy, expression, is_none, negation, placed, store
from unrecurse.runtime.segments import any_depth

Code = list[ast.stmt]

_DEEPEST_ELSE = 24  # Python allows 100 levels of indentation


class _Point:
    """A place in the output that control can go to."""

    def __init__(self, loop: "_Loop | None"):
        self.loop = loop  # the innermost loop around it


class _Loop:
    def __init__(self) -> None:
        self.top = _Point(self)
        self.ways: dict[_Point, int] = {}  # where a `break` may be heading
        self.flag = ""  # tells the ways apart, if there are several


class _OutOfReach(Exception):
    def __init__(self, point: _Point):
        self.point = point


class _Context(NamedTuple):
    after: _Point  # where falling off the end of the block leads
    loop: _Loop | None
    labels: dict[str, _Point]
    depth: int = 0

    def elsewhere(self) -> "_Context":
        return _Context(_Point(self.loop), self.loop, self.labels, self.depth)

    def indented(self) -> "_Context":
        return _Context(self.after, self.loop, self.labels, self.depth + 1)


def emit_block(block: ir.Block, names: Names) -> Code:
    return _Emitter(names).block(block, _Context(_Point(None), None, {}, 1))


class _Emitter:
    def __init__(self, names: Names):
        self.names = names
        self.needs_loop: set[ir.Stmt] = set()

    def suite(self, block: ir.Block, context: _Context) -> Code:
        return self.block(block, context.indented()) or [ast.Pass()]

    @any_depth
    def block(self, block: ir.Block, context: _Context) -> Code:
        code: Code = []
        for index, stmt in enumerate(block):
            if isinstance(stmt, ir.Exit):
                return code + self.go(context.labels[stmt.label], context, stmt.at)
            if not stmt.BLOCKS:
                code += _simple(stmt)
            elif not stmt.exits:
                code += self.compound(stmt, [], context.elsewhere())
            else:
                return code + self.compound(stmt, block[index + 1 :] if stmt.falls else [], context)
            if not stmt.falls:
                break
        return code

    def go(self, point: _Point, context: _Context, at: ast.AST | None = None) -> Code:
        loop = context.loop
        if point is context.after:
            return [placed(ast.Continue(), at)] * (isinstance(at, ast.Continue) and _is_top(point))
        if loop and point is loop.top:
            return [placed(ast.Continue(), at)]
        if not loop or point not in loop.ways:
            raise _OutOfReach(point)
        return [*_set_flag(loop, loop.ways[point]), placed(ast.Break(), at)]

    def compound(self, stmt: ir.Stmt, rest: ir.Block, context: _Context) -> Code:
        """The statement and the rest of its block, part of which may move inside it."""
        if rest and isinstance(rest[0], ir.Exit) and context.labels[rest[0].label] is context.after:
            rest = []
        if isinstance(stmt, ir.Loop | ir.For):
            return self.loop(stmt, rest, context)
        if rest and self.must_fall(stmt, context) and (sunk := _sunk(stmt, rest, context.depth)):
            stmt, rest = sunk, []
        inner = context.elsewhere() if rest else context
        match stmt:
            case ir.If():
                code = self.branch(stmt, inner)
            case ir.Catch():
                if stmt not in self.needs_loop:
                    try:
                        labels = inner.labels | {stmt.label: inner.after}
                        code = self.block(stmt.body, inner._replace(labels=labels))
                    except _OutOfReach as failure:
                        if failure.point is not inner.after:
                            raise
                        self.needs_loop.add(stmt)
                if stmt in self.needs_loop:
                    labels = inner.labels | {stmt.label: inner.after}
                    once = ir.Loop([*stmt.body, ir.Exit(stmt.label)])
                    code = self.loop(once, [], inner._replace(labels=labels))
            case ir.Try():
                code = [self.try_(stmt, inner)]
            case ir.With():
                kind = ast.AsyncWith if stmt.is_async else ast.With
                code = [placed(kind([stmt.item], self.suite(stmt.body, inner)), stmt.at)]
        return code + self.block(rest, context)

    def must_fall(self, stmt: ir.Stmt, context: _Context) -> bool:
        """Whether the statement has an exit that no `break` or `continue` can stand for."""
        points = (context.labels[label] for label in stmt.exits)
        return any(point.loop is context.loop and not _is_top(point) for point in points)

    def branch(self, stmt: ir.If, context: _Context) -> Code:
        test, then = stmt.test, self.block(stmt.then, context.indented())
        is_elif = len(stmt.orelse) == 1 and isinstance(stmt.orelse[0], ir.If)
        is_flat = _ends_in_jump(then) and not (isinstance(stmt.at, ast.If) and stmt.at.orelse)
        orelse = self.block(stmt.orelse, context if is_elif or is_flat else context.indented())
        if orelse and (
            not then or (not is_flat and _ends_in_jump(orelse) and len(orelse) == 1 and not stmt.at)
        ):
            test, then, orelse = negation(test), orelse, then
            is_flat = True
        if is_flat:
            return [placed(ast.If(test, then, []), stmt.at), *orelse]
        return [placed(ast.If(test, then or [ast.Pass()], orelse), stmt.at)]

    def try_(self, stmt: ir.Try, context: _Context) -> ast.stmt:
        body = self.suite(stmt.body, context.elsewhere() if stmt.orelse else context)
        handlers = [
            placed(
                ast.ExceptHandler(
                    h.catches, h.target.id if h.target else None, self.suite(h.body, context)
                ),
                h.at,
            )
            for h in stmt.handlers
            if isinstance(h, ir.Handler)
        ]
        orelse = self.block(stmt.orelse, context.indented())
        final = self.block(stmt.final, context.elsewhere().indented())
        kind = ast.TryStar if stmt.star else ast.Try
        return placed(kind(body, handlers, orelse, final or [ast.Pass()] * (not handlers)), stmt.at)

    def loop(self, stmt: ir.Loop | ir.For, rest: ir.Block, context: _Context) -> Code:
        loop = _Loop()
        targets = {context.labels[label]: label for label in sorted(stmt.exits)}
        ways = sorted(targets, key=lambda point: point is not context.after)
        # What follows a `for` goes in its `else`, unless it would run into what follows a `break`.
        in_else = isinstance(stmt, ir.For) and bool(ways)
        if in_else and ways[0] is not context.after and ir.falls(rest):
            in_else = False
        first = int(isinstance(stmt, ir.For) and not in_else)
        loop.ways = {point: number for number, point in enumerate(ways, first)}
        if len(ways) + first > 1:
            loop.flag = self.names.fresh("way")
        body = self.suite(stmt.body, _Context(loop.top, loop, context.labels, context.depth))
        onward: ir.Block = [
            ir.If(
                expression("WAY == N" if len(ways) + first > 2 else "WAY", WAY=loop.flag, N=number),
                [ir.Exit(targets[point])],
            )
            for point, number in loop.ways.items()
            if number
        ]
        if ways and not first:
            onward.append(ir.Exit(targets[ways[0]]))
        if isinstance(stmt, ir.Loop):
            return _while(body, stmt.at) + self.block(onward, context)
        orelse = _set_flag(loop, 0)
        if in_else:
            falls_on = context if ways[0] is context.after else context.elsewhere()
            # An exit may be written as falling off the end, too.
            ends = (context.labels[label] for label in ir.exits(rest))
            may_fall = ir.falls(rest) or falls_on.after in ends
            orelse = orelse * may_fall + self.block(rest, falls_on.indented())
            rest = []
        kind = ast.AsyncFor if stmt.is_async else ast.For
        written = placed(kind(stmt.target, stmt.iterable, body, orelse), stmt.at)
        return [written, *self.block(onward + rest, context)]


def _is_top(point: _Point) -> bool:
    return point.loop is not None and point is point.loop.top


def _set_flag(loop: _Loop, way: int) -> Code:
    # Every way out sets it, since a `finally` may cancel one exit and take another.
    return [ast.Assign([store(loop.flag)], ast.Constant(way))] if loop.flag else []


def _sunk(stmt: ir.Stmt, rest: ir.Block, depth: int) -> ir.Stmt | None:
    """The statement with the rest of its block moved to the one branch that goes on."""
    if isinstance(stmt, ir.If):
        is_elif = not stmt.orelse and len(rest) == 1
        if not ir.falls(stmt.then) and (depth < _DEEPEST_ELSE or is_elif):
            return stmt.but(orelse=stmt.orelse + rest)
        if not ir.falls(stmt.orelse) and depth < _DEEPEST_ELSE:
            return stmt.but(then=stmt.then + rest)
    elif isinstance(stmt, ir.Try) and not stmt.final and not ir.exits(stmt.body):
        goes_on = any(handler.falls for handler in stmt.handlers)
        return None if goes_on or depth >= _DEEPEST_ELSE else stmt.but(orelse=stmt.orelse + rest)
    return None


def _ends_in_jump(code: Code) -> bool:
    return bool(code) and isinstance(code[-1], ast.Return | ast.Raise | ast.Break | ast.Continue)


def _while(body: Code, at: ast.AST | None) -> Code:
    loop = placed(ast.While(ast.Constant(True), body, []), at)
    first, rest = body[0], body[1:] or [ast.Pass()]
    if not isinstance(first, ast.If) or first.orelse or (_ends_in_jump(body) and not at):
        return [loop]
    if isinstance(first.body[0], ast.Break):
        return [changed(loop, test=negation(first.test), body=rest)]
    if at or not isinstance(first.body[-1], ast.Return) or _holds_jump(first.body):
        return [loop]
    if _holds_jump(rest):
        return [changed(loop, test=negation(first.test), body=rest, orelse=first.body)]
    return [changed(loop, test=negation(first.test), body=rest), *first.body]


def _holds_jump(code: Code) -> bool:
    jumps = (ast.Break, ast.Continue)
    return any(isinstance(node, jumps) for root in code for node in descendants(root))


def _simple(stmt: ir.Stmt) -> Code:
    match stmt:
        case ir.Do(ast.Match() as asked):
            return [_with_captures(asked)]
        case ir.Do(node):
            return [node]
        case ir.Let(target, value, at):
            return [placed(ast.Assign([target], value), at)]
        case ir.Release(names) if names:
            return [ast.Assign([*map(store, dict.fromkeys(names))], ast.Constant(None))]
        case ir.Return(value, at):
            is_bare = at is None or (isinstance(at, ast.Return) and at.value is None)
            return [placed(ast.Return(None if is_bare and is_none(value) else value), at)]
        case ir.Tick() | ir.Release():
            return []
    raise AssertionError(stmt)


def _with_captures(asked: ast.Match) -> ast.Match:
    captures: dict[ast.AST, ast.AST] = {
        node: ast.MatchAs(None, node.value.id)
        for node in descendants(asked)
        if isinstance(node, ast.MatchValue) and isinstance(node.value, ast.Name)
    }
    return copy(asked, captures)
