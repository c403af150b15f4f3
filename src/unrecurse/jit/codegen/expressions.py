"""Expressions and conditions, in CPython's order of evaluation."""

import __future__

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from unrecurse.jit.codegen.constants import folded
from unrecurse.jit.codegen.emitter import Argument, Constant, Operand, Temporary, as_one_tuple
from unrecurse.jit.codegen.fusion import consumer_of, is_only_called
from unrecurse.jit.codegen.nesting import Nesting
from unrecurse.jit.layout import MINOR
from unrecurse.jit.llvm.dialect import Routine
from unrecurse.jit.llvm.writer import Word
from unrecurse.jit.runtime import (
    containers,
    cpython,
    operators,
    tables,
    values,
)
from unrecurse.lower.strings import as_f_string
from unrecurse.runtime.segments import any_depth

_BINARY = {
    ast.Add: (operators.ADD, "Add"),
    ast.Sub: (operators.SUBTRACT, "Subtract"),
    ast.Mult: (operators.MULTIPLY, "Multiply"),
    ast.Div: (operators.DIVIDE, "TrueDivide"),
    ast.FloorDiv: (operators.FLOOR_DIVIDE, "FloorDivide"),
    ast.Mod: (operators.MODULO, "Remainder"),
    ast.BitAnd: (operators.AND, "And"),
    ast.BitOr: (operators.OR, "Or"),
    ast.BitXor: (operators.XOR, "Xor"),
    ast.LShift: (operators.LEFT, "Lshift"),
    ast.RShift: (operators.RIGHT, "Rshift"),
    ast.MatMult: (operators.OTHER, "MatrixMultiply"),
}
_UNARY = {
    ast.USub: (operators.negative, "Negative"),
    ast.UAdd: (values.apply_to_one, "Positive"),
    ast.Invert: (values.apply_to_one, "Invert"),
}
_RELATIONS = {
    ast.Lt: operators.LESS,
    ast.LtE: operators.AT_MOST,
    ast.Eq: operators.EQUAL,
    ast.NotEq: operators.UNEQUAL,
    ast.Gt: operators.GREATER,
    ast.GtE: operators.AT_LEAST,
}
_SPECIAL_RELATIONS = {ast.Eq: "__eq__", ast.In: "__contains__", ast.NotIn: "__contains__"}
_POSTPONED = __future__.annotations.compiler_flag
_RETESTS = MINOR in (12, 13)  # these test the truth of `a` twice in `(a and b) or c`


def _spelling(annotation: ast.expr) -> str:
    """As CPython stores one that it has postponed."""
    space: dict[str, Any] = {}
    exec(compile(f"def f(x: {ast.unparse(annotation)}): pass", "", "exec", _POSTPONED), space)
    return str(space["f"].__annotations__["x"])


def _is_text(operand: Operand) -> bool:
    return isinstance(operand, Constant) and isinstance(operand.value, str)


def is_short_display(node: ast.Tuple) -> bool:
    is_plain = not any(isinstance(part, ast.Starred) for part in node.elts)
    return 0 < len(node.elts) < 9 and is_plain and not folded(node)


class Expressions(Nesting):
    @any_depth
    def value(self, node: ast.expr) -> Operand:
        return self.with_identity(node, self._value(node))

    def _value(self, node: ast.expr) -> Operand:
        if constant := folded(node):
            return constant
        match node:
            case ast.Name():
                return self.load_name(node)
            case ast.Attribute(owner):
                return self._attribute(node, *self.operands(owner, unless=node.attr))
            case ast.Subscript(container, ast.Slice(lower, upper, None)):
                whole, *bounds = self.value(container), *map(self.optional, (lower, upper))
                part = self.do(containers.get_slice, whole, *bounds)
                # From 3.12 to 3.14 CPython drops its slice, and so the bounds, first.
                orders = {12: [*bounds, whole], 13: [*bounds, whole], 14: [whole, *bounds[::-1]]}
                return self.push(self.finish(node, part, orders.get(MINOR, [whole, *bounds])))
            case ast.Subscript(container, ast.Tuple() as key) if is_short_display(key):
                return self._item_by_parts(node, self.value(container), key)
            case ast.Subscript(container, key):
                return self._item(node, *self.operands(container, key, unless="__getitem__"))
            case ast.Slice(lower, upper, step):
                bounds = [self.optional(part) for part in (lower, upper, step)]
                return self.compute(node, containers.make_slice, *bounds)
            case ast.Call():
                if name := consumer_of(self.module, self.scope, node):
                    return self.consume(node, name)
                return self.fast_call(node) or self.ordinary_call(node)
            case ast.BinOp(left, operator, right):
                if text := as_f_string(node):
                    return self.f_string(text)
                return self.binary(node, operator, *self.operands(left, right))
            case ast.UnaryOp(ast.Not(), operand):
                return self._boolean(self.answer_of(operand), inverted=True)
            case ast.UnaryOp(sign, operand):
                routine, name = _UNARY[type(sign)]
                function = cpython.function_address(f"PyNumber_{name}")
                return self.compute(node, routine, function, self.value(operand))
            case ast.Compare():
                return self._comparison(node)
            case ast.BoolOp():
                result, end = self.out.variable(), self.out.label()
                self._short_circuit(node, result, {True: end, False: end})
                self.out.place(end)
                return self.push(self.out.get(result))
            case ast.IfExp(test, body, orelse):
                word = self.either(
                    lambda yes, no: self.condition(test, yes, no),
                    lambda: self.take(self.value(body)),
                    lambda: self.take(self.value(orelse)),
                )
                return self.push(word)
            case ast.NamedExpr(target, value):
                kept = self.owned(self.value(value))
                self.store(target, self.push(self.copy(kept)))
                return kept
            case ast.Tuple(items):
                return self.tuple_display(node, items)
            case ast.List(items):
                return self.list_display(node, items)
            case ast.Set():
                return self.set_display(node)
            case ast.Dict():
                return self.dict_display(node)
            case ast.JoinedStr():
                return self.f_string(node)
            case ast.FormattedValue():
                return self.field(node)
            case ast.ListComp() | ast.SetComp() | ast.DictComp():
                return self.comprehension(node)
            case ast.GeneratorExp():
                return self.generator(node)
            case ast.Yield():
                return self.yield_(node)
            case ast.YieldFrom() | ast.Await():
                return self.yield_from(node)
            case ast.Lambda():
                return self.inner_function(node)
        raise self.refuse(node, f"`{type(node).__name__}` expressions")

    def _attribute(self, node: ast.Attribute, owner: Operand) -> Temporary:
        def other() -> Word:
            return self.take(self.get_attribute(node, owner))

        return self.push(self.special(node, node.attr, [owner], other))

    def _item(self, node: ast.AST, container: Operand, key: Operand) -> Temporary:
        def other() -> Word:
            routine = containers.get_by_name if _is_text(key) else containers.get_item
            return self.perform(node, routine, container, key)

        return self.push(self.special(node, "__getitem__", [container, key], other))

    def _by_parts(
        self,
        node: ast.AST,
        container: Operand,
        parts: list[Operand],
        search: Routine[...],
        found: Callable[[Word], Word],
        other: Callable[[Operand], Word],
    ) -> Word:
        """Search for a tuple without making it, unless the search gives UNKNOWN."""
        room = self.scratch(len(parts))
        for index, part in enumerate(parts):
            self.out.store(self.read(part), room, 8 * index)
        outcome = self.do(search, container, room, len(parts))
        is_item = isinstance(node, ast.Subscript)

        def known() -> Word:
            word = found(outcome)
            key = as_one_tuple(parts)
            self.release(*((container, *key) if is_item else (*key, container)))
            return word

        return self.either(
            lambda yes, no: self.out.branch(self.equals(outcome, operators.UNKNOWN), no, yes),
            known,
            lambda: other(self.tuple_of(node, parts)),
        )

    def _item_by_parts(self, node: ast.AST, container: Operand, key: ast.Tuple) -> Temporary:
        word = self._by_parts(
            node,
            container,
            [*map(self.value, key.elts)],
            tables.value_for_parts,
            lambda value: self.do(values.retain_object, value),
            lambda whole: self.take(self._item(node, container, whole)),
        )
        return self.push(word)

    def _search_by_parts(self, node: ast.Compare, key: ast.Tuple, is_negated: bool) -> Word:
        parts, container = [*map(self.value, key.elts)], self._right(node, 0)
        answer = self._by_parts(
            node,
            container,
            parts,
            tables.has_parts,
            lambda answer: answer,
            lambda whole: self.relation(node, ast.In(), whole, container),
        )
        return self.out.compute(f"xor i64 {answer}, {int(is_negated)}")

    def optional(self, node: ast.expr | None) -> Operand:
        return self.value(node) if node else Constant(None)

    def binary(
        self, node: ast.AST, operator: ast.operator, left: Operand, right: Operand
    ) -> Temporary:
        in_place = isinstance(node, ast.AugAssign)
        if isinstance(operator, ast.Pow):
            power = operators.power_in_place if in_place else operators.power
            return self.compute(node, operators.raise_to, power, left, right)
        number, name = _BINARY[type(operator)]
        function = cpython.function_address(f"PyNumber_{'InPlace' * in_place}{name}")
        return self.compute(node, operators.binary, number, function, left, right)

    def inner_function(
        self, node: ast.Lambda | ast.FunctionDef | ast.AsyncFunctionDef
    ) -> Temporary:
        signature, settings = node.args, {}
        if signature.defaults:
            settings["__defaults__"] = self.tuple_display(node, signature.defaults)
        keywords: list[Operand] = []
        for parameter, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True):
            if default:
                keywords += Constant(self.scope.mangle(parameter.arg)), self.stored_value(default)
        if keywords:
            settings["__kwdefaults__"] = self.make(node, containers.make_dict, keywords)
        if annotations := self._annotations(node):
            settings["__annotations__"] = self.make(node, containers.make_dict, annotations)
        function = self.make_function(node)
        for name, setting in settings.items():
            status = self.do(cpython.set_attribute, function, Constant(name), setting)
            self.check(node, status, failure=-1)
            self.release(setting)
        return function

    def _annotations(
        self, node: ast.Lambda | ast.FunctionDef | ast.AsyncFunctionDef
    ) -> list[Operand]:
        """Names and values, in turn."""
        signature = node.args
        parts = *signature.args, *signature.posonlyargs, signature.vararg, *signature.kwonlyargs
        pairs = [(part.arg, part.annotation) for part in (*parts, signature.kwarg) if part]
        pairs.append(("return", getattr(node, "returns", None)))
        operands: list[Operand] = []
        for name, annotation in pairs:
            if not annotation:
                continue
            if MINOR >= 14:  # they are only evaluated for code that asks the function for them
                if not is_only_called(self.module.scope_of[node]):
                    raise self.refuse(node, "annotations on an inner function that is passed on")
            elif self.code.co_flags & _POSTPONED:
                operands += Constant(self.scope.mangle(name)), Constant(_spelling(annotation))
            else:
                operands += Constant(self.scope.mangle(name)), self.stored_value(annotation)
        return operands

    def _short_circuit(self, node: ast.BoolOp, result: str, known: dict[bool, str]) -> None:
        """Leave a reference in `result`. `known` says where to go once its truth is known."""
        out, decisive = self.out, isinstance(node.op, ast.Or)
        for part in node.values:
            is_last, rejected = part is node.values[-1], out.label()
            if isinstance(part, ast.BoolOp) and not _RETESTS:
                self._short_circuit(
                    part, result, known if is_last else known | {not decisive: rejected}
                )
            else:
                out.set(result, self.take(self.value(part)))
            if not is_last:
                held = self.push(out.get(result))
                answer = self.check(node, self.do(operators.truth, held), failure=-1)
                self.forget(held)
                self.go_by(
                    answer, *((known[True], rejected) if decisive else (rejected, known[False]))
                )
                out.place(rejected)
                self.do(values.release, out.get(result))

    def _boolean(self, answer: Word, inverted: bool = False) -> Temporary:
        answer = self.out.compute(f"xor i64 {answer}, 1") if inverted else answer
        return self.push(self.do(values.boolean, answer))

    def answer_of(self, node: ast.expr) -> Word:
        """The truth of a value that CPython makes first, without turning it into jumps."""
        match node:
            case ast.Compare(ast.Tuple() as key, [ast.In() | ast.NotIn()]) if is_short_display(key):
                return self._search_by_parts(node, key, isinstance(node.ops[0], ast.NotIn))
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            operator, right = node.ops[0], node.comparators[0]
            if isinstance(right, ast.List | ast.Set):
                return self.relation(node, operator, self.value(node.left), self._right(node, 0))
            special = _SPECIAL_RELATIONS.get(type(operator), "")
            return self.relation(node, operator, *self.operands(node.left, right, unless=special))
        if (
            isinstance(node, ast.Call)
            and self.plain_builtin(node) == "isinstance"
            and len(node.args) == 2
        ):
            return self.instance_test(node)
        return self.truth(node, *self.operands(node))

    def _right(self, node: ast.Compare, index: int) -> Operand:
        is_searched = index == len(node.ops) - 1 and isinstance(node.ops[index], ast.In | ast.NotIn)
        return (self.collection if is_searched else self.value)(node.comparators[index])

    def relation(self, node: ast.AST, operator: ast.cmpop, left: Operand, right: Operand) -> Word:
        constant = right.value if isinstance(right, Constant) else 0
        arguments: list[Argument] = [left, right]
        routine: Routine[...]
        match operator:
            case ast.Is() | ast.IsNot():
                is_singleton = constant is None or isinstance(constant, bool)
                routine = operators.is_identical if is_singleton else operators.is_same
            case ast.In() | ast.NotIn():
                routine = containers.contains_name if _is_text(left) else containers.contains
            case _:
                is_text = _is_text(right) and isinstance(operator, ast.Eq | ast.NotEq)
                routine = operators.compare_with_text if is_text else operators.compare
                arguments.insert(0, _RELATIONS[type(operator)])
        plainly, truth = partial(self.test, node, routine, *arguments), partial(self.truth, node)
        if isinstance(operator, ast.In | ast.NotIn):
            answer = self.special(node, "__contains__", [right, left], plainly, truth)
        elif isinstance(operator, ast.Eq):
            answer = self.equality(node, left, right, plainly, truth)
        else:
            answer = plainly()
        is_negated = isinstance(operator, ast.IsNot | ast.NotIn)
        return self.out.compute(f"xor i64 {answer}, 1") if is_negated else answer

    def _chain(
        self, node: ast.Compare, link: Callable[[ast.cmpop, Operand, Operand, Operand | None], None]
    ) -> None:
        """`link` consumes two operands. Before the last link, it is also told which is kept."""
        left = self.value(node.left)
        for index, operator in enumerate(node.ops):
            right = self._right(node, index)
            is_last = index == len(node.ops) - 1
            used = self.borrowed(right) if isinstance(right, Temporary) and not is_last else right
            link(operator, left, used, None if is_last else right)
            left = right

    def _comparison(self, node: ast.Compare) -> Temporary:
        result, end = self.out.variable(), self.out.label()

        def link(operator: ast.cmpop, left: Operand, right: Operand, kept: Operand | None) -> None:
            if type(operator) in _RELATIONS:
                relation = _RELATIONS[type(operator)]
                plainly = partial(self.perform, node, operators.comparison, relation, left, right)
                if relation == operators.EQUAL:
                    plainly = partial(self.equality, node, left, right, plainly, self.take)
                made = self.push(plainly())
            else:
                made = self._boolean(self.relation(node, operator, left, right))
            if not kept:
                return self.out.set(result, self.take(made))
            answer = self.check(node, self.do(operators.truth, made), failure=-1)
            with self.only_if(self.equals(answer, 0)):
                self.out.set(result, self.take(made))
                self.release(kept)
                self.out.jump(end)
            self.release(made)

        self._chain(node, link)
        self.out.place(end)
        return self.push(self.out.get(result))

    @any_depth
    def condition(self, node: ast.expr, yes: str, no: str) -> None:
        out = self.out

        def link(operator: ast.cmpop, left: Operand, right: Operand, kept: Operand | None) -> None:
            answer = self.relation(node, operator, left, right)
            if not kept:
                return self.go_by(answer, yes, no)
            with self.only_if(self.equals(answer, 0)):
                self.release(kept)
                out.jump(no)

        match node:
            case ast.Constant(value):
                out.jump(yes if value else no)
            case ast.UnaryOp(ast.Not(), operand):
                self.condition(operand, no, yes)
            case ast.BoolOp(operator, [*early, last]):
                for part in early:
                    more = out.label()
                    self.condition(
                        part, *((more, no) if isinstance(operator, ast.And) else (yes, more))
                    )
                    out.place(more)
                self.condition(last, yes, no)
            case ast.IfExp(test, body, orelse):
                labels = out.label(), out.label()
                self.condition(test, *labels)
                for label, arm in zip(labels, (body, orelse), strict=True):
                    out.place(label)
                    self.condition(arm, yes, no)
            case ast.Compare(_, [_, _, *_]):
                self._chain(node, link)
            case _:
                self.go_by(self.answer_of(node), yes, no)
