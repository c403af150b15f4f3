"""Which variables a piece of syntax reads and writes, seen from the function that holds it."""

import ast
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from unrecurse.analysis.syntax import (
    COMPREHENSIONS,
    SCOPES,
    Comprehension,
    Function,
    children,
    descendants,
    header_and_interior,
    names_bound_by,
    own_nodes,
    parameters,
)
from unrecurse.ir.syntax import Node, changed, copy

# Those that CPython compiles as functions of their own.
FRAMED_COMPREHENSIONS = COMPREHENSIONS if sys.version_info < (3, 12) else (ast.GeneratorExp,)
_OPENERS = frozenset((*SCOPES, *COMPREHENSIONS))
# These assign only by way of a target, or of an `ast.NamedExpr`, which is not one of them.
_STRAIGHT = {ast.Assign, ast.Expr, ast.Raise, ast.Attribute, ast.Subscript, ast.Call, ast.keyword}
_STRAIGHT |= {ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Tuple, ast.List}
_NONE: frozenset[str] = frozenset()


class Usage(NamedTuple):
    reads: frozenset[str]
    writes: frozenset[str]  # certainly bound afterwards
    touches: frozenset[str]  # perhaps bound or deleted
    deletes: frozenset[str]


def own_names(node: ast.AST) -> frozenset[str]:
    """The variables of an inner scope. A class counts as having none, as its methods skip them."""
    if isinstance(node, Comprehension):
        targets = [part for clause in node.generators for part in descendants(clause.target)]
        return frozenset(
            part.id for part in targets if type(part) is ast.Name and type(part.ctx) is ast.Store
        )
    if not isinstance(node, Function):
        return _NONE
    own = {parameter.arg for parameter in parameters(node.args)}
    shared: set[str] = set()
    for part in own_nodes(header_and_interior(node)[1]):
        if isinstance(part, ast.Nonlocal):
            shared.update(part.names)
        elif isinstance(part, ast.Global):
            own.update(part.names)
        elif isinstance(part, ast.Name) and type(part.ctx) is not ast.Load:
            own.add(part.id)
        else:
            own.update(names_bound_by(part))
    return frozenset(own - shared)


def mentions(roots: Iterable[ast.AST]) -> Iterator[tuple[ast.Name, ast.AST | None]]:
    """Each name that no inner scope hides, with the outermost inner scope that holds it."""
    pending: list[tuple[ast.AST, frozenset[str], ast.AST | None]]
    pending = [(root, _NONE, None) for root in roots]
    while pending:
        node, hidden, holder = pending.pop()
        if type(node) is ast.Name:
            if node.id not in hidden:
                yield node, holder
        elif type(node) in _OPENERS:
            header, interior = header_and_interior(node)
            pending += [(child, hidden, holder) for child in header]
            hidden |= own_names(node)
            pending += [(child, hidden, holder or node) for child in interior]
        else:
            for child in children(node):
                pending.append((child, hidden, holder))


def usage(*roots: ast.AST) -> Usage:
    """Most syntax holds no inner scope and no conditional assignment, and takes a quick path."""
    reads, writes = set(), set()
    pending: list[Any] = [*roots]
    for node in pending:
        kind = type(node)
        if kind is ast.Name and type(node.ctx) is ast.Load:
            reads.add(node.id)
        elif kind is ast.Name and type(node.ctx) is ast.Store:
            writes.add(node.id)
        elif kind in _STRAIGHT:
            pending += children(node)
        elif kind is not ast.Constant:
            return _any_usage(roots)
    stored = frozenset(writes)
    return Usage(frozenset(reads), stored, stored, _NONE)


def _any_usage(roots: Sequence[ast.AST]) -> Usage:
    reads, touches, deletes, writes = (set[str]() for _ in range(4))
    for name, holder in mentions(roots):
        if type(name.ctx) is ast.Load:
            reads.add(name.id)
        elif type(name.ctx) is ast.Del:
            deletes.add(name.id)
        elif not isinstance(holder, ast.ClassDef):
            touches.add(name.id)
    for root in roots:
        if isinstance(root, ast.AugAssign) and isinstance(root.target, ast.Name):
            reads.add(root.target.id)
        writes.update(_certainly_bound(root))
    return Usage(
        frozenset(reads | deletes),
        frozenset(writes),
        frozenset(touches | writes | deletes),
        frozenset(deletes),
    )


def _certainly_bound(root: ast.AST) -> Iterator[str]:
    pending = [root]
    while pending:
        node = pending.pop()
        kind = type(node)
        if isinstance(node, ast.Name):
            if type(node.ctx) is ast.Store:
                yield node.id
        elif kind in _OPENERS or kind is ast.alias:
            yield from names_bound_by(node)
        elif isinstance(node, ast.BoolOp):
            pending.append(node.values[0])
        elif isinstance(node, ast.IfExp):
            pending.append(node.test)
        elif isinstance(node, ast.Compare):
            pending += (node.left, node.comparators[0])
        elif kind not in (ast.Assert, ast.Match) and not (
            isinstance(node, ast.AnnAssign) and node.value is None
        ):
            pending += children(node)


def acts_on_the_function(node: ast.AST) -> bool:
    """Whether evaluating this assigns a variable or suspends."""
    kinds = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)
    return any(isinstance(part, kinds) for part in own_nodes([node]))


def _would_capture(holder: ast.AST, incoming: ast.expr | str) -> set[str]:
    names = {incoming} if isinstance(incoming, str) else usage(incoming).reads
    return {
        n
        for inner in descendants(holder)
        if type(inner) in _OPENERS
        for n in own_names(inner) & names
    }


def _with_other_names(root: Node, holder: ast.AST, clashes: set[str]) -> Node:
    """Rename the variables of an inner scope that would hide what is about to be put there."""
    outer = {name for name, _ in mentions([holder])}
    taken = {getattr(node, "id", None) or getattr(node, "arg", None) for node in descendants(root)}
    suffix = "_"
    while any(name + suffix in taken for name in clashes):
        suffix += "_"
    renamed: dict[ast.AST, ast.AST] = {}
    for node in descendants(holder):
        field = "arg" if isinstance(node, ast.arg) else "id"
        if node not in outer and getattr(node, field, None) in clashes:
            renamed[node] = changed(node, **{field: getattr(node, field) + suffix})
    return copy(root, renamed)


def substitute(root: Node, values: Mapping[str, ast.expr | str]) -> Node:
    """Put expressions or other names in place of variables. Gives `root` if nothing changes."""
    replacements: dict[ast.AST, ast.AST] = {}
    found = [(name, holder) for name, holder in mentions([root]) if name.id in values]
    for name, holder in found:
        incoming = values[name.id]
        if holder and (clashes := _would_capture(holder, incoming)):
            return substitute(_with_other_names(root, holder, clashes), values)
    for name, _ in found:
        value = values.get(name.id)
        if isinstance(value, ast.Name):
            value = value.id
        if value is not None:
            replacements[name] = changed(name, id=value) if isinstance(value, str) else value
    return copy(root, replacements) if replacements else root
