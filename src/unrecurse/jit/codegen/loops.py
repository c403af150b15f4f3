"""`for` loops and comprehensions."""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from unrecurse.analysis.scopes import Scope, inwards
from unrecurse.analysis.syntax import Comprehension
from unrecurse.ir.syntax import changed
from unrecurse.jit.codegen.builtins import Builtins
from unrecurse.jit.codegen.constants import folded, folded_items
from unrecurse.jit.codegen.emitter import (
    Constant,
    Operand,
    Region,
    Temporary,
    in_order_of_release,
    position_of,
)
from unrecurse.jit.codegen.fusion import may_make_generator
from unrecurse.jit.layout import MINOR
from unrecurse.jit.llvm.writer import Word
from unrecurse.jit.runtime import (
    containers,
    cpython,
    errors,
    frames,
    generators,
    iteration,
    lists,
    names,
    values,
)
from unrecurse.lower.quirks import HOLDS_ITERATOR


@dataclass(frozen=True)
class Cursor:
    """A loop's state, as `runtime.iteration` describes it. Only ranges and pairs have a step."""

    source: Temporary
    position: Temporary
    step: int = 0
    may_be_steps: bool = False  # see `runtime.generators`
    argument: Temporary | None = None  # of a generator expression, where that outlives its loop


class Loops(Builtins):
    def collection(self, node: ast.expr) -> Operand:
        """For a value that is only iterated or searched, which CPython may have made a constant."""
        if isinstance(node, ast.List) and (items := folded_items(node.elts)) is not None:
            return Constant(items)
        return self.frozen(node) or self.value(node)

    def open_cursor(
        self,
        node: ast.expr,
        target: ast.expr,
        scope: Scope,
        at: ast.AST,
        evaluated: Callable[[Operand], None] = lambda _: None,
    ) -> Cursor:
        """`scope` is the one in which the target stands. `evaluated` sees an iterable, if any."""

        if may_make_generator(self.module, self.scope, node):
            evaluated(made := self.generator_call(node, is_looped_over=True))
            return self.cursor_over(self.own_iterator(at, made, True), at, may_be_steps=True)
        if isinstance(node, ast.Call) and _holds_pair(target, scope) and not node.keywords:
            if getattr(node.func, "attr", None) == "items" and not node.args:
                return self._open_pairs(node, iteration.ITEMS, at)
            if self.plain_builtin(node) == "enumerate" and len(node.args) == 1:
                return self._open_pairs(node, iteration.ENUMERATED, at)
        if isinstance(node, ast.Call) and (step := self._step_of_zip(node, target, scope)):
            return self._open_pairs(node, step, at)
        match node:
            case ast.Call(ast.Attribute(_, "values"), [], []):
                return self._open_pairs(node, iteration.VALUES, at)
        if isinstance(node, ast.Call) and (step := self._step_of_range(node)):
            return self._open_range(node, step)
        evaluated(iterable := self.collection(node))
        if "__iter__" not in self.defined:
            return self.cursor_over(iterable, at)
        return self.cursor_over(self.own_iterator(at, iterable, True), at, may_be_steps=True)

    def own_iterator(self, at: ast.AST, iterable: Operand, is_looped_over: bool) -> Temporary:
        """The iterable, or what its `__iter__` gives if that is a compiled generator."""
        same = partial(self.take, iterable)
        return self.push(self.special(at, "__iter__", [iterable], same, use=is_looped_over))

    def cursor_over(self, iterable: Operand, at: ast.AST, may_be_steps: bool = False) -> Cursor:
        position = self.do(iteration.first_position, iterable)
        source = self.compute(at, iteration.source_of, iterable, position)
        return Cursor(source, self.push(position, is_owned=False), 0, may_be_steps)

    def _step_of_zip(self, node: ast.Call, target: ast.expr, scope: Scope) -> int:
        is_zip = self.plain_builtin(changed(node, keywords=[])) == "zip" and len(node.args) == 2
        if not (is_zip and _holds_pair(target, scope)):
            return 0
        match node.keywords:
            case [ast.keyword("strict", ast.Constant(bool(is_strict)))]:
                return iteration.STRICTLY_ZIPPED if is_strict else iteration.ZIPPED
        return 0 if node.keywords else iteration.ZIPPED

    def _step_of_range(self, node: ast.Call) -> int:
        if self.plain_builtin(node) != "range" or not 1 <= len(node.args) <= 3:
            return 0
        step = getattr(folded(node.args[2]), "value", None) if len(node.args) == 3 else 1
        return step if type(step) is int and abs(step) < iteration.LONGEST_STEP else 0

    def _open_range(self, node: ast.Call, step: int) -> Cursor:
        callee, arguments = self.genuine(node), self.arguments(node)
        bounds = [Constant(0), *arguments[:2]][-2:]
        start, stop = (self.do(iteration.range_bound, bound) for bound in bounds)
        position = self.out.variable()

        def fast() -> Word:
            self.forget(callee)
            self.release(*arguments)
            self.out.set(position, start)
            return stop

        def other() -> Word:
            real = self.push(self.do(names.expected_as, self.take(callee), cpython.RANGE))
            numbers = self.call_plainly(node, real, arguments)
            self.out.set(position, 0)
            return self.take(
                self.compute(node, values.apply_to_one, iteration.GET_ITERATOR, numbers)
            )

        source = self.either(
            lambda yes, no: self.branch(yes, no, iteration.is_plain_range, callee, start, stop),
            fast,
            other,
        )
        return Cursor(self.push(source), self.push(self.out.get(position), is_owned=False), step)

    def _open_pairs(self, node: ast.Call, step: int, at: ast.AST) -> Cursor:
        if isinstance(node.func, ast.Attribute):
            callee, source = self.method(node.func, expected_class=cpython.DICT)
            genuine = iteration.DICT_ITEMS if step == iteration.ITEMS else iteration.DICT_VALUES
        elif step >= iteration.ZIPPED:
            callee, source = self.genuine(node), self.tuple_display(node, node.args)
            genuine = iteration.ZIP
        else:
            callee, source = self.genuine(node), self.owned(self.value(node.args[0]))
            genuine = cpython.ENUMERATE
        self.framed_calls.add(node)
        position = self.out.variable()
        first = self.do(iteration.first_pair, callee, source, step)

        def fast() -> Word:
            self.forget(callee)
            self.out.set(position, first)
            return self.take(source)

        def other() -> Word:
            real = self.push(self.do(names.expected_as, self.take(callee), genuine))
            arguments: list[Operand] = [source]
            if step >= iteration.ZIPPED:
                self.do(containers.spread, self.take(source), self.scratch(2))
                arguments = [*self.fields(2), *self.arguments(node, skipped=2)]
            pairs = self.call(node, real, arguments, isinstance(node.func, ast.Attribute))
            self.out.set(position, 0)
            return self.take(self.compute(at, values.apply_to_one, iteration.GET_ITERATOR, pairs))

        word = self.either(lambda yes, no: self.go_by(first, yes, no), fast, other)
        return Cursor(self.push(word), self.push(self.out.get(position), is_owned=False), step)

    @contextmanager
    def repeating(self, at: ast.AST) -> Iterator[str]:
        """Gives the label of the next turn."""
        top = self.out.label("loop")
        self.slots_in_use = self.slots.count  # an earlier turn may have assigned any
        self.out.place(top)
        self.check(at, self.do(frames.poll, self.run))
        with self.same_state():
            yield top
        self.out.jump(top)

    @contextmanager
    def each(self, cursor: Cursor, target: ast.expr, at: ast.AST) -> Iterator[str]:
        """Run the body for each item, and then release the cursor."""
        done = self.out.label("done")
        with self.repeating(at) as top:
            if cursor.step == iteration.VALUES:
                self.store(target, self._next_value(cursor, at, done))
            elif isinstance(target, ast.Tuple) and cursor.step >= iteration.ITEMS:
                self._next_pair(cursor, target, at, done)
            else:
                self.store(target, self.next_item(cursor, at, done))
            yield top
        self.out.place(done)
        self.release(cursor.source, cursor.position)

    def _unless_ended(self, word: Word, at: ast.AST, done: str) -> Word:
        more = self.out.label()
        self.out.branch(self.equals(word, values.NOTHING), done, more)
        self.out.place(more)
        return self.check(at, word)

    def next_item(self, cursor: Cursor, at: ast.AST, done: str) -> Temporary:
        source, position, step = cursor.source, cursor.position, cursor.step
        if step:
            item = self.do(iteration.next_in_range, source, position, step)
        elif cursor.may_be_steps:
            item = self.either(
                lambda yes, no: self.branch(yes, no, generators.are_steps, source),
                lambda: self._next_step(source),
                lambda: self.do(iteration.next_item, source, position),
            )
        else:
            item = self.do(iteration.next_item, source, position)
        self.out.set(position.variable, self.out.offset(self.read(position), 2 * (step or 1)))
        return self.push(self._unless_ended(item, at, done))

    def _next_step(self, steps: Temporary) -> Word:
        with self.resumable() as (size, number, _):
            self.link(size, number)
            self.do(generators.start_resuming, self.run, self.in_frame(size + 2), steps)
        return self.out.get(self.result)

    def _next_value(self, cursor: Cursor, at: ast.AST, done: str) -> Temporary:
        source, position = cursor.source, cursor.position

        def from_dict() -> Word:
            following = self.do(iteration.next_entry, source, position, self.scratch(2))
            self.out.set(position.variable, self._unless_ended(following, at, done))
            key, value = self.fields(2)
            self.release(key)
            return self.take(value)

        word = self.either(
            lambda yes, no: self.out.branch(self.equals(position, 0), yes, no),
            lambda: self._unless_ended(self.do(iteration.next_from_iterator, source), at, done),
            from_dict,
        )
        return self.push(word)

    def _next_pair(self, cursor: Cursor, target: ast.Tuple, at: ast.AST, done: str) -> None:
        source, position, unpacked = cursor.source, cursor.position, self.out.label()
        with self.only_if(self.equals(position, 0)):
            item = self._unless_ended(self.do(iteration.next_from_iterator, source), at, done)
            self.unpack(target, target.elts, self.push(item))
            self.out.jump(unpacked)
        following = self.do(iteration.next_pair, source, position, cursor.step, self.scratch(2))
        self.out.set(position.variable, self._unless_ended(following, at, done))
        self.out.place(unpacked)
        for part, field in zip(target.elts, self.fields(2), strict=True):
            self.store(part, field)

    def comprehension(self, node: ast.ListComp | ast.SetComp | ast.DictComp) -> Temporary:
        cursor = self.first_cursor(node)
        if isinstance(node, ast.DictComp):
            made = self.make(node, containers.make_dict, [])
            assert node.value
            results = [node.key, node.value]

            def step(key: Operand, item: Operand) -> None:
                stored = self.storable(node, item)
                status = self.do(containers.set_other_item, made, key, self.copy(stored))
                self.finish(node, status, in_order_of_release([key, stored]))  # the key goes first

            self.run_clauses(node, cursor, results, step)
            return made
        is_list = isinstance(node, ast.ListComp)
        made = self.make(node, lists.make_list if is_list else containers.make_set, [])
        adder = lists.append if is_list else containers.add_to_set
        self.run_clauses(node, cursor, [node.elt], lambda item: self.add(node, adder, made, item))
        return made

    def first_cursor(self, node: Comprehension) -> Cursor:
        first, scope = node.generators[0], self.module.scope_of[node]
        at = first.iter if MINOR >= 12 else node
        if not scope.is_generator or MINOR < 14:
            return self.open_cursor(first.iter, first.target, scope, at)
        # Its argument dies after its variables. That is the iterable, or in 3.14 its iterator.
        argument = self.push(values.NOTHING)

        def evaluated(iterable: Operand) -> None:
            if not HOLDS_ITERATOR:
                self.out.set(argument.variable, self.copy(iterable))

        at = at if HOLDS_ITERATOR else node
        cursor = self.open_cursor(first.iter, first.target, scope, at, evaluated)
        lack = (cursor.position, 0) if HOLDS_ITERATOR else (argument, values.NOTHING)
        with self.only_if(self.equals(*lack)):
            self.out.set(argument.variable, self.copy(cursor.source))
        return replace(cursor, argument=argument)

    def run_clauses(
        self,
        node: Comprehension,
        cursor: Cursor,
        results: list[ast.expr],
        step: Callable[..., None],
        consumer: ast.Call | None = None,
    ) -> None:
        """`step` consumes the results. That of a `consumer` runs outside the generator's frame."""
        scope = self.module.scope_of[node]
        if scope.is_async or None in results or isinstance(results[0], ast.Starred):
            raise self.refuse(node, "comprehensions that await or unpack")
        outer = self.scope, self.frame_code
        has_frame = scope.is_generator or MINOR < 12
        inner = scope, self.inner_code(node)[0] if has_frame else self.frame_code
        outer_place = self.place_word(consumer or node)

        def clear() -> None:
            for slot in self.slots.in_order_of_death(scope):
                self.clear(slot)
            if cursor.argument:
                self.reassign(cursor.argument, values.NOTHING)

        def leave_frame() -> None:
            argument = None if HOLDS_ITERATOR else cursor.argument
            self.add_to_traceback(outer_place)
            self.abandon(scope, argument or cursor.source)
            if scope.is_generator:
                self.do(errors.convert_stop, 0)

        def finish() -> None:
            operands = [self.value(result) for result in results]
            if not consumer:
                return step(*operands)
            stack = tuple(entry for entry in self.stack if entry not in operands)
            self.forget(frame)
            self.scope, self.frame_code = outer
            step(*operands)
            self.stack, (self.scope, self.frame_code) = stack, inner

        def clause(index: int, cursor: Cursor) -> None:
            current, later = node.generators[index], node.generators[index + 1 :]
            with self.each(cursor, current.target, current.iter if MINOR >= 12 else node) as top:
                for test in current.ifs:
                    passed = self.out.label()
                    self.condition(test, passed, top)
                    self.out.place(passed)
                if later:
                    iterable, target = later[0].iter, later[0].target
                    at = iterable if MINOR >= 12 else node
                    clause(index + 1, self.open_cursor(iterable, target, scope, at))
                else:
                    finish()

        frame = Region(on_error=leave_frame if has_frame else None)
        self.forget(cursor.source, cursor.position)
        with self.region(Region(clear, clear)):
            self.stack += cursor.source, cursor.position
            if scope.is_generator and MINOR in (13, 14):  # if it is closed, its variables die first
                self.stack += (Region(clear, clear),)
            self.stack += (frame,)
            self.scope, self.frame_code = inner
            self.make_cells(node, self.slots.of(scope))
            clause(0, cursor)
            self.scope, self.frame_code = outer

    def generator(self, node: ast.GeneratorExp, cursor: Cursor | None = None) -> Temporary:
        """A real generator, which runs CPython's own code. It may take over an open cursor."""
        if self.module.scope_of[node].is_async:
            raise self.refuse(node, "asynchronous generator expressions")
        if cursor or HOLDS_ITERATOR:
            cursor = cursor or self.first_cursor(node)
            argument = self.compute(
                node, iteration.as_iterator, cursor.source, cursor.position, cursor.step
            )
            self.release(*filter(None, [cursor.argument]))
        else:
            argument = self.boxed(node, self.value(node.generators[0].iter))
        function = self.make_function(node)
        return self.compute(node, cpython.call_with_one, function, argument)


def _holds_pair(target: ast.expr, scope: Scope) -> bool:
    """Whether it is two variables that keep their values until the loop's next turn.

    CPython's iterators over pairs hold the last one for that long, and a cursor does not.
    """
    parts = target.elts if isinstance(target, ast.Tuple) else []
    if len(parts) != 2:
        return False
    loops = (node for node in scope.nodes if isinstance(node, ast.For))
    loop = next((n for n in loops if position_of(n.target) == position_of(target)), scope.node)
    inside = set(ast.walk(loop))
    return all(
        len(inside.intersection(scope.bindings.get(name, ()))) == 1
        and not any(name in inner.declared_nonlocal for inner in inwards(scope))
        for name in (scope.mangle(getattr(part, "id", "")) for part in parts)
    )
