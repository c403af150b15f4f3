"""Tuples, lists, sets, dicts and f-strings that are written out."""

import ast

from unrecurse.jit.codegen.constants import folded_items
from unrecurse.jit.codegen.emitter import Constant, Operand, Temporary
from unrecurse.jit.codegen.variables import Variables
from unrecurse.jit.layout import COLLECTS_AS_IT_ALLOCATES
from unrecurse.jit.llvm.dialect import Routine
from unrecurse.jit.llvm.writer import Word
from unrecurse.jit.runtime import containers, cpython, iteration, lists, values

_MOST_AT_ONCE = 30  # CPython adds the items of a longer display one at a time


class Displays(Variables):
    def make(self, node: ast.AST, maker: Routine[...], items: list[Operand]) -> Temporary:
        return self.checked(node, self.do(maker, self.lay_out(items), len(items)))

    def stored_value(self, node: ast.expr) -> Operand:
        return self.storable(node, self.value(node))

    def add(self, node: ast.AST, adder: Routine[...], collection: Operand, item: Operand) -> None:
        self.check(node, self.do(adder, collection, self.take(self.boxed(node, item))))

    def is_made_at_once(self, items: list[ast.expr]) -> bool:
        return _plain_start(items) == len(items)

    def tuple_display(self, node: ast.AST, items: list[ast.expr]) -> Temporary:
        if self.is_made_at_once(items):
            return self.make(node, containers.make_tuple, [*map(self.stored_value, items)])
        return self._around_star(node, items, is_list=False) or self.compute(
            node, cpython.list_to_tuple, self.list_display(node, items)
        )

    def _around_star(self, node: ast.AST, items: list[ast.expr], is_list: bool) -> Temporary | None:
        """Made at its full size, if nothing after the one star could change what that spreads."""
        star = _plain_start(items)
        is_quiet = all(isinstance(item, ast.Name | ast.Constant) for item in items[star + 1 :])
        starred = items[star] if star < len(items) else None
        if not (isinstance(starred, ast.Starred) and is_quiet) or COLLECTS_AS_IT_ALLOCATES:
            return None
        parts = [self.boxed(node, self.value(item)) for item in items[:star]]
        parts.append(self._as_sequence(node, self.owned(self.spread_value(starred, node))))
        parts += (self.boxed(node, self.value(item)) for item in items[star + 1 :])
        shape = len(parts), star, int(is_list)
        return self.checked(node, self.do(containers.make_around, self.lay_out(parts), *shape))

    def tuple_of(self, node: ast.AST, operands: list[Operand]) -> Temporary:
        return self.make(node, containers.make_tuple, [self.storable(node, x) for x in operands])

    def list_display(self, node: ast.AST, items: list[ast.expr]) -> Temporary:
        if made := self._around_star(node, items, is_list=True):
            return made
        count = _plain_start(items)
        made = self.make(node, lists.make_list, [*map(self.stored_value, items[:count])])
        for item in items[count:]:
            if isinstance(item, ast.Starred):
                more = self._as_sequence(node, self.owned(self.spread_value(item, node)))
                self.check(node, self.do(containers.extend, made, more))
                self.release(more)
            else:
                self.add(node, lists.append, made, self.value(item))
        return made

    def _as_sequence(self, node: ast.AST, iterable: Temporary) -> Temporary:
        def listed() -> Word:
            return self.either(
                lambda yes, no: self.branch(yes, no, iteration.is_plain_iterable, iterable),
                lambda: self.perform(node, values.apply_to_one, cpython.AS_LIST, iterable),
                lambda: self.take(self.stub(node, "return [*_0]", iterable)),
            )

        word = self.either(
            lambda yes, no: self.branch(yes, no, containers.is_sequence, iterable),
            lambda: self.take(iterable),
            listed,
        )
        return self.push(word)

    def frozen(self, node: ast.expr) -> Constant | None:
        """The frozenset that CPython has made of a set of constants, whose order counts."""
        items = folded_items(node.elts) if isinstance(node, ast.Set) else None
        is_kept = items is not None and self.data.has_constant(frozenset(items))
        return Constant(frozenset(items or ())) if is_kept else None

    def set_display(self, node: ast.Set) -> Temporary:
        if len(node.elts) > 2 and (constant := self.frozen(node)):
            return self.compute(node, cpython.new_set, constant)
        count = _plain_start(node.elts)
        made = self.make(node, containers.make_set, [*map(self.stored_value, node.elts[:count])])
        for item in node.elts[count:]:
            if isinstance(item, ast.Starred):
                more = self.value(item.value)
                self.release(self.stub(node, "_0.update(_1)", self.push(self.copy(made)), more))
            else:
                self.add(node, containers.add_to_set, made, self.value(item))
        return made

    def dict_display(self, node: ast.Dict) -> Temporary:
        entries = list(zip(node.keys, node.values, strict=True))
        made = self._dict_of(node, _take_run(entries))
        while entries:
            if entries[0][0] is None:
                more = self._as_dict(node, self.owned(self.value(entries.pop(0)[1])))
            else:
                more = self._dict_of(node, _take_run(entries))
            self.check(node, self.do(containers.merge_dict, made, more))
            self.release(more)
        return made

    def _as_dict(self, node: ast.AST, mapping: Temporary) -> Temporary:
        word = self.either(
            lambda yes, no: self.branch(yes, no, values.has_type, mapping, cpython.DICT),
            lambda: self.take(mapping),
            lambda: self.take(self.stub(node, "return {**_0}", mapping)),
        )
        return self.push(word)

    def _dict_of(self, node: ast.AST, parts: list[ast.expr]) -> Temporary:
        return self.make(node, containers.make_dict, [*map(self.stored_value, parts)])


def _plain_start(items: list[ast.expr]) -> int:
    """How many items are evaluated before the collection is made."""
    if len(items) > _MOST_AT_ONCE:
        return 0
    return next((i for i, item in enumerate(items) if isinstance(item, ast.Starred)), len(items))


def _take_run(entries: list[tuple[ast.expr | None, ast.expr]]) -> list[ast.expr]:
    """Remove the entries that go into one dict together, and give their keys and values."""
    parts: list[ast.expr] = []
    while entries and (key := entries[0][0]) and len(parts) < _MOST_AT_ONCE:
        parts += key, entries.pop(0)[1]
    return parts
