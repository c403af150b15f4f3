"""Builtins that consume a lazy iterable, fused with its loop.

    any(f(x) for x in xs)    =>    found = False
                                   for x2 in xs:
                                       if f(x2): found = True; break

Each takes its items one at a time as the builtin does. Only those that exhaust the iterable before
they run other code collect a list first.
"""

import ast
from collections.abc import Callable

from unrecurse.analysis.syntax import descendants, header_and_interior, path_of
from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import all_of, call, changed, copy, expression, load, placed, signature
from unrecurse.ir.variables import acts_on_the_function, usage
from unrecurse.legality.placement import consumer_of
from unrecurse.lower.builder import Builder
from unrecurse.lower.iteration import Source, is_lazy, open_source


def lower_consumer(builder: Builder, node: ast.Call) -> ast.expr | None:
    """The value of a fused consumer, or None if this call is not one."""
    found = consumer_of(builder.plan.module, builder.scope, node)
    if found is None or not is_lazy(builder, found[1]):
        return _lower_extreme_of_few(builder, node)
    name, lazy = found
    tests, assumed = [], not name.startswith(".")
    may_copy = assumed or _cannot_tell_copies(builder, node, lazy)
    if isinstance(node.func, ast.Attribute) and not assumed:
        receiver = node.func.value = builder.evaluated(node.func.value, "receiver")
        if not (isinstance(receiver, ast.Constant) and isinstance(receiver.value, str | bytes)):
            exact = "type(X) is str" if name == ".join" else "type(X) is list"
            tests.append(expression(exact, X=receiver))
    if not builder.plan.trusting:
        maps = [part for part in descendants(lazy) if is_lazy(builder, part)]
        tests += [_is_genuine(builder, part) for part in maps if isinstance(part, ast.Call)]
        tests += [_is_genuine(builder, node)] if assumed else []
    written = _as_written(builder, node)
    written = _by_value(builder, written) if may_copy else written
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


def _genuine(builder: Builder, node: ast.Call) -> ast.expr:
    module, _, name = (builder.origin(node.func) or "").partition(".")
    return expression(name if module == "builtins" else f"_ur_{name}")


def _is_genuine(builder: Builder, node: ast.Call) -> ast.expr:
    return expression("F is REAL", F=copy(node.func), REAL=_genuine(builder, node))


def _as_written(builder: Builder, node: ast.Call) -> ast.expr:
    loops = builder.drained.intersection(descendants(node))
    return copy(node, {loop: copy(vars(loop)["generators"][0].iter) for loop in loops})


def _cannot_tell_copies(builder: Builder, node: ast.Call, lazy: ast.expr) -> bool:
    """Somebody's own `join` or `extend` may keep the generator, and see its variables change."""
    bindings = builder.scope.bindings
    inside = header_and_interior(lazy)[1] if isinstance(lazy, ast.GeneratorExp) else [lazy]
    read = filter(builder.is_local, usage(*inside).reads & usage(lazy).reads)
    if all([*map(type, bindings.get(name, ()))] == [ast.arg] for name in read):
        return True
    targets = bindings.get(path_of(vars(node.func)["value"]) or "", ())
    lists = {
        target
        for assignment in builder.scope.nodes
        if isinstance(assignment, ast.Assign) and isinstance(assignment.value, ast.List)
        for target in assignment.targets
    }
    return bool(targets) and lists.issuperset(targets)


def _by_value(builder: Builder, node: ast.expr) -> ast.expr:
    """The expression in a lambda of its own, so that no variable becomes a cell for its sake."""
    if builder.inline or acts_on_the_function(node):
        return node
    needed = sorted(filter(builder.is_local, usage(node).reads))
    return placed(call(ast.Lambda(signature(needed), node), map(load, needed)), node)


def _lower_extreme_of_few(builder: Builder, node: ast.Call) -> ast.expr | None:
    """`max(a, b)` as a comparison, which is several times faster."""
    name = builder.origin(node.func)
    if builder.inline or name not in ("builtins.max", "builtins.min") or node.keywords:
        return None
    if not 2 <= len(node.args) <= 4 or any(isinstance(arg, ast.Starred) for arg in node.args):
        return None
    test = _is_genuine(builder, node)
    function = node.func if builder.plan.trusting else builder.named(node.func, "callee", True)
    best, *others = operands = [builder.evaluated(argument) for argument in node.args]
    result = builder.names.temporary("value")
    choice = "B if B > A else A" if name == "builtins.max" else "B if B < A else A"
    with builder.nested() as fused:
        for other in others[:-1]:
            best = builder.named(placed(expression(choice, A=best, B=other), node), "best")
        builder.emit(ir.let(result, placed(expression(choice, A=best, B=others[-1]), node), node))
    if not builder.plan.trusting:
        written = ir.let(result, changed(node, func=function, args=operands), node)
        fused = [ir.If(changed(test, left=function), fused, [written], node, test)]
    builder.emit(*fused)
    return placed(load(result), node)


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


def _sum(use: _Use) -> ast.expr:
    start = use.args[0] if use.args else use.keywords.get("start", ast.Constant(0))
    if not (isinstance(start, ast.Constant) and type(start.value) is int):
        start = expression("_ur_start_sum(X)", X=start)
    total = use.variable("total", copy(start))
    add = "TOTAL + X if type(X) is int else _ur_add_to_sum(TOTAL, X)"
    use.source(lambda item: use.builder.emit(use.assign(total, add, TOTAL=total, X=item)))
    return expression("TOTAL if type(TOTAL) is int else TOTAL.finish()", TOTAL=total)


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
            take.append(ir.let(top, rank))
        builder.emit(
            ir.If(expression(better, BEST=best, RANK=rank, TOP=top), [*take], [], use.node)
        )

    use.source(step)
    empty = use.keywords.get("default") or expression(f"{use.name}(())")
    return expression("EMPTY if BEST is _ur_MISSING else BEST", EMPTY=empty, BEST=best)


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
    fold = "X if TOTAL is _ur_MISSING else F(TOTAL, X)"
    use.source(lambda x: use.builder.emit(use.assign(total, fold, TOTAL=total, F=function, X=x)))
    return expression("_ur_reduce(F, ()) if T is _ur_MISSING else T", F=function, T=total)


def _from_list(use: _Use) -> ast.expr:
    items = collect(use.builder, use.source, use.node)
    if use.name == "list":
        return items
    function = use.node.func if use.name == "join" else _genuine(use.builder, use.node)
    keywords = [ast.keyword(name, value) for name, value in use.keywords.items()]
    return changed(use.node, func=function, args=[items], keywords=keywords)


def _set(use: _Use) -> ast.expr:
    items = use.variable("items", expression("set()"))
    use.source(lambda item: use.builder.do("XS.add(X)", use.node, XS=items, X=item))
    return load(items)


def _frozenset(use: _Use) -> ast.expr:
    """A copy of a set has a table of another size, and so another order."""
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
    items = vars(use.node.func)["value"]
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
