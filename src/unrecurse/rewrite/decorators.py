"""Finds the uses of `@unrecurse`, reads their options, and takes them out with their import."""

import ast
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from unrecurse.analysis.decorators import DECORATOR
from unrecurse.analysis.scopes import Module, Scope
from unrecurse.analysis.syntax import names_bound_by
from unrecurse.rewrite.document import Document, Edit
from unrecurse.rewrite.removal import drop_statement, imports_of, without_unused
from unrecurse.rewrite.splice import drop_decorator

PACKAGE = "unrecurse"


_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
}


class Use(NamedTuple):
    """`@unrecurse` on a definition, or `unrecurse(function)`."""

    node: ast.expr
    target: Scope | None
    options: dict[str, Any]
    unreadable: list[ast.keyword]
    removal: list[Edit]
    idle: ast.stmt | None = None  # the statement that `removal` turns into `pass`


def find_uses(document: Document) -> list[Use]:
    if PACKAGE not in document.text:
        return []
    return [use for scope in document.module.scopes for use in _uses_in(document, scope)]


def _uses_in(document: Document, scope: Scope) -> Iterator[Use]:
    module = document.module
    statements = {node.value: node for node in scope.nodes if isinstance(node, ast.Assign)}
    for node in scope.nodes:
        for decorator in getattr(node, "decorator_list", ()):
            if (keywords := _keywords_if_ours(module, decorator, scope)) is not None:
                options = _read_options(keywords, scope)
                removal = [drop_decorator(document, decorator)]
                yield Use(decorator, module.scope_of[node], *options, removal)
        if (
            isinstance(node, ast.Call)
            and len(node.args) == 1
            and not isinstance(node.args[0], ast.Starred)
            and (keywords := _keywords_if_ours(module, node.func, scope)) is not None
        ):
            options = _read_options([*keywords, *node.keywords], scope)
            target = module.scope_of.get(_definition(node.args[0], scope))
            statement = statements.get(node)
            if statement and _rebinds_in_place(statement, node.args[0], scope):
                blank = Edit(document.start(statement), document.end(statement), "pass")
                yield Use(node, target, *options, [blank], statement)
            else:
                yield Use(node, target, *options, _unwrap(document, node, statement))


def _keywords_if_ours(module: Module, node: ast.expr, scope: Scope) -> list[ast.keyword] | None:
    keywords = []
    if isinstance(node, ast.Call) and not node.args:
        keywords = node.keywords
        node = node.func
    is_ours = module.origin(node, scope) == DECORATOR
    # Through any star import: the file that passes it on is about to lose it too.
    if isinstance(node, ast.Name) and node.id == PACKAGE and module.has_star_import:
        is_ours |= scope.resolve(node.id) is None
    return keywords if is_ours else None


def _definition(node: ast.expr, scope: Scope) -> ast.AST:
    """The node that first binds a name, or the expression itself if it is no name."""
    if isinstance(node, ast.Name) and (owner := scope.resolve(node.id)):
        return owner.bindings.get(scope.mangle(node.id), [node])[0]
    return node


def _rebinds_in_place(statement: ast.Assign, function: ast.expr, scope: Scope) -> bool:
    """Whether this is `f = unrecurse(f)` for one variable. In a class the two may differ."""
    match statement.targets, function:
        case [ast.Name(name)], ast.Name(given) if name == given:
            return len(scope.bindings.get(scope.mangle(name), ())) != 1
    return False


def _unwrap(document: Document, call: ast.Call, statement: ast.Assign | None) -> list[Edit]:
    function = call.args[0]
    is_bare = isinstance(function, ast.Name) or (statement and isinstance(function, ast.Lambda))
    opening, closing = ("", "") if is_bare and function.lineno == function.end_lineno else "()"
    return [
        Edit(document.start(call), document.start(function), opening),
        Edit(document.end(function), document.end(call), closing),
    ]


def _read_options(
    keywords: list[ast.keyword], scope: Scope
) -> tuple[dict[str, Any], list[ast.keyword]]:
    options: dict[str, Any] = {}
    unreadable = []
    for keyword in keywords:
        value = _number(keyword.value, scope)
        if keyword.arg in ("tail", "jit") and value is not None:
            options[keyword.arg] = bool(value)
        elif keyword.arg == "max_depth" and value is not None and value >= 1:
            options["max_depth"] = value
        else:
            unreadable.append(keyword)
    return options, unreadable


def _number(node: ast.expr, scope: Scope, budget: int = 8) -> int | None:
    """The value of a little arithmetic on whole numbers, and on names that are assigned once."""
    match node:
        case ast.Constant(int(whole)):
            return whole
        case ast.Constant(float(real)) if real.is_integer():
            return int(real)
        case ast.BinOp() if budget and type(node.op) in _ARITHMETIC:
            left, right = (_number(side, scope, budget - 1) for side in (node.left, node.right))
            grows_fast = isinstance(node.op, ast.Pow | ast.LShift)
            if left is None or right is None or (grows_fast and not 0 <= right <= 64):
                return None
            result: int = _ARITHMETIC[type(node.op)](left, right)
            return result if abs(result) <= 2**128 else None
        case ast.Name(name) if budget and (owner := scope.resolve(name)):
            for statement in owner.nodes:
                match statement:
                    case ast.Assign([target], value) | ast.AnnAssign(
                        target, value=ast.expr() as value
                    ):
                        if owner.bindings.get(name) == [target]:
                            return _number(value, owner, budget - 1)
    return None


def our_imports(document: Document) -> Iterator[ast.stmt]:
    return (statement for statement, _ in imports_of(document, _names_of_ours))


def _names_of_ours(statement: ast.Import | ast.ImportFrom, alias: ast.alias) -> list[str]:
    source = statement.module if isinstance(statement, ast.ImportFrom) else alias.name
    if source != PACKAGE or getattr(statement, "level", None):
        return []
    return [PACKAGE, "install", "convert_source"] if alias.name == "*" else names_bound_by(alias)


def without_uses(document: Document, uses: list[Use]) -> Document:
    """Removes statements one at a time, since two may share a line or make up a block."""
    places = [document.origin(use.idle) for use in uses if use.idle]
    result = document.edited(edit for use in uses for edit in use.removal)
    for place in places:
        nodes = (node for scope in result.module.scopes for node in scope.nodes)
        idle = next(n for n in nodes if isinstance(n, ast.Pass) and result.origin(n) == place)
        result = result.edited([drop_statement(result, idle)])
    return without_unused(result, _names_of_ours, document)
