"""What may stand on the left of an assignment, or after `del`."""

import ast
from functools import partial

from unrecurse.ir.syntax import LOAD, changed
from unrecurse.jit.codegen.emitter import Constant, Operand, Temporary
from unrecurse.jit.codegen.expressions import Expressions, is_short_display
from unrecurse.jit.codegen.fusion import builtin_called, consumer_of
from unrecurse.jit.codegen.slots import Slot
from unrecurse.jit.layout import MINOR
from unrecurse.jit.llvm.writer import Word
from unrecurse.jit.runtime import attributes, containers, cpython, frames, operators, values


def can_be_several(parts: list[ast.expr]) -> bool:
    """Whether a call can give this tuple without making it."""
    is_starred = any(isinstance(part, ast.Starred) for part in parts)
    return 1 < len(parts) <= frames.MOST_RESULTS and not is_starred


def _parts_of(target: ast.Attribute | ast.Subscript) -> list[ast.expr]:
    return [target.value, target.slice] if isinstance(target, ast.Subscript) else [target.value]


def _short_slice(target: ast.expr) -> ast.Slice | None:
    """From 3.12 CPython has instructions of its own for a slice with no step."""
    match target:
        case ast.Subscript(_, ast.Slice(step=None) as bounds) if MINOR >= 12:
            return bounds
    return None


class Targets(Expressions):
    def assign(self, targets: list[ast.expr], node: ast.expr) -> None:
        match targets, node:
            case [ast.Tuple([first, second])], ast.Tuple([left, right]) if slots := self._swapped(
                first, second, left, right
            ):
                for slot, word in zip(
                    slots, [self.read(slot) for slot in slots[::-1]], strict=True
                ):
                    self.out.store(word, self.in_frame(slot.index))
            case [ast.Tuple(parts)], ast.Tuple(items) if len(parts) == len(items) and not any(
                isinstance(part, ast.Starred) for part in (*parts, *items)
            ):
                operands = [self.owned(self.value(item)) for item in items]
                order = -1 if self._are_stored_backwards(parts) else 1
                self._store_each(parts[::order], operands[::order])
            case [ast.Name(name) as target], ast.BinOp(ast.Name(left), ast.Add(), right) if (
                name == left and self.plain_slot(target)
            ):
                self._add_to_variable(node, target, right, "PyNumber_Add")
            case [ast.Tuple(parts) as target], ast.Call() if can_be_several(parts):
                self._unpack_call(target, node)
            case [ast.Tuple(parts) as target], ast.IfExp() if can_be_several(parts):
                self._unpack_choice(target, node)
            case [target], _:
                self.store(target, self.value(node))
            case _:
                # All the targets get one object.
                value = self.boxed(node, self.value(node))
                for target in targets[:-1]:
                    self.store(target, self.push(self.copy(value)))
                self.store(targets[-1], value)

    def _are_stored_backwards(self, targets: list[ast.expr]) -> bool:
        """CPython's optimiser reverses up to three stores in local variables."""
        fast = set(self.code.co_varnames) - set(self.code.co_cellvars)
        names = {self.scope.mangle(getattr(target, "id", "")) for target in targets}
        is_one_line = len({target.lineno for target in targets}) == 1
        return len(names) == len(targets) <= 3 and names <= fast and is_one_line

    def _swapped(self, *nodes: ast.expr) -> list[Slot]:
        """The variables of `a, b = b, a`, which changes no reference count."""
        slots = [slot for node in nodes if (slot := self.plain_slot(node)) in self.bound and slot]
        return slots[:2] if len(slots) == len(nodes) and slots == slots[::-1] else []

    def _unpack_choice(self, target: ast.Tuple, node: ast.IfExp) -> None:
        """`a, b = (x, y) if test else (y, x)` makes no tuple."""
        fields = [self.out.variable() for _ in target.elts]

        def fill(arm: ast.expr) -> Word:
            if (
                isinstance(arm, ast.Tuple)
                and is_short_display(arm)
                and len(arm.elts) == len(fields)
            ):
                items = [self.boxed(arm, self.value(item)) for item in arm.elts]
            else:
                self.unpack(target, target.elts, self.value(arm))
                items = self.fields(len(fields))
            for field, item in zip(fields, items, strict=True):
                self.out.set(field, self.take(item))
            return 0

        test = partial(self.condition, node.test)
        self.either(test, lambda: fill(node.body), lambda: fill(node.orelse))
        self._store_each(target.elts, [self.push(self.out.get(field)) for field in fields])

    def _unpack_call(self, target: ast.Tuple, call: ast.Call) -> None:
        out, count = self.out, len(target.elts)
        if not builtin_called(self.scope, call) and not consumer_of(self.module, self.scope, call):
            self.unpacked[call] = count
        result, unpacked = self.value(call), out.label()
        fields = [out.variable() for _ in range(count)]
        with self.only_if(self.equals(result, values.SEVERAL)):
            for index, field in enumerate(fields):
                out.set(field, out.load(self.run, frames.results.offset + 8 * index))
            out.jump(unpacked)
        self.unpack(target, target.elts, result)
        for field, item in zip(fields, self.fields(count), strict=True):
            out.set(field, self.take(item))
        out.place(unpacked)
        self._store_each(target.elts, [self.push(out.get(field)) for field in fields])

    def store(self, target: ast.expr, value: Operand) -> None:
        match target:
            case ast.Name(name):
                self.store_name(target, name, value)
            case ast.Attribute() | ast.Subscript():
                item = self.storable(target, value)
                self._put(target, self.operands(*_parts_of(target)), item)
            case ast.Tuple(parts) | ast.List(parts):
                self.unpack(target, parts, value)
                self._store_each(parts, self.fields(len(parts)))
            case ast.Starred(inner):
                self.store(inner, value)
            case _:
                raise self.refuse(target, "such target")

    def _store_each(self, targets: list[ast.expr], items: list[Temporary]) -> None:
        self.put_on_top(items)
        for target, item in zip(targets, items, strict=True):
            self.store(target, item)

    def _parts(self, target: ast.Attribute | ast.Subscript) -> list[Operand]:
        return [*map(self.value, _parts_of(target))]

    def _put(self, target: ast.expr, parts: list[Operand], item: Temporary) -> None:
        key_goes_first = bool(_short_slice(target)) and MINOR < 14
        # The routines consume the item, so it needs a second reference if it must outlive a part.
        is_held = (key_goes_first or MINOR >= 14) and any(type(p) is Temporary for p in parts)
        word = self.copy(item) if is_held else self.take(item)
        if isinstance(target, ast.Attribute):
            cache = self.attribute_cache("set", target)
            status = self.do(attributes.set_attribute, *parts, *cache, word)
        else:
            status = self.do(containers.set_item, *parts, word)
        held = [item] if is_held else []
        self.finish(target, status, [parts[1], item, parts[0]] if key_goes_first else held + parts)

    def unpack(self, node: ast.AST, parts: list[ast.expr], value: Operand) -> None:
        out, count = self.out, len(parts)
        star = next((i for i, part in enumerate(parts) if isinstance(part, ast.Starred)), None)
        room, done = self.scratch(count), out.label()
        shape = (count, -1) if star is None else (star, count - star - 1)

        def other() -> Word:
            return self.check(node, self.do(containers.unpack_other, value, *shape, room), -1)

        test = containers.unpack, value, count, room
        outcome = (
            self.either(lambda yes, no: self.branch(yes, no, *test), lambda: 1, other)
            if star is None
            else other()
        )
        with self.only_if(self.equals(outcome, 0), expected=False):
            names = [f"f{index}" for index in range(count)]
            spelled = ", ".join("*" * (index == star) + name for index, name in enumerate(names))
            made = self.stub(
                node, f"[{spelled}] = _0\nreturn ({', '.join(names)}{',' * bool(names)})", value
            )
            self.do(containers.spread, self.take(made), self.scratch(count))
            out.jump(done)
        self.release(value)
        out.place(done)

    def augment(self, node: ast.AugAssign) -> None:
        target = node.target
        if isinstance(target, ast.Name):
            if isinstance(node.op, ast.Add) and self.plain_slot(target):
                return self._add_to_variable(node, target, node.value, "PyNumber_InPlaceAdd")
            old = self.load_name(changed(target, ctx=LOAD))
            new = self.binary(node, node.op, old, self.value(node.value))
            return self.store(target, self.with_identity(node, new))
        if isinstance(target, ast.Subscript) and (bounds := _short_slice(target)):
            return self._augment_slice(node, target, bounds)
        parts = self._parts(target)
        borrowed = [self.read(part) for part in parts]
        if isinstance(target, ast.Attribute):
            cache = self.attribute_cache("get", target)
            old = self.compute(target, attributes.get_attribute, *borrowed, *cache)
        else:
            old = self.compute(target, containers.get_item, *borrowed)
        new = self.binary(node, node.op, old, self.value(node.value))
        self._put(target, parts, new)

    def _augment_slice(self, node: ast.AugAssign, target: ast.Subscript, bounds: ast.Slice) -> None:
        whole, *ends = self.value(target.value), *map(self.optional, (bounds.lower, bounds.upper))
        old = self.checked(target, self.do(containers.get_slice, whole, *ends))
        new = self.binary(node, node.op, old, self.value(node.value))
        key = self.compute(target, containers.make_slice, *ends, Constant(None))
        self._put(target, [whole, key], new)

    def _add_to_variable(
        self, node: ast.AST, target: ast.Name, right: ast.expr, function: str
    ) -> None:
        slot, addend = self.load_name(target), *self.operands(right)
        assert isinstance(slot, Slot)
        address, add = self.in_frame(slot.index), cpython.function_address(function)
        total = self.compute(node, operators.add_to_variable, add, address, addend)
        self.store(target, self.with_identity(node, total))

    def delete(self, target: ast.expr) -> None:
        match target:
            case ast.Name():
                self.delete_name(target)
            case ast.Attribute(owner, name):
                key = Constant(self.scope.mangle(name))
                self.perform(target, attributes.delete_attribute, self.value(owner), key)
            case ast.Subscript():
                self.perform(target, containers.delete_item, *self._parts(target))
            case ast.Tuple(parts) | ast.List(parts):
                for part in parts:
                    self.delete(part)
