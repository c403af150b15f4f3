"""Comprehensions and their consumers as the loops that a person would write.

    return sum(f(x) for x in xs)    =>    terms = []
                                          for x in xs:
                                              terms.append(f(x))
                                          return sum(terms)

Neither a `yield` nor a jump can stand in a comprehension.
"""

import ast
from collections.abc import Callable

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.scopes import inwards, statements_of
from unrecurse.analysis.syntax import (
    Comprehension,
    descendants,
    header_and_interior,
    own_nodes,
    unpacks_items,
)
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.ir import nodes as ir
from unrecurse.ir.syntax import (
    all_of,
    become,
    changed,
    copy,
    expression,
    load,
    negation,
    placed,
    store,
)
from unrecurse.ir.variables import mentions, usage
from unrecurse.lower.quirks import FIRST_CLAUSE_IS_HEADER, HOLDS_ITERATOR, in_its_order
from unrecurse.lower.statements import Loop
from unrecurse.readable.annotations import declared_result
from unrecurse.readable.evidence import is_list, is_own_list
from unrecurse.readable.lowering import Lowering, iterator_of
from unrecurse.readable.tags import iterator_hint
from unrecurse.runtime.segments import any_depth

Step = Callable[[ast.expr], None]  # writes what happens to one item

_GIVE_NUMBERS = ("builtins.len", "builtins.int", "builtins.float")
_ANNOTATIONS: dict[type, str] = {
    ast.List: "list[_ur_Any]",
    ast.Dict: "dict[_ur_Any, _ur_Any]",
    ast.Call: "set[_ur_Any]",
}


class Unroller(Lowering):
    def statement(self, node: ast.stmt, loop: Loop) -> None:
        match node:
            case ast.Return(ast.Call(ast.Name("any" | "all")) as call) if call in self._consumers:
                name, lazy = self._consumers[call]
                self._open(lazy)
                stop: ir.Block = [ir.Return(ast.Constant(name == "any"), node)]
                self._each(lazy, lambda item: self._decide(name, item, stop))
                self.emit(ir.Return(ast.Constant(name == "all"), node))
            case ast.Assign(
                [ast.Name(name)], ast.ListComp() | ast.SetComp() | ast.DictComp() as value
            ) if value in self._unrolled and self._can_fill(name, value):
                self._collect(value, into=name)
            case ast.Return(ast.expr() as value) if kind := self._type_to_restore(value):
                result = self.named(self.value(value), "result")
                self.declared[result.id] = kind
                self.emit(ir.Return(result, node))
            case _:
                super().statement(node, loop)

    def _type_to_restore(self, returned: ast.expr) -> ast.expr | None:
        """A type checker objects to returning the `Any` that some builtins make of a new list."""
        names = {self._consumers[n][0] for n in descendants(returned) if n in self._consumers}
        kind = None if self.scope.is_generator else declared_result(self.scope)
        is_lost = not names.isdisjoint(("sum", "min", "max", "next"))
        return copy(kind) if kind and is_lost and last_word(kind) != "Any" else None

    def _can_fill(self, variable: str, value: ast.expr) -> bool:
        """Whether a comprehension can be built in this variable, as nothing reads it meanwhile."""
        is_read = any(variable in scope.used for scope in inwards(self.scope)[1:])
        is_guarded = any(isinstance(node, ast.Try | ast.With) for node in self.scope.nodes)
        is_once = len(self.scope.bindings.get(variable, ())) == 1
        return is_once and not (is_read or is_guarded or variable in usage(value).reads)

    @any_depth
    def value(self, node: ast.expr) -> ast.expr:
        value = self._value(node)
        self.iterated.update([value] * (node in self.iterated))
        return value

    def _value(self, node: ast.expr) -> ast.expr:
        if node in self._consumers:
            name, lazy = self._consumers[node]
            if isinstance(node, ast.Call):
                return self._consume(name, node, lazy)
            return self._collect(lazy)
        if node in self._unrolled:
            assert isinstance(node, Comprehension)
            return self._collect(node)
        return super().value(node)

    def _variable(self, hint: str, start: ast.expr, at: ast.AST, own: str = "") -> ast.Name:
        """A new variable, or else the user's `own`. An empty container needs an annotation."""
        name = own or self.names.temporary(hint)
        self.emit(ir.let(name, placed(start, at), at))
        if kind := _ANNOTATIONS.get(type(start)):
            self.declared[name] = expression(kind)
        return load(name)

    def _open(self, node: Comprehension) -> None:
        if unpacks_items(node):
            raise Unsupported(node, "its comprehension unpacks its items")
        self._rename_targets(node)
        first = node.generators[0]
        first.iter = self.value(first.iter)
        if first.iter in self.iterated:
            return
        if node in self._framed:
            self._hold_source(first)
        is_call = any(isinstance(part, ast.Call) for part in descendants(first.iter))
        if is_call and self._may_stop(node):
            first.iter = self.named(first.iter, "source")  # Its StopIteration is not to be caught.

    def _hold_source(self, clause: ast.comprehension) -> None:
        """Keep in a variable what the comprehension's own frame would have kept.

        A traceback holds that frame, whereas a `for` drops its iterator as an error passes.
        """
        source = clause.iter
        is_range = isinstance(source, ast.Call) and self.origin(source.func) == "builtins.range"
        is_named = isinstance(source, ast.Name) and source.id in self.names.temporaries
        if is_range or is_named or is_list(self.scope, source):
            return
        if HOLDS_ITERATOR:
            start = self.resumable(in_its_order(source, FIRST_CLAUSE_IS_HEADER))
            clause.iter = self.named(start, self._iterator_name(clause.target))
            self._holders.add(clause.iter)
        elif self._is_lost(source):
            clause.iter = self._kept(source)
            self._holders.add(clause.iter)

    def _kept(self, source: ast.expr) -> ast.Name:
        """In a variable, which a loop's frames keep even if nothing reads it."""
        self.variables.append(name := self.names.fresh("source"))
        self.emit(ir.let(name, source, source))
        return placed(load(name), source)

    def _iterator_name(self, target: ast.expr) -> str:
        return "rest" if (hint := iterator_hint(target)) in self.names.taken else hint

    def _collect(self, node: Comprehension, kind: type | None = None, into: str = "") -> ast.Name:
        self._open(node)
        if isinstance(node, ast.DictComp):
            items = self._variable("items", expression("{}"), node, into)
            self._each(node, lambda value: self._store(items, node.key, value))
        elif (kind or type(node)) is ast.SetComp:
            items = self._variable("items", expression("set()"), node, into)
            self._each(node, lambda item: self._add("XS.add(X)", items, item))
        else:
            items = self._variable("items", expression("[]"), node, into)
            self._each(node, lambda item: self._add("XS.append(X)", items, item))
        return items

    def _store(self, items: ast.expr, key: ast.expr, value: ast.expr) -> None:
        key = self.evaluated(key, "key")
        self.do("D[K] = V", value, D=items, K=key, V=self.value(value))

    def _add(self, template: str, items: ast.expr, item: ast.expr) -> None:
        self.do(template, item, XS=items, X=self.value(item))

    def _rename_targets(self, node: Comprehension) -> None:
        """A variable keeps its name unless the function has another use for it."""
        stored = dict.fromkeys(
            name.id
            for clause in node.generators
            for name in descendants(clause.target)
            if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)
        )
        outside = {name.id for name, _ in mentions([self.node.args, *self._statements()])}
        taken = outside | self.comprehended | set(self.variables) | self.names.temporaries
        taken |= self.class_name
        renames = {name: self.names.fresh(name) if name in taken else name for name in stored}
        for name, _ in list(mentions(header_and_interior(node)[1])):
            name.id = renames.get(name.id, name.id)
        self.variables += renames.values()
        self.stable.update(renames.values())
        self.comprehended.update(renames.values())

    def _statements(self) -> list[ast.AST]:
        return [*self.node.body] if isinstance(self.node.body, list) else [self.node.body]

    def _each(self, node: Comprehension, step: Step) -> None:
        """The loops of a comprehension whose first iterable is already lowered."""
        with self.nested() as loop:
            self._clause(node, 0, step)
        if self._may_stop(node):
            loop = [ir.Try(loop, [self._on_stop(node)])]
        own = usage(*(clause.target for clause in node.generators)).writes
        self.emit(*loop, ir.Release(tuple(sorted(own))))

    def _on_stop(self, node: Comprehension) -> ir.Handler:
        if node in self._maps:
            return ir.Handler(expression("StopIteration"), None, [])
        error = self.names.fresh("stop")
        with self.nested() as body:
            self.do("raise RuntimeError('generator raised StopIteration') from E", node, E=error)
        return ir.Handler(expression("StopIteration"), store(error), body)

    def _clause(self, node: Comprehension, index: int, step: Step) -> None:
        clause = node.generators[index]
        items = self.value(clause.iter) if index else clause.iter
        if not index and not FIRST_CLAUSE_IS_HEADER:
            items = in_its_order(items, was_header=False)
        with self.nested() as body:
            self._filtered(node, index, clause.ifs, step)
        self.emit(ir.For(clause.target, items, body, clause.target))

    def _filtered(self, node: Comprehension, index: int, tests: list[ast.expr], step: Step) -> None:
        if tests:
            test = tests[0]
            with self.nested() as kept:
                self._filtered(node, index, tests[1:], step)
            match kept:
                case [ir.If(second, then, [])] if test not in self.spine:
                    test, kept = all_of([test, second]), then
            self.branch(test, kept, [], tests[0])
        elif index + 1 < len(node.generators):
            self._clause(node, index + 1, step)
        else:
            item = node.value if isinstance(node, ast.DictComp) else node.elt
            assert item
            step(item)

    # Consumers

    def _consume(self, name: str, call: ast.Call, lazy: ast.GeneratorExp) -> ast.expr:
        if name in ("join", "extend") and isinstance(call.func, ast.Attribute):
            call.func.value = self.evaluated(call.func.value)
        first = lazy.generators[0]
        others = [*call.args[1:], *(keyword.value for keyword in call.keywords)]
        if not all(map(self._is_fixed, others)):
            source = self.value(first.iter)
            is_driven = first.iter in self.iterated
            if lazy in self._framed and not is_driven and self._is_lost(source):
                source = self._kept(source)
            first.iter = self.named(source if is_driven else iterator_of(source), "rest")
            self.iterated.update([first.iter] * is_driven)
            call.args[1:] = map(self.evaluated, call.args[1:])
            for keyword in call.keywords:
                keyword.value = self.evaluated(keyword.value, keyword.arg or "value")
        if name in ("list", "set"):
            return self._collect(lazy, ast.SetComp if name == "set" else None)
        if name in ("tuple", "frozenset", "sorted", "join") or self._can_wait(name, call, lazy):
            return changed(call, args=[self._collect(lazy), *call.args[1:]])
        self._open(lazy)
        if name in ("any", "all", "next"):
            return self._search(name, call, lazy)
        if name in ("min", "max"):
            return self._extreme(call, lazy)
        if name == "sum":
            return self._sum(call, lazy)
        if name == "dict":
            return self._pairs(lazy)
        if name != "extend" or not isinstance(call.func, ast.Attribute):
            raise Unsupported(call, "other code takes the results of its calls one at a time")
        receiver = call.func.value
        template = "XS.append(X)" if is_own_list(self.scope, receiver) else "XS.extend([X])"
        self._each(lazy, lambda item: self._add(template, receiver, item))
        return ast.Constant(None)

    def _can_wait(self, name: str, call: ast.Call, lazy: ast.GeneratorExp) -> bool:
        """Whether the items are surely numbers, which nobody can see being added or compared."""
        if name not in ("sum", "min", "max") or any(k.arg == "key" for k in call.keywords):
            return False
        start = [*call.args[1:], *(each.value for each in call.keywords if each.arg == "start")]
        returned = (node.value for node in self.scope.nodes if isinstance(node, ast.Return))
        falls_off = not isinstance(statements_of(self.scope)[-1], ast.Return | ast.Raise)
        return not falls_off and all(map(self._is_number, [lazy.elt, *start, *returned]))

    def _is_number(self, value: ast.expr | None) -> bool:
        """Takes it that the function's calls of itself give numbers. An override might not."""
        match value:
            case ast.Constant(number):
                return isinstance(number, int | float)
            case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
                return self._is_number(left) and self._is_number(right)
            case ast.GeneratorExp(item) | ast.ListComp(item):
                return self._is_number(item)
            case ast.Call(ast.Name("sum" | "min" | "max"), arguments, keywords):
                return all(map(self._is_number, [*arguments, *(each.value for each in keywords)]))
            case ast.Call(ast.Name("map"), [ast.Name(name), _]) | ast.Call(ast.Name(name)):
                is_own = self.scope.resolve(name) is self.scope.parent and name == self.scope.name
                return is_own or self.origin(load(name)) in _GIVE_NUMBERS
        return False

    def _sum(self, call: ast.Call, lazy: ast.GeneratorExp) -> ast.expr:
        """Numbers wait to be rounded together, as in `sum`. Anything else is added at once."""
        start = [*call.args[1:], *(keyword.value for keyword in call.keywords)]
        first = expression("[sum((), X)]", X=start[0]) if start else expression("[0]")
        terms = self._variable("terms", first, call)
        total = expression("sum(XS[1:], XS[0])", XS=terms)

        def step(item: ast.expr) -> None:
            self._add("XS.append(X)", terms, item)
            is_object = "not {type(XS[0]), type(XS[-1])} <= {int, float, bool, complex}"
            added = ir.let(terms.id, ast.List([copy(total)], ast.Load()))
            self.emit(ir.If(expression(is_object, XS=terms), [added]))

        self._each(lazy, step)
        return total

    def _pairs(self, lazy: ast.GeneratorExp) -> ast.expr:
        items = self._variable("items", expression("{}"), lazy)
        match lazy.elt:
            case ast.Tuple([key, value]) if ast.Starred not in (type(key), type(value)):
                self._each(lazy, lambda _: self._store(items, key, value))
            case _:
                self._each(lazy, lambda item: self._add("XS.update([X])", items, item))
        return items

    def _search(self, name: str, call: ast.Call, lazy: ast.GeneratorExp) -> ast.expr:
        start = {"any": "False", "all": "True", "next": "[]"}[name]
        hint = "holds" if name == "all" else "found"
        found = self._variable(hint, expression(start), call)

        def step(item: ast.expr) -> None:
            if name == "next":
                self._add("XS.append(X)", found, item)
                self.emit(ir.Exit(decided))
            else:
                verdict = ir.let(found.id, ast.Constant(name == "any"))
                self._decide(name, item, [verdict, ir.Exit(decided)])

        with self.catch("decided") as decided:
            self._each(lazy, step)
        if (source := lazy.generators[0].iter) in self._holders:
            # The search may have left it unfinished, and Python would close it now.
            self.emit(ir.Do(ast.Delete([changed(source, ctx=ast.Del())])))
        if name != "next":
            return found
        return changed(call, args=[expression("iter(XS)", XS=found), *call.args[1:]])

    def _decide(self, name: str, item: ast.expr, stop: ir.Block) -> None:
        """One item's part in `any` or `all`."""
        if name == "all" and item in self.spine:
            self.branch(item, [], stop, item)
        else:
            self.branch(item if name == "any" else negation(item), stop, [], item)

    def _extreme(self, call: ast.Call, lazy: ast.GeneratorExp) -> ast.expr:
        """`best` holds the best item so far, if there is one."""
        key = next((keyword.value for keyword in call.keywords if keyword.arg == "key"), None)
        best = self._variable("best", expression("[]"), call)
        if isinstance(key, ast.Lambda):
            key = self.named(key, "key")

        def step(item: ast.expr) -> None:
            holes = {"F": copy(call.func), "BEST": best}
            if key:
                ranked = "(X if KEY is None else KEY(X), X)"
                pair = expression(ranked, KEY=key, X=self.evaluated(item, "item"))
                better = expression("[F([*BEST, X], key=lambda pair: pair[0])]", X=pair, **holes)
            else:
                better = expression("[F([*BEST, X])]", X=self.value(item), **holes)
            self.emit(ir.let(best.id, better, item))

        self._each(lazy, step)
        final = expression("[pair[1] for pair in BEST]", BEST=best) if key else best
        return changed(call, args=[final], keywords=[k for k in call.keywords if k.arg != "key"])


def declare(code: list[ast.stmt], declared: dict[str, ast.expr]) -> None:
    """Annotate the first assignment to each of these variables."""
    pending = dict(declared)
    for node in own_nodes(code):
        match node:
            case ast.Assign([ast.Name(name) as target], value) if name in pending:
                become(node, ast.AnnAssign(target, pending.pop(name), value, 1))
