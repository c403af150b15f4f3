"""Reads operands such as `self.rows[i - 1]` without counting references, where that is safe.

Nothing can free what has been read until other code runs. So all the operands are first tried by
fast paths alone, which have no effects, and are evaluated afresh in the usual way if one misses.
The routine that uses them must take references of its own before it runs any other code.
"""

import ast
from functools import partial

from unrecurse.jit import layout as at
from unrecurse.jit.codegen.constants import folded
from unrecurse.jit.codegen.emitter import Argument, Constant, Operand, Temporary
from unrecurse.jit.codegen.specials import Specials
from unrecurse.jit.llvm.dialect import Routine
from unrecurse.jit.llvm.writer import Word
from unrecurse.jit.runtime import attributes, containers, cpython, names, operators, values

_ON_INDICES = {ast.Add: operators.ADD, ast.Sub: operators.SUBTRACT, ast.Mult: operators.MULTIPLY}
_DEEPEST = 6


class Borrowing(Specials):
    _has_missed = False

    def operands(self, *nodes: ast.expr, unless: str = "") -> list[Operand]:
        """For a routine that borrows them. `unless` names a special method that it may push."""
        first = len(nodes)  # the earlier ones are followed by one that may run other code
        while first and self._is_quiet(nodes[first - 1], _DEEPEST):
            first -= 1
        is_worthwhile = any(map(self._needs_reference, nodes[first:]))
        if self._has_missed or unless in self.defined or not is_worthwhile:
            return [*map(self.value, nodes)]
        return [*map(self.value, nodes[:first]), *self._borrowed(nodes[first:])]

    def _borrowed(self, nodes: tuple[ast.expr, ...]) -> list[Operand]:
        out, miss, end = self.out, self.out.label("miss"), self.out.label()
        read = [node for node in nodes if not folded(node)]
        places = {node: (out.variable(), out.variable()) for node in read}
        for node, (variable, holder) in places.items():
            out.set(variable, self._peek(node, miss))
            out.set(holder, values.NOTHING)
        out.jump(end)
        out.place(miss)
        self._has_missed = True
        operands = [*map(self.value, read)]
        self._has_missed = False
        for operand, (variable, holder) in zip(operands, places.values(), strict=True):
            out.set(holder, self.take(operand))
            out.set(variable, out.get(holder))
        out.place(end)

        def release(holder: str, _: Word) -> None:
            self.do(values.release_rarely, out.get(holder))

        made = {n: Temporary(v, False, partial(release, h)) for n, (v, h) in places.items()}
        self.stack += tuple(made.values())
        return [made.get(node) or self.value(node) for node in nodes]

    def _needs_reference(self, node: ast.expr) -> bool:
        is_read = isinstance(node, ast.Name | ast.Attribute | ast.Subscript)
        return is_read and not (folded(node) or self.plain_slot(node))

    def _is_quiet(self, node: ast.expr, depth: int, is_index: bool = False) -> bool:
        if not depth or folded(node):
            return bool(depth)
        match node:
            case ast.Name(name):
                return name != "__debug__"
            case ast.Attribute(owner, name):
                is_computed = name in self.defined or name == "__name__"
                return not is_computed and self._is_quiet(owner, depth - 1)
            case ast.Subscript(container, key):
                return self._is_quiet(container, depth - 1) and self._is_quiet(key, depth - 1, True)
            case ast.BinOp(left, operator, right) if is_index and type(operator) in _ON_INDICES:
                return all(self._is_quiet(part, depth - 1, True) for part in (left, right))
            case ast.Call(ast.Name("len") as name, [argument], []):
                return self.is_global(name.id) and self._is_quiet(argument, depth - 1)
        return False

    def _peek(self, node: ast.expr, miss: str) -> Word:
        def attempt(routine: Routine[...], *arguments: Argument) -> Word:
            return unless(self.do(routine, *arguments), 0)

        def unless(word: Word, absent: int) -> Word:
            hit = self.out.label()
            self.out.branch(self.equals(word, absent), miss, hit, expected=False)
            self.out.place(hit)
            return word

        if constant := folded(node):
            return self.read(constant)
        match node:
            case ast.Name(name) if self.is_global(name):
                return attempt(names.peek, *self.global_cache(node))
            case ast.Name(name):
                slot = self.slots.find(self.scope, name)
                if not slot or slot.is_cell:
                    return unless(self.out.load(self.cell(name), at.cell_contents.offset), 0)
                word = self.read(slot)
                return word if slot in self.bound else unless(word, values.NOTHING)
            case ast.Attribute(owner):
                cache = self.attribute_cache("get", node)
                return attempt(attributes.peek, self._peek(owner, miss), *cache)
            case ast.Subscript(container, ast.Constant(str() as name)):
                return attempt(containers.peek_by_name, self._peek(container, miss), Constant(name))
            case ast.Subscript(container, key):
                return attempt(containers.peek, self._peek(container, miss), self._peek(key, miss))
            case ast.BinOp(left, operator, right):
                words = self._peek(left, miss), self._peek(right, miss)
                return attempt(operators.on_small_ints, _ON_INDICES[type(operator)], *words)
        assert isinstance(node, ast.Call)
        words = self._peek(node.func, miss), self._peek(node.args[0], miss)
        return attempt(containers.peek_length, cpython.python("builtins:len"), *words)
