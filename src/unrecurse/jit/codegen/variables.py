"""Reads and writes names, and makes the closures that share them."""

import ast
import builtins
from types import CodeType

from unrecurse.jit import layout as at
from unrecurse.jit.codegen.emitter import Constant, Emitter, Operand, Temporary, position_of
from unrecurse.jit.codegen.slots import Slot
from unrecurse.jit.llvm.writer import Word
from unrecurse.jit.runtime import containers, cpython, errors, names, values
from unrecurse.jit.runtime.values import NOTHING


class Variables(Emitter):
    def is_global(self, name: str) -> bool:
        return self.scope.resolve(name) in (None, self.module.root)

    def plain_slot(self, node: ast.AST) -> Slot | None:
        """The slot of a name that only an assignment statement of this function can change."""
        slot = self.slots.find(self.scope, node.id) if isinstance(node, ast.Name) else None
        return slot if slot and not (slot.is_cell or slot.may_change) else None

    def load_name(self, node: ast.Name) -> Operand:
        if node.id == "__debug__":
            return Constant(__debug__)
        if self.is_global(node.id):
            return self.checked(node, self.do(names.load_global, *self.global_cache(node)))
        slot = self.slots.find(self.scope, node.id)
        if slot and not slot.is_cell:
            if slot not in self.bound:
                self._require_bound(node, self.read(slot), NOTHING)
            return self.owned(slot) if slot.may_change else slot
        return self.push(self.do(values.retain_object, self._contents(node)))

    def load_expected(self, node: ast.Name, expected: Word) -> Temporary:
        """The name's value, or EXPECTED in place of that one object."""
        if self.is_global(node.id):
            return self.checked(
                node, self.do(names.load_expected, *self.global_cache(node), expected)
            )
        if self.slots.find(self.scope, node.id):
            return self.push(self.do(names.recognised, self.take(self.load_name(node)), expected))
        return self.push(self.do(names.unless_expected, self._contents(node), expected))

    def global_cache(self, node: ast.Name) -> tuple[Word, Word, Word]:
        name = self.scope.mangle(node.id)
        index = self.data.reserve(names.CACHE_WORDS, ("global", name))
        if index not in self.data.objects:
            self.data.objects[index] = self.stub_code(node, f"return {name}", 0)
            self.data.objects[index + names.cached_name.offset // 8] = name
        is_builtin = self.scope.resolve(name) is None and name in vars(builtins)
        return self.callee, self.in_data(index), int(is_builtin)

    def cell(self, name: str) -> Word:
        if slot := self.slots.find(self.scope, name):
            return self.read(slot)
        return self.do(
            names.free_cell, self.callee, self.code.co_freevars.index(self.scope.mangle(name))
        )

    def _contents(self, node: ast.Name) -> Word:
        contents = self.out.load(self.cell(node.id), at.cell_contents.offset)
        self._require_bound(node, contents, 0)
        return contents

    def _require_bound(self, node: ast.Name, word: Word, absent: int) -> None:
        name = self.scope.mangle(node.id)
        complaint = "unbound_free" if name in self.frame_code.co_freevars else "unbound"
        raiser = cpython.python(f"unrecurse.runtime.portable.machine:{complaint}")
        with self.only_if(self.equals(word, absent), expected=False):
            self.do(errors.raise_through, raiser, Constant(name))
            self.fail(node)

    def store_name(self, node: ast.AST, name: str, value: Operand) -> None:
        slot = self.slots.find(self.scope, name)
        if slot and not slot.is_cell:
            self._fill(slot, self.take(value))
            if not (slot.may_be_deleted or slot.may_change):
                self.bound |= {slot}
            return
        if self.is_global(name):
            key, boxed = Constant(self.scope.mangle(name)), self.take(self.boxed(node, value))
            self.check(node, self.do(names.store_global, self.callee, key, boxed))
        else:
            word = self.take(self.storable(node, value))
            self.check(node, self.do(names.store_cell, self.cell(name), word))

    def _fill(self, slot: Slot, word: Word) -> None:
        if slot.index < self.slots_in_use:
            self.do(values.replace, self.in_frame(slot.index), word)
        else:
            self.out.store(word, self.in_frame(slot.index))
            self.slots_in_use = slot.index + 1

    def unbind_from(self, first: int) -> None:
        for index in range(first, self.slots.count):
            self.out.store(NOTHING, self.in_frame(index))

    def delete_name(self, node: ast.Name) -> None:
        if self.is_global(node.id):
            name = self.scope.mangle(node.id)
            self.release(self.stub(node, f"global {name}\ndel {name}"))
        else:
            self.release(self.load_name(node))
            self.unbind(node.id)

    def unbind(self, name: str) -> None:
        slot = self.slots.find(self.scope, name)
        if slot and not slot.is_cell:
            self.clear(slot)
        else:
            self.do(names.empty_cell, self.cell(name))

    def clear(self, slot: Slot) -> None:
        self.do(values.replace, self.in_frame(slot.index), NOTHING)

    def make_cells(self, node: ast.AST, slots: list[Slot]) -> None:
        for slot in slots:
            if slot.is_cell:
                cell = self.check(node, self.do(names.make_cell, slot))
                self._fill(slot, cell)

    def inner_code(self, node: ast.AST) -> tuple[CodeType, int]:
        found = self.data.inner_code(position_of(node))
        if not found:
            raise self.refuse(node, "way to tell which code object belongs to this inner scope")
        return found

    def make_function(self, node: ast.AST) -> Temporary:
        """It runs CPython's own code for the inner scope."""
        code, index = self.inner_code(node)
        cells = []
        for name in code.co_freevars:
            slot = self.slots.find(self.scope, name)
            if slot and not slot.is_cell:  # see `Slots._is_final`
                cells.append(self.checked(node, self.do(names.make_cell, slot)))
            else:
                cells.append(self.push(self.do(values.retain_object, self.cell(name))))
        closure = self.checked(
            node, self.do(containers.make_tuple, self.lay_out(cells), len(cells))
        )
        live_code = self.out.load(self.in_data(index))
        return self.compute(node, names.make_function, self.callee, live_code, closure)
