"""A whole function: its way in, its way out, and the switch that resumes it after a call.

Control enters with a frame and a label. At START the frame holds the arguments. At any other label
it is a callee's frame, and `value` is what that callee has returned, or 0 if it has raised.
"""

import ast
from dataclasses import dataclass
from types import CodeType

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.scopes import Module, Scope, definition, statements_of
from unrecurse.analysis.syntax import Comprehension, own_nodes, parameters, unpacks_items
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Names
from unrecurse.ir.syntax import changed
from unrecurse.jit.codegen.data import Data
from unrecurse.jit.codegen.statements import Statements
from unrecurse.jit.layout import MINOR
from unrecurse.jit.llvm import writer
from unrecurse.jit.records import DATA
from unrecurse.jit.runtime import errors, frames, generators, values
from unrecurse.legality.introspection import reads_own_frame
from unrecurse.lower import statements as lowering
from unrecurse.lower.plan import Plan, Trust

_MOST_SYNTAX = 4000  # nodes, or about 500 lines, which LLVM takes some ten seconds to compile
_FRAME_SIZE = "%frame_size"


@dataclass(frozen=True)
class Generated:
    module: writer.Module
    data: Data
    framed_calls: set[ast.AST]  # those that push a frame if their callee is compiled
    generator_calls: set[ast.AST]  # those that do so for a generator too
    framed_callbacks: set[ast.AST]  # those that do so for the function that they are given


def generate(module: Module, function: Scope, code: CodeType) -> Generated:
    """Raises Unsupported."""
    _require_plain_function(module, function)
    # No call is marked as recursive, since machine code recognises its callees as it runs.
    plan = Plan(module, Cycle([function], []), Trust.NOTHING)
    body = _Lowering(plan, function, Names(()), inline=False).suite(statements_of(function))
    emitter = _Function(module, function, code)
    emitter.write([*body, ir.Return(ast.Constant(None))])
    return Generated(
        emitter.out.module,
        emitter.data,
        emitter.framed_calls,
        emitter.generator_calls,
        emitter.framed_callbacks,
    )


def _require_plain_function(module: Module, function: Scope) -> None:
    node = definition(function)
    if function.is_async and (function.is_generator or MINOR < 13):
        raise Unsupported(node, "machine code has no async generators, nor coroutines before 3.13")
    for part in function.nodes if function.is_generator or function.is_async else ():
        if isinstance(part, ast.AsyncFor | ast.AsyncWith):
            raise Unsupported(part, "machine code has no `async for` or `async with`")
        if _may_stop_closing(part) and _holds(part, ast.Yield, ast.YieldFrom, ast.Await):
            raise Unsupported(part, "it is suspended where it could ignore a request to close")
    if refusal := reads_own_frame(module, function, ()):
        raise refusal
    for part in function.nodes:
        if isinstance(part, ast.keyword) and part.arg in ("stacklevel", "stack_info"):
            raise Unsupported(part, f"its `{part.arg}` counts frames that would not be there")
    for part in ast.walk(node):
        if isinstance(part, Comprehension) and unpacks_items(part):
            raise Unsupported(part, "its comprehension unpacks its items")
    if not function.used.isdisjoint(("breakpoint", "pdb")):
        raise Unsupported(node, "it starts a debugger")
    is_long = sum(1 for _ in ast.walk(node)) > _MOST_SYNTAX
    if is_long or len(parameters(node.args)) >= frames.MOST_ARGUMENTS:
        raise Unsupported(node, "it is too large to compile to machine code")


def _holds(node: ast.AST, *kinds: type) -> bool:
    return any(isinstance(part, kinds) for part in own_nodes([node]))


def _may_stop_closing(node: ast.AST) -> bool:
    """If such a generator ignores being finalised, the report should name a real generator."""
    if not isinstance(node, ast.Try):
        return isinstance(node, ast.With)
    caught = [ast.unparse(part.type) if part.type else "BaseException" for part in node.handlers]
    return any("BaseException" in text or "GeneratorExit" in text for text in caught) or any(
        _holds(part, ast.Return, ast.Break, ast.Continue) for part in node.finalbody
    )


class _Lowering(lowering.Statements):
    """Keeps the patterns of a `match`, which have fast paths of their own."""

    def statement(self, node: ast.stmt, loop: lowering.Loop) -> None:
        if isinstance(node, ast.Match):
            cases = [changed(case, body=self.suite(case.body, loop)) for case in node.cases]
            self.emit(ir.Do(changed(node, cases=cases)))
        else:
            super().statement(node, loop)


class _Function(Statements):
    def write(self, body: ir.Block) -> None:
        out, (_, frame, _, value, label) = self.out, self.out.parameters
        resume, failed, left = out.label("resume"), out.label("failed"), out.label("left")
        out.set(self.frame, frame)
        out.set(self.result, value)
        out.branch(self.equals(label, frames.START), self.start, resume)
        self._enter(left)
        self.block(body)
        out.place(self.leave)
        for slot in self.slots.in_order_of_death(self.function):
            self.do(values.release, slot)
        out.jump(left)
        self.write_failures(failed)
        out.place(failed)
        self.add_to_traceback()
        self.abandon(self.function)
        if self.suspends:
            self.do(errors.convert_stop, int(self.function.is_async))
        out.set(self.result, 0)
        out.place(left)
        self._return()
        out.place(resume)
        *others, last = self.resumptions.items() or [(0, self.start)]
        out.switch(label, dict(others), last[1])
        out.place(self.switch_function)
        self.do(frames.start_callee, self.run)
        is_large = (
            self.frame_words > generators.MOST_WORDS
            or max(self.resumptions, default=0) > generators.MOST_LABELS
        )
        if is_large and self.suspends:
            raise self.refuse(self.function.node, "generators with so many variables")
        out.settle(_FRAME_SIZE, 8 * self.frame_words)
        out.finish()
        out.module.reserve(DATA, self.data.size)

    def _enter(self, left: str) -> None:
        out, function = self.out, self.function
        slots, count = self.slots.of(function), len(parameters(definition(function).args))
        head = changed(function.node, end_lineno=None, col_offset=None, end_col_offset=None)
        out.place(self.start)
        if not self.suspends:
            self._descend(head, count, left)
        self.unbind_from(count)
        self.slots_in_use = count
        self.bound = frozenset(slot for slot in slots[:count] if not slot.may_be_deleted)
        if self.suspends:
            sent = out.get(self.result)
            self.check(head, self.do(generators.begin_level, self.run, self.in_frame(0), sent))
        self.make_cells(head, slots)

    def _descend(self, head: ast.AST, count: int, left: str) -> None:
        out = self.out
        ready, unready = out.label(), out.label()
        end = out.compute(f"add i64 {self.in_frame(0)}, {_FRAME_SIZE}")
        self.branch(ready, unready, frames.descend, self.run, end)
        out.place(unready)
        moved = self.do(
            frames.prepare_level,
            self.run,
            self.in_frame(0),
            _FRAME_SIZE,
            count,
            self.own_code,
            self.callee,
        )
        with self.only_if(self.equals(moved, 0)):  # there may be no room for the other variables
            self.do(
                errors.add_entry,
                self.run,
                self.callee,
                self.in_data(self.place_word(head)),
            )
            self.do(values.drop_all, self.in_frame(0), count)
            out.set(self.result, 0)
            out.jump(left)
        out.set(self.frame, moved)
        out.place(ready)

    def _return(self) -> None:
        out, other = self.out, self.out.label("to_other")
        if self.suspends:
            result = out.get(self.result)
            self.do(generators.finish, self.run, self.in_frame(0), self.callee, result)
            return
        self.do(frames.ascend, self.run)
        out.switch(out.load(self.in_frame(0), -8), self.own_resumptions, other)
        out.place(other)
        result = out.get(self.result)
        self.do(frames.return_to_other, self.run, self.in_frame(0), self.callee, result)
