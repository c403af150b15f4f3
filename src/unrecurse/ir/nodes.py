"""The IR: a tree of statements whose expressions are Python syntax without recursive calls.

Nodes are never changed once built, so passes share them, and each carries a summary of its
subtree. The only jump is `Exit`, which goes to the end of a `Catch` around it:

    while c: body    =>    (catch done (loop (if c () (exit done)) (catch next body)))

Once a cycle has become a machine, an `Exit` may also name one of the machine's blocks.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

from unrecurse.analysis.syntax import descendants
from unrecurse.ir.syntax import expression, placed, store
from unrecurse.ir.variables import Usage, substitute, usage
from unrecurse.runtime.segments import any_depth

_KEEP_SYNTAX = frozenset(("then", "orelse", "body", "handlers", "final", "releases", "saves"))


class Stmt:
    """Statements are equal only to themselves, so that an analysis can key its answers on them."""

    BLOCKS: ClassVar[tuple[str, ...]] = ()  # the fields that hold statements
    SYNTAX: ClassVar[tuple[str, ...]] = ()  # the fields that hold Python syntax

    at: ast.AST | None = None  # the user's text that this stands for
    calls = False  # holds a recursive call
    returns = False  # holds a return
    exits: frozenset[str] = frozenset()  # labels outside that it may jump to
    falls = True  # control may reach the next statement
    depth = 0  # how many of Python's nested blocks it may need

    def __post_init__(self) -> None:
        if self.BLOCKS:
            calls = returns = False
            exits, depth = Stmt.exits, 0
            for name in self.BLOCKS:
                for child in getattr(self, name):
                    calls |= child.calls
                    returns |= child.returns
                    depth = max(depth, child.depth)
                    if child.exits:
                        exits |= child.exits
            self.calls, self.returns, self.exits = calls, returns, exits
            self.depth = depth + (not isinstance(self, If))
        self.summarise()

    def summarise(self) -> None:
        """Adjust `calls`, `returns`, `exits` and `falls` for this kind of node."""

    def blocks(self) -> list[Block]:
        return [getattr(self, name) for name in self.BLOCKS]

    def syntax(self) -> list[ast.AST]:
        """The syntax held by this node itself, in the order of evaluation."""
        return [getattr(self, name) for name in self.SYNTAX]

    def but(self, **fields: Any) -> Self:
        """Like `dataclasses.replace`, but keeps the cached facts that still hold."""
        clone = object.__new__(type(self))
        state = clone.__dict__ = self.__dict__ | fields
        state.pop("touched", None)
        if not _KEEP_SYNTAX.issuperset(fields):
            state.pop("usage", None)
            state.pop("parts", None)
        clone.__post_init__()
        return clone

    def unless_same(self, fields: dict[str, Any]) -> Self:
        """Like `but`, but gives this very node, with its cached facts, if no field would change."""
        state = self.__dict__
        for name, value in fields.items():
            if value != state[name]:
                return self.but(**fields)
        return self

    def with_blocks(self, change: Callable[[Block], Block]) -> Self:
        if not self.BLOCKS:
            return self
        return self.unless_same({name: change(getattr(self, name)) for name in self.BLOCKS})

    def with_all_blocks(self, change: Callable[[Block], Block]) -> Self:
        """Like `with_blocks`, but `change` also gets the list of a Try's Handler nodes."""
        return Stmt.with_blocks(self, change)

    def with_syntax(self, change: Callable[[Any], Any]) -> Self:
        return self.unless_same({name: change(getattr(self, name)) for name in self.SYNTAX})

    def substituted(self, values: Mapping[str, ast.expr | str]) -> Self:
        """This node, but not its blocks, with other names or expressions for some variables."""
        used = self.usage
        if used.reads.isdisjoint(values) and used.touches.isdisjoint(values):
            return self
        return self.with_syntax(lambda node: substitute(node, values))

    @functools.cached_property
    def usage(self) -> Usage:
        """The variables that this node itself uses, apart from its blocks."""
        return usage(*self.syntax())

    @functools.cached_property
    def parts(self) -> list[ast.AST]:
        """Every node of its own syntax."""
        return [node for root in self.syntax() for node in descendants(root)]

    @functools.cached_property
    def touched(self) -> frozenset[str]:
        """The variables that it, or anything in its blocks, may assign or delete."""
        return self.usage.touches.union(*map(touched, self.blocks()))


Block = list[Stmt]


def falls(block: Block) -> bool:
    return False not in [stmt.falls for stmt in block]


def exits(block: Block) -> frozenset[str]:
    return frozenset().union(*[stmt.exits for stmt in block])


def depth(block: Block) -> int:
    return max([stmt.depth for stmt in block], default=0)


def size(block: Block) -> int:
    """A rough measure for deciding what to copy. A statement counts about three."""
    return sum(1 + len(stmt.usage.reads) for stmt in at_work(block))


def at_work(block: Block) -> Iterator[Stmt]:
    """Every statement, less those that only release values."""
    pending = list(block)
    for stmt in pending:
        if isinstance(stmt, Tidying):
            pending += stmt.body
        elif not isinstance(stmt, Release):
            yield stmt
            pending += (inner for name in stmt.BLOCKS for inner in getattr(stmt, name))


def has_call(block: Block) -> bool:
    return any(stmt.calls for stmt in block)


@any_depth
def touched(block: Block) -> frozenset[str]:
    """The variables that anything in the block may assign or delete."""
    return frozenset().union(*[stmt.touched for stmt in block])


def caught(statements: Iterable[Stmt]) -> frozenset[str]:
    """The variables of `except ... as`, which the interpreter unbinds by itself."""
    handlers = (stmt for stmt in statements if isinstance(stmt, Handler))
    return frozenset().union(*[handler.usage.writes for handler in handlers])


@any_depth
def nesting(block: Block, kinds: tuple[type[Stmt], ...]) -> int:
    """How deep statements of these kinds stand inside one another."""
    depths = (isinstance(s, kinds) + nesting(inner, kinds) for s in block for inner in s.blocks())
    return max(depths, default=0)


def walk(block: Sequence[Stmt]) -> Iterator[Stmt]:
    """Every statement in source order, parents first."""
    pending = list(block)[::-1]
    while pending:
        stmt = pending.pop()
        yield stmt
        if stmt.BLOCKS:
            for name in stmt.BLOCKS[::-1]:
                pending += getattr(stmt, name)[::-1]


@dataclass(eq=False)
class Do(Stmt):
    """A Python statement that holds neither a recursive call nor a jump."""

    SYNTAX = ("node",)

    node: ast.stmt

    def summarise(self) -> None:
        self.falls = not isinstance(self.node, ast.Raise)
        self.at = self.node


@dataclass(eq=False)
class Let(Stmt):
    """Assign to one variable. A `lookup` only fetches a callee, and goes if its guard does."""

    SYNTAX = ("target", "value")

    target: ast.Name
    value: ast.expr
    at: ast.AST | None = None
    lookup: bool = False


def let(name: str, value: ast.expr, at: ast.AST | None = None, lookup: bool = False) -> Let:
    return Let(placed(store(name), at), value, at, lookup)


def _renamed(names: tuple[str, ...], values: Mapping[str, ast.expr | str]) -> tuple[str, ...]:
    """The new names to release. A variable that an expression has replaced is left out."""
    renamed = (values.get(name, name) for name in names)
    return tuple(name for name in renamed if isinstance(name, str))


@dataclass(eq=False)
class Release(Stmt):
    """Clear these variables in this order, so that their values can be freed."""

    names: tuple[str, ...]

    def substituted(self, values: Mapping[str, ast.expr | str]) -> Self:
        return self.but(names=_renamed(self.names, values))

    @functools.cached_property
    def usage(self) -> Usage:
        names = frozenset(self.names)
        return Usage(frozenset(), names, names, frozenset())


@dataclass(eq=False)
class Call(Stmt):
    """Call a procedure of the cycle, with one argument for each of its parameters.

    A `tail` call has no target: its result is the caller's. `saves` is what the caller needs
    afterwards, and `releases` what dies once the arguments are passed. `in_generator` means that
    the call stood in a generator expression: see `passes.machine.stop_iteration`.
    """

    target: ast.Name | None
    callee: str
    args: list[ast.expr]
    at: ast.AST | None = None
    tail: bool = False
    saves: tuple[str, ...] = ()
    releases: tuple[str, ...] = ()
    in_generator: bool = False

    def summarise(self) -> None:
        self.calls = True
        self.falls = not self.tail

    def syntax(self) -> list[ast.AST]:
        return [*self.args, self.target] if self.target else [*self.args]

    def with_syntax(self, change: Callable[[Any], Any]) -> Self:
        target = self.target and change(self.target)
        return self.unless_same({"target": target, "args": [*map(change, self.args)]})

    def substituted(self, values: Mapping[str, ast.expr | str]) -> Self:
        return super().substituted(values).but(releases=_renamed(self.releases, values))


@dataclass(eq=False)
class Return(Stmt):
    """Evaluate the result, clear the variables in `releases`, and leave the procedure."""

    SYNTAX = ("value",)

    value: ast.expr
    at: ast.AST | None = None
    releases: tuple[str, ...] = ()

    def summarise(self) -> None:
        self.returns = True
        self.falls = False

    def substituted(self, values: Mapping[str, ast.expr | str]) -> Self:
        return super().substituted(values).but(releases=_renamed(self.releases, values))


@dataclass(eq=False)
class If(Stmt):
    """A branch. A guard's `assumes` is a condition that could be tested once, on entry."""

    BLOCKS = ("then", "orelse")
    SYNTAX = ("test",)

    test: ast.expr
    then: Block
    orelse: Block = field(default_factory=list)
    at: ast.AST | None = None
    assumes: ast.expr | None = None

    def summarise(self) -> None:
        self.falls = falls(self.then) or falls(self.orelse)


@dataclass(eq=False)
class Loop(Stmt):
    """Repeat the body until something jumps out."""

    BLOCKS = ("body",)

    body: Block
    at: ast.AST | None = None

    def summarise(self) -> None:
        self.falls = False


@dataclass(eq=False)
class For(Stmt):
    """Run the body for each item. A `resumable` loop's iterable is a variable with an iterator."""

    BLOCKS = ("body",)
    SYNTAX = ("iterable", "target")

    target: ast.expr
    iterable: ast.expr
    body: Block
    at: ast.AST | None = None
    is_async: bool = False
    resumable: bool = False


@dataclass(eq=False)
class Catch(Stmt):
    BLOCKS = ("body",)

    label: str
    body: Block

    def summarise(self) -> None:
        self.falls = self.label in self.exits or falls(self.body)
        self.exits -= {self.label}


@dataclass(eq=False)
class Exit(Stmt):
    label: str
    at: ast.AST | None = None

    def summarise(self) -> None:
        self.exits = frozenset((self.label,))
        self.falls = False


@dataclass(eq=False)
class Handler(Stmt):
    """One `except` clause. It stands only in a Try's `handlers`."""

    BLOCKS = ("body",)

    catches: ast.expr | None
    target: ast.Name | None
    body: Block
    at: ast.AST | None = None

    def summarise(self) -> None:
        self.falls = falls(self.body)

    def syntax(self) -> list[ast.AST]:
        return [node for node in (self.catches, self.target) if node]

    def with_syntax(self, change: Callable[[Any], Any]) -> Self:
        return self.but(
            catches=self.catches and change(self.catches),
            target=self.target and change(self.target),
        )


@dataclass(eq=False)
class Try(Stmt):
    BLOCKS = ("body", "handlers", "orelse", "final")

    body: Block
    handlers: Block
    orelse: Block = field(default_factory=list)
    final: Block = field(default_factory=list)
    at: ast.AST | None = None
    star: bool = False

    def summarise(self) -> None:
        completes = falls(self.body) and falls(self.orelse)
        self.falls = falls(self.final) and (completes or any(h.falls for h in self.handlers))

    def with_blocks(self, change: Callable[[Block], Block]) -> Self:
        return self.unless_same(
            {
                "body": change(self.body),
                "handlers": [handler.with_blocks(change) for handler in self.handlers],
                "orelse": change(self.orelse),
                "final": change(self.final),
            }
        )


class Tidying(Try):
    """Only releases some variables as an exception passes. That costs nothing until one does."""

    @classmethod
    def of(cls, body: Block, names: Iterable[str]) -> Self:
        ending: Block = [Release(tuple(names)), Do(ast.Raise())]
        return cls(body, [Handler(expression("BaseException"), None, ending)])


@dataclass(eq=False)
class With(Stmt):
    BLOCKS = ("body",)
    SYNTAX = ("item",)

    item: ast.withitem
    body: Block
    at: ast.AST | None = None
    is_async: bool = False


@dataclass(eq=False)
class Tick(Stmt):
    """Marks where a machine goes one level deeper, for the pass that limits the depth."""

    at: ast.AST | None = None
    pushes: Literal["nothing", "one"] = "one"


@dataclass(frozen=True)
class Remark:
    """What a pass decided about one recursive call, and why."""

    at: ast.AST
    kind: str  # tail, accumulated, stacked, guarded or segments
    reason: str
