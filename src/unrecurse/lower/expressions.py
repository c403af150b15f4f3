"""Expressions that hold a recursive call. What stands to the left of one is evaluated first.

g(x) + f(n - 1)    =>    value = g(x); value2 = call f(n - 1); value + value2
"""

import ast
import sys
from collections.abc import Iterable, Iterator

from unrecurse.analysis.syntax import Comprehension, Function
from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import LOAD, changed, copy, expression, load, placed
from unrecurse.lower.builder import Builder
from unrecurse.lower.calls import lower_call
from unrecurse.lower.consumers import collect, collected, lower_consumer
from unrecurse.lower.iteration import is_lazy, lower_comprehension, open_source, takes_apart
from unrecurse.lower.operands import Operand, keywords_of, operands_of
from unrecurse.runtime.segments import any_depth

# These versions test the truth of `a` twice in `(a and b) or c`.
_RETESTS = (3, 12) <= sys.version_info < (3, 14)
# From here on `f"{x!r:{spec}}"` converts `x` before it evaluates `spec`.
_CONVERTS_EARLY = sys.version_info >= (3, 13)


class Expressions(Builder):
    @any_depth
    def value(self, node: ast.expr) -> ast.expr:
        if node not in self.spine:
            return node
        if is_lazy(self, node):
            return collected(self, node)
        if not self.inline:
            inner = node.value if isinstance(node, ast.Await | ast.YieldFrom) else node
            if inner is not node and isinstance(inner, ast.IfExp):
                arms = {arm: changed(node, value=arm) for arm in (inner.body, inner.orelse)}
                self.spine.update(resuming for arm, resuming in arms.items() if arm in self.spine)
                inner.body, inner.orelse = arms.values()
                return self.value(inner)
            # Where the cycle suspends, a call is made by the `await` or `yield from` around it.
            suspends = self.scope.is_generator or self.scope.is_async
            is_whole = inner is not node if suspends else inner is node
            if inner in self.sites and is_whole and not is_lazy(self, inner):
                assert isinstance(inner, ast.Call)
                return lower_call(self, inner, node)
        match node:
            case ast.BoolOp() if any(later in self.spine for later in node.values[1:]):
                return self._short_circuit(node)
            case ast.IfExp() if node.body in self.spine or node.orelse in self.spine:
                return self._conditional(node)
            case ast.IfExp():
                return self._conditional(node) if _branches(node.test) else self._plain(node)
            case ast.Compare() if any(later in self.spine for later in node.comparators[1:]):
                return self._chain(node)
            case ast.BoolOp() if _branches(node.values[0]):
                return self._short_circuit(node)
            case ast.Call():
                return lower_consumer(self, node) or self._plain(node)
            case ast.Set() if any(isinstance(item, ast.Starred) for item in node.elts):
                return self._growing_set(node)
            case ast.Dict():
                return self._plain(self._with_merged_start(node))
        if isinstance(node, Comprehension) and takes_apart(self, node):
            return lower_comprehension(self, node)
        if isinstance(node, Comprehension) and self.plan.is_exact:
            # `last_reads` clears temporaries with `:=`, which Python forbids in this iterable.
            node.generators[0].iter = self.evaluated(node.generators[0].iter, "iterable")
            return self.named(node, "items")
        return self._plain(node)

    def _plain(self, node: ast.expr) -> ast.expr:
        self.operands(node)
        return node

    def operands(self, node: ast.AST, callee: ast.expr | None = None) -> None:
        if isinstance(node, ast.Call):
            self._merge_keywords_early(node, callee)
            if callee:
                node.func = ast.Constant(None)
                self._operands(node)
                node.func = callee
                return
        self._operands(node)

    def _merge_keywords_early(self, node: ast.Call, callee: ast.expr | None) -> None:
        """`g(**a, k=f(x))` complains of `a` before it calls `f`."""
        calling = [i for i, keyword in enumerate(node.keywords) if keyword in self.spine]
        stars = [i for i, k in enumerate(node.keywords[: max(calling, default=0)]) if not k.arg]
        if not stars or not self.plan.is_exact:
            return
        if not callee:
            callee = node.func = self.evaluated(node.func, "callee")
        early, late = node.keywords[: stars[-1] + 1], node.keywords[stars[-1] + 1 :]
        collector = expression("_ur_Keywords(F)", F=copy(callee))
        collected = placed(ast.Call(collector, [expression("dict")], early), node)
        merged = placed(ast.Attribute(collected, "keywords", LOAD), node)
        if not self.spine.isdisjoint(early):
            self.spine.update((collected, merged))
        node.keywords = [ast.keyword(None, merged), *late]

    def _operands(self, node: ast.AST) -> None:
        match node:
            case ast.Call(args=[ast.Starred(lazy) as star], keywords=[_, *_]) if is_lazy(
                self, lazy
            ):
                # CPython unpacks a lone star only when it makes the call.
                node.func = self.evaluated(node.func, "callee")
                source = open_source(self, lazy, waits=True)
                self._settle(keywords_of(node))
                star.value = collect(self, source, lazy)
                return
        slots = list(operands_of(node))
        if self.plan.is_exact and isinstance(node, Function) and node in self.spine:
            # A closure may be made inside a helper, whose parameters would keep the calls' values.
            self._settle(slots)
            return
        while slots and slots[-1].node not in self.spine:
            slots.pop()
        for index, slot in enumerate(slots, 1):
            operand = slot.node
            if isinstance(operand, ast.FormattedValue):
                if _CONVERTS_EARLY and operand.conversion > 0 and operand.format_spec in self.spine:
                    field = changed(operand, value=self.value(operand.value), format_spec=None)
                    operand.value = self.named(placed(ast.JoinedStr([field]), operand), "text")
                    operand.conversion = -1
                self.operands(operand)
                if index < len(slots):
                    text = self.named(placed(ast.JoinedStr([operand]), operand), "text")
                    slot.replace(placed(ast.FormattedValue(text, -1, None), operand))
                continue
            operand = self.value(operand)
            slot.replace(self.settled(slot.unpacked(operand)) if index < len(slots) else operand)

    def settle_operands(self, target: ast.expr) -> None:
        """Evaluate a target's operands now, so that it can be both read and stored."""
        self._settle(operands_of(target))

    def _settle(self, slots: Iterable[Operand]) -> None:
        for slot in slots:
            slot.replace(self.settled(slot.unpacked(self.value(slot.node))))

    @any_depth
    def unless(self, test: ast.expr, label: str, wanted: bool = True) -> None:
        match test if test in self.spine else None:
            case ast.UnaryOp(ast.Not(), operand):
                self.unless(operand, label, not wanted)
            case ast.BoolOp(operator, values) if isinstance(operator, ast.And) == wanted:
                for part in values:
                    self.unless(part, label, wanted)
            case ast.BoolOp(_, [*early, last]):
                with self.catch("decided") as decided:
                    for part in early:
                        self.unless(part, decided, not wanted)
                    self.unless(last, label, wanted)
            case ast.IfExp(condition, body, orelse):
                with self.catch("decided") as decided:
                    with self.catch("else") as otherwise:
                        self.unless(condition, otherwise)
                        self.unless(body, label, wanted)
                        self.emit(ir.Exit(decided))
                    self.unless(orelse, label, wanted)
            case ast.Compare(ops=[_, _, *_]) as chain:
                with self.catch("decided") as decided:
                    for index, link in enumerate(self._links(chain), 1):
                        if index == len(chain.ops):
                            self.unless(link, label, wanted)
                        else:
                            self.unless(link, label if wanted else decided)
            case _:
                leave: ir.Block = [ir.Exit(label)]
                arms = ([], leave) if wanted else (leave, [])
                self.emit(ir.If(self.value(test), *arms, test))

    def branch(self, test: ast.expr, then: ir.Block, orelse: ir.Block, at: ast.AST) -> None:
        """Write an `if` whose arms are already lowered."""
        if test not in self.spine or not _branches(test):
            self.emit(ir.If(self.value(test), then, orelse, at))
            return
        with self.catch("done") as done:
            with self.catch("else") as otherwise:
                self.unless(test, otherwise)
                self.emit(*then, ir.Exit(done))
            self.emit(*orelse)

    def _conditional(self, node: ast.IfExp) -> ast.expr:
        result = self.names.temporary("value")
        arms = []
        for arm in (node.body, node.orelse):
            with self.nested() as block:
                self.emit(ir.let(result, self.value(arm), arm))
            arms.append(block)
        self.branch(node.test, arms[0], arms[1], node)
        return placed(load(result), node)

    def _short_circuit(self, node: ast.BoolOp) -> ast.expr:
        result = self.names.temporary("value")
        with self.catch("decided") as decided:
            self._either(node, result, {True: decided, False: decided})
        return placed(load(result), node)

    def _either(self, node: ast.BoolOp, result: str, known: dict[bool, str]) -> None:
        """`known` says where to go with a result whose truth has been tested."""
        decisive = isinstance(node.op, ast.Or)
        for part in node.values:
            last = part is node.values[-1]
            with self.catch("next") as following:
                if isinstance(part, ast.BoolOp) and not _RETESTS:
                    self._either(part, result, known if last else known | {not decisive: following})
                else:
                    self.emit(ir.let(result, self.value(part), part))
                if not last:
                    self.unless(placed(load(result), part), known[decisive], not decisive)

    def _links(self, node: ast.Compare) -> Iterator[ast.expr]:
        left = self.evaluated(node.left)
        for operator, operand in zip(node.ops, node.comparators, strict=True):
            right = self.evaluated(operand)
            yield placed(ast.Compare(left, [operator], [right]), node)
            left = right

    def _chain(self, node: ast.Compare) -> ast.expr:
        result = self.names.temporary("value")
        with self.catch("decided") as decided:
            for index, link in enumerate(self._links(node), 1):
                self.emit(ir.let(result, link, node))
                if index < len(node.ops):
                    self.unless(load(result), decided)
        return placed(load(result), node)

    def _growing_set(self, node: ast.Set) -> ast.expr:
        """From its first `*` on, a set takes each item as it comes."""
        count = next(i for i, item in enumerate(node.elts) if isinstance(item, ast.Starred))
        start = self._plain(changed(node, elts=node.elts[:count])) if count else expression("set()")
        items = self.named(placed(start, node), "items")
        for item in node.elts[count:]:
            if isinstance(item, ast.Starred):
                self.do("XS.update(X)", item, XS=items, X=self.value(item.value))
            else:
                self.do("XS.add(X)", item, XS=items, X=self.value(item))
        return items

    def _with_merged_start(self, node: ast.Dict) -> ast.Dict:
        """A dict takes in the entries before each `**`, and so hashes them before a later call."""
        entries = list(zip(node.keys, node.values, strict=True))
        calling = [i for i, entry in enumerate(entries) if not self.spine.isdisjoint(entry)]
        stars = [i for i, key in enumerate(node.keys[: calling[-1] + 1]) if key is None]
        count = min(stars[-1] + 1, calling[-1]) if stars else 0
        if not any(node.keys[:count]):
            return node
        start = changed(node, keys=node.keys[:count], values=node.values[:count])
        if calling[0] < count:
            self.spine.add(start)
        return changed(node, keys=[None, *node.keys[count:]], values=[start, *node.values[count:]])


def _branches(test: ast.expr) -> bool:
    """Whether CPython compiles this condition to jumps, without making its value."""
    while isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        test = test.operand
    chained = isinstance(test, ast.Compare) and len(test.ops) > 1
    return chained or isinstance(test, ast.BoolOp | ast.IfExp)
