"""The builtins, and the methods of built-in containers, that run in line."""

import ast
from collections.abc import Callable
from functools import partial

from unrecurse.jit.codegen.borrowing import Borrowing
from unrecurse.jit.codegen.emitter import Constant, Operand, Temporary, as_one_tuple
from unrecurse.jit.codegen.fusion import builtin_called
from unrecurse.jit.layout import MINOR
from unrecurse.jit.llvm.dialect import Routine
from unrecurse.jit.llvm.writer import Word
from unrecurse.jit.runtime import (
    attributes,
    containers,
    cpython,
    lists,
    operators,
    specials,
    sums,
    texts,
    values,
)
from unrecurse.jit.runtime.classes import is_instance

_METHODS = {
    ("append", 1): cpython.LIST,
    ("pop", 0): cpython.LIST,
    ("add", 1): cpython.SET,
    ("get", 1): cpython.DICT,
    ("get", 2): cpython.DICT,
}
# Each gives NOTHING for an argument that it leaves to the builtin.
_SHORTCUTS: dict[str, Routine[...]] = {
    "sum": sums.sum_of_numbers,
    "list": lists.copy_of_list,
    "ord": texts.code_of_character,
}
_TEXTS = {"str": "PyObject_Str", "repr": "PyObject_Repr", "ascii": "PyObject_ASCII"}


class Builtins(Borrowing):
    def genuine(self, node: ast.Call) -> Temporary:
        """The callee, which is EXPECTED if it is the builtin of that name."""
        assert isinstance(node.func, ast.Name)
        return self.load_expected(node.func, self.read(cpython.python(f"builtins:{node.func.id}")))

    def plain_builtin(self, node: ast.AST) -> str | None:
        """The builtin that a call names, if all its arguments are plain positional ones."""
        if isinstance(node, ast.Call) and _is_plain(node):
            return builtin_called(self.scope, node)
        return None

    def fast_call(self, node: ast.Call) -> Temporary | None:
        if isinstance(node.func, ast.Attribute) and _is_plain(node):
            return self._method(node, node.func)
        absolute = cpython.function_address("PyNumber_Absolute")
        match self.plain_builtin(node), len(node.args):
            case "len", 1:
                return self._builtin(node, partial(self._length, node))
            case "abs", 1:
                return self._builtin(
                    node, lambda x: self.compute(node, operators.absolute, absolute, x)
                )
            case "int", 1:
                return self._builtin(node, lambda x: self.compute(node, operators.to_int, x))
            case "bool", 1:
                return self._builtin(node, lambda x: self.compute(node, operators.to_bool, x))
            case str(name), 1 if name in _SHORTCUTS:
                return self._builtin(node, partial(self._shortcut, node, name))
            case "str" | "repr" as name, 1:
                return self._builtin(node, partial(self._text, node, name))
            case "getattr", 2 | 3:
                return self._builtin(node, partial(self._getattr, node))
            case "type", 1:
                return self._builtin(node, lambda x: self.compute(node, values.class_of, x))
            case "min" | "max" as name, count if count > 1:
                return self._builtin(node, lambda *xs: self._extreme(node, name, *xs))
            case "isinstance", 2:
                as_object = partial(self.do, values.boolean)
                return self.push(self._isinstance(node, as_object, lambda _, x: self.take(x)))
        return None

    def _builtin(self, node: ast.Call, fast: Callable[..., Operand]) -> Temporary:
        callee, arguments = self.genuine(node), self.arguments(node)
        word = self.if_expected(
            callee,
            lambda: self.take(fast(*arguments)),
            lambda: self.take(self.call_plainly(node, callee, arguments)),
        )
        return self.push(word)

    def _shortcut(self, node: ast.Call, name: str, value: Operand) -> Operand:
        result = self.do(_SHORTCUTS[name], value)
        word = self.either(
            lambda yes, no: self.out.branch(self.equals(result, values.NOTHING), no, yes),
            lambda: self.finish(node, result, [value]),
            lambda: self.take(self.call_plainly(node, self.builtin(name), [value])),
        )
        return self.push(word)

    def _length(self, node: ast.AST, value: Operand) -> Operand:
        return self.converted(
            node, "len", value, partial(self.compute, node, containers.length, value)
        )

    def _text(self, node: ast.AST, name: str, value: Operand) -> Operand:
        function = cpython.function_address(_TEXTS[name])
        plainly = partial(self.compute, node, values.apply_to_one, function, value)
        if name == "str":
            plainly = partial(self.compute, node, texts.to_text, value)
        return plainly() if name == "ascii" else self.converted(node, name, value, plainly)

    def f_string(self, node: ast.JoinedStr) -> Operand:
        parts = [self.value(part) for part in node.values]
        return parts[0] if len(parts) == 1 else self.make(node, texts.make_text, parts)

    def field(self, node: ast.FormattedValue) -> Temporary:
        def converted(value: Operand) -> Operand:
            name = next((name for name in _TEXTS if ord(name[0]) == node.conversion), None)
            return self._text(node, name, value) if name else value

        value = self.value(node.value)
        value = converted(value) if MINOR >= 13 else value
        specification = self.value(node.format_spec) if node.format_spec else texts.EMPTY_TEXT
        value = value if MINOR >= 13 else converted(value)
        plainly = partial(self.compute, node, texts.formatted, value, specification)
        if node.format_spec or node.conversion >= 0:
            return plainly()
        return self.converted(node, "str", value, plainly, (specials.formats_as_text, value))

    def builtin(self, name: str) -> Temporary:
        return self.push(self.do(values.retain_object, cpython.python(f"builtins:{name}")))

    def _getattr(self, node: ast.Call, owner: Operand, name: Operand, *default: Operand) -> Operand:
        routine = attributes.get_named_attribute
        word = self.either(
            lambda yes, no: self.branch(yes, no, values.has_type, name, cpython.STR),
            lambda: self.perform(node, routine, owner, name, *(default or [values.NOTHING])),
            lambda: self.take(
                self.call_plainly(node, self.builtin("getattr"), [owner, name, *default])
            ),
        )
        return self.push(word)

    def is_better(
        self, node: ast.AST, name: str, candidate: Operand, best: Operand, *arguments: Operand
    ) -> Word:
        """`arguments` are those of the call of `min` or `max`, if it has several."""
        relation = operators.GREATER if name == "max" else operators.LESS
        answer = self.do(operators.compare, relation, candidate, best)
        return self.check_using(node, answer, arguments, failure=-1)

    def _extreme(self, node: ast.Call, name: str, *candidates: Operand) -> Temporary:
        best = self.borrowed(candidates[0])
        for candidate in candidates[1:]:
            is_better = self.is_better(node, name, candidate, best, *candidates)
            with self.only_if(self.equals(is_better, 1)):
                self.out.set(best.variable, self.read(candidate))
        word = self.copy(best)
        self.release(best, *candidates)
        return self.push(word)

    def instance_test(self, node: ast.Call) -> Word:
        return self._isinstance(node, lambda answer: answer, self.truth)

    def _isinstance(
        self,
        node: ast.Call,
        from_answer: Callable[[Word], Word],
        from_result: Callable[[ast.AST, Operand], Word],
    ) -> Word:
        """A tuple of classes that is written out is only made for a callee that is not genuine."""
        callee, wanted = self.genuine(node), node.args[1]
        spelled = wanted.elts if isinstance(wanted, ast.Tuple) else [wanted]
        if not 0 < len(spelled) < 10 or any(isinstance(part, ast.Starred) for part in spelled):
            spelled = [wanted]
        if spelled[0] is wanted:
            subject, *classes = self.operands(*node.args)
        else:
            subject, *classes = map(self.value, (node.args[0], *spelled))

        def fast() -> Word:
            answer, decided = self.push(0, is_owned=False), self.out.label()
            operands = subject, *as_one_tuple(classes)
            for kind in classes:
                word = self.check_using(node, self.do(is_instance, subject, kind), operands, -1)
                self.out.set(answer.variable, word)
                with self.only_if(self.equals(word, 1)):
                    self.out.jump(decided)
            self.out.place(decided)
            self.release(*operands)
            return from_answer(self.take(answer))

        def other() -> Word:
            whole = (
                classes[0]
                if spelled[0] is wanted
                else self.make(node, containers.make_tuple, classes)
            )
            return from_result(node, self.call_plainly(node, callee, [subject, whole]))

        return self.if_expected(callee, fast, other)

    def truth(self, node: ast.AST, operand: Operand) -> Word:
        return self.test(node, operators.truth, operand)

    def _set_past_class(self, node: ast.Call, method: ast.Attribute) -> Temporary:
        """`object.__setattr__(self, "name", value)`, as a frozen dataclass has it."""
        self.framed_calls.add(node)
        callee, receiver = self.method(method)
        owner, name, value = arguments = self.arguments(node)
        cache = self.in_data(self.data.reserve(attributes.CACHE_WORDS))

        def fast() -> Word:
            item = self.take(self.storable(node, value))
            self.check(node, self.do(attributes.set_attribute, owner, name, cache, item))
            self.release(callee, receiver, owner)
            return self.copy(Constant(None))

        test = attributes.can_set_past_class, callee, receiver, owner, name, cache
        word = self.either(
            lambda yes, no: self.branch(yes, no, *test),
            fast,
            lambda: self.take(self.call(node, callee, [receiver, *arguments], is_method=True)),
        )
        return self.push(word)

    def _method(self, node: ast.Call, method: ast.Attribute) -> Temporary | None:
        match node:
            case ast.Call(ast.Attribute(_, "__setattr__"), [_, ast.Constant(str()), _]):
                return self._set_past_class(node, method)
        kind = _METHODS.get((method.attr, len(node.args)))
        if kind is None or method.attr == self.function.name:
            return None
        self.framed_calls.add(node)
        callee, receiver = self.method(method, expected_class=kind)
        arguments = self.arguments(node)

        def added(adder: Routine[...]) -> Operand:
            self.add(node, adder, receiver, arguments[0])
            self.release(receiver)
            return Constant(None)

        def fast() -> Operand:
            match method.attr:
                case "append":
                    return added(lists.append)
                case "add":
                    return added(containers.add_to_set)
                case "pop":
                    return self.compute(node, lists.pop, receiver)
            key, default = [*arguments, Constant(None)][:2]
            return self.compute(node, containers.get_or_default, receiver, key, default)

        word = self.if_expected(
            callee,
            lambda: self.take(fast()),
            lambda: self.take(self.call(node, callee, [receiver, *arguments], is_method=True)),
        )
        return self.push(word)


def _is_plain(node: ast.Call) -> bool:
    return not node.keywords and not any(isinstance(part, ast.Starred) for part in node.args)
