"""What may stand on the left of an assignment, or after `del`."""

import ast

from unrecurse.ir.syntax import LOAD, changed
from unrecurse.jit.codegen.emitter import Constant, Operand, Temporary
from unrecurse.jit.codegen.expressions import Expressions
from unrecurse.jit.codegen.slots import Slot
from unrecurse.jit.runtime import attributes, containers, cpython, operators


class Targets(Expressions):
    def assign(self, targets: list[ast.expr], node: ast.expr) -> None:
        match targets, node:
            case [ast.Tuple(parts)], ast.Tuple(items) if len(parts) == len(items) and not any(
                isinstance(part, ast.Starred) for part in (*parts, *items)
            ):
                self._store_each(parts, [self.owned(self.value(item)) for item in items])
            case [ast.Name(name) as target], ast.BinOp(ast.Name(left), ast.Add(), right) if (
                name == left and self.plain_slot(target)
            ):
                self._add_to_variable(node, target, right, "PyNumber_Add")
            case [target], _:
                self.store(target, self.value(node))
            case _:
                # All the targets get one object.
                value = self.boxed(node, self.value(node))
                for target in targets[:-1]:
                    self.store(target, self.push(self.copy(value)))
                self.store(targets[-1], value)

    def store(self, target: ast.expr, value: Operand) -> None:
        match target:
            case ast.Name(name):
                self.store_name(target, name, value)
            case ast.Attribute() | ast.Subscript():
                item = self.storable(target, value)
                self._put(target, self._parts(target), item)
            case ast.Tuple(parts) | ast.List(parts):
                self.unpack(target, parts, value)
                self._store_each(parts, self.fields(len(parts)))
            case ast.Starred(inner):
                self.store(inner, value)
            case _:
                raise self.refuse(target, "such target")

    def _store_each(self, targets: list[ast.expr], items: list[Temporary]) -> None:
        for target, item in zip(targets, items, strict=True):
            self.store(target, item)

    def _parts(self, target: ast.Attribute | ast.Subscript) -> list[Operand]:
        owner = self.value(target.value)
        return [owner, self.value(target.slice)] if isinstance(target, ast.Subscript) else [owner]

    def _put(self, target: ast.expr, parts: list[Operand], item: Temporary) -> None:
        if isinstance(target, ast.Attribute):
            cache = self.attribute_cache("set", target)
            status = self.do(attributes.set_attribute, *parts, *cache, self.take(item))
        else:
            status = self.do(containers.set_item, *parts, self.take(item))
        self.check(target, status)
        self.release(*parts)

    def unpack(self, node: ast.AST, parts: list[ast.expr], value: Operand) -> None:
        out, count = self.out, len(parts)
        star = next((i for i, part in enumerate(parts) if isinstance(part, ast.Starred)), None)
        if star is None:
            outcome = self.do(containers.unpack, value, count, self.scratch(count))
        else:
            shape = star, count - star - 1, self.scratch(count)
            outcome = self.check(node, self.do(containers.unpack_around, value, *shape), failure=-1)
        done = out.label()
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
            return self.store(target, self.binary(node, node.op, old, self.value(node.value)))
        parts = self._parts(target)
        borrowed = [self.read(part) for part in parts]
        if isinstance(target, ast.Attribute):
            cache = self.attribute_cache("get", target)
            old = self.compute(target, attributes.get_attribute, *borrowed, *cache)
        else:
            old = self.compute(target, containers.get_item, *borrowed)
        new = self.binary(node, node.op, old, self.value(node.value))
        self._put(target, parts, new)

    def _add_to_variable(
        self, node: ast.AST, target: ast.Name, right: ast.expr, function: str
    ) -> None:
        slot, addend = self.load_name(target), self.value(right)
        assert isinstance(slot, Slot)
        address, add = self.in_frame(slot.index), cpython.function_address(function)
        self.store(target, self.compute(node, operators.add_to_variable, add, address, addend))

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
