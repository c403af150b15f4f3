"""How frames lie on the stack: not at all, as a count, as bare values, or with tags.

Values lie flat in one list, which is twice as fast as a tuple for each frame when deep, because the
garbage collector has nothing new to trace. Wide frames are tuples, and so are all frames where
exceptions are handled: an interrupt must never find half a frame.
"""

import ast
from typing import Literal, NamedTuple

from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import STORE, expression, load, pack, statement, store
from unrecurse.passes.cps import Continuation, Continued
from unrecurse.passes.values import Kind, Values

_WIDEST_FLAT = 7

Shape = Literal["none", "counter", "flat", "tuples"]


class Frame(NamedTuple):
    tag: int
    continuation: Continuation
    saves: tuple[str, ...]
    # Variables that were passed as arguments, and are still in these parameters on return.
    recovers: dict[str, str]


class Layout:
    def __init__(self, continued: Continued, values: Values):
        names = continued.program.names
        recoveries = _recoveries(continued, values)
        self.frames: dict[str, Frame] = {}
        for tag, (label, continuation) in enumerate(continued.continuations.items()):
            recovers = recoveries.get(label, {})
            saves = tuple(name for name in continuation.call.saves if name not in recovers)
            self.frames[label] = Frame(tag, continuation, saves, recovers)
        self.handles = any(c.handlers for c in continued.continuations.values())
        self.tagged = len(self.frames) > 1 or self.handles
        widest = max((len(frame.saves) for frame in self.frames.values()), default=0) + self.tagged
        self.shape: Shape = "flat" if widest else "counter" if self.frames else "none"
        if self.handles or widest > _WIDEST_FLAT:
            self.shape = "tuples"
        self.width = widest if self.shape == "flat" else 1  # the most items for one frame
        self.stack = names.fresh("depth" if self.shape == "counter" else "stack")
        self._frame = names.fresh("frame")
        self._ignored = names.fresh("_tag")
        self._tag = names.fresh("tag")

    def create(self) -> ir.Block:
        if self.shape == "none":
            return []
        return [ir.let(self.stack, expression("0" if self.shape == "counter" else "[]"))]

    def push(self, frame: Frame) -> ir.Block:
        if self.shape == "counter":
            return [self._do("STACK += 1")]
        items: list[ast.expr] = [*map(load, frame.saves)]
        if self.tagged:
            items.append(ast.Constant(frame.tag))
        if self.shape == "tuples":
            items = [pack(items)]
        if len(items) > 2:
            return [self._do("STACK += ITEMS", ITEMS=pack(items))]
        return [self._do("STACK.append(ITEM)", ITEM=item) for item in items]

    def pop_tag(self) -> tuple[ir.Block, ast.expr]:
        """Code that starts to pop a tagged frame, and the tag, which may be read more than once."""
        if self.shape == "tuples" and not self.handles:
            code = [self._pop_into(self._frame)]
            if len(self.frames) == 2:
                return code, expression("FRAME[-1]", FRAME=self._frame)
            return [*code, self._do("TAG = FRAME[-1]", TAG=self._tag, FRAME=self._frame)], load(
                self._tag
            )
        if self.shape == "tuples":
            # Unlike a call of `pop`, these statements cannot be interrupted.
            steps = ("FRAME = STACK[-1]", "del STACK[-1]", "TAG = FRAME[-1]")[
                : 2 + (len(self.frames) > 1)
            ]
            return [self._do(step, FRAME=self._frame, TAG=self._tag) for step in steps], load(
                self._tag
            )
        if len(self.frames) == 2:
            return [], expression("STACK.pop()", STACK=self.stack)
        return [self._pop_into(self._tag)], load(self._tag)

    def restore(self, frame: Frame) -> list[ir.Stmt]:
        if self.shape == "counter":
            return [self._do("STACK -= 1")]
        if self.shape == "flat":
            return [self._pop_into(name) for name in reversed(frame.saves)]
        if not self.tagged:
            return [self._do("SAVED = STACK.pop()", SAVED=pack(map(store, frame.saves), STORE))]
        if not frame.saves:
            return []
        saved = pack(map(store, (*frame.saves, self._ignored)), STORE)
        return [
            self._do("SAVED = FRAME", SAVED=saved, FRAME=self._frame),
            ir.Release((self._frame,)),
        ]

    def _pop_into(self, name: str) -> ir.Stmt:
        return ir.let(name, expression("STACK.pop()", STACK=self.stack))

    def _do(self, template: str, **holes: ast.expr | str) -> ir.Stmt:
        return ir.Do(statement(template, STACK=self.stack, **holes))


def _recoveries(continued: Continued, values: Values) -> dict[str, dict[str, str]]:
    """A parameter that every frame restores is still in place when its activation returns.

    So after `visit(child, node)` the caller finds `child` and `node` in the callee's parameters.
    """
    program, continuations = continued.program, continued.continuations
    statements = list(program.statements())
    if len(program.procedures) > 1 or any(c.handlers for c in continuations.values()):
        return {}
    if sum(isinstance(stmt, ir.Call) for stmt in statements) != len(continuations):
        return {}
    procedure = program.first
    intact = {
        param
        for param in procedure.params
        if values.of_variable(procedure, param) <= Kind.BORROWED
        and all(param in c.call.saves for c in continuations.values())
        and not any(param in stmt.usage.touches for stmt in statements)
    }
    return {
        label: {
            value.id: param
            for param, value in zip(procedure.params, c.call.args, strict=True)
            if param in intact and isinstance(value, ast.Name) and value.id in c.call.saves
        }
        for label, c in continuations.items()
    }
