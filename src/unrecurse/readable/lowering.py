"""Lowering for readers: the order of evaluation of `lower`, with no temporary that is not needed.

    out.append(a + f(x))    =>    value = f(x); out.append(a + value)

A variable that no call can assign is not copied, and a method is looked up when it is called.
"""

import ast
import builtins
import sys
from collections.abc import Collection
from keyword import iskeyword

from unrecurse.analysis.assignments import decorator_names, last_word
from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.scopes import definition, inwards, peel_attributes
from unrecurse.analysis.syntax import (
    DEFINITIONS,
    Comprehension,
    descendants,
    header_and_interior,
    own_nodes,
)
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Names
from unrecurse.ir.syntax import (
    become,
    changed,
    copy,
    expression,
    placed,
    store,
)
from unrecurse.ir.variables import FRAMED_COMPREHENSIONS
from unrecurse.legality.placement import ancestry, parents_in
from unrecurse.lower.plan import Plan, Trust
from unrecurse.lower.quirks import (
    FIRST_CLAUSE_IS_HEADER,
    HOLDS_ITERATOR,
    in_its_order,
    rename_targets_like_free_variables,
)
from unrecurse.lower.statements import Statements
from unrecurse.lower.strings import convert_fields_in_turn
from unrecurse.readable.annotations import is_typed
from unrecurse.readable.evidence import BUILTIN_METHODS, words_in
from unrecurse.readable.sites import How, Surroundings, Work, iterated_by
from unrecurse.readable.stopping import cannot_stop

# Generated code may need these, so no new variable may hide them.
_RESERVED = {*vars(builtins), "sys", "builtins", "islice", "Any", "FunctionType"} - {"_"}
_DEFINITIONS = (*DEFINITIONS, ast.alias)


class Lowering(Statements):
    """Works on a copy of one function, in `node`.

    `calls` says how each recursive call of the copy is made, and `iterated` holds the expressions
    whose generators a driver is to run.
    """

    def __init__(self, work: Work, inner: dict[ast.AST, ast.AST] | None = None):
        """`inner` has the replacements of the functions that are nested in this one."""
        module, member = work.module, work.member
        scopes = inwards(member)
        taken = (name for scope in scopes for name in (*scope.used, *scope.bindings))
        plan = Plan(module, Cycle([member], []), Trust.BUILTINS)
        # A loop names its method's class, even if the method does not.
        self.class_name = {member.defining_class.name} if member.defining_class else set()
        super().__init__(plan, member, Names([*taken, *_RESERVED, *self.class_name]), True)
        self.module = module
        self.is_typed = is_typed(member)
        self.copies: dict[ast.AST, ast.AST] = {}
        self.node = copy(definition(member), inner or {}, self.copies)
        self.calls = {self.copies[site.node]: how for site, how in work.calls}
        self.iterated = {self.copies[node] for node in work.iterated}
        # The objects among them, whose `__iter__` makes the generator.
        self.objects = {self.copies[node] for node in filter(None, map(iterated_by, work.makers))}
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
        # The comprehensions that CPython runs in a frame of their own.
        self._framed = {own for own in self.copies.values() if type(own) in FRAMED_COMPREHENSIONS}
        self._holders: set[ast.expr] = set()  # the variables that stand in for such a frame
        self._maps: set[ast.AST] = set()  # the generator expressions that were a `map`
        self._spell_out_generators(Surroundings(module, member))

    # Preparation

    def _spell_out_generators(self, around: Surroundings) -> None:
        """Turns each lazy argument of a builtin, such as a `map`, into a generator expression."""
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
                and not self._may_stop(own)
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
        self._maps.add(node)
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
        if self._is_lost(first.iter):
            self.variables.append(name := self.names.fresh("source"))
            first.iter = ast.NamedExpr(store(name), first.iter)
        become(lazy, iterator_of(first.iter))
        first.iter = changed(use)  # type: ignore[assignment]
        become(use, moved)

    def _is_lost(self, source: ast.expr) -> bool:
        """Whether a loop would drop a new iterable that, from 3.15, a comprehension keeps."""
        if HOLDS_ITERATOR or not isinstance(source, ast.Call):
            return False
        is_method = isinstance(source.func, ast.Attribute) and source.func.attr in BUILTIN_METHODS
        return not is_method and not (self.origin(source.func) or "").startswith("builtins.")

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

    def _may_stop(self, node: Comprehension) -> bool:
        """Whether its loop must catch StopIteration."""
        is_lazy = node in self._maps or isinstance(node, ast.GeneratorExp)
        return is_lazy and not cannot_stop(self.module, self.scope)

    def resumable(self, items: ast.expr) -> ast.expr:
        """An iterator for a `for`, which will call its `__iter__`. A careless one rewinds then."""
        is_careful = "__next__" in words_in(self.module)
        return expression("_ur_islice(XS, None)" if is_careful else "iter(XS)", XS=items)

    # Fewer temporaries

    def settled(self, value: ast.expr, hint: str = "value") -> ast.expr:
        if self._is_fixed(value):
            return value
        word = last_word(value).strip("_") if hint == "value" else ""
        return self.named(value, word if is_usable(word) else hint)

    def _is_fixed(self, value: ast.expr) -> bool:
        """Whether a recursive call cannot change this value, unless it patches a module."""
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


def is_usable(word: str) -> bool:
    """Whether a new variable could have this name, and hide nothing that generated code needs."""
    return word.isidentifier() and not iskeyword(word) and word not in _RESERVED


def iterator_of(first_iterable: ast.expr) -> ast.expr:
    return expression("iter(XS)", XS=in_its_order(first_iterable, FIRST_CLAUSE_IS_HEADER))
