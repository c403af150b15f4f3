"""Cuts a body at its recursive calls, into pieces that jump to one another.

    a; x = call f(y); b    =>    call:    a; push; bind y; goto call
                                 return:  pop; x = result; b

A loop that holds a call is a piece too, since both its start and a return lead into it. A jump is
an `ir.Exit` whose label is the piece's name; `layout` gives it a meaning.
"""

import ast
from collections.abc import Callable, Sequence

from unrecurse.analysis.unsupported import Unsupported
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import rewrite, substitute_in
from unrecurse.ir.syntax import (
    LOAD,
    STORE,
    copy,
    expression,
    is_none,
    load,
    pack,
    placed,
    statement,
    store,
)
from unrecurse.readable.loop.frames import Frames
from unrecurse.readable.tags import ORDINALS, tag_at
from unrecurse.runtime.segments import any_depth

CALL, RETURN = "@call", "@return"

After = Callable[[ir.Block], ir.Block]  # puts what follows a statement behind a block


class Pieces:
    def __init__(self, frames: Frames, max_depth: int | None, shares_returns: bool):
        """With `shares_returns`, the call of an override also comes back by way of the stack."""
        self.frames = frames
        self.max_depth = max_depth
        self._shares_returns = shares_returns
        self.names = names = frames.lowered.names
        body, calls = frames.procedure.body, frames.calls
        if not 0 < len(calls) <= len(ORDINALS):
            raise Unsupported(frames.procedure.scope.node, "it has too many recursive calls")
        self.stack = names.fresh("stack")
        returns = (stmt.value for stmt in ir.walk(body) if isinstance(stmt, ir.Return))
        is_used = any(call.usage.writes & frames.live.after[call] for call in calls)
        self.result = names.fresh("result") if is_used or not all(map(is_none, returns)) else None
        self._loops = {
            loop: "@" + names.label("loop")
            for loop in ir.walk(body)
            if isinstance(loop, ir.For | ir.Loop) and loop.calls
        }
        self._tags = {call: tag_at(frames.lowered.tags, call.at) for call in calls}
        following = dict(self._following(body, lambda block: block))
        self._rests = {call: _reachable(following[call]([])) for call in calls}
        tails = [self._is_tail(call) for call in calls]
        self.only_tail_calls = all(tails) and not self._loops
        self.start = self._cut(body)
        # A copy of a loop is the loop itself, where `_cut` would put a jump to it.
        self.loops = {
            name: self._cut(_reachable(following[loop]([loop.but()])))
            for loop, name in self._loops.items()
            if loop in following
        }
        self.resume = self._resume()

    @any_depth
    def _following(self, block: ir.Block, outer: After) -> list[tuple[ir.Stmt, After]]:
        found: list[tuple[ir.Stmt, After]] = []
        for index, stmt in enumerate(block):
            if stmt.calls:
                after = _then(block[index + 1 :], outer)
                found.append((stmt, after))
                inner = after
                if isinstance(stmt, ir.Catch):
                    inner = _caught(stmt.label, after)
                elif stmt in self._loops:
                    inner = _then([ir.Exit(self._loops[stmt])], after)
                for part in stmt.blocks():
                    found += self._following(part, inner)
        return found

    def _is_tail(self, call: ir.Call) -> bool:
        match [stmt for stmt in ir.walk(self._rests[call]) if not isinstance(stmt, ir.Catch)]:
            case [ir.Return(ast.Name(name))]:
                return name in call.usage.writes
            case [ir.Return(value)]:
                return is_none(value) and not self.result
        return False

    @any_depth
    def _cut(self, block: ir.Block) -> ir.Block:
        code: ir.Block = []
        for stmt in block:
            if stmt in self._loops:
                code.append(ir.Exit(self._loops[stmt]))
            elif isinstance(stmt, ir.Call):
                code += self._call(stmt) if stmt in self._tags else ()
            elif self._shares_returns and (shared := self._either_call(stmt)):
                code += shared
            elif isinstance(stmt, ir.Return) and not self.only_tail_calls:
                if self.result:
                    code.append(ir.let(self.result, stmt.value, stmt.at))
                code.append(ir.Exit(RETURN))
            elif not isinstance(stmt, ir.Release):
                code.append(stmt.with_blocks(self._cut))
        return _reachable(code)

    def _frame(self, call: ir.Call) -> list[ast.expr]:
        is_tagged = len(self._tags) > 1 and not self.only_tail_calls
        return [*[ast.Constant(self._tags[call])] * is_tagged, *map(load, self.frames.saved[call])]

    @property
    def needs_stack(self) -> bool:
        return not self.only_tail_calls or any(self.frames.saved.values())

    def _either_call(self, stmt: ir.Stmt) -> ir.Block:
        """The frame is pushed before the guard, so what follows the call is written only once."""
        match stmt:
            case ir.If(_, [ir.Call() as call], [ir.Let(target, plain, at)]) if (
                call in self._tags and not self.only_tail_calls and at is call.at
            ):
                push, *own = self._call(call)
                other = ir.let(self.result or target.id, plain, at)
                return [push, stmt.but(then=own, orelse=[other, ir.Exit(RETURN)])]
        return []

    def _call(self, call: ir.Call) -> ir.Block:
        code: ir.Block = []
        if self.needs_stack:
            frame = self._frame(call)
            pushed = frame[0] if len(frame) == 1 == len(self._tags) else pack(frame)
            code.append(ir.Do(statement("STACK.append(X)", STACK=self.stack, X=pushed)))
        if arguments := self.frames.arguments(call):
            targets, values = [*map(store, arguments)], [*arguments.values()]
            binding = ast.Assign([_one_or_tuple(targets, STORE)], _one_or_tuple(values, LOAD))
            code.append(ir.Do(placed(binding, call.at)))
        return [*code, ir.Exit(CALL)]

    def _resume(self) -> ir.Block:
        """Pops a frame, and goes on with its activation."""
        pop = expression("STACK.pop()", STACK=self.stack)
        if len(self._tags) == 1:
            (call,) = self._tags
            return [*self._restore(call, pop), *self._rest(call)]
        saved, *others = (self.frames.saved[call] for call in self._tags)
        are_alike = bool(saved) and all(saved == other for other in others)
        name = self.names.fresh("after" if are_alike else "frame")
        tag = load(name) if are_alike else expression("FRAME[0]", FRAME=name)
        arms = {call: self._rest(call) for call in self._tags}
        busy = [call for call, arm in arms.items() if not _only_returns(arm)]
        dispatch: ir.Block = [ir.Exit(RETURN)] * (len(busy) < len(arms))
        for call in reversed(busy):
            arm = arms[call] if are_alike else [*self._restore(call, load(name)), *arms[call]]
            test = expression("TAG == X", TAG=copy(tag), X=ast.Constant(self._tags[call]))
            dispatch = [ir.If(test, arm, dispatch)] if dispatch else arm
        target = pack(map(store, [name, *saved]), STORE) if are_alike else store(name)
        return [ir.Do(ast.Assign([target], pop)), *dispatch]

    def _restore(self, call: ir.Call, frame: ast.expr) -> ir.Block:
        targets = [store(getattr(item, "id", "")) for item in self._frame(call)]
        if not self.frames.saved[call]:
            return [] if isinstance(frame, ast.Name) else [ir.Do(ast.Expr(frame))]
        if len(self._tags) > 1:
            targets[0].id = "_" if "_" not in self.names.taken else self.names.fresh("_tag")
        return [ir.Do(ast.Assign([_one_or_tuple(targets, STORE)], frame))]

    def _rest(self, call: ir.Call) -> ir.Block:
        """The code after a call. It reads `result`, unless another call would overwrite that."""
        rest, target = self._cut(self._rests[call]), call.target
        if not target or not self.result or target.id not in self.frames.live.after[call]:
            return rest
        outlasts = any(target.id in saved for saved in self.frames.saved.values())
        is_read_elsewhere = any(target.id in self.frames.live.before[loop] for loop in self._loops)
        if outlasts or is_read_elsewhere or target.id in ir.touched(rest):
            return [ir.Let(target, load(self.result)), *rest]
        return rewrite(substitute_in(rest, {target.id: self.result}), _without_idle_copy)


def too_deep(max_depth: int | None) -> str:
    return "maximum recursion depth exceeded" + f" (max_depth={max_depth})" * bool(max_depth)


def _one_or_tuple(items: Sequence[ast.expr], context: ast.expr_context) -> ast.expr:
    return items[0] if len(items) == 1 else pack(items, context)


def _then(rest: ir.Block, outer: After) -> After:
    return lambda block: outer([*block, *rest])


def _caught(label: str, outer: After) -> After:
    return lambda block: outer([ir.Catch(label, _reachable(block))])


def _reachable(block: ir.Block) -> ir.Block:
    """The block up to its first jump, without the `Catch`es that nothing jumps to."""
    code: ir.Block = []
    for stmt in block:
        is_idle = isinstance(stmt, ir.Catch) and stmt.label not in ir.exits(stmt.body)
        code += stmt.blocks()[0] if is_idle else [stmt]
        if not stmt.falls:
            break
    return code


def _only_returns(block: ir.Block) -> bool:
    return [getattr(stmt, "label", None) for stmt in block] == [RETURN]


def _without_idle_copy(stmt: ir.Stmt) -> ir.Block | None:
    match stmt:
        case ir.Let(ast.Name(target), ast.Name(source)) if target == source:
            return []
    return None
