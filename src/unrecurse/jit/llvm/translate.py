"""Translates routines from the runtime's dialect of Python to LLVM's language."""

import ast
import functools
import inspect
import operator
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

from unrecurse.jit.layout import Field
from unrecurse.jit.llvm.dialect import Primitive, Routine, Symbol
from unrecurse.jit.llvm.writer import JUMPING, Function, Module, Word

_ARITHMETIC: dict[type, tuple[str, Callable[[int, int], int] | None]] = {
    ast.Add: ("add", operator.add),
    ast.Sub: ("sub", operator.sub),
    ast.Mult: ("mul", operator.mul),
    ast.FloorDiv: ("sdiv", None),
    ast.Mod: ("srem", None),
    ast.BitAnd: ("and", operator.and_),
    ast.BitOr: ("or", operator.or_),
    ast.BitXor: ("xor", operator.xor),
    ast.LShift: ("shl", operator.lshift),
    ast.RShift: ("ashr", operator.rshift),
}
_COMPARISONS: dict[type, tuple[str, Callable[[int, int], bool]]] = {
    ast.Eq: ("eq", operator.eq),
    ast.NotEq: ("ne", operator.ne),
    ast.Lt: ("slt", operator.lt),
    ast.LtE: ("sle", operator.le),
    ast.Gt: ("sgt", operator.gt),
    ast.GtE: ("sge", operator.ge),
}
_MOST_UNROLLED = 12  # turns


def define(module: Module, routine: Routine[...]) -> None:
    assert routine.symbol not in module.definitions, f"{routine.symbol} is defined twice"
    names = [parameter.arg for parameter in _parsed(routine)[0].args.args]
    out = Function(module, routine.symbol, names, JUMPING * (routine.kind == "jumping"))
    _Body(out, routine, out.parameters, out.give).write()
    out.finish(is_optimised=routine.kind != "unoptimised")


def call(out: Function, callee: Routine[...] | Primitive, *arguments: Word) -> Word:
    if isinstance(callee, Primitive):
        return callee.write(out, *arguments) or 0
    if callee.kind == "on_demand" and callee.symbol not in out.module.definitions:
        define(out.module, callee)
    if callee.kind != "inline":
        return out.call(callee.symbol, [*arguments], rare=callee.kind in ("rare", "unoptimised"))
    if expression := _sole_expression(callee):
        return _Body(out, callee, [*arguments], out.give).value(expression)
    result, end = out.variable(), out.label()
    given: list[Word] = []

    def give(value: Word) -> None:
        given.append(value)
        out.set(result, value)
        out.jump(end)

    _Body(out, callee, [*arguments], give).write()
    out.place(end)
    return given[0] if len(set(given)) == 1 else out.get(result)


def branch(out: Function, yes: str, no: str, test: Routine[...], *arguments: Word) -> None:
    """Go by what an inline routine returns, straight from each of its `return` statements."""
    _Body(out, test, [*arguments], out.give, (yes, no)).write()


def word_for(out: Function, value: object) -> Word:
    """What stands for a constant, a symbol, or the address of a routine."""
    if isinstance(value, Symbol):
        return out.module.address_of(value.name)
    if isinstance(value, Routine):
        return out.module.address_of(value.symbol)
    assert isinstance(value, int), value
    return _wrapped(int(value))


def _wrapped(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


@functools.cache
def _definitions(module_name: str) -> dict[str, ast.FunctionDef]:
    tree = ast.parse(inspect.getsource(sys.modules[module_name]))
    return {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}


@functools.cache
def _parsed(routine: Routine[...]) -> tuple[ast.FunctionDef, list[ast.stmt], set[str]]:
    """Its definition, its statements, and the variables that it assigns more than once."""
    node = _definitions(routine.source.__module__)[routine.source.__name__]
    stores = Counter(parameter.arg for parameter in node.args.args)
    for part in ast.walk(node):
        if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
            stores[part.id] += 1
    body = node.body[ast.get_docstring(node, clean=False) is not None :]
    return node, body, {name for name, count in stores.items() if count > 1}


def _sole_expression(routine: Routine[...]) -> ast.expr | None:
    match _parsed(routine)[1]:
        case [ast.Return(value)]:
            return value
    return None


class _Body:
    """One copy of a routine. With `exits`, what it returns only chooses between two labels."""

    def __init__(
        self,
        out: Function,
        routine: Routine[...],
        arguments: list[Word],
        give: Callable[[Word], None],
        exits: tuple[str, str] | None = None,
    ):
        self.out = out
        self.globals = routine.source.__globals__
        self.give = give
        self.exits = exits
        node, self.statements, changing = _parsed(routine)
        self.variables = {name: out.variable() for name in sorted(changing)}
        self.values: dict[str, Word] = {}
        self.loops: list[tuple[str, str]] = []
        for parameter, argument in zip(node.args.args, arguments, strict=True):
            self.assign(parameter.arg, argument)

    def write(self) -> None:
        self.block([*self.statements, ast.Return(None)])

    def assign(self, name: str, value: Word) -> None:
        if name in self.variables:
            self.out.set(self.variables[name], value)
        else:
            self.values[name] = value

    def block(self, statements: list[ast.stmt]) -> None:
        for node in statements:
            if self.out.is_reachable:
                self.statement(node)

    def statement(self, node: ast.stmt) -> None:
        out = self.out
        match node:
            case ast.Assign([ast.Name(name)], value):
                self.assign(name, self.value(value))
            case ast.AugAssign(ast.Name(name) as target, op, value):
                self.assign(name, self.arithmetic(op, self.value(target), self.value(value)))
            case ast.Assign([ast.Subscript(holder, place)], value):
                field, stored = self.field(holder), self.value(value)
                out.store(stored, self.value(place), field.offset, field.size)
            case ast.AugAssign(ast.Subscript(holder, place), op, value):
                field, address = self.field(holder), self.value(place)
                old = out.load(address, field.offset, field.size, field.is_signed)
                out.store(
                    self.arithmetic(op, old, self.value(value)), address, field.offset, field.size
                )
            case ast.Expr(value):
                self.value(value)
            case ast.Return(value) if self.exits:
                self.test(value or ast.Constant(0), *self.exits)
            case ast.Return(value):
                self.give(self.value(value) if value else 0)
            case ast.If(test, body, orelse):
                yes, no, end = out.label(), out.label(), out.label()
                self.test(test, yes, no)
                for label, block in ((yes, body), (no, orelse)):
                    out.place(label)
                    self.block(block)
                    out.jump(end)
                out.place(end)
            case ast.While(test, body, []):
                self.loop(lambda more, end: self.test(test, more, end), body)
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), bounds), body, []):
                self.count(name, [0, *map(self.value, bounds)][-2:], body)
            case ast.Break() | ast.Continue():
                out.jump(self.loops[-1][isinstance(node, ast.Break)])
            case _:
                raise SyntaxError(f"not in the runtime's dialect: {ast.unparse(node)}")

    def loop(self, head: Callable[[str, str], None], body: list[ast.stmt]) -> None:
        out = self.out
        top, more, end = out.label(), out.label(), out.label()
        out.place(top)
        head(more, end)
        out.place(more)
        self.loops.append((top, end))
        self.block(body)
        self.loops.pop()
        out.jump(top)
        out.place(end)

    def count(self, name: str, bounds: list[Word], body: list[ast.stmt]) -> None:
        start, stop = bounds
        is_simple = not any(
            isinstance(n, ast.Break | ast.Continue) for s in body for n in ast.walk(s)
        )
        if (
            isinstance(start, int)
            and isinstance(stop, int)
            and stop <= _MOST_UNROLLED
            and is_simple
        ):
            for index in range(start, stop):
                self.assign(name, index)
                self.block(body)
            return
        out, counter = self.out, self.out.variable()
        out.set(counter, bounds[0])

        def head(more: str, end: str) -> None:
            index = out.get(counter)
            self.assign(name, index)
            out.set(counter, out.offset(index, 1))
            out.branch(out.compute(f"icmp slt i64 {index}, {bounds[1]}"), more, end)

        self.loop(head, body)

    def test(self, node: ast.expr, yes: str, no: str) -> None:
        out = self.out
        match node:
            case ast.Call(ast.Name("likely"), [ast.Compare(left, [op], [right])]):
                self.compare(op, self.value(left), self.value(right), yes, no, expected=True)
            case ast.UnaryOp(ast.Not(), operand):
                self.test(operand, no, yes)
            case ast.BoolOp(op, [*early, last]):
                for part in early:
                    more = out.label()
                    self.test(part, *((more, no) if isinstance(op, ast.And) else (yes, more)))
                    out.place(more)
                    if not out.is_reachable:
                        return
                self.test(last, yes, no)
            case ast.Compare(left, [op], [right]):
                self.compare(op, self.value(left), self.value(right), yes, no)
            case ast.Call(name, args) if getattr(self.static(name), "kind", "") == "inline":
                branch(out, yes, no, self.static(name), *map(self.value, args))
            case _:
                self.compare(ast.NotEq(), self.value(node), 0, yes, no)

    def compare(
        self,
        op: ast.cmpop,
        left: Word,
        right: Word,
        yes: str,
        no: str,
        expected: bool | None = None,
    ) -> None:
        instruction, fold = _COMPARISONS[type(op)]
        if isinstance(left, int) and isinstance(right, int):
            self.out.jump(yes if fold(left, right) else no)
        else:
            self.out.branch(
                self.out.compute(f"icmp {instruction} i64 {left}, {right}"), yes, no, expected
            )

    def value(self, node: ast.expr) -> Word:
        out = self.out
        match node:
            case ast.Constant(int(number)):
                return _wrapped(int(number))
            case ast.Name(name) if name in self.variables:
                return out.get(self.variables[name])
            case ast.Name(name) if name in self.values:
                return self.values[name]
            case ast.Name() | ast.Attribute():
                return word_for(out, self.static(node))
            case ast.Subscript(holder, place):
                field = self.field(holder)
                return out.load(self.value(place), field.offset, field.size, field.is_signed)
            case ast.BinOp(left, op, right):
                return self.arithmetic(op, self.value(left), self.value(right))
            case ast.UnaryOp(ast.USub(), operand):
                return self.arithmetic(ast.Sub(), 0, self.value(operand))
            case ast.Call(name, args, []):
                return call(out, self.static(name), *map(self.value, args))
            case ast.IfExp(test, body, orelse):
                return self.choose(test, body, orelse)
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
                return self.choose(node, ast.Constant(1), ast.Constant(0))  # also for `and`, `or`
        raise SyntaxError(f"not in the runtime's dialect: {ast.unparse(node)}")

    def choose(self, test: ast.expr, *arms: ast.expr) -> Word:
        out = self.out
        result, labels, end = out.variable(), (out.label(), out.label()), out.label()
        self.test(test, *labels)
        values = []
        for label, arm in zip(labels, arms, strict=True):
            out.place(label)
            if out.is_reachable:
                values.append(self.value(arm))
                out.set(result, values[-1])
                out.jump(end)
        out.place(end)
        return values[0] if len(values) == 1 else out.get(result)

    def arithmetic(self, op: ast.operator, left: Word, right: Word) -> Word:
        instruction, fold = _ARITHMETIC[type(op)]
        if fold and isinstance(left, int) and isinstance(right, int):
            # A shift may stand in a branch that never runs, with any count.
            return _wrapped(fold(left, right % 64 if instruction in ("shl", "ashr") else right))
        return self.out.compute(f"{instruction} i64 {left}, {right}")

    def static(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Attribute):
            return getattr(self.static(node.value), node.attr)
        assert isinstance(node, ast.Name)
        return self.globals[node.id]

    def field(self, node: ast.expr) -> Field:
        field: Field = self.static(node)
        return field
