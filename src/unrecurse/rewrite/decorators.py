"""Finds the uses of `@unrecurse`, reads their options, and takes them out with their import."""

import ast
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from unrecurse.analysis.decorators import DECORATOR
from unrecurse.analysis.scopes import Module, Scope
from unrecurse.analysis.syntax import docstring_in, path_of
from unrecurse.rewrite.document import Document, Edit
from unrecurse.rewrite.splice import block_of, drop_decorator, drop_lines

PACKAGE = "unrecurse"

_CODING = re.compile(r"[ \t\f]*#.*coding[:=]")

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
    """What first binds a name. Any other expression is its own definition."""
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


def our_imports(document: Document) -> Iterator[tuple[ast.Import | ast.ImportFrom, set[ast.alias]]]:
    """Each statement that imports this package, with the names of ours that nothing uses."""
    module = document.module
    for scope in module.scopes:
        for node in scope.nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                ours = [alias for alias in node.names if _is_ours(node, alias)]
                if ours:
                    yield node, {alias for alias in ours if not _is_used(module, scope, alias)}


def _is_ours(statement: ast.Import | ast.ImportFrom, alias: ast.alias) -> bool:
    if isinstance(statement, ast.ImportFrom):
        return statement.module == PACKAGE and not statement.level
    return alias.name == PACKAGE


def _is_used(module: Module, scope: Scope, alias: ast.alias) -> bool:
    names = [alias.asname or alias.name]
    if alias.name == "*":
        names = [PACKAGE, "install", "convert_source"]
    return not _exported(scope).isdisjoint(names) or any(
        name in user.used and user.resolve(name) is scope.resolve(name)
        for user in module.scopes
        for name in names
    )


def _exported(scope: Scope) -> set[object]:
    lists = (n for n in scope.nodes if isinstance(n, ast.stmt) and "__all__" in _targets(n))
    return {part.value for n in lists for part in ast.walk(n) if isinstance(part, ast.Constant)}


def _targets(statement: ast.stmt) -> list[str | None]:
    match statement:
        case ast.Assign(targets):
            return [*map(path_of, targets)]
        case ast.AugAssign(target) | ast.AnnAssign(target):
            return [path_of(target)]
    return []


def without_uses(document: Document, uses: list[Use]) -> Document:
    """Statements go one at a time, since two may share a line or be all that a block holds."""
    places = [document.origin(use.idle) for use in uses if use.idle]
    result = document.edited(edit for use in uses for edit in use.removal)
    for place in places:
        nodes = (node for scope in result.module.scopes for node in scope.nodes)
        idle = next(n for n in nodes if isinstance(n, ast.Pass) and result.origin(n) == place)
        result = result.edited([_drop_statement(result, idle)])
    return _with_encoding_of(document, _without_unused_imports(result))


def _with_encoding_of(original: Document, document: Document) -> Document:
    """A comment that has moved up to the first two lines may read as a coding line."""
    line = _coding_line(document)
    if not line or _coding_line(original):
        return document
    start = document.line_start(line)
    return document.edited([Edit(start, start, "\n" * (3 - line))])


def _coding_line(document: Document) -> int | None:
    for number, line in enumerate(document.lines[:2], 1):
        if _CODING.match(line):
            return number
        if line.partition("#")[0].strip():
            break
    return None


def _without_unused_imports(document: Document) -> Document:
    while found := next(((node, unused) for node, unused in our_imports(document) if unused), None):
        statement, unused = found
        names = statement.names
        if len(unused) == len(names):
            edit = _drop_statement(document, statement)
        else:
            edit = _drop_item(document, names, min(map(names.index, unused)))
        document = document.edited([edit])
    return document


def _drop_item(document: Document, items: list[Any], index: int) -> Edit:
    """Remove one of several things that a comma or a semicolon separates."""
    if index + 1 < len(items):
        return Edit(document.start(items[index]), document.start(items[index + 1]))
    return Edit(document.end(items[index - 1]), document.end(items[index]))


def _drop_statement(document: Document, statement: ast.stmt) -> Edit:
    block = block_of(document, statement)
    bares_a_docstring = block[0] is statement and docstring_in(block[1:])
    if bares_a_docstring or (len(block) == 1 and block is not document.tree.body):
        return Edit(document.start(statement), document.end(statement), "pass")
    lines = document.logical_line(statement.lineno)
    sharing = [other for other in block if other.lineno in lines]
    if len(sharing) > 1:
        return _drop_item(document, sharing, sharing.index(statement))
    # A statement that was a paragraph takes its blank lines with it.
    start, stop = lines.start, lines.stop
    if start == 1:
        while document.is_blank(stop):
            stop += 1
    elif document.is_blank(stop):
        while document.is_blank(start - 1):
            start -= 1
    edit = drop_lines(document, lines)
    return edit if edit.text else Edit(document.line_start(start), document.line_start(stop))
