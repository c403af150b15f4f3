"""Operations that may reach a special method or a property which the file defines."""

import ast
from collections.abc import Callable, Sequence
from functools import cached_property

from unrecurse.ir.syntax import changed
from unrecurse.jit import records
from unrecurse.jit.codegen.calls import Calls
from unrecurse.jit.codegen.emitter import (
    Argument,
    Constant,
    Operand,
    Temporary,
    in_order_of_release,
)
from unrecurse.jit.layout import MINOR
from unrecurse.jit.llvm.dialect import Routine
from unrecurse.jit.llvm.writer import Word
from unrecurse.jit.runtime import cpython, specials, values

_RESULTS = {"str": specials.is_text, "repr": specials.is_text, "len": specials.is_length}


class Specials(Calls):
    @cached_property
    def defined(self) -> set[str]:
        return {
            function.name
            for function in self.module.functions
            if function.name.endswith("__")
            or "property" in map(ast.unparse, getattr(function.node, "decorator_list", ()))
        }

    def special(
        self,
        node: ast.AST,
        name: str,
        operands: Sequence[Operand],
        other: Callable[[], Word],
        finish: Callable[[Temporary], Word] | None = None,
        test: tuple[Routine[...], *tuple[Argument, ...]] | None = None,
        use: bool | None = None,
    ) -> Word:
        """Call the first operand's method `name` if `test` allows, and `finish` with its result.

        Otherwise `other` does it all, and consumes the operands. With a `use`, it is a generator.
        """
        if name not in self.defined or isinstance(operands[0], Constant):
            return other()
        is_property = isinstance(node, ast.Attribute) and node.attr == name
        finder = specials.property_function if is_property else specials.special_function
        key, kind = Constant(self.scope.mangle(name)), 0 if use is None else records.GENERATOR
        method = self.either(
            lambda yes, no: self.branch(yes, no, *(test or (specials.may_have_own, operands[0]))),
            lambda: self.check(node, self.do(finder, operands[0], key, kind)),
            lambda: values.NOTHING,
        )

        def framed() -> Word:
            call = changed(node)  # which shares nothing with a call that the node itself makes
            if use is not None:
                self.note_use(call, use)
            as_written = operands[:: -1 if name == "__contains__" else 1]
            self.put_on_top(in_order_of_release(as_written))
            callee = self.push(method)
            # Only a generator's start keeps its operand no longer than the generator does.
            given = operands if use is not None else [self.push(self.copy(x)) for x in operands]
            word = (finish or self.take)(self.call(call, callee, given, keywords=()))
            if use is None:
                self.release(*as_written[:: -1 if MINOR == 14 and name == "__getitem__" else 1])
            return word

        return self.either(
            lambda yes, no: self.out.branch(self.equals(method, values.NOTHING), yes, no),
            other,
            framed,
        )

    def converted(
        self,
        node: ast.AST,
        builtin: str,
        value: Operand,
        other: Callable[[], Operand],
        test: tuple[Routine[...], *tuple[Argument, ...]] | None = None,
    ) -> Temporary:
        """`str`, `repr` or `len`. CPython itself converts or refuses an unusual result."""

        def unusual(result: Temporary) -> Word:
            helper = self.push(self.do(values.retain_object, cpython.callback("through_builtin")))
            parts = helper, Constant(builtin), self.push(self.copy(value)), result
            return self.take(self.stub(node, "_0, _1 = _0(_1, _2, _3)\nreturn _0(_1)", *parts))

        def finish(result: Temporary) -> Word:
            return self.either(
                lambda yes, no: self.branch(yes, no, _RESULTS[builtin], result),
                lambda: self.take(result),
                lambda: unusual(result),
            )

        name = f"__{builtin}__"
        return self.push(
            self.special(node, name, [value], lambda: self.take(other()), finish, test)
        )

    def equality(
        self,
        node: ast.AST,
        left: Operand,
        right: Operand,
        other: Callable[[], Word],
        finish: Callable[[Temporary], Word],
    ) -> Word:
        def settle(result: Temporary) -> Word:
            with self.only_if(self.equals(result, cpython.NOT_IMPLEMENTED), expected=False):
                answer = self.do(specials.equality_from_right, left, right)
                self.reassign(result, self.check(node, answer))
            return finish(result)

        if isinstance(right, Constant):
            return other()
        test = specials.compares_first, left, right
        return self.special(node, "__eq__", [left, right], other, settle, test)
