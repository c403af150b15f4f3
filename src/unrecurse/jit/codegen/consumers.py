"""Builtins that consume a lazy iterable or call a function on each item, fused with their loop.

The callee is checked at each call. One that is not the builtin is given a real generator.
"""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from unrecurse.ir.syntax import changed
from unrecurse.jit.codegen.emitter import Constant, Operand, Region, Temporary, in_order_of_release
from unrecurse.jit.codegen.fusion import (
    adaptor_of,
    as_consumer,
    consumed_by,
    has_callback,
    may_make_generator,
)
from unrecurse.jit.codegen.loops import Cursor, Loops
from unrecurse.jit.forwarders import forwarding
from unrecurse.jit.layout import MINOR
from unrecurse.jit.llvm.dialect import Primitive, Routine, Symbol
from unrecurse.jit.llvm.writer import Word
from unrecurse.jit.runtime import (
    calls,
    containers,
    cpython,
    generators,
    iteration,
    lists,
    names,
    operators,
    specials,
    sums,
    values,
)
from unrecurse.jit.runtime.values import NOTHING

Made = TypeVar("Made")
Step = Callable[[Operand], None]  # writes what consumes an item
Run = Callable[[Step], None]  # writes the loop around a step, and releases its cursor
_RECEIVERS = {
    ".join": cpython.STR,
    "bytes.join": cpython.BYTES,
    ".extend": cpython.LIST,
    ".update": cpython.SET,
}
_COLLECTIONS: dict[str, tuple[Primitive, Routine[...]]] = {
    "set": (cpython.new_set, containers.add_to_set),
    "frozenset": (cpython.new_frozenset, containers.add_to_set),
    "dict": (cpython.new_dict, containers.add_pair),
}
_OVER_STEPS = forwarding("yield from _0", "_0.hide_forwarder", "_0")  # a real generator
_PATHS = {
    ".join": "builtins:str.join",
    ".extend": "builtins:list.extend",
    ".update": "builtins:set.update",
    "prod": "math:prod",
    "reduce": "_functools:reduce",
    "chain": "itertools:chain.from_iterable",
}
_CHAIN = cpython.python("itertools:chain")


def genuine_callee(name: str) -> Symbol:
    return cpython.python(_PATHS.get(name, f"builtins:{name}"))


@dataclass(frozen=True)
class _Source:
    """A lazy iterable whose operands have been evaluated."""

    open: Callable[[], Run]
    make: Callable[[], Temporary]  # the real thing
    guards: Sequence[Temporary] = ()  # callees that must be EXPECTED, for it to be opened
    kept: Sequence[Operand] = ()  # until the loop is over
    whole: Operand | None = None  # the iterable, if it is not lazy after all


class Consumers(Loops):
    def spread_value(self, star: ast.Starred, at: ast.AST) -> Operand:
        call = as_consumer(self.module, self.scope, star)
        return self.consume(ast.copy_location(call, at), "*") if call else self.value(star.value)

    def consume(self, node: ast.Call, name: str) -> Temporary:
        receivers: list[Operand] = []
        height = len(self.stack)
        if name == "reduce":
            callee = self._recognised(node.func, genuine_callee(name))
            receivers.append(self.owned(self.value(node.args[0])))
        elif name == "prod":
            callee = self._recognised(node.func, genuine_callee(name))
        elif isinstance(node.func, ast.Attribute):
            callee, receiver = self.method(node.func, expected_class=_RECEIVERS[name])
            receivers.append(receiver)
        elif name == "*":
            callee = self.push(values.EXPECTED)
        elif name == "type":
            receivers.append(self.owned(self.value(node.func)))
            callee = self.push(self.do(iteration.expected_if_sequence_class, *receivers))
        else:
            callee = self.genuine(node)
        lazy = consumed_by(node, name)
        source = self._source(node, lazy, node)
        others = self.arguments(node, skipped=node.args.index(lazy) + 1)
        if name == "reduce" and source.whole:  # it has its own message for what is not iterable
            guard = self.push(self.do(iteration.expected_if_iterable, source.whole), is_owned=False)
            source = replace(source, guards=[guard])

        def fused() -> Word:
            self.forget(callee, *source.guards)
            held = [*receivers, *source.kept, *others]
            self.put_on_top(in_order_of_release(held))
            word = self.take(self._fused(node, name, source, [*receivers, *others]))
            self.leave_to(height)
            return word

        def other() -> Word:
            if source.whole:
                self.forget(*source.guards)
            if name == "*":
                self.forget(callee)
                return self.take(source.make())
            if name == "type":
                self.forget(callee)
                return self.take(self.call(node, receivers[0], [source.make()]))
            arguments = [*receivers, source.make(), *others]
            real = self.push(self.do(names.expected_as, self.take(callee), genuine_callee(name)))
            if receivers:
                return self.take(self.call(node, real, arguments, is_method=name != "reduce"))
            return self.take(self.call_plainly(node, real, arguments))

        return self.push(self.either(partial(self._expect, [callee, *source.guards]), fused, other))

    def _expect(self, guards: Sequence[Temporary], yes: str, no: str) -> None:
        for guard in guards:
            more = self.out.label()
            self.out.branch(self.equals(guard, values.EXPECTED), more, no, expected=True)
            self.out.place(more)
        self.out.jump(yes)

    def _recognised(self, node: ast.expr, genuine: Symbol) -> Temporary:
        return self.push(self.do(names.recognised, self.take(self.value(node)), genuine))

    def _source(self, consumer: ast.Call, node: ast.expr, at: ast.AST) -> _Source:
        """`at` is the call that asks it for an iterator."""
        is_chained = adaptor_of(self.module, self.scope, at) == "chain"
        if isinstance(node, ast.Call) and (name := adaptor_of(self.module, self.scope, node)):
            return self._adapted(consumer, node, name, is_chained)
        if isinstance(node, ast.GeneratorExp):
            if is_chained and may_make_generator(self.module, self.module.scope_of[node], node.elt):
                self.note_use(node.elt, is_looped_over=True)
            cursor = self.first_cursor(node)
            run = partial(self.run_clauses, node, cursor, [node.elt], consumer=consumer)
            return _Source(lambda: run, lambda: self.generator(node, cursor))
        if at is consumer and may_make_generator(self.module, self.scope, node):
            return self._called(consumer, node)
        items = self.owned(self.value(node))
        kept = [items] if at is consumer else []  # an adaptor only holds the iterator

        def start() -> Run:
            cursor = self.cursor_over(self.borrowed(items) if kept else items, at)
            is_spread = getattr(consumer.func, "id", None) == "*"
            if is_spread or is_chained:
                return partial(self._run_over, consumer, cursor)  # both let go of it first
            return self._holding(consumer, cursor, let_go_of_sequence)

        def let_go_of_sequence(cursor: Cursor) -> None:
            """As its iterator would. Any other iterator lasts as long as the call."""
            is_sequence = self.out.compute(f"and i64 {self.read(cursor.position)}, 1")
            with self.only_if(self.equals(is_sequence, 1)):
                self.reassign(cursor.source, NOTHING)

        return _Source(start, lambda: items, kept=kept, whole=items)

    def _holding(self, node: ast.Call, cursor: Cursor, at_end: Callable[[Cursor], None]) -> Run:
        """The cursor's source outlives what the consumer keeps, as the call's argument would."""
        lent = replace(cursor, source=self.borrowed(cursor.source))

        def run(step: Step) -> None:
            self._run_over(node, lent, step)
            at_end(cursor)

        return run

    def _run_over(self, node: ast.Call, cursor: Cursor, step: Step) -> None:
        self.forget(cursor.source, cursor.position)
        self.stack += cursor.source, cursor.position  # above what the consumer keeps
        done = self.out.label()
        with self.repeating(node):
            step(self.next_item(cursor, node, done))
        self.out.place(done)
        self.release(cursor.source, cursor.position)

    def _called(self, node: ast.Call, call: ast.expr) -> _Source:
        made = self.generator_call(call, is_looped_over=True)
        guard = self.push(self.do(generators.expected_if_steps, made))

        def make() -> Temporary:
            is_other = self.equals(self.take(guard), NOTHING)
            word = self.either(
                lambda yes, no: self.out.branch(is_other, yes, no),
                lambda: self.take(made),
                lambda: self.take(self.stub(node, _OVER_STEPS, made)),
            )
            return self.push(word)

        def at_end(cursor: Cursor) -> None:
            if getattr(node.func, "id", None) == "next" and len(node.args) == 1:
                steps = self.push(self.copy(cursor.source))
                self.release(self.stub(node, "_0.__next__()", steps))  # raises what they returned
            self.reassign(cursor.source, NOTHING)

        return _Source(
            lambda: self._holding(node, self.cursor_over(made, node, may_be_steps=True), at_end),
            make,
            [guard],
        )

    def _adapted(self, consumer: ast.Call, node: ast.Call, name: str, is_chained: bool) -> _Source:
        """`map`, `filter` or `chain.from_iterable`. A chain only loops over what it is given."""
        callee = self._from_iterable(node.func) if name == "chain" else self.genuine(node)
        functions = [self.owned(self.value(part)) for part in node.args[:-1]]
        inner = self._source(consumer, node.args[-1], node)
        self.framed_callbacks.add(node)
        if is_chained:
            self.generator_calls.add(node)

        def adapt(step: Step, item: Operand, stop: Callable[[], None]) -> None:
            item = self.owned(item)
            if name == "chain":
                self._run_over(consumer, self._or_stop(item, stop, opened), step)
            elif name == "map":
                step(self._or_stop(item, stop, mapped))
            else:
                verdict = self._or_stop(item, stop, judged)
                following = self.out.label()
                with self.only_if(self.equals(self.take(verdict), 1)):
                    step(item)
                    self.out.jump(following)
                self.release(item)
                self.out.place(following)

        def opened(item: Temporary) -> Cursor:
            return self.cursor_over(item, consumer, may_be_steps=True)

        def mapped(item: Temporary) -> Temporary:
            given = self.push(self.copy(item))
            result = self._apply(consumer, functions[0], given, node, is_chained)
            self.release(item)
            return result

        def judged(item: Temporary) -> Temporary:
            result = self._rank(consumer, functions[0], item)
            return self.push(self.truth(consumer, result), is_owned=False)

        def open_() -> Run:
            run = inner.open()
            return lambda step: self._until(run, partial(adapt, step))

        def make() -> Temporary:
            arguments: list[Operand] = [*functions, inner.make()]
            real = self.push(self.do(names.expected_as, self.take(callee), genuine_callee(name)))
            return self.call_plainly(node, real, arguments)

        return _Source(open_, make, [callee, *inner.guards], [*inner.kept, *functions])

    def _from_iterable(self, node: ast.expr) -> Temporary:
        assert isinstance(node, ast.Attribute)
        owner = self._recognised(node.value, _CHAIN)
        return self.push(
            self.if_expected(
                owner, lambda: values.EXPECTED, lambda: self.take(self.get_attribute(node, owner))
            )
        )

    def _or_stop(
        self, item: Temporary, stop: Callable[[], None], action: Callable[[Temporary], Made]
    ) -> Made:
        """A `StopIteration` that passes through an adaptor ends the loop."""
        failed, fine = self.out.label(), self.out.label()
        self.forget(item)
        region, before = Region(handler=failed), self.stack
        self.stack += region, item
        self.out.expect_jump(failed)
        made = action(item)
        self.forget(region)
        self.out.jump(fine)
        with self.same_state():
            self.stack = before
            self.out.place(failed)
            with self.only_if(self.equals(self.do(iteration.has_stopped), 0)):
                self.fail(None)
            stop()
        self.out.place(fine)
        return made

    def _apply(
        self,
        at: ast.Call,
        function: Operand,
        item: Operand,
        mapping: ast.Call | None = None,
        is_looped_over: bool = False,
    ) -> Temporary:
        """Consumes only the item."""

        def plainly() -> Temporary:
            call = changed(at)
            if is_looped_over:
                self.note_use(call, is_looped_over)
            return self.call(call, self.push(self.copy(function)), [item], keywords=())

        match mapping:
            case ast.Call(args=[ast.Name("str" | "repr" | "len" as name), _]):
                test = specials.is_given_to, item, function, genuine_callee(name)
                return self.converted(at, name, item, plainly, test)
        return plainly()

    def _rank(self, at: ast.Call, function: Operand, item: Operand) -> Temporary:
        """What the function gives for the item, or the item if that is None. Consumes neither."""
        word = self.either(
            lambda yes, no: self.out.branch(self.equals(function, Constant(None)), yes, no),
            lambda: self.copy(item),
            lambda: self.take(self._apply(at, function, self.push(self.copy(item)))),
        )
        return self.push(word)

    def _fused(self, node: ast.Call, name: str, source: _Source, others: list[Operand]) -> Operand:
        if has_callback(node, name):
            self.framed_callbacks.add(node)
        if name == "sorted" and source.whole:  # which it asks for its length
            items = self.checked(node, self.do(values.apply_to_one, cpython.AS_LIST, source.whole))
            return self._sorted(node, items, others)
        plain_run = source.open()
        later = others[name in ("reduce", "type", *_RECEIVERS) :] if MINOR >= 14 else []
        run = partial(self._gather, plain_run, len(self.stack), later)
        match name:
            case "reduce":
                return self._reduce(node, run, *others)
            case "sum":
                return self._sum(node, run, others)
            case "any" | "all":
                return self._any_or_all(node, plain_run, decisive=name == "any")
            case "min" | "max":
                keywords = (word.arg for word in node.keywords)
                return self._best(node, name, run, dict(zip(keywords, others, strict=True)))
            case "next":
                return self._first(node, plain_run, others)
            case "prod":
                return self._product(node, run)
            case ".extend" | ".update":
                adder = lists.append if name == ".extend" else containers.add_to_set
                run(lambda item: self.add(node, adder, others[0], item))
                return Constant(None)
            case "set" | "frozenset" | "dict":
                maker, add = _COLLECTIONS[name]
                made = self.compute(node, maker, *[0] * (name != "dict"))
                run(lambda item: self.add(node, add, made, item))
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
        if name == "bytes.join":
            join = self.push(self.do(values.retain_object, genuine_callee(name)))
            return self.call(node, join, [self.push(self.copy(others[0])), items], is_method=True)
        if has_callback(node, name):
            return self._sorted(node, items, others)
        lent = [self.push(self.copy(other)) for other in others]  # they outlive the items
        return self.call_plainly(node, self.builtin(name), [items, *lent])

    def _gather(self, run: Run, height: int, later: list[Operand], step: Step) -> None:
        """If a step fails, what the consumer keeps above this height dies before the source.

        So do the `later` arguments.
        """
        gathered = [entry for entry in self.stack[height:] if isinstance(entry, Temporary)]

        def step_on_top(item: Operand) -> None:
            before = self.stack
            self.put_on_top([item, *gathered[::-1], *later[::-1]])
            step(item)
            self.stack = tuple(entry for entry in before if entry in self.stack)

        run(step_on_top)

    def _sorted(self, node: ast.Call, items: Temporary, others: list[Operand]) -> Operand:
        keywords = dict(zip((word.arg for word in node.keywords), others, strict=True))
        key, reverse = keywords["key"], keywords.get("reverse", Constant(False))

        def rank_each() -> Word:
            ranks = self.make(node, lists.make_list, [])
            self._run_over(
                node,
                self.cursor_over(self.push(self.copy(items)), node),
                lambda item: self.add(node, lists.append, ranks, self._apply(node, key, item)),
            )
            return self.perform(node, lists.sort_by_ranks, self.borrowed(items), ranks, reverse)

        self.either(
            lambda yes, no: self.branch(yes, no, calls.may_be_compiled, key),
            rank_each,
            lambda: self.check(node, self.do(lists.sort, items, key, reverse)),
        )
        return items

    def _reduce(self, node: ast.Call, run: Run, function: Operand, *start: Operand) -> Operand:
        total = self.push(self.copy(*start) if start else NOTHING)
        left, right = self.push(NOTHING), self.push(NOTHING)  # CPython keeps the latest pair

        def step(item: Operand) -> None:
            def combine() -> Word:
                previous = self.read(total)
                self.out.set(total.variable, NOTHING)
                self.reassign(left, previous)
                self.reassign(right, self.take(item))
                callee, *pair = (self.push(self.copy(x)) for x in (function, left, right))
                return self.take(self.call(changed(node), callee, pair, keywords=()))

            word = self.either(
                lambda yes, no: self.out.branch(self.equals(total, NOTHING), yes, no),
                lambda: self.take(item),
                combine,
            )
            self.out.set(total.variable, word)

        run(step)
        self.release(right)
        self.release(left)
        self._if_empty(node, total, None, "_0(_0, ())", "reduce")
        return total

    def _product(self, node: ast.Call, run: Run) -> Operand:
        total, multiply = self.push(Constant(1)), cpython.function_address("PyNumber_Multiply")

        def step(item: Operand) -> None:
            product = self.do(operators.binary, operators.MULTIPLY, multiply, total, item)
            with self.same_state():
                self.put_on_top([total, item])
                self.check(node, product)
            self.reassign(total, product)
            self.release(item)

        run(step)
        return total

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

        def step(item: Operand) -> None:
            rank = self._rank(node, key, item) if key else item
            is_better = self.either(
                lambda yes, no: self.out.branch(self.equals(best, NOTHING), yes, no),
                lambda: 1,
                lambda: self.is_better(node, name, rank, top),
            )
            with self.only_if(self.equals(is_better, 1)):
                if key:
                    self.reassign(top, self.copy(rank))
                self.reassign(best, self.copy(item))
            self.release(*in_order_of_release([*dict.fromkeys((item, rank))]))  # the item first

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
                raiser = self.push(self.do(values.retain_object, genuine_callee(name)))
                self.release(self.stub(node, complaint, raiser))
