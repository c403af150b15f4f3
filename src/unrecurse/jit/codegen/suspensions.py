"""`yield`, `yield from` and `await`. `runtime.generators` describes how they run."""

import ast
from collections.abc import Callable
from functools import partial

from unrecurse.ir.syntax import placed
from unrecurse.jit.codegen.consumers import Consumers, genuine_callee
from unrecurse.jit.codegen.emitter import Constant, Operand, Region, Temporary
from unrecurse.jit.codegen.fusion import adaptor_of, as_consumer, may_make_generator
from unrecurse.jit.codegen.loops import Cursor
from unrecurse.jit.layout import MINOR
from unrecurse.jit.llvm.dialect import Routine
from unrecurse.jit.llvm.writer import Word
from unrecurse.jit.runtime import cpython, generators, iteration, operators, values


class Suspensions(Consumers):
    def yield_(self, node: ast.Yield) -> Temporary:
        return self._give(node, self.value(node.value) if node.value else Constant(None))

    def _give(self, node: ast.AST, value: Operand) -> Temporary:
        item = self.owned(value)
        self._reserve(node)
        return self.checked(node, self._suspend(generators.give, self.take(item)))

    def yield_from(self, node: ast.YieldFrom | ast.Await) -> Temporary:
        if isinstance(node, ast.YieldFrom) and isinstance(lazy := node.value, ast.GeneratorExp):
            return self._yield_each(lazy)
        if consumer := as_consumer(self.module, self.scope, node):
            return self._yield_adapted(node, consumer)
        self._reserve(node)
        if may_make_generator(self.module, self.scope, node.value):
            made = self.generator_call(node.value, is_looped_over=False)
        elif isinstance(node, ast.YieldFrom):
            made = self.own_iterator(node, self._delegated(node.value), is_looped_over=False)
        else:
            made = self.owned(self.value(node.value))

        def delegate() -> Word:
            self.forget(made)
            return self.check(node, self._suspend(generators.delegate))

        word = self.either(
            lambda yes, no: self.out.branch(self.equals(made, values.DELEGATE), yes, no, True),
            delegate,
            lambda: self._pass_on(node, made),
        )
        return self.push(word)

    def _delegated(self, node: ast.expr) -> Operand:
        """From 3.15 a list becomes a tuple here, and a set of constants a frozenset."""
        if MINOR < 15:
            return self.value(node)
        if isinstance(node, ast.List) and self.is_made_at_once(node.elts):
            return self.value(placed(ast.Tuple(node.elts, node.ctx), node))
        return self.collection(node)

    def _yield_each(self, node: ast.GeneratorExp) -> Temporary:
        def step(item: Operand) -> None:
            self.release(self._give(node.elt, item))

        with self.region(Region()):  # which releases what the cursor leaves
            self.run_clauses(node, self.first_cursor(node), [node.elt], step)
        return self.owned(Constant(None))

    def _yield_adapted(self, node: ast.AST, consumer: ast.Call) -> Temporary:
        """An adaptor has no `send` or `throw`, so nothing is passed on to what it loops over."""
        lazy = consumer.args[0]
        height, source = len(self.stack), self._source(consumer, lazy, consumer)
        name = adaptor_of(self.module, self.scope, lazy) or ""

        def step(item: Operand, stop: Callable[[], None]) -> None:
            given = self.owned(item)
            self._reserve(node)
            word = self._suspend(generators.give, self.take(given))
            if MINOR >= 12:  # a StopIteration that is thrown in ends the loop
                with self.only_if(self.equals(word, 0), expected=False):
                    self.check(node, self.do(iteration.has_stopped))
                    stop()
            sent = self.checked(node, word)
            with self.only_if(self.equals(self.do(operators.is_identical, sent, cpython.NONE), 0)):
                maker = self.push(self.do(values.retain_object, genuine_callee(name)))
                empty = "_0(())" if name == "chain" else "_0(None, ())"
                self.release(self.stub(node, f"{empty}.send", maker))  # which raises
            self.release(sent)

        def fused() -> Word:
            self.forget(*source.guards)
            self._until(source.open(), step)
            self.leave_to(height)
            return self.copy(Constant(None))

        def other() -> Word:
            made = source.make()
            self._reserve(node)
            return self._pass_on(node, made)

        return self.push(self.either(partial(self._expect, source.guards), fused, other))

    def _pass_on(self, node: ast.AST, iterable: Temporary) -> Word:
        out, sent, turn = self.out, self.out.variable(), self.out.label()
        if isinstance(node, ast.Await):
            source = self.compute(node, generators.awaited, iterable)
            cursor = Cursor(source, self.push(0, is_owned=False))
        else:
            self.check_using(node, self.do(generators.may_delegate_to, iterable), [iterable])
            cursor = self.cursor_over(iterable, node)
        source, position = cursor.source, cursor.position
        out.set(sent, self.copy(Constant(None)))
        out.place(turn)
        status = self.do(
            generators.take_turn_from, source, position, out.get(sent), self.scratch(1)
        )
        out.set(position.variable, out.offset(self.read(position), 2))
        self.check(node, status, failure=-1)
        result = out.load(self.scratch(1))
        with self.only_if(self.equals(status, 1)):
            out.set(sent, self._suspend(generators.give, result))
            out.jump(turn)
        self.release(source, position)
        return result

    def _reserve(self, node: ast.AST) -> None:
        """Room for the frame as it is now, with a cursor on its stack."""
        if any(isinstance(entry, Temporary) and entry.release for entry in self.stack):
            raise self.refuse(node, "`yield` or `await` while an exception is being handled")
        waiting = sum(isinstance(entry, Temporary) for entry in self.stack)
        self.check(
            node, self.do(generators.reserve, self.in_frame(0), self.slots.count + waiting + 2)
        )

    def _suspend(self, routine: Routine[...], *item: Word) -> Word:
        """Gives what is sent or returned, or 0 for an exception."""
        for entry in self.stack:
            if isinstance(entry, Temporary) and not entry.is_owned:
                self.out.set(entry.variable, self.do(generators.without_pointer, entry))
        with self.resumable(is_suspended=True) as (size, number, _):
            frame = self.in_frame(0)
            self.do(routine, self.run, frame, size, self.callee, self.own_code, number, *item)
        return self.out.get(self.result)
