"""Lists and tuples that `__eq__` compares or `__repr__` shows, as a loop in the same frame.

Their items often have that same method, and CPython would start a new run for each.
"""

import ast
from collections.abc import Callable
from functools import partial

from unrecurse.jit.codegen.emitter import (
    Argument,
    Constant,
    Operand,
    Region,
    Temporary,
    in_order_of_release,
)
from unrecurse.jit.codegen.suspensions import Suspensions
from unrecurse.jit.llvm.dialect import Routine
from unrecurse.jit.llvm.writer import Word
from unrecurse.jit.runtime import cpython, iteration, lists, operators, specials, values


class Nesting(Suspensions):
    def equality(
        self,
        node: ast.AST,
        left: Operand,
        right: Operand,
        other: Callable[[], Word],
        finish: Callable[[Temporary], Word],
        levels: int = 2,  # for a list in a tuple of fields
    ) -> Word:
        whole = partial(super().equality, node, left, right, other, finish)
        if self.function.name != "__eq__" or not levels or Constant in (type(left), type(right)):
            return whole()
        return self.either(
            lambda yes, no: self.branch(yes, no, specials.compares_items, left, right),
            lambda: finish(self._compare_items(node, left, right, levels - 1)),
            whole,
        )

    def _compare_items(
        self, node: ast.AST, left: Operand, right: Operand, levels: int
    ) -> Temporary:
        self.put_on_top(in_order_of_release([left, right]))
        position, done = self.push(Constant(0), is_owned=False), self.out.label()
        with self.repeating(node):
            with self.only_if(self.equals(self.do(specials.has_ended, left, right, position), 1)):
                self.out.jump(done)
            second, first = (
                self.push(self.do(iteration.next_item, part, position)) for part in (right, left)
            )
            is_equal = self._are_equal(node, first, second, levels)
            self.release(first)
            self.release(second)
            with self.only_if(self.equals(is_equal, 0)):
                self.out.jump(done)
            self.out.set(position.variable, self.out.offset(self.read(position), 2))
        self.out.place(done)
        answer = self.do(specials.ended_together, left, right, self.take(position))
        self.release(left, right)
        return self.push(answer)

    def _are_equal(self, node: ast.AST, first: Temporary, second: Temporary, levels: int) -> Word:
        """Consumes neither."""

        def ask() -> Word:
            left, right = self.borrowed(first), self.borrowed(second)
            plainly = partial(self.test, node, operators.compare, operators.EQUAL, left, right)
            return self.equality(node, left, right, plainly, partial(self.truth, node), levels)

        return self.either(
            lambda yes, no: self.out.branch(self.equals(first, second), yes, no), lambda: 1, ask
        )

    def converted(
        self,
        node: ast.AST,
        builtin: str,
        value: Operand,
        other: Callable[[], Operand],
        test: tuple[Routine[...], *tuple[Argument, ...]] | None = None,
    ) -> Temporary:
        whole = partial(super().converted, node, builtin, value, other, test)
        is_shown = builtin != "len" and (not test or test[0] is specials.formats_as_text)
        if self.function.name != "__repr__" or not is_shown or isinstance(value, Constant):
            return whole()
        status = self.check(node, self.do(specials.start_showing, value), failure=-1)
        word = self.either(
            lambda yes, no: self.out.branch(self.equals(status, 0), yes, no),
            lambda: self._show_items(node, value),
            lambda: self.take(whole()),
        )
        return self.push(word)

    def _show_items(self, node: ast.AST, value: Operand) -> Word:
        leave, done = partial(self.do, cpython.leave_repr, value), self.out.label()
        with self.region(Region(leave, leave)):
            parts = self.make(node, lists.make_list, [])
            position = self.push(Constant(0), is_owned=False)
            with self.repeating(node):
                item = self.push(self.do(iteration.next_item, value, position))
                self.out.set(position.variable, self.out.offset(self.read(position), 2))
                with self.only_if(self.equals(item, values.NOTHING)):
                    self.out.jump(done)
                plainly = partial(self.compute, node, values.apply_to_one, cpython.AS_REPR, item)
                text = Suspensions.converted(self, node, "repr", item, plainly)
                self.perform(node, specials.add_shown, self.borrowed(parts), text)
            self.out.place(done)
            word = self.perform(node, specials.finish_showing, parts, self.borrowed(value))
        self.release(value)
        return word
