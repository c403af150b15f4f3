"""The statements of the raw IR, and the simple Python statements that it leaves whole."""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import CodeType
from typing import cast

from unrecurse.analysis.scopes import Module, Scope
from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import changed
from unrecurse.jit.codegen.constants import folded
from unrecurse.jit.codegen.emitter import Constant, Operand, Region, Temporary
from unrecurse.jit.codegen.patterns import Patterns, is_wildcard
from unrecurse.jit.codegen.targets import can_be_several
from unrecurse.jit.layout import MINOR
from unrecurse.jit.llvm.writer import Word
from unrecurse.jit.runtime import errors, frames, values
from unrecurse.runtime.segments import any_depth


class Statements(Patterns):
    def __init__(self, module: Module, function: Scope, code: CodeType):
        super().__init__(module, function, code)
        self.leave = self.out.label("leave")
        self._exits: dict[str, tuple[int, str]] = {}  # each with the height of the stack there
        self._handlers = 0  # that are open

    def block(self, block: ir.Block) -> None:
        """What a block assigns is not taken for bound after it, as a jump may leave it early."""
        with self.same_state():
            for stmt in block:
                if self.out.is_reachable:
                    self._statement(stmt)

    @any_depth
    def _statement(self, stmt: ir.Stmt) -> None:
        out, at = self.out, stmt.at or self.function.node
        match stmt:
            case ir.Let(target, value):
                self.assign([target], value)
            case ir.Do(node):
                self._simple(node)
            case ir.Return(value):
                result = self._returned(value)
                with self.same_state():
                    self.leave_to(0, keeping=(result,))
                out.set(self.result, self.take(result))
                out.jump(self.leave)
            case ir.If(test, then, orelse):
                labels, end = (out.label("then"), out.label("else")), out.label()
                self.condition(test, *labels)
                for label, arm in zip(labels, (then, orelse), strict=True):
                    out.place(label)
                    self.block(arm)
                    out.jump(end)
                out.place(end)
            case ir.Loop(body):
                with self.repeating(at):
                    self.block(body)
            case ir.For(target, iterable, body):
                place = iterable if MINOR >= 12 else at
                cursor = self.open_cursor(iterable, target, self.scope, place)
                with self.each(cursor, target, place):
                    self.block(body)
            case ir.Catch(name, body):
                outer = self._exits.copy()  # the body of a `finally` is written more than once
                self._exits[name] = _, end = len(self.stack), out.label()
                self.block(body)
                self._exits = outer
                out.place(end)
            case ir.Exit(name):
                self.jump_out(*self._exits[name])
            case ir.Try() if stmt.star:
                raise self.refuse(at, "`except*`")
            case ir.Try():
                self._try_finally(stmt) if stmt.final else self._try_except(stmt)
            case ir.With(item, body):
                self._with(item, body, item.context_expr if MINOR >= 12 else at)
            case _:
                raise AssertionError(f"raw IR with no calls has no {type(stmt).__name__}")

    def _returned(self, node: ast.expr) -> Temporary:
        """A variable gives up its reference, and no tuple is made only to be taken apart."""
        items = node.elts if isinstance(node, ast.Tuple) and not folded(node) else []
        is_plain = not self.suspends and not any(
            isinstance(entry, Region) or entry.release for entry in self.stack
        )
        if is_plain and (slot := self.plain_slot(node)) in self.bound and slot:
            moved = self.push(slot)
            self.out.store(values.NOTHING, self.in_frame(slot.index))
            return moved
        if not (is_plain and can_be_several(items)):
            return self.owned(self.value(node))
        operands = [self.value(item) for item in items]

        def several() -> Word:
            for index, operand in enumerate(operands):
                self.out.store(self.take(operand), self.run, frames.results.offset + 8 * index)
            return values.SEVERAL

        word = self.either(
            lambda yes, no: self.branch(yes, no, frames.unpacks, self.in_frame(0), len(items)),
            several,
            lambda: self.take(self.tuple_of(node, operands)),
        )
        return self.push(word)

    def _simple(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(value):
                self.release(self.value(value))
            case ast.Assign(targets, value):
                self.assign(targets, value)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self.assign([target], value)
            case ast.AnnAssign(ast.Name()):
                pass
            case ast.AugAssign():
                self.augment(node)
            case ast.Delete(targets):
                for part in targets:
                    self.delete(part)
            case ast.Raise(None) if self._handlers:
                self._raise_again()
            case ast.Raise(None):
                raise self.refuse(node, "bare `raise` outside a handler")
            case ast.Raise(error, cause):
                operands = [self.value(part) for part in (error, cause) if part]
                if not cause:
                    with self.only_if(self.equals(self.do(errors.raise_quickly, *operands), 1)):
                        self.fail(node)
                    self._raise(node, "raise _0", operands)
                elif MINOR < 14:
                    self._raise(node, "raise _0 from _1", operands)
                else:  # a stub releases its last operand first, and `raise` its first
                    self._raise(node, "raise _1 from _0", operands[::-1])
            case ast.Assert(test, message):
                self._assert(node, test, message)
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._define(node)
            case ast.Match():
                self._match_statement(node)
            case _:
                raise self.refuse(node, f"`{type(node).__name__}` statements")

    def _raise(self, node: ast.AST, source: str, operands: list[Operand]) -> None:
        self.release(self.stub(node, source, *operands))
        self.fail(node)

    def _raise_again(self) -> None:
        self.do(errors.raise_again, self.do(errors.handled, self.run))
        self.fail(None)

    def _assert(self, node: ast.Assert, test: ast.expr, message: ast.expr | None) -> None:
        if __debug__:
            holds, fails = self.out.label(), self.out.label()
            self.condition(test, holds, fails)
            self.out.place(fails)
            operands = [self.value(message)] if message else []
            self._raise(test, "assert 0" + ", _0" * len(operands), operands)
            self.out.place(holds)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        names = [alias.asname or alias.name.partition(".")[0] for alias in node.names]
        if any(
            self.scope.mangle(part) != part for part in ast.unparse(node).replace(".", " ").split()
        ):
            raise self.refuse(node, "imports of private names")
        # Each name is bound before the next is imported, which may fail.
        for name, alias in zip(names, node.names, strict=True):
            source = f"{ast.unparse(changed(node, names=[alias]))}\nreturn {name}"
            self.store_name(node, name, self.stub(node, source))

    def _define(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        if getattr(node, "type_params", None):
            raise self.refuse(node, "generic inner functions")
        decorators = [(part, self.value(part)) for part in node.decorator_list]
        function = self.inner_function(node)
        for part, decorator in decorators[::-1]:
            function = self.call(part, decorator, [function], keywords=())
        self.store_name(node, node.name, function)

    def _match_statement(self, node: ast.Match) -> None:
        out, subject, end = self.out, self.owned(self.value(node.subject)), self.out.label()
        # As in CPython, a final `case _` needs no subject, which dies with the pattern before it.
        last = len(node.cases) - 1 - (len(node.cases) > 1 and is_wildcard(node.cases[-1].pattern))
        for index, case in enumerate(node.cases):
            mismatch = out.label("mismatch")
            with self.same_state():
                if index <= last:
                    self.match(case.pattern, subject, mismatch, index == last)
                if case.guard:
                    passed = out.label()
                    self.condition(case.guard, passed, mismatch)
                    out.place(passed)
                if index < last:
                    self.release(subject)
                self.block(cast(ir.Block, case.body))
            out.jump(end)
            out.place(mismatch)
            if index == last:
                self.forget(subject)
        out.place(end)

    @contextmanager
    def _handling(self, label: str) -> Iterator[Temporary]:
        """Make the exception that has come to this label the one that is being handled."""
        self.out.place(label)
        outer = Temporary(
            self.out.variable(), release=partial(self.do, errors.end_handling, self.run)
        )
        self.out.set(outer.variable, self.do(errors.begin_handling, self.run))
        self._handlers += 1
        with self.same_state():
            self.stack += (outer,)
            yield outer
        self._handlers -= 1

    def _guarded(self, body: Callable[[], None], on_exit: Callable[[], None] | None = None) -> str:
        """Write a body, and give the label at which its errors arrive."""
        handler = self.out.label("handler")
        with self.same_state(), self.region(Region(on_exit, handler=handler)):
            body()
        return handler

    def _try_finally(self, stmt: ir.Try) -> None:
        handlers, bound, end = self._handlers, self.bound, self.out.label()

        def final() -> None:
            inner, self._handlers, self.bound = self._handlers, handlers, bound
            self.block(stmt.final)
            self._handlers = inner

        handler = self._guarded(lambda: self._try_except(stmt), final)
        self.out.jump(end)
        with self._handling(handler):
            self.block(stmt.final)
            self._raise_again()
        self.out.place(end)

    def _try_except(self, stmt: ir.Try) -> None:
        if not stmt.handlers:
            return self.block([*stmt.body, *stmt.orelse])
        out, height, end = self.out, len(self.stack), self.out.label()
        label = self._guarded(lambda: self.block(stmt.body))
        self.block(stmt.orelse)
        out.jump(end)
        with self._handling(label):
            for handler in stmt.handlers:
                assert isinstance(handler, ir.Handler)
                matches, following = out.label(), out.label()
                if handler.catches:
                    kinds = self.value(handler.catches)
                    self.go_by(
                        self.test(handler.catches, errors.is_caught_by, self.run, kinds),
                        matches,
                        following,
                    )
                out.place(matches)
                with self.same_state():
                    self._name_error(handler)
                    self.block(handler.body)
                    self.jump_out(height, end)
                out.place(following)
            self._raise_again()
        out.place(end)

    def _name_error(self, handler: ir.Handler) -> None:
        if handler.target:
            name, at = handler.target.id, handler.at or self.function.node
            if self.is_global(name):
                raise self.refuse(at, "`except ... as` with a global name")
            error = self.do(values.retain_object, self.do(errors.handled, self.run))
            self.store_name(at, name, self.push(error))
            self.stack += (Region(partial(self.unbind, name), partial(self.unbind, name)),)

    def _with(self, item: ast.withitem, body: ir.Block, at: ast.AST) -> None:
        out, height, end = self.out, len(self.stack), self.out.label()
        manager = self.value(item.context_expr)
        enter, exit_ = (
            self.checked(at, self.do(errors.special_method, manager, Constant(name)))
            for name in ("__enter__", "__exit__")
        )
        for method in (enter, exit_):
            with self.only_if(self.equals(method, values.NOTHING), expected=False):
                self._raise(at, "with _0: pass", [manager])
        self.release(manager)
        entered = self.call(at, enter, [], keywords=())
        self.forget(entered)

        def leave() -> None:
            method = self.push(exit_)  # the manager may die before what it returns
            out.set(exit_.variable, values.NOTHING)
            held = [self.push(self.copy(method))] if MINOR < 14 else []  # for the whole call
            result = self.call(at, method, [Constant(None)] * 3, keywords=())
            self.release(*held, result)

        def run_body() -> None:
            self.stack += (entered,)
            self.store(item.optional_vars, entered) if item.optional_vars else self.release(entered)
            self.block(body)

        handler = self._guarded(run_body, leave)
        self.jump_out(height, end)
        with self._handling(handler):
            error = self.do(errors.handled, self.run)
            describers = values.class_of, values.retain_object, errors.traceback_of
            details = [self.push(self.do(describe, error)) for describe in describers]
            verdict = self.call(at, self.push(self.copy(exit_)), details, keywords=())
            with self.only_if(self.equals(self.truth(at, verdict), 0)):
                self._raise_again()
            self.jump_out(height, end)
        self.forget(exit_)
        out.place(end)
