"""Comprehensions and their consumers as the loops that a person would write.

    return sum(f(x) for x in xs)    =>    terms = []
                                          for x in xs:
                                              terms.append(f(x))
                                          return sum(terms)

Neither a `yield` nor a jump can stand in a comprehension. The order of evaluation is that of
`lower`; this adds the user's own names, and no temporary that a reader would not miss.
"""

import ast
import builtins
import sys
from collections.abc import Callable, Collection
from keyword import iskeyword

from unrecurse.analysis.assignments import decorator_names, last_word
from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.scopes import definition, inwards, peel_attributes
from unrecurse.analysis.syntax import Comprehension, descendants, header_and_interior, own_nodes
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Names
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
from unrecurse.legality.placement import ancestry, parents_in
from unrecurse.lower.plan import Plan
from unrecurse.lower.quirks import (
    FIRST_CLAUSE_IS_HEADER,
    in_its_order,
    rename_targets_like_free_variables,
)
from unrecurse.lower.statements import Loop, Statements
from unrecurse.lower.strings import convert_fields_in_turn
from unrecurse.readable.annotations import NUMBERS, PLAIN, declared_result, is_one_of, is_typed
from unrecurse.readable.evidence import may_raise_stop
from unrecurse.readable.sites import How, Surroundings, Work
from unrecurse.runtime.segments import any_depth

Step = Callable[[ast.expr], None]  # writes what happens to one item

_RESERVED = frozenset((*vars(builtins), "sys", "builtins", "islice", "Any"))
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.alias)


class Unroller(Statements):
    """Works on a copy of one function, in `node`.

    `calls` says how each recursive call of the copy is made, and `iterated` holds the expressions
    whose generators a driver is to run.
    """

    def __init__(self, work: Work, inner: dict[ast.AST, ast.AST] | None = None):
        """`inner` has the replacements of the functions that are nested in this one."""
        module, member = work.module, work.member
        scopes = inwards(member)
        taken = (name for scope in scopes for name in (*scope.used, *scope.bindings))
        super().__init__(Plan(module, Cycle([member], []), True), member, Names(taken), True)
        self.module = module
        self.is_typed = is_typed(member)
        self.copies: dict[ast.AST, ast.AST] = {}
        self.node = copy(definition(member), inner or {}, self.copies)
        self.calls = {self.copies[site.node]: how for site, how in work.calls}
        self.iterated = {self.copies[node] for node in work.iterated}
        for loop in map(self.copies.__getitem__, work.reyields):
            assert isinstance(loop, ast.For)
            become(loop, ast.Expr(placed(ast.YieldFrom(loop.iter), loop.iter)))
        self.variables = list(member.bindings)
        shared = (name for scope in scopes[1:] for name in scope.declared_nonlocal)
        walruses = (n.target.id for n in descendants(member.node) if isinstance(n, ast.NamedExpr))
        self.stable = set(member.bindings).difference(shared, walruses)
        self.comprehended: set[str] = set()  # the variables of what were comprehensions
        self.declared: dict[str, ast.expr] = {}  # the types of temporaries
        self.annotated: dict[str, ast.expr] = {}  # those that the user gave to variables
        self._consumers: dict[ast.AST, tuple[str, ast.GeneratorExp]] = {}
        self._unrolled: set[ast.AST] = set()
        self._spell_out_generators(Surroundings(module, member))

    # Preparation

    def _spell_out_generators(self, around: Surroundings) -> None:
        """Afterwards, whatever a builtin consumes is a generator expression that stands in it."""
        for written, own in list(self.copies.items()):
            if self.calls.get(own) is How.MAP:
                self._map_as_generator(own)
            elif own in self.iterated and around.consumer(written):
                self._as_generator(own)
            elif not (isinstance(own, ast.GeneratorExp) and self._needs_loop(own)):
                continue
            elif (
                (use := around.sole_use(written))
                and around.is_collected_next(written, use)
                and not self._may_stop
            ):
                become(own, ast.ListComp(own.elt, own.generators))
                continue
            elif use:
                self._move_to_its_use(own, self.copies[use])
                written, own = use, self.copies[use]
            assert isinstance(own, ast.GeneratorExp)
            name = around.consumer(written) or ""
            self._consumers[own if name == "*" else self.copies[around.parents[written]]] = (
                name,
                own,
            )

    def _map_as_generator(self, node: ast.AST) -> None:
        assert isinstance(node, ast.Call)
        (function, items), item = node.args, self._item_name()
        each = placed(expression("F(X)", F=function, X=item), node)
        del self.calls[node]
        self.calls[each] = How.CALL
        become(
            node,
            expression(
                "(EACH for X in XS)", EACH=each, X=item, XS=in_its_order(items, was_header=False)
            ),
        )

    def _as_generator(self, node: ast.AST) -> None:
        source = changed(node)
        assert isinstance(source, ast.expr)
        self.iterated ^= {node, source}
        if node in self.calls:
            self.calls[source] = self.calls.pop(node)
        become(node, expression("(X for X in XS)", X=self._item_name(), XS=source))

    def _item_name(self) -> str:
        return self.names.fresh("item")

    def _move_to_its_use(self, lazy: ast.GeneratorExp, use: ast.AST) -> None:
        """Only the first iterable is evaluated where a generator expression is made."""
        moved, first = changed(lazy), lazy.generators[0]
        become(lazy, _iterator(first.iter))
        first.iter = changed(use)  # type: ignore[assignment]
        become(use, moved)

    def _needs_loop(self, node: Comprehension) -> bool:
        parts = [*own_nodes(header_and_interior(node)[1])]
        is_fed = node.generators[0].iter in self.iterated
        return is_fed or any(part in self.calls or part in self.iterated for part in parts)

    def mark(self, also: Collection[ast.AST] = ()) -> None:
        """Choose what to take apart: the comprehensions that need it, and `also`."""
        body = self.node.body
        assert isinstance(body, list)
        nodes = own_nodes(body)
        self._unrolled = {n for n in nodes if isinstance(n, Comprehension) and self._needs_loop(n)}
        convert_fields_in_turn(body, {*self._unrolled, *also})
        if any(isinstance(node, ast.GeneratorExp) for node in self._unrolled):
            rename_targets_like_free_variables([self.scope], body, self.names)
        parents = parents_in(self.node)
        for node in (*self._unrolled, *also):
            self.spine.update([node], (parent for _, parent in ancestry(node, parents)))

    # Fewer temporaries

    def settled(self, value: ast.expr, hint: str = "value") -> ast.expr:
        if self._is_fixed(value):
            return value
        word = last_word(value).strip("_") if hint == "value" else ""
        return self.named(value, word if is_usable(word) else hint)

    def _is_fixed(self, value: ast.expr) -> bool:
        """Whether no call can change what this gives, short of patching it halfway."""
        root, attributes = peel_attributes(value)
        if isinstance(root, ast.Constant | ast.Lambda):
            return True
        library = (self.origin(value) or "").partition(".")[0]
        if library in sys.stdlib_module_names and library != "sys":
            return True
        if not isinstance(root, ast.Name):
            return False
        if root.id in self.stable or root.id in self.names.temporaries:
            return not attributes
        owner = self.scope.resolve(root.id)
        bindings = owner.bindings.get(root.id, ()) if owner else ()
        is_defined = len(bindings) < 2 and all(isinstance(b, _DEFINITIONS) for b in bindings)
        return is_defined and not attributes

    def operands(self, node: ast.AST, callee: ast.expr | None = None) -> None:
        """A method or a module's function is looked up when it is called."""
        match node:
            case ast.Call(ast.Attribute(owner, name) as method) if (
                method not in self.spine
                and self._is_fixed(owner)
                and name not in self.module.stored_attributes
                and not any(f.name == name and decorator_names(f) for f in self.module.functions)
            ):
                super().operands(node, method)
            case _:
                super().operands(node, callee)

    def _augment(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Name) and node.target.id in self.stable:
            self.emit(ir.Do(changed(node, value=self.value(node.value))))
        else:
            super()._augment(node)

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
            case _:
                super().statement(node, loop)

    def _can_fill(self, variable: str, value: ast.expr) -> bool:
        """Whether nobody could see a variable while a comprehension is being built in it."""
        is_read = any(variable in scope.used for scope in inwards(self.scope)[1:])
        is_guarded = any(isinstance(node, ast.Try | ast.With) for node in self.scope.nodes)
        is_once = len(self.scope.bindings.get(variable, ())) == 1
        return is_once and not (is_read or is_guarded or variable in usage(value).reads)

    # Loops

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

    def _variable(self, hint: str, start: str, kind: str, at: ast.AST, own: str = "") -> ast.Name:
        name = own or self.names.temporary(hint)
        self.emit(ir.let(name, placed(expression(start), at), at))
        if kind:
            self.declared[name] = expression(kind)
        return load(name)

    def _open(self, node: Comprehension) -> None:
        self._rename_targets(node)
        node.generators[0].iter = self.value(node.generators[0].iter)

    def _collect(self, node: Comprehension, kind: type | None = None, into: str = "") -> ast.Name:
        self._open(node)
        if isinstance(node, ast.DictComp):
            items = self._variable("items", "{}", "dict[_ur_Any, _ur_Any]", node, into)
            self._each(node, lambda _: self._store(items, node.key, node.value))
        elif (kind or type(node)) is ast.SetComp:
            items = self._variable("items", "set()", "set[_ur_Any]", node, into)
            self._each(node, lambda item: self._add("XS.add(X)", items, item))
        else:
            items = self._variable("items", "[]", "list[_ur_Any]", node, into)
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
        if isinstance(node, ast.GeneratorExp) and self._may_stop:
            error = self.names.fresh("stop")
            template = "raise RuntimeError('generator raised StopIteration') from E"
            with self.nested() as handler:
                self.do(template, node, E=error)
            loop = [ir.Try(loop, [ir.Handler(expression("StopIteration"), store(error), handler)])]
        own = usage(*(clause.target for clause in node.generators)).writes
        self.emit(*loop, ir.Release(tuple(sorted(own))))

    @property
    def _may_stop(self) -> bool:
        return may_raise_stop(self.module, [self.scope])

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
            step(node.value if isinstance(node, ast.DictComp) else node.elt)

    # Consumers

    def _consume(self, name: str, call: ast.Call, lazy: ast.GeneratorExp) -> ast.expr:
        if name in ("join", "extend") and isinstance(call.func, ast.Attribute):
            call.func.value = self.evaluated(call.func.value)
        first = lazy.generators[0]
        others = [*call.args[1:], *(keyword.value for keyword in call.keywords)]
        if not all(map(self._is_fixed, others)):
            source = self.value(first.iter)
            is_driven = first.iter in self.iterated
            first.iter = self.named(source if is_driven else _iterator(source), "rest")
            self.iterated.update([first.iter] * is_driven)
            call.args[1:] = map(self.evaluated, call.args[1:])
            for keyword in call.keywords:
                keyword.value = self.evaluated(keyword.value, keyword.arg or "value")
        if name in ("list", "set"):
            return self._collect(lazy, ast.SetComp if name == "set" else None)
        if name in ("tuple", "frozenset", "sorted", "join") or self._can_wait(name, call):
            return changed(call, args=[self._collect(lazy), *call.args[1:]])
        self._open(lazy)
        if name in ("any", "all", "next"):
            return self._search(name, call, lazy)
        if name in ("min", "max"):
            return self._extreme(call, lazy)
        if name == "sum":
            start = [*call.args[1:], *(keyword.value for keyword in call.keywords)]
            total = self.named(
                changed(call, func=load("_ur_Sum"), args=start, keywords=[]), "total"
            )
            self._each(lazy, lambda item: self._add("XS.add(X)", total, item))
            return expression("TOTAL.total()", TOTAL=total)
        if name == "dict":
            return self._pairs(lazy)
        assert isinstance(call.func, ast.Attribute)
        receiver = call.func.value
        template = "XS.append(X)" if self._is_own_list(receiver) else "XS.extend([X])"
        self._each(lazy, lambda item: self._add(template, receiver, item))
        return ast.Constant(None)

    def _can_wait(self, name: str, call: ast.Call) -> bool:
        """Whether the items are plain values, which nobody can see being added or compared."""
        if name not in ("sum", "min", "max") or any(k.arg == "key" for k in call.keywords):
            return False
        if result := declared_result(self.scope):
            return is_one_of(result, NUMBERS if name == "sum" else PLAIN)
        returns = (n.value for n in self.scope.nodes if isinstance(n, ast.Return))
        return all(value and self._counts(value) for value in returns)

    def _counts(self, value: ast.expr) -> bool:
        """Whether this is a number, if the function's recursive calls give numbers."""
        match value:
            case ast.Constant(number):
                return isinstance(number, int | float)
            case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
                return self._counts(left) and self._counts(right)
            case ast.GeneratorExp(item):
                return self._counts(item)
            case ast.Call(ast.Name("sum" | "min" | "max"), arguments, keywords):
                return all(map(self._counts, [*arguments, *(each.value for each in keywords)]))
            case ast.Call(function):
                return last_word(function) in ("len", "int", "float", self.scope.name)
        return False

    def _is_own_list(self, receiver: ast.expr) -> bool:
        targets = self.scope.bindings.get(getattr(receiver, "id", ""), ())
        lists: set[ast.AST] = set()
        for node in self.scope.nodes:
            match node:
                case ast.Assign([target], ast.List()) | ast.AnnAssign(target, _, ast.List()):
                    lists.add(target)
        return bool(targets) and lists.issuperset(targets)

    def _pairs(self, lazy: ast.GeneratorExp) -> ast.expr:
        items = self._variable("items", "{}", "dict[_ur_Any, _ur_Any]", lazy)
        match lazy.elt:
            case ast.Tuple([key, value]) if ast.Starred not in (type(key), type(value)):
                self._each(lazy, lambda _: self._store(items, key, value))
            case _:
                self._each(lazy, lambda item: self._add("XS.update([X])", items, item))
        return items

    def _search(self, name: str, call: ast.Call, lazy: ast.GeneratorExp) -> ast.expr:
        start = {"any": "False", "all": "True", "next": "[]"}[name]
        hint = "holds" if name == "all" else "found"
        found = self._variable(hint, start, "list[_ur_Any]" * (name == "next"), call)

        def step(item: ast.expr) -> None:
            if name == "next":
                self._add("XS.append(X)", found, item)
                self.emit(ir.Exit(decided))
            else:
                verdict = ir.let(found.id, ast.Constant(name == "any"))
                self._decide(name, item, [verdict, ir.Exit(decided)])

        with self.catch("decided") as decided:
            self._each(lazy, step)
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
        best = self._variable("best", "[]", "list[_ur_Any]", call)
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


def is_usable(word: str) -> bool:
    """Whether a new variable could have this name, and hide nothing that generated code needs."""
    return word.isidentifier() and not iskeyword(word) and word not in _RESERVED


def _iterator(first_iterable: ast.expr) -> ast.expr:
    return expression("iter(XS)", XS=in_its_order(first_iterable, FIRST_CLAUSE_IS_HEADER))


def declare(code: list[ast.stmt], declared: dict[str, ast.expr]) -> None:
    """Annotate the first assignment to each of these variables."""
    pending = dict(declared)
    for node in own_nodes(code):
        match node:
            case ast.Assign([ast.Name(name) as target], value) if name in pending:
                become(node, ast.AnnAssign(target, pending.pop(name), value, 1))
