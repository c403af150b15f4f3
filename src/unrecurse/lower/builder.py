"""The state that all parts of lowering share: the block being written and its temporaries."""

import abc
import ast
import contextlib
from collections.abc import Iterator

from unrecurse.analysis.calls import Site
from unrecurse.analysis.scopes import Scope
from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Names
from unrecurse.ir.syntax import changed, load, placed, statement
from unrecurse.lower.plan import Plan


class Builder(abc.ABC):
    """Lowers one function, whose syntax is a private copy that it may change.

    `spine` holds the recursive calls and every node that contains one. Only those are taken apart.
    Where `inline` is set, recursive calls stay in their expressions, for the driver, and only
    comprehensions are taken apart.
    """

    def __init__(self, plan: Plan, scope: Scope, names: Names, inline: bool):
        self.plan = plan
        self.scope = scope
        self.names = names
        self.inline = inline
        self.block: ir.Block = []
        self.spine: set[ast.AST] = set()
        self.sites: dict[ast.AST, Site] = {}
        self.variables: list[str] = []
        self.stable: set[str] = set()  # variables that no expression can assign
        self.enclosed: set[ast.Name] = set()  # reads that were inside a comprehension's own frame
        # For each comprehension, the scopes in it that may outlive it and use its variables.
        self.closures: dict[ast.AST, list[ast.expr]] = {}
        # `sum(walk(x))` is lowered as `sum(item for item in walk(x))`. This maps each to its call.
        self.drained: dict[ast.AST, ast.expr] = {}
        # What each comprehension's own frame or `enumerate` would hold, in the order of release.
        self.frames: dict[ast.AST, list[str]] = {}
        self.after_exits: dict[str, ir.Block] = {}  # the releases to put after each label's `Catch`
        self.ended: set[str] = set()  # temporaries that a `finally` releases
        self.remarks: list[ir.Remark] = []

    @abc.abstractmethod
    def value(self, node: ast.expr) -> ast.expr:
        """Emit the statements that the expression needs, and give what remains to evaluate."""

    @abc.abstractmethod
    def operands(self, node: ast.AST, callee: ast.expr | None = None) -> None:
        """Lower the operands of a node in place, keeping their order.

        A call's `callee` may be given instead, if it has been evaluated already.
        """

    @abc.abstractmethod
    def unless(self, test: ast.expr, label: str) -> None:
        """Exit to `label` unless the test is true."""

    def emit(self, *statements: ir.Stmt) -> None:
        self.block += statements

    def do(self, template: str, at: ast.AST | None, **holes: ast.expr | str | int) -> None:
        self.emit(ir.Do(placed(statement(template, **holes), at)))

    @contextlib.contextmanager
    def nested(self) -> Iterator[ir.Block]:
        """Collect what is written meanwhile in a block of its own."""
        outer, self.block = self.block, []
        yield self.block
        self.block = outer

    @contextlib.contextmanager
    def catch(self, hint: str) -> Iterator[str]:
        label = self.names.label(hint)
        with self.nested() as body:
            yield label
        self.emit(ir.Catch(label, body), *self.after_exits.pop(label, ()))

    def named(self, value: ast.expr, hint: str = "value", lookup: bool = False) -> ast.Name:
        """Evaluate now, into a new temporary."""
        name = self.names.temporary(hint)
        self.emit(ir.let(name, value, value, lookup))
        return placed(load(name), value)

    def settled(self, value: ast.expr, hint: str = "value") -> ast.expr:
        """Evaluate now, and give a constant or a temporary that may be read at any time."""
        name = value.id if isinstance(value, ast.Name) else ""
        if isinstance(value, ast.Constant) or name in self.names.temporaries:
            return value
        is_builtin = self.origin(value) == f"builtins.{name}"
        if is_builtin and not self.plan.is_exact and not self.is_local(name):
            return value
        copy = self.named(value, hint)
        if is_builtin:
            self.names.copies[copy.id] = name
        return copy

    def evaluated(self, node: ast.expr, hint: str = "value") -> ast.expr:
        return self.settled(self.value(node), hint)

    def is_local(self, name: str) -> bool:
        return name in self.names.temporaries or name in self.variables

    def origin(self, node: ast.AST) -> str | None:
        return self.plan.module.origin(node, self.scope)


def as_load(target: ast.expr) -> ast.expr:
    return changed(target, ctx=ast.Load())
