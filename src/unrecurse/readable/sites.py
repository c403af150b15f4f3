"""How each recursive call of one function is written for a driver, or why it cannot be."""

import ast
import enum
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

from unrecurse.analysis.assignments import decorator_names, last_word
from unrecurse.analysis.calls import Site
from unrecurse.analysis.scopes import Module, Scope, inwards, position
from unrecurse.analysis.syntax import (
    COMPREHENSIONS,
    Comprehension,
    Function,
    children,
    descendants,
    path_of,
    unpacks_items,
)
from unrecurse.legality.placement import Placement, ancestry, consumer_of
from unrecurse.readable.evidence import is_list

# The builtins that `unrolling` writes as loops.
_CONSUMERS = frozenset(
    ("list", "tuple", "set", "frozenset", "dict", "sorted", "join", "extend")
) | {"sum", "min", "max", "any", "all", "next"}
_SPECIAL = {name: f"__{name}__" for name in ("repr", "str", "len", "hash")}
_HOSTS = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Return, ast.Raise, ast.Assert)


class How(enum.Enum):
    """What makes a recursive call."""

    CALL = enum.auto()
    MAP = enum.auto()
    DISPATCH = enum.auto()  # `singledispatch`
    PROPERTY = enum.auto()
    BUILTIN = enum.auto()  # `repr(x)`
    FIELD = enum.auto()  # `f"{x}"`
    EQUAL = enum.auto()


@dataclass
class Work:
    """What to hand to a driver in one function."""

    module: Module
    member: Scope
    calls: list[tuple[Site, How]] = field(default_factory=list)
    iterated: list[ast.expr] = field(default_factory=list)  # generators that it consumes
    makers: list[Site] = field(default_factory=list)  # the calls that make those
    reyields: list[ast.For] = field(default_factory=list)  # loops that can be `yield from`


def how_of(module: Module, site: Site) -> How | None:
    """None where the interpreter or a library makes the call out of our reach."""
    if site.kind != "implicit":
        return {"call": How.CALL, "map": How.MAP, "singledispatch": How.DISPATCH}.get(site.kind)
    functions = [target.function for target in site.targets]
    if any(function.is_generator or function.is_async for function in functions):
        return None
    names = {function.name for function in functions}
    match site.node:
        case ast.Attribute(owner, _, ast.Load()) if not _is_super(owner):
            is_cached = any("cached_property" in decorator_names(each) for each in functions)
            return None if is_cached or "__getattr__" in names else How.PROPERTY
        case ast.Call(ast.Name(name), [value], []) if name in _SPECIAL and _is_one(value):
            is_builtin = module.origin(site.node.func, site.caller) == f"builtins.{name}"
            return How.BUILTIN if is_builtin else None
        case ast.FormattedValue(value, conversion, spec) if _is_one(value):
            return (
                How.FIELD if conversion in map(ord, "rs") or (conversion < 0 and not spec) else None
            )
        case ast.Compare(left, [ast.Eq()]) if _is_one(left):
            return How.EQUAL
    return None


def iterated_by(site: Site) -> ast.expr | None:
    """The object whose `__iter__`, a generator, this `for` or `yield from` calls."""
    match site.node:
        case ast.For(_, items) | ast.YieldFrom(items) if not makes_value(site):
            return items
    return None


def _is_super(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and last_word(node.func) == "super"


def _is_one(operand: ast.expr) -> bool:
    """False for a container, whose `repr` or `==` reaches its items through C."""
    return not isinstance(operand, (ast.Starred, ast.Tuple, ast.List, ast.Dict, *COMPREHENSIONS))


def _reyielded(node: ast.AST) -> str | None:
    match node:
        case ast.For(ast.Name(item), _, [ast.Expr(ast.Yield(ast.Name(again)))], []):
            return item if item == again else None
    return None


def is_in_handler(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> bool:
    return any(
        isinstance(parent, ast.ExceptHandler) or child in getattr(parent, "finalbody", ())
        for child, parent in ancestry(node, parents)
    )


def makes_generator(site: Site) -> bool:
    return any(target.function.is_generator for target in site.targets)


def makes_value(site: Site) -> bool:
    return not all(target.function.is_generator for target in site.targets)


class Surroundings(Placement):
    """Where the recursive calls of one function stand, and what consumes their generators."""

    def consumer(self, lazy: ast.AST) -> str | None:
        """The builtin that takes this iterable, `*` for unpacking, or None."""
        parent = self.parents[lazy]
        if isinstance(parent, ast.Starred):
            later = getattr(self.parents[parent], "keywords", ())
            is_safe = not any(isinstance(n, ast.Call) for k in later for n in descendants(k))
            return "*" if is_safe else None
        found = consumer_of(self.module, self.function, parent)
        name = found[0].partition(".")[2] if found and found[1] is lazy else None
        receiver = getattr(getattr(parent, "func", None), "value", None)
        if name == "extend":
            return name if receiver and is_list(self.function, receiver) else None
        is_own = receiver and not isinstance(receiver, ast.Constant) and self._defines_method(name)
        return name if name in _CONSUMERS and not is_own else None

    def _defines_method(self, name: str | None) -> bool:
        """Somebody's own `join` may keep its generator for later."""
        return any(f.name == name and f.defining_class for f in self.module.functions)

    def _is_consumed(self, lazy: ast.AST) -> bool:
        return self.consumer(self.sole_use(lazy) or lazy) is not None

    def sole_use(self, lazy: ast.AST) -> ast.Name | None:
        """Where a generator expression is consumed that was first stored in a variable."""
        match self.parents[lazy]:
            case ast.Assign([ast.Name(name)], ast.GeneratorExp()) as stored:
                uses = self._uses(name)
                if len(uses) == 1 == len(self.function.bindings.get(name, ())):
                    repeats = self._loops_around(uses[0]) - self._loops_around(stored)
                    is_later = uses[0].lineno > stored.lineno
                    is_shared = any(name in s.used for s in inwards(self.function)[1:])
                    return uses[0] if is_later and not repeats and not is_shared else None
        return None

    def is_collected_next(self, lazy: ast.AST, use: ast.Name) -> bool:
        """Whether the next statement exhausts a stored generator before it has any other effect."""
        stored, around = self.parents[lazy], [use, *(p for _, p in ancestry(use, self.parents))]
        following = next(node for node in around if isinstance(node, ast.stmt))
        siblings = children(self.parents[stored])
        around = around[: around.index(following) + 1]
        earlier = (
            n for n in descendants(following) if n not in around and position(n) < position(use)
        )
        return (
            self.consumer(use) in ("join", "list", "tuple", "frozenset")
            and siblings[siblings.index(stored) + 1 :][:1] == [following]
            and isinstance(following, ast.Return | ast.Assign | ast.Expr)
            and not any(
                isinstance(n, ast.IfExp | ast.BoolOp | ast.Compare | Comprehension) for n in around
            )
            and all(isinstance(n, ast.Constant | ast.Name | ast.Attribute) for n in earlier)
        )

    def _uses(self, variable: str) -> list[ast.Name]:
        return [name for name in self._loads if name.id == variable]

    @functools.cached_property
    def _loads(self) -> list[ast.Name]:
        names = (node for node in self.parents if isinstance(node, ast.Name))
        return [name for name in names if isinstance(name.ctx, ast.Load)]

    def _loops_around(self, node: ast.AST) -> set[ast.AST]:
        return {p for _, p in ancestry(node, self.parents) if isinstance(p, ast.For | ast.While)}

    def iterables(self, call: ast.AST) -> Iterator[ast.expr]:
        """The expressions, consumed here, whose value may be that of this call."""
        node = self._carrier(call)
        match self.parents[node]:
            case ast.Assign([ast.Name(name)]) if name in self.function.bindings:
                uses = (use for use in self._uses(name) if not self._is_in_closure(use))
                carriers = list(map(self._carrier, uses))
            case _:
                carriers = [node]
        for carrier in carriers:
            if isinstance(carrier, ast.expr) and self._is_iterated(carrier):
                yield carrier

    def _carrier(self, node: ast.AST) -> ast.AST:
        while isinstance(parent := self.parents[node], ast.BoolOp) or (
            isinstance(parent, ast.IfExp) and node is not parent.test
        ):
            node = parent
        return node

    def _is_in_closure(self, node: ast.AST) -> bool:
        return any(isinstance(p, Function | ast.ClassDef) for _, p in ancestry(node, self.parents))

    def _is_iterated(self, node: ast.AST) -> bool:
        parent = self.parents[node]
        if isinstance(parent, ast.For | ast.comprehension):
            return parent.iter is node
        return isinstance(parent, ast.YieldFrom) or self.consumer(node) not in (None, "dict")

    def reyield_of(self, iterable: ast.AST) -> ast.For | None:
        """The loop `for item in iterable: yield item`, if nothing else reads its variable."""
        loop = self.parents[iterable]
        if not isinstance(loop, ast.For) or not (item := _reyielded(loop)):
            return None
        passed_on = [node for node in self.parents if _reyielded(node) == item]
        is_private = item in self.function.bindings and len(self._uses(item)) == len(passed_on)
        return loop if is_private else None

    def is_returned(self, call: ast.AST) -> bool:
        return isinstance(self.parents[self._carrier(call)], ast.Return)

    def may_catch_stop(self, node: ast.AST) -> bool:
        """Whether a clause around it could tell a StopIteration from a RuntimeError."""
        words: set[str] = set()
        for _, guard in ancestry(node, self.parents):
            for item in guard.items if isinstance(guard, ast.With) else ():
                words.update(map(last_word, descendants(item)))
            for handler in getattr(guard, "handlers", ()):
                caught = set(map(last_word, descendants(handler.type))) if handler.type else set()
                if handler.name and not caught.isdisjoint(("Exception", "BaseException")):
                    return True
                words |= caught
        return not words.isdisjoint(("StopIteration", "RuntimeError"))

    def why_no_yield(self, node: ast.AST, is_iterated: bool = False) -> str | None:
        """Why no `yield` can run here, even after comprehensions have become loops."""
        parent = self.parents[node]
        needs_statements = is_iterated and not isinstance(parent, ast.YieldFrom | ast.For)
        if is_iterated and isinstance(parent, ast.comprehension):
            owner = self.parents[parent]
            assert isinstance(owner, Comprehension)
            if reason := self._inside(owner):
                return reason
        for child, parent in ancestry(node, self.parents):
            if reason := self._blocked(child, parent):
                return reason
            if isinstance(parent, ast.arguments) or type(parent).__name__ == "Interpolation":
                return "it is in a default value or a template string"
            if isinstance(parent, ast.comprehension) and child is parent.iter:
                owner = self.parents[parent]
                needs_statements |= parent is not getattr(owner, "generators", [None])[0]
            elif isinstance(parent, ast.comprehension | Comprehension):
                needs_statements |= not isinstance(child, ast.comprehension)
        return self._why_no_loop(node) if needs_statements else None

    def why_no_map(self, site: Site) -> str | None:
        match site.node:
            case ast.Call(_, [function, items], []) if path_of(function) and not (
                isinstance(items, ast.Starred)
            ):
                if self.consumer(site.node):
                    return self.why_no_yield(site.node, is_iterated=True)
        return "this `map` is consumed by other code"

    def _why_no_loop(self, node: ast.AST) -> str | None:
        """Why the comprehension around this node cannot become a loop before its statement."""
        if self.function.kind == "lambda":
            return "its comprehension needs a loop, which a lambda cannot hold"
        for child, parent in ancestry(node, self.parents):
            if isinstance(parent, Comprehension):
                if self.closures_in(parent):
                    return "a closure captures a variable of its comprehension"
                if unpacks_items(parent) or any(clause.is_async for clause in parent.generators):
                    return "its comprehension is asynchronous, or unpacks"
                if use := self.sole_use(parent):
                    return self._why_no_loop(use)
            elif isinstance(parent, ast.stmt | ast.match_case):
                if isinstance(parent, (*_HOSTS, ast.If, ast.For, ast.Match)) or (
                    isinstance(parent, ast.While) and not parent.orelse
                ):
                    return None
                is_first = isinstance(parent, ast.With) and child is parent.items[0]
                return (
                    None
                    if is_first
                    else "its comprehension needs a loop, which cannot come before this clause"
                )
        return None
