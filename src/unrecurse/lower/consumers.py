"""Builtins that consume a lazy iterable, fused with its loop.

    any(f(x) for x in xs)    =>    found = False
                                   for x2 in xs:
                                       if f(x2): found = True; break

Each takes its items one at a time as the builtin does. Only those that exhaust the iterable before
they run other code collect a list first.
"""

import ast
from collections.abc import Callable

from unrecurse.analysis.syntax import descendants
from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import all_of, changed, copy, expression, load, placed
from unrecurse.legality.placement import consumer_of
from unrecurse.lower.builder import Builder
from unrecurse.lower.fallbacks import as_written, by_value, cannot_tell_copies, genuine, is_genuine
from unrecurse.lower.iteration import Source, is_lazy, open_source

_SMALL = 2**30 - 1  # CPython compares ints up to this size at once
# Once a sum has overflowed a machine word the builtin adds floats in another way, so only small
# ints are added here. From the first float on, the numbers wait in a list for the builtin.
_EXACT_ADD = f"""(
    TOTAL + X if type(X) is int and type(TOTAL) is int and X < {_SMALL} and X > {-_SMALL}
    else _ur_add_to_sum(TOTAL, X) if type(X) is not float
    else [TOTAL, X] if type(TOTAL) is int
    else TOTAL.append(X) or TOTAL if type(TOTAL) is list
    else TOTAL + X
)"""
_EXACT_SUM = (
    "TOTAL if type(TOTAL) is int else sum(TOTAL) if type(TOTAL) is list else TOTAL.finish()"
)


def lower_consumer(builder: Builder, node: ast.Call) -> ast.expr | None:
    """The value of a fused consumer, or None if this call is not one."""
    found = consumer_of(builder.plan.module, builder.scope, node)
    if found is None or not is_lazy(builder, found[1]):
        return _lower_extreme_of_few(builder, node)
    name, lazy = found
    tests, assumed = [], not name.startswith(".")
    may_copy = assumed
    if isinstance(node.func, ast.Attribute) and not assumed:
        may_copy = cannot_tell_copies(builder, node.func.value, lazy)
        receiver = node.func.value = builder.evaluated(node.func.value, "receiver")
        if not (isinstance(receiver, ast.Constant) and isinstance(receiver.value, str | bytes)):
            exact = "type(X) is str" if name == ".join" else "type(X) is list"
            tests.append(expression(exact, X=receiver))
    if builder.plan.is_exact:
        maps = [part for part in descendants(lazy) if is_lazy(builder, part)]
        tests += [is_genuine(builder, part) for part in maps if isinstance(part, ast.Call)]
        tests += [is_genuine(builder, node)] if assumed else []
    written: ast.expr = as_written(builder, node)
    written = by_value(builder, written) if may_copy else written
    result = builder.names.temporary("value")
    with builder.nested() as fused:
        value = _FUSIONS[name.partition(".")[2]](_Use(builder, node, lazy, name))
        builder.emit(ir.let(result, value, node))
    if tests:
        test = all_of(tests)
        fused = [
            ir.If(test, fused, [ir.let(result, written, node)], node, test if assumed else None)
        ]
    builder.emit(*fused)
    return placed(load(result), node)


def collected(builder: Builder, lazy: ast.expr, most: int | None = None) -> ast.expr:
    """A list of the items, or of the first few."""
    return collect(builder, open_source(builder, lazy), lazy, most)


def collect(builder: Builder, source: Source, at: ast.AST, most: int | None = None) -> ast.expr:
    items = builder.named(placed(expression("[]"), at), "items")
    with builder.catch("enough") as enough:

        def step(item: ast.expr) -> None:
            builder.do("XS.append(X)", at, XS=items, X=item)
            if most is not None:
                builder.emit(ir.If(expression("len(XS) == N", XS=items, N=most), [ir.Exit(enough)]))

        source(step)
    return items


def _lower_extreme_of_few(builder: Builder, node: ast.Call) -> ast.expr | None:
    """`max(a, b)` as a comparison, which is several times faster."""
    name = builder.origin(node.func)
    if builder.inline or name not in ("builtins.max", "builtins.min") or node.keywords:
        return None
    if not 2 <= len(node.args) <= 4 or any(isinstance(arg, ast.Starred) for arg in node.args):
        return None
    test = is_genuine(builder, node)
    function = builder.named(node.func, "callee", True) if builder.plan.is_exact else node.func
    operands = [builder.evaluated(argument) for argument in node.args]
    result = builder.names.temporary("value")
    choice = _extreme_of(operands, ">" if name == "builtins.max" else "<")
    fused: ir.Block = [ir.let(result, placed(choice, node), node)]
    if builder.plan.is_exact:
        written = ir.let(result, changed(node, func=function, args=operands), node)
        fused = [ir.If(changed(test, left=function), fused, [written], node, test)]
    builder.emit(*fused)
    return placed(load(result), node)


def _extreme_of(operands: list[ast.expr], better: str) -> ast.expr:
    """One expression, as the builtin holds every operand until it has compared them all."""
    choices = operands[:-1]  # for each operand, the result if it is the best so far
    for index in range(len(operands) - 1, 0, -1):
        rival = operands[index]
        if_better = choices.pop() if index < len(choices) else rival
        choices = [
            expression(f"YES if B {better} A else NO", YES=if_better, NO=otherwise, A=best, B=rival)
            for best, otherwise in zip(operands, choices, strict=False)
        ]
    return copy(choices[0])


class _Use:
    """One consumer's call, with all its arguments evaluated in order."""

    def __init__(self, builder: Builder, node: ast.Call, lazy: ast.expr, name: str):
        self.builder = builder
        self.node = node
        self.name = name.partition(".")[2]
        self.lazy = lazy
        later = [*node.args[node.args.index(lazy) + 1 :], *(k.value for k in node.keywords)]
        waits = not all(isinstance(argument, ast.Constant) for argument in later)
        self.args = []
        for argument in node.args:
            if argument is lazy:
                self.source = open_source(builder, lazy, waits)
            else:
                self.args.append(builder.evaluated(argument))
        self.keywords = {k.arg: builder.evaluated(k.value) for k in node.keywords}

    def variable(self, hint: str, value: ast.expr) -> str:
        return self.builder.named(placed(value, self.node), hint).id

    def assign(self, name: str, template: str, **holes: ast.expr | str) -> ir.Let:
        return ir.let(name, placed(expression(template, **holes), self.node), self.node)

    def or_else(self, name: str, empty: ast.expr) -> ast.expr:
        """The variable's value, if there was an item. It is read once, to be handed on."""
        is_missing = expression("X is _ur_MISSING", X=name)
        self.builder.emit(ir.If(is_missing, [ir.let(name, placed(empty, self.node), self.node)]))
        return load(name)


def _sum(use: _Use) -> ast.expr:
    start = use.args[0] if use.args else use.keywords.get("start", ast.Constant(0))
    is_literal = isinstance(start, ast.Constant) and type(start.value) is int
    if not (is_literal and ast.literal_eval(start) < _SMALL):
        start = expression("_ur_start_sum(X)", X=start)
    total = use.variable("total", copy(start))
    add = "TOTAL + X if type(X) is int else _ur_add_to_sum(TOTAL, X)"
    result = "TOTAL if type(TOTAL) is int else TOTAL.finish()"
    if use.builder.plan.is_exact:
        add, result = _EXACT_ADD, _EXACT_SUM
    use.source(lambda item: use.builder.emit(use.assign(total, add, TOTAL=total, X=item)))
    return expression(result, TOTAL=total)


def _any_or_all(use: _Use) -> ast.expr:
    decisive = use.name == "any"
    verdict = use.variable("verdict", ast.Constant(not decisive))
    with use.builder.catch("decided") as decided:
        stop: ir.Block = [ir.let(verdict, ast.Constant(decisive)), ir.Exit(decided)]
        arms = (stop, []) if decisive else ([], stop)
        use.source(lambda item: use.builder.emit(ir.If(item, *arms, use.node)))
    return load(verdict)


def _extreme(use: _Use) -> ast.expr:
    builder, key = use.builder, use.keywords.get("key")
    if isinstance(key, ast.Constant) and key.value is None:
        key = None
    best = use.variable("best", expression("_ur_MISSING"))
    top = use.variable("top", ast.Constant(None)) if key else best
    better = "BEST is _ur_MISSING or RANK " + (">" if use.name == "max" else "<") + " TOP"

    def step(item: ast.expr) -> None:
        rank, take = item, [ir.let(best, item)]
        if key:
            ranked = expression("X if KEY is None else KEY(X)", X=item, KEY=key)
            rank = builder.named(placed(ranked, use.node), "rank")
            take.insert(0, ir.let(top, rank))
        builder.emit(
            ir.If(expression(better, BEST=best, RANK=rank, TOP=top), [*take], [], use.node)
        )

    use.source(step)
    empty = use.keywords.get("default") or expression(f"{use.name}(())")
    return use.or_else(best, empty)


def _next(use: _Use) -> ast.expr:
    builder = use.builder
    first = builder.names.temporary("first")
    with builder.catch("found") as found:
        use.source(lambda item: builder.emit(ir.let(first, item), ir.Exit(found)))
        empty = use.args[0] if use.args else expression("next(iter(()))")
        builder.emit(ir.let(first, empty, use.node))
    return load(first)


def _reduce(use: _Use) -> ast.expr:
    function, *initial = use.args
    total = use.variable("total", copy(initial[0]) if initial else expression("_ur_MISSING"))
    pair = use.variable("pair", expression("[None, None]"))  # the builtin holds its last arguments

    def step(item: ast.expr) -> None:
        with use.builder.nested() as fold:
            use.builder.do("P[0], P[1] = TOTAL, X", use.node, P=pair, TOTAL=total, X=item)
            use.builder.emit(use.assign(total, "F(*P)", F=function, P=pair))
        is_first = expression("TOTAL is _ur_MISSING", TOTAL=total)
        use.builder.emit(ir.If(is_first, [ir.let(total, item)], fold, use.node))

    use.source(step)
    return use.or_else(total, expression("_ur_reduce(F, ())", F=function))


def _from_list(use: _Use) -> ast.expr:
    items = collect(use.builder, use.source, use.node)
    if use.name == "list":
        return items
    function = use.node.func if use.name == "join" else genuine(use.builder, use.node)
    keywords = [ast.keyword(name, value) for name, value in use.keywords.items()]
    return changed(use.node, func=function, args=[items], keywords=keywords)


def _set(use: _Use) -> ast.expr:
    items = use.variable("items", expression("set()"))
    use.source(lambda item: use.builder.do("XS.add(X)", use.node, XS=items, X=item))
    return load(items)


def _frozenset(use: _Use) -> ast.expr:
    """Built from a list, since a frozenset made from a set iterates in another order."""
    seen, items = use.variable("seen", expression("set()")), use.variable("items", expression("[]"))

    def step(item: ast.expr) -> None:
        use.builder.do("SEEN.add(X)", use.node, SEEN=seen, X=item)
        with use.builder.nested() as keep:
            use.builder.do("XS.append(X)", use.node, XS=items, X=item)
        use.builder.emit(ir.If(expression("len(XS) < len(SEEN)", XS=items, SEEN=seen), keep))

    use.source(step)
    return expression("frozenset(XS)", XS=items)


def _dict(use: _Use) -> ast.expr:
    items = use.variable("items", expression("{}"))
    count = use.variable("count", ast.Constant(0))

    def step(item: ast.expr) -> None:
        use.builder.do("_ur_add_pair(D, X, N)", use.node, D=items, X=item, N=count)
        use.builder.emit(use.assign(count, "N + 1", N=count))

    use.source(step)
    return load(items)


def _extend(use: _Use) -> ast.expr:
    assert isinstance(use.node.func, ast.Attribute)
    items = use.node.func.value
    use.source(lambda item: use.builder.do("XS.append(X)", use.node, XS=items, X=item))
    return ast.Constant(None)


_FUSIONS: dict[str, Callable[[_Use], ast.expr]] = {
    "sum": _sum,
    "any": _any_or_all,
    "all": _any_or_all,
    "min": _extreme,
    "max": _extreme,
    "next": _next,
    "reduce": _reduce,
    "set": _set,
    "frozenset": _frozenset,
    "dict": _dict,
    "extend": _extend,
} | dict.fromkeys(("list", "tuple", "sorted", "join"), _from_list)
