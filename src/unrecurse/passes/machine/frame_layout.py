"""How frames lie on the stack: not at all, as a count, as bare values, or with tags.

Values lie flat in one list, which is twice as fast as a tuple for each frame when deep, because the
garbage collector has nothing new to trace. Wide frames are tuples, and so are all frames where
exceptions are handled: an interrupt must never find half a frame.

A frame's *tag* says which call it belongs to. With only two kinds of frame, a push is saved: one
kind is *bare*, with no tag, and the other ends with a unique `mark` object.
"""

import ast
from typing import Literal, NamedTuple

from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import STORE, expression, load, pack, statement, store
from unrecurse.passes.facts.mortality import mortality_of
from unrecurse.passes.facts.values import Values
from unrecurse.passes.machine.cps import Continuation, Continued
from unrecurse.passes.machine.recovery import Source, recoveries_of

_WIDEST_FLAT = 7

Shape = Literal["none", "counter", "flat", "tuples"]


class Frame(NamedTuple):
    tag: int
    continuation: Continuation
    saves: tuple[str, ...]
    recovers: dict[str, Source]  # the variables that need no saving
    lasting: int  # how many of `saves` a traceback keeps alive; the others are temporaries


class Layout:
    def __init__(self, continued: Continued, values: Values, saves_tags: bool, is_exact: bool):
        names = continued.program.names
        recoveries = recoveries_of(continued, values)
        self.mortality = {
            name: mortality_of(continued.program, procedure, values)
            for name, procedure in continued.program.procedures.items()
        }
        self.frames: dict[str, Frame] = {}
        for tag, (label, continuation) in enumerate(continued.continuations.items()):
            recovers = recoveries.get(label, {})
            saves = tuple(name for name in continuation.call.saves if name not in recovers)
            frame = Frame(tag, continuation, saves, recovers, len(saves))
            self.frames[label] = self._last_to_die_first(frame) if is_exact else frame
        self.handles = any(c.handlers for c in continued.continuations.values())
        self.tagged = len(self.frames) > 1 or self.handles
        widest = max((len(frame.saves) for frame in self.frames.values()), default=0) + self.tagged
        self.shape: Shape = "flat" if widest else "counter" if self.frames else "none"
        if self.handles or widest > _WIDEST_FLAT:
            self.shape = "tuples"
        self.width = widest if self.shape == "flat" else 1  # the most items for one frame
        self.bare = ""  # the variable that is saved last in a bare frame
        if saves_tags and self.shape == "flat" and len(self.frames) == 2:
            self._leave_one_bare()
        self.mark = names.fresh("mark") if self.bare else ""
        self.stack = names.fresh("depth" if self.shape == "counter" else "stack")
        self._frame = names.fresh("frame")
        self._ignored = names.fresh("_tag")
        self._tag = names.fresh("tag")

    def _last_to_die_first(self, frame: Frame) -> Frame:
        """Lists and tuples free their items last first."""
        dying = self.mortality[frame.continuation.procedure.name]
        mortal = [name for name in (*dying.temporaries, *dying.variables) if name in frame.saves]
        saves = (*(name for name in frame.saves if name not in mortal), *reversed(mortal))
        return frame._replace(saves=saves, lasting=len(set(saves).difference(dying.temporaries)))

    def _leave_one_bare(self) -> None:
        """A return pops the top item before it knows the frame's kind, and so may pop the mark.

        The variable that receives it must be one whose value no frame expects to find unchanged.
        """
        frames = sorted(self.frames.values(), key=_place_of_call)
        intact = {source.param for frame in frames for source in frame.recovers.values()}
        for bare, marked in (frames, frames[::-1]):
            if spare := [name for name in bare.saves if name not in intact]:
                self.bare = spare[-1]
                saves = (*(name for name in bare.saves if name != self.bare), self.bare)
                ordered = bare._replace(tag=0, saves=saves), marked._replace(tag=1)
                self.frames = {frame.continuation.label: frame for frame in ordered}
                return

    @property
    def popped_first(self) -> str:
        """The variable that every return assigns before it does anything else, if there is one."""
        if self.shape == "flat" and not self.tagged:
            return next(iter(self.frames.values())).saves[-1]
        return self.bare

    def _is_bare(self, frame: Frame) -> bool:
        return not self.tagged or (bool(self.bare) and not frame.tag)

    def width_of(self, frame: Frame) -> int:
        return len(frame.saves) + (not self._is_bare(frame))

    def described(self) -> dict[str, ast.expr]:
        """Template holes for the helpers that walk the stack: see `portable.unwinding`."""
        frames = self.frames.values()
        widths = (self.width_of(frame) if self.shape == "flat" else 0 for frame in frames)
        return {
            "STACK": load(self.stack) if frames else ast.Constant(0),
            "WIDTHS": pack(map(ast.Constant, widths)),
            "LASTING": pack(ast.Constant(frame.lasting) for frame in frames),
            "MARK": load(self.mark) if self.mark else ast.Constant(None),
        }

    def create(self) -> ir.Block:
        if self.shape == "none":
            return []
        start = ir.let(self.stack, expression("0" if self.shape == "counter" else "[]"))
        return [start, ir.let(self.mark, expression("object()"))] if self.mark else [start]

    def push(self, frame: Frame) -> ir.Block:
        if self.shape == "counter":
            return [self._do("STACK += 1")]
        items: list[ast.expr] = [*map(load, frame.saves)]
        if not self._is_bare(frame):
            items.append(load(self.mark) if self.bare else ast.Constant(frame.tag))
        if self.shape == "tuples":
            items = [pack(items)]
        if len(items) > 2:
            return [self._do("STACK += ITEMS", ITEMS=pack(items))]
        return [self._do("STACK.append(ITEM)", ITEM=item) for item in items]

    def pop_tag(self) -> tuple[ir.Block, ast.expr]:
        """Code that starts to pop a tagged frame, and the tag."""
        if self.bare:
            return [self._pop_into(self.bare)], expression("X is MARK", X=self.bare, MARK=self.mark)
        code: ir.Block = []
        if self.handles:  # unlike a call of `pop`, these statements cannot be interrupted
            code = [self._do("FRAME = STACK[-1]", FRAME=self._frame), self._do("del STACK[-1]")]
        elif self.shape == "tuples":
            code = [self._pop_into(self._frame)]
        tag = expression(
            "FRAME[-1]" if code else "STACK.pop()", FRAME=self._frame, STACK=self.stack
        )
        if len(self.frames) <= 2:  # it is read once at most
            return code, tag
        return [*code, ir.let(self._tag, tag)], load(self._tag)

    def restore(self, frame: Frame) -> ir.Block:
        if self.shape == "counter":
            return [self._do("STACK -= 1")]
        if self.shape == "flat":
            pops = [self._pop_into(name) for name in reversed(frame.saves)]
            return pops[1:] if self.bare and not frame.tag else pops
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


def _place_of_call(frame: Frame) -> tuple[int, int]:
    at = frame.continuation.call.at
    assert isinstance(at, ast.expr)
    return at.end_lineno or 0, at.end_col_offset or 0
