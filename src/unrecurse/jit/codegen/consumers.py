"""Builtins that consume a generator expression or a `map`, fused with its loop.

The callee is checked at each call. One that is not the builtin is given a real generator.
"""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from unrecurse.jit.codegen.emitter import Constant, Operand, Region, Temporary, in_order_of_release
from unrecurse.jit.codegen.fusion import as_consumer, may_make_generator
from unrecurse.jit.codegen.loops import Cursor, Loops
from unrecurse.jit.forwarders import forwarding
from unrecurse.jit.layout import MINOR
from unrecurse.jit.llvm.dialect import Primitive, Routine
from unrecurse.jit.llvm.writer import Word
from unrecurse.jit.runtime import (
    containers,
    cpython,
    generators,
    iteration,
    lists,
    names,
    specials,
    sums,
    values,
)
from unrecurse.jit.runtime.values import NOTHING

Step = Callable[[Operand], None]  # writes what consumes an item
Run = Callable[[Step], None]  # writes the loop around a step, and releases its cursor
_RECEIVERS = {".join": cpython.STR, ".extend": cpython.LIST}
_COLLECTIONS: dict[str, tuple[Primitive, Routine[...]]] = {
    "set": (cpython.new_set, containers.add_to_set),
    "frozenset": (cpython.new_frozenset, containers.add_to_set),
    "dict": (cpython.new_dict, containers.add_pair),
}
_CLASSES = {".join": "str", ".extend": "list"}
_OVER_STEPS = forwarding("yield from _0", "_0.hide_forwarder", "_0")  # a real generator


@dataclass(frozen=True)
class _Source:
    """A lazy iterable whose operands have been evaluated."""

    open: Callable[[], Run]
    make: Callable[[], Temporary]  # the real thing
    guards: Sequence[Temporary] = ()  # callees that must be EXPECTED, for it to be opened
    kept: Sequence[Operand] = ()  # until the loop is over


class Consumers(Loops):
    def spread_value(self, star: ast.Starred, at: ast.AST) -> Operand:
        call = as_consumer(self.module, self.scope, star)
        return self.consume(ast.copy_location(call, at), "*") if call else self.value(star.value)

    def consume(self, node: ast.Call, name: str) -> Temporary:
        receivers: list[Operand] = []
        if isinstance(node.func, ast.Attribute):
            callee, receiver = self.method(node.func, expected_class=_RECEIVERS[name])
            receivers.append(receiver)
        elif name == "*":
            callee = self.push(values.EXPECTED)
        elif name == "type":
            receivers.append(self.owned(self.value(node.func)))
            callee = self.push(self.do(iteration.expected_if_sequence_class, *receivers))
        else:
            callee = self.genuine(node)
        lazy = node.args[0]
        if may_make_generator(self.module, self.scope, lazy):
            source = self._called(node)
        elif isinstance(lazy, ast.Call):
            source = self._mapped(lazy)
        elif isinstance(lazy, ast.GeneratorExp):
            source = self._generated(node)
        else:
            items = self.owned(self.value(lazy))

            def start() -> Run:
                return partial(self._run_over, node, self.cursor_over(self.borrowed(items), node))

            source = _Source(start, lambda: items, kept=[items])
        others = self.arguments(node, skipped=1)

        def test(yes: str, no: str) -> None:
            for operand in (callee, *source.guards):
                more = self.out.label()
                self.out.branch(self.equals(operand, values.EXPECTED), more, no, expected=True)
                self.out.place(more)
            self.out.jump(yes)

        def fused() -> Word:
            self.forget(callee, *source.guards)
            held = [*receivers, *source.kept, *others]
            self.put_on_top(in_order_of_release(held))
            word = self.take(self._fused(node, name, source.open(), [*receivers, *others]))
            self.release(*(operand for operand in held if operand in self.stack))
            return word

        def other() -> Word:
            if name == "*":
                self.forget(callee)
                return self.take(source.make())
            if name == "type":
                self.forget(callee)
                return self.take(self.call(node, receivers[0], [source.make()]))
            genuine = f"builtins:{_CLASSES.get(name, '')}{name}"
            arguments = [*receivers, source.make(), *others]
            real = self.push(self.do(names.expected_as, self.take(callee), cpython.python(genuine)))
            if receivers:
                return self.take(self.call(node, real, arguments, is_method=True))
            return self.take(self.call_plainly(node, real, arguments))

        return self.push(self.either(test, fused, other))

    def _generated(self, consumer: ast.Call) -> _Source:
        node = consumer.args[0]
        assert isinstance(node, ast.GeneratorExp)
        cursor = self.first_cursor(node)

        def run(step: Step) -> None:
            self.run_clauses(node, cursor, [node.elt], step, consumer)

        return _Source(lambda: run, lambda: self.generator(node, cursor))

    def _run_over(self, node: ast.Call, cursor: Cursor, step: Step) -> None:
        self.forget(cursor.source, cursor.position)
        self.stack += cursor.source, cursor.position  # above what the consumer keeps
        done = self.out.label()
        with self.repeating(node):
            step(self.next_item(cursor, node, done))
        self.out.place(done)
        self.release(cursor.source, cursor.position)

    def _called(self, node: ast.Call) -> _Source:
        made = self.generator_call(node.args[0], is_looped_over=True)
        guard = self.push(self.do(generators.expected_if_steps, made))

        def make() -> Temporary:
            is_other = self.equals(self.take(guard), NOTHING)
            word = self.either(
                lambda yes, no: self.out.branch(is_other, yes, no),
                lambda: self.take(made),
                lambda: self.take(self.stub(node, _OVER_STEPS, made)),
            )
            return self.push(word)

        return _Source(
            lambda: partial(self._run_over, node, self.cursor_over(made, node, may_be_steps=True)),
            make,
            [guard],
        )

    def _mapped(self, node: ast.Call) -> _Source:
        mapper, (function, iterable) = self.genuine(node), self.arguments(node)
        self.framed_calls.add(node)

        def run(cursor: Cursor, step: Step) -> None:
            self.forget(cursor.source, cursor.position)
            self.stack += cursor.source, cursor.position  # above what the consumer keeps
            done, failed = self.out.label(), self.out.label()
            with self.repeating(node):
                item = self.next_item(cursor, node, done)
                self.forget(item)
                with self.region(Region(handler=failed)):
                    self.stack += (item,)
                    result = self.take(self._apply(node, function, item))
                step(self.push(result))
            self.out.place(failed)
            with self.only_if(self.equals(self.do(iteration.has_stopped), 0)):
                self.fail(None)
            self.out.place(done)
            self.release(cursor.source, cursor.position)

        def make() -> Temporary:
            real = self.do(names.expected_as, self.take(mapper), cpython.python("builtins:map"))
            return self.call_plainly(node, self.push(real), [function, iterable])

        return _Source(
            lambda: partial(run, self.cursor_over(iterable, node)), make, [mapper], [function]
        )

    def _apply(self, node: ast.Call, function: Operand, item: Operand) -> Temporary:
        """Consumes only the item."""

        def plainly() -> Temporary:
            return self.call(node, self.push(self.copy(function)), [item], keywords=())

        match node:
            case ast.Call(ast.Name("map"), [ast.Name("str" | "repr" | "len" as name), _]):
                test = specials.is_given_to, item, function, cpython.python(f"builtins:{name}")
                return self.converted(node, name, item, plainly, test)
        return plainly()

    def _fused(self, node: ast.Call, name: str, run: Run, others: list[Operand]) -> Operand:
        match name:
            case "sum":
                return self._sum(node, run, others)
            case "any" | "all":
                return self._any_or_all(node, run, decisive=name == "any")
            case "min" | "max":
                keywords = (word.arg for word in node.keywords)
                return self._best(node, name, run, dict(zip(keywords, others, strict=True)))
            case "next":
                return self._first(node, run, others)
            case ".extend":
                run(lambda item: self.add(node, lists.append, others[0], item))
                return Constant(None)
            case "set" | "frozenset" | "dict":
                maker, adder = _COLLECTIONS[name]
                made = self.compute(node, maker, *[0] * (name != "dict"))
                run(lambda item: self.add(node, adder, made, item))
                return made
        # The rest take all the items before they run any other code.
        items = self.make(node, lists.make_list, [])
        run(lambda item: self.add(node, lists.append, items, item))
        if name in ("list", "*"):
            return items
        if name == "type":
            return self.compute(node, iteration.as_sequence_class, others[0], items)
        if name == ".join":
            return self.compute(node, cpython.join, others[0], items)
        lent = [self.push(self.copy(other)) for other in others]  # they outlive the items
        return self.call_plainly(node, self.builtin(name), [items, *lent])

    def _sum(self, node: ast.Call, run: Run, start: list[Operand]) -> Operand:
        total = (
            self.checked(node, self.do(sums.start_sum, *start)) if start else self.push(Constant(0))
        )

        def step(item: Operand) -> None:
            self.reassign(total, self.check(node, self.do(sums.add_to_sum, total, item)))
            self.release(item)

        run(step)
        return self.compute(node, sums.finish_sum, total)

    def _until(self, run: Run, step: Callable[[Operand, Callable[[], None]], None]) -> None:
        """Run a loop whose step can end it, which releases the cursor's two entries."""
        height, done = len(self.stack) - 2, self.out.label()
        run(lambda item: step(item, lambda: self.jump_out(height, done)))
        self.out.place(done)

    def _any_or_all(self, node: ast.Call, run: Run, decisive: bool) -> Operand:
        verdict = self.push(int(not decisive), is_owned=False)

        def step(item: Operand, stop: Callable[[], None]) -> None:
            with self.only_if(self.equals(self.truth(node, item), int(decisive))):
                self.out.set(verdict.variable, int(decisive))
                stop()

        self._until(run, step)
        return self.push(self.do(values.boolean, self.take(verdict)))

    def _first(self, node: ast.Call, run: Run, default: list[Operand]) -> Operand:
        first = self.push(NOTHING)

        def step(item: Operand, stop: Callable[[], None]) -> None:
            self.out.set(first.variable, self.take(item))
            if MINOR >= 14 and default and isinstance(default[0], Temporary):
                self.reassign(default[0], NOTHING)  # it dies before the generator
            stop()

        self._until(run, step)
        self._if_empty(node, first, default[0] if default else None, "raise _0")
        return first

    def _best(
        self, node: ast.Call, name: str, run: Run, keywords: dict[str | None, Operand]
    ) -> Operand:
        key = keywords.get("key")
        best = self.push(NOTHING)
        top = self.push(NOTHING) if key else best

        def rank_of(item: Operand) -> Operand:
            if not key:
                return item
            word = self.either(
                lambda yes, no: self.out.branch(self.equals(key, Constant(None)), yes, no),
                lambda: self.copy(item),
                lambda: self.take(self._apply(node, key, self.push(self.copy(item)))),
            )
            return self.push(word)

        def step(item: Operand) -> None:
            rank = rank_of(item)
            is_better = self.either(
                lambda yes, no: self.out.branch(self.equals(best, NOTHING), yes, no),
                lambda: 1,
                lambda: self.is_better(node, name, rank, top),
            )
            with self.only_if(self.equals(is_better, 1)):
                if key:
                    self.reassign(top, self.copy(rank))
                self.reassign(best, self.copy(item))
            self.release(*dict.fromkeys((item, rank)))

        run(step)
        if key:
            self.release(top)
        self._if_empty(node, best, keywords.get("default"), "_0(())", name)
        return best

    def _if_empty(
        self,
        node: ast.Call,
        result: Temporary,
        default: Operand | None,
        complaint: str,
        name: str = "StopIteration",
    ) -> None:
        with self.only_if(self.equals(result, NOTHING)):
            if default:
                self.out.set(result.variable, self.copy(default))
            else:
                self.release(self.stub(node, complaint, self.builtin(name)))
