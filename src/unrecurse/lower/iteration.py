"""Comprehensions, generator expressions, `map`, `filter` and `enumerate` as plain loops.

    [f(x) for x in xs if p(x)]    =>    items = []
                                        for x2 in xs:
                                            if p(x2): items.append(f(x2))

A StopIteration keeps its meaning: an error inside a generator expression, the end inside `map`.
"""

import ast
import contextlib
from collections.abc import Callable, Iterator

from unrecurse.analysis.syntax import Comprehension, descendants, header_and_interior
from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import (
    STORE,
    become,
    call,
    changed,
    expression,
    helper,
    load,
    pack,
    placed,
    signature,
    store,
)
from unrecurse.ir.variables import FRAMED_COMPREHENSIONS, mentions, usage
from unrecurse.legality.placement import adapted, flavours_of
from unrecurse.lower.arguments import settle_arguments
from unrecurse.lower.builder import Builder
from unrecurse.lower.frame_order import in_order_of_death
from unrecurse.lower.quirks import (
    CLOSES_LOOPS_LAST,
    FIRST_CLAUSE_IS_HEADER,
    HOLDS_ITERATOR,
    in_its_order,
)

Step = Callable[[ast.expr], None]  # writes what happens to one item
Source = Callable[[Step], None]  # writes the loop around a step


def is_lazy(builder: Builder, node: ast.AST) -> bool:
    """Whether this iterable makes recursive calls as it is consumed."""
    if node in builder.sites:
        return builder.sites[node].kind == "map"
    if node in builder.spine and (inner := adapted(builder.plan.module, builder.scope, node)):
        return is_lazy(builder, inner)
    return isinstance(node, ast.GeneratorExp) and takes_apart(builder, node)


def takes_apart(builder: Builder, node: Comprehension) -> bool:
    """Whether a comprehension must become a loop. Its first iterable is evaluated outside it."""
    first = node.generators[0].iter
    if is_lazy(builder, first) or _makes_generator(builder, first):
        return True
    return any(part in builder.spine for part in header_and_interior(node)[1])


def _makes_generator(builder: Builder, node: ast.AST) -> bool:
    site = builder.sites.get(node)
    return site is not None and "generator" in flavours_of(builder.plan.module, site)


def open_source(builder: Builder, node: ast.expr, waits: bool = False) -> Source:
    """Emit what creates a lazy iterable. `waits` says that code runs before its first item."""
    if isinstance(node, ast.GeneratorExp):
        if isinstance(spread := node.elt, ast.Starred):  # one more loop
            each = builder.names.fresh("item")
            clause = ast.comprehension(placed(store(each), spread), spread.value, [], 0)
            node.elt, node.generators = placed(load(each), spread), [*node.generators, clause]
        clauses = _Clauses(builder, node, waits)

        def generate(step: Step) -> None:
            item = builder.names.temporary("item")

            def consume() -> None:
                if node in builder.drained and builder.plan.is_exact:
                    builder.emit(ir.Release(clauses.own))  # as written, no variable has the item
                step(placed(load(item), node.elt))

            clauses.loop(
                lambda: builder.emit(ir.let(item, builder.value(node.elt), node.elt)), consume
            )

        return generate
    assert isinstance(node, ast.Call)
    if builder.origin(node.func) == "builtins.enumerate":
        return _open_enumerate(builder, node, waits)
    return _open_map_or_filter(builder, node, waits)


def write_loop(
    builder: Builder,
    target: ast.expr,
    iterable: ast.expr | Source,
    body: Callable[[str], None],
    at: ast.AST,
) -> None:
    """`body` emits the loop's body, and is given the label that acts as `continue`."""

    def each() -> None:
        with builder.catch("next") as label:
            body(label)

    def step(item: ast.expr) -> None:
        builder.do("TARGET = ITEM", at, TARGET=target, ITEM=item)
        each()

    if isinstance(iterable, ast.expr):
        with builder.nested() as block:
            each()
        is_async = isinstance(at, ast.AsyncFor) or bool(getattr(at, "is_async", False))
        place = at.target if isinstance(at, ast.comprehension) else at
        builder.emit(ir.For(target, iterable, block, place, is_async))
    else:
        iterable(step)


def open_iterable(builder: Builder, node: ast.expr, waits: bool = False) -> ast.expr | Source:
    if is_lazy(builder, node):
        return open_source(builder, node, waits)
    value = builder.value(node)
    if waits:
        return builder.named(placed(expression("_ur_islice(XS, None)", XS=value), node), "iterator")
    return value


def lower_comprehension(builder: Builder, node: Comprehension) -> ast.expr:
    empty = {ast.ListComp: "[]", ast.SetComp: "set()", ast.DictComp: "{}"}[type(node)]
    items = builder.named(placed(expression(empty), node), "items")

    def collect() -> None:
        if isinstance(node, ast.DictComp) and node.value:
            key = builder.evaluated(node.key, "key")
            builder.do("D[K] = V", node.value, D=items, K=key, V=builder.value(node.value))
        elif isinstance(node, ast.DictComp):
            builder.do("D.update({**X})", node.key, D=items, X=builder.value(node.key))
        elif isinstance(node.elt, ast.Starred):
            add = "XS.extend([*X])" if isinstance(node, ast.ListComp) else "XS.update(X)"
            builder.do(add, node.elt, XS=items, X=builder.value(node.elt.value))
        else:
            add = "XS.append(X)" if isinstance(node, ast.ListComp) else "XS.add(X)"
            builder.do(add, node.elt, XS=items, X=builder.value(node.elt))

    _Clauses(builder, node, waits=False).loop(collect, lambda: None)
    return items


class _Clauses:
    def __init__(self, builder: Builder, node: Comprehension, waits: bool):
        self.builder = builder
        self.node = node
        self.own = self._rename_targets()
        first = in_its_order(node.generators[0].iter, FIRST_CLAUSE_IS_HEADER)
        self.first = open_iterable(builder, first, waits)
        self.held: tuple[str, ...] = ()
        self.is_driven = _makes_generator(builder, first)
        # Code that keeps its own frame hands these variables to a traceback itself. A generator
        # that a builtin reads directly has no frame around it.
        self.gives = builder.inline and type(node) in FRAMED_COMPREHENSIONS
        self.gives &= node not in builder.drained
        self.is_open = ""  # a variable that is cleared once an error has dealt with the frame
        self.lazily_held: list[str] = []  # the variables of the lazy iterables that it reads
        if isinstance(node, FRAMED_COMPREHENSIONS):
            self._hold_first(first)
            builder.frames[node] = self._in_frame(len(node.generators))
        if self.gives:
            builder.emit(ir.Release(self.own))  # a handler may read them before the first item
        self._box_captured()

    def _hold_first(self, written: ast.expr) -> None:
        """A comprehension's frame has its first iterator in a variable, which a traceback keeps."""
        builder = self.builder
        if not isinstance(self.first, ast.expr):
            layer: ast.expr | None = written
            while layer:
                self.lazily_held[:0] = builder.frames.get(layer, [])
                if isinstance(layer, ast.Call):
                    builder.frames.pop(layer, None)  # it dies with this frame, and no sooner
                layer = adapted(builder.plan.module, builder.scope, layer)
        elif not self.node.generators[0].is_async:
            name = builder.names.fresh("source")
            self.held = (name,)
            builder.variables.insert(len(builder.variables) - len(self.own), name)
            builder.names.targets.add(name)
            self.first = self._held(name, self.first)

    def _held(self, name: str, iterable: ast.expr) -> ast.expr:
        """A built-in container can stand for its iterator, and is cheaper to loop over."""
        builder = self.builder
        if self.is_driven:  # the driver must see the call in the loop's header
            return placed(ast.NamedExpr(store(name), iterable), iterable)
        builder.emit(ir.let(name, iterable, iterable))
        if HOLDS_ITERATOR:
            is_other = expression("type(XS) is not list and type(XS) not in _ur_ITERABLES", XS=name)
            opened = placed(expression("_ur_islice(XS, None)", XS=name), iterable)
            builder.emit(ir.If(is_other, [ir.let(name, opened, iterable)]))
        return placed(load(name), iterable)

    def _in_frame(self, clauses: int) -> list[str]:
        """What its frame would hold inside this many clauses, in the order of release."""
        bound = usage(*(clause.target for clause in self.node.generators[:clauses])).touches
        first = [*self.held, *in_order_of_death(self.lazily_held)]
        return in_order_of_death([*first, *(name for name in self.own if name in bound)])

    def _in_closed_frame(self) -> tuple[str, ...]:
        """The same, for a generator expression that is closed before its end."""
        names = self.builder.frames.get(self.node, self.own)
        return tuple(sorted(names, key=lambda name: CLOSES_LOOPS_LAST and name not in self.own))

    def _rename_targets(self) -> tuple[str, ...]:
        targets = [part for c in self.node.generators for part in descendants(c.target)]
        stored = [t.id for t in targets if isinstance(t, ast.Name) and type(t.ctx) is ast.Store]
        renames = {name: self.builder.names.renamed(name) for name in dict.fromkeys(stored)}
        has_scope = isinstance(self.node, FRAMED_COMPREHENSIONS)
        for name, holder in list(mentions(header_and_interior(self.node)[1])):
            if has_scope and not holder and name.id not in renames and type(name.ctx) is ast.Load:
                self.builder.enclosed.add(name)
            name.id = renames.get(name.id, name.id)
        self.builder.variables += renames.values()
        self.builder.names.targets.update(renames.values())
        self.builder.names.inlined.update(() if has_scope else renames.values())
        self.builder.stable.update(renames.values())
        return tuple(renames.values())

    def _box_captured(self) -> None:
        """Closures made in one run of a comprehension share its variables, in lists of one item.

        lambda: x    =>    (lambda x: lambda: x[0])(x)
        """
        closures = self.builder.closures.get(self.node, [])
        captured = {c: sorted(usage(c).reads.intersection(self.own)) for c in closures}
        boxed = sorted(set[str]().union(*captured.values()))
        for name, _ in list(mentions(header_and_interior(self.node)[1] if boxed else ())):
            if name.id in boxed:
                become(name, ast.Subscript(load(name.id), ast.Constant(0), name.ctx))
        for closure, boxes in captured.items():
            if boxes:
                maker = ast.Lambda(signature(boxes), changed(closure))
                become(closure, call(maker, map(load, boxes)))
        self.builder.emit(*(ir.let(name, expression("[None]"), self.node) for name in boxed))

    def loop(self, produce: Callable[[], None], consume: Callable[[], None]) -> None:
        builder = self.builder
        with builder.nested() as loop:
            self._clause(0, self.first, produce, consume)
        if self.gives:
            loop = self._giving(loop)
        # A comprehension with no frame of its own restores its variables last first.
        builder.emit(*loop, ir.Release(tuple(builder.frames.get(self.node, self.own[::-1]))))
        closed = self._in_closed_frame()
        _release_at_exits(builder, loop, closed, bool(self.lazily_held) and closed[0] in self.own)

    def _clause(
        self,
        index: int,
        iterable: ast.expr | Source,
        produce: Callable[[], None],
        consume: Callable[[], None],
    ) -> None:
        builder, (clause, *later) = self.builder, self.node.generators[index:]

        def body(next_item: str) -> None:
            inner = None
            with self._inside(index):
                for test in clause.ifs:
                    builder.unless(test, next_item)
                if not later:
                    produce()
                else:
                    inner = open_iterable(builder, in_its_order(later[0].iter, was_header=True))
                    if isinstance(inner, ast.Call) and _makes_generator(builder, inner):
                        # The driver must see the call in the loop's header.
                        become(inner, settle_arguments(builder, inner))
                    elif isinstance(inner, ast.expr):
                        inner = builder.settled(inner, "inner")
            if inner is None:
                self._closing(consume)
            else:
                self._clause(index + 1, inner, produce, consume)

        write_loop(builder, clause.target, iterable, body, clause)

    def _giving(self, loop: ir.Block) -> ir.Block:
        """The loop, with a handler that leaves its variables to the traceback of any error."""
        names = self.builder.frames[self.node] if self._can_wait else in_order_of_death(self.own)
        start: ir.Block = []
        give: ir.Block = [self._gift(names)]
        if self.is_open:
            start.append(ir.let(self.is_open, ast.Constant(True)))
            give = [ir.If(load(self.is_open), give)]
        handler = ir.Handler(expression("BaseException"), None, [*give, ir.Do(ast.Raise())])
        return [*start, ir.Try(loop, [handler])]

    @property
    def _can_wait(self) -> bool:
        """Whether its source is still as it was when an error has left the loop."""
        return bool(self.held) and not self.is_driven

    def _gift(self, names: list[str]) -> ir.Stmt:
        keep = ast.Expr(call(helper("leave_in_passing"), [*map(load, reversed(names))]))
        return ir.Do(placed(keep, self.node))

    def _flag(self) -> str:
        if not self.is_open:
            self.is_open = self.builder.names.fresh("is_open")
            self.builder.variables.append(self.is_open)
        return self.is_open

    def _closing(self, consume: Callable[[], None]) -> None:
        """A consumer that fails closes a generator expression at once."""
        builder = self.builder
        with builder.nested() as body:
            consume()
        if isinstance(self.node, ast.GeneratorExp) and any(map(_may_fail, body)):
            names = self._in_closed_frame()
            if builder.inline and self.held:
                # The loop then drops its iterator outside any handler, before the rest die.
                names = names[: names.index(self.held[0]) + 1]
            body = [ir.Tidying.of(body, [*names, *([self._flag()] if self.gives else [])])]
        builder.emit(*body)

    @contextlib.contextmanager
    def _inside(self, index: int) -> Iterator[None]:
        """For what CPython would run in the comprehension's frame, in the clause at `index`."""
        builder, handlers = self.builder, []
        with builder.nested() as body:
            yield
        if isinstance(self.node, ast.GeneratorExp):
            error = placed(ast.Raise(expression("_ur_stop_as_error()")), self.node)
            handlers.append(_on_stop(ir.Do(error)))
        if self.gives and not self._can_wait:
            gift = self._gift(self._in_frame(index + 1))
            ending = [gift, ir.Release((self._flag(),)), ir.Do(ast.Raise())]
            handlers.append(ir.Handler(expression("Exception"), None, ending))
        builder.emit(*([ir.Try(body, [*handlers])] if handlers else body))


def _release_at_exits(
    builder: Builder, loop: ir.Block, names: tuple[str, ...], is_first: bool
) -> None:
    """As when `any` has its answer. `is_first` puts these before those of the loops inside."""
    for label in ir.exits(loop):
        releases = builder.after_exits.setdefault(label, [])
        releases.insert(0 if is_first else len(releases), ir.Release(names))


def _may_fail(stmt: ir.Stmt) -> bool:
    match stmt:
        case ir.Do(ast.Expr(ast.Call(ast.Attribute(_, "append") as method, [ast.Name()]))):
            return hasattr(method, "lineno")
    return not isinstance(stmt, ir.Release)


def _on_stop(action: ir.Stmt) -> ir.Handler:
    return ir.Handler(expression("StopIteration"), None, [action])


def _open_enumerate(builder: Builder, node: ast.Call, waits: bool) -> Source:
    """The real builtin gets each item through a box, as it keeps some of its pairs for reuse."""
    source = open_source(builder, node.args[0], waits)
    pairs = builder.names.fresh("pairs")
    builder.variables.append(pairs)
    builder.names.targets.add(pairs)
    builder.frames[node] = [pairs]

    def generate(step: Step) -> None:
        box = builder.named(placed(expression("[]"), node), "box")
        start = expression("enumerate(map(list.pop, _ur_repeat(BOX)))", BOX=box)
        builder.emit(ir.let(pairs, placed(start, node), node))

        def numbered(item: ast.expr) -> None:
            builder.do("BOX.append(X)", node, BOX=box, X=item)
            step(builder.named(placed(expression("next(PAIRS)", PAIRS=pairs), node), "pair"))

        with builder.nested() as loop:
            source(numbered)
        names = tuple(builder.frames.get(node, ()))
        builder.emit(*loop, ir.Release(names))
        _release_at_exits(builder, loop, names, is_first=False)

    return generate


def _open_map_or_filter(builder: Builder, node: ast.Call, waits: bool) -> Source:
    function, *iterables = node.args
    filters = builder.origin(node.func) == "builtins.filter"
    callee = builder.evaluated(function, "function")
    if len(iterables) == 1:
        items = open_iterable(builder, in_its_order(iterables[0], was_header=False), waits)
    else:
        zipped = call(expression("zip"), [builder.evaluated(part) for part in iterables])
        items = builder.named(placed(zipped, node), "iterator")
    names = [builder.names.temporary("argument") for _ in iterables]
    target = store(names[0]) if len(names) == 1 else pack(map(store, names), STORE)
    each: ast.expr = placed(call(callee, map(load, names)), node)
    if site := builder.sites.get(node):
        builder.sites[each] = site._replace(kind="call", certain=False)
        builder.spine.add(each)
    elif filters:
        is_none = isinstance(callee, ast.Constant) and callee.value is None
        test = expression("X" if is_none else "X if F is None else F(X)", F=callee, X=names[0])
        each = placed(test, node)

    def generate(step: Step) -> None:
        with builder.catch("stopped") as stopped:

            def body(following: str) -> None:
                with builder.nested() as mapped:
                    if filters:
                        builder.unless(each, following)
                    item = load(names[0]) if filters else builder.named(builder.value(each), "item")
                builder.emit(ir.Try(mapped, [_on_stop(ir.Exit(stopped))]))
                step(item)

            write_loop(builder, target, items, body, node)

    return generate
