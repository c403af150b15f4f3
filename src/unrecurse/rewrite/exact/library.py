"""The helpers of `runtime/portable`, respelled so that they can live in a user's module.

Every global name gets the prefix, imports included, and annotations go.
"""

import ast
import builtins
import re
import sys
from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from graphlib import TopologicalSorter
from importlib import resources
from typing import NamedTuple

from unrecurse.analysis.scopes import Module, Scope
from unrecurse.analysis.syntax import header_and_interior
from unrecurse.rewrite.document import Document
from unrecurse.rewrite.printer.lines import render
from unrecurse.rewrite.printer.originals import DIRECTIVE, Originals
from unrecurse.rewrite.printer.statements import DEFINITIONS, Printer
from unrecurse.rewrite.source import parse
from unrecurse.runtime import portable, readable
from unrecurse.runtime.portable import BUILTIN, PREFIX
from unrecurse.runtime.readable import embedded

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Helper(NamedTuple):
    """A top-level statement of the helper block."""

    node: ast.stmt
    text: str


class _Entry(NamedTuple):
    document: Document
    node: ast.stmt
    defines: frozenset[str]


class Library:
    def __init__(self, shadowed: Container[str]):
        """`shadowed` holds the builtins that mean something else in the user's module."""
        self._entries = _all_entries(frozenset(name for name in vars(builtins) if name in shadowed))

    @property
    def names(self) -> set[str]:
        """Those of the helpers themselves, as opposed to what they import."""
        own = (e for e in self._entries if not isinstance(e.node, ast.Import | ast.ImportFrom))
        return {name for entry in own for name in entry.defines}

    def helpers(self, wanted: Iterable[str], present: set[str], unit: str) -> list[Helper]:
        """What defines the wanted names and all that they need, in an order that loads."""
        pending, seen = sorted(wanted), set(present)
        chosen: set[_Entry] = set()
        imports: list[ast.stmt] = []
        while pending:
            if (name := pending.pop()) in seen:
                continue
            seen.add(name)
            entries = [entry for entry in self._entries if name in entry.defines]
            if not entries and name.removeprefix(PREFIX) in sys.stdlib_module_names:
                imports.append(ast.Import([ast.alias(name.removeprefix(PREFIX), name)]))
            elif name.startswith(BUILTIN):
                alias = ast.alias(name.removeprefix(BUILTIN), name)
                imports.append(ast.ImportFrom("builtins", [alias], 0))
            for entry in entries:
                chosen.add(entry)
                pending += _needs(entry)
        helpers = [Helper(node, ast.unparse(node)) for node in imports]
        helpers += (_print(entry, unit) for entry in self._entries if entry in chosen)
        return list({helper.text: helper for helper in helpers}.values())


@lru_cache(maxsize=8)
def _all_entries(shadowed: frozenset[str]) -> list[_Entry]:
    return [entry for text in _sources() for entry in _entries(text, shadowed)]


def _sources() -> list[str]:
    """The text of each portable module and of `embedded`, after those that it imports."""
    files = sorted(resources.files(portable).iterdir(), key=lambda file: file.name)
    texts = {
        f"{portable.__name__}.{file.name.removesuffix('.py')}": file.read_text("utf-8")
        for file in files
        if file.name.endswith(".py") and file.name != "__init__.py"
    }
    texts[embedded.__name__] = resources.files(readable).joinpath("embedded.py").read_text("utf-8")
    needs = {
        name: [node.module for node in parse(text).body if isinstance(node, ast.ImportFrom)]
        for name, text in texts.items()
    }
    order = TopologicalSorter(needs).static_order()
    return [texts[name] for name in order if name in texts]


def _entries(text: str, shadowed: Container[str]) -> Iterator[_Entry]:
    # The document's own tree stays as it is, for the printer to compare with.
    document, tree = Document(text), parse(text)
    _strip_annotations(tree)
    _rename_globals(Module(tree), shadowed)
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from _import_entries(document, node)
        elif defined := _defined_names(node):
            yield _Entry(document, node, frozenset(defined))


def _import_entries(document: Document, node: ast.Import | ast.ImportFrom) -> Iterator[_Entry]:
    source = node.module if isinstance(node, ast.ImportFrom) else None
    if source and source.partition(".")[0] in ("__future__", "unrecurse"):
        return
    for alias in node.names:
        name = PREFIX + (alias.asname or alias.name)
        names = [ast.alias(alias.name, name)]
        single = ast.ImportFrom(source, names, 0) if source else ast.Import(names)
        yield _Entry(document, single, frozenset([name]))


def _defined_names(statement: ast.stmt) -> set[str]:
    """The names that a top-level statement binds, or whose objects it completes."""
    if isinstance(statement, DEFINITIONS):
        return {statement.name}
    names = set()
    for node in ast.walk(statement):
        if isinstance(node, DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, ast.Expr) or isinstance(getattr(node, "ctx", None), ast.Store):
            names.update(_names(node))
    return {name for name in names if name.startswith(PREFIX)}


@lru_cache(maxsize=1024)
def _needs(entry: _Entry) -> set[str]:
    return {name for name in _names(entry.node) if name.startswith(PREFIX)}


def _names(root: ast.AST) -> list[str]:
    """A respelled builtin is one Name with a dot in it."""
    return [node.id.partition(".")[0] for node in ast.walk(root) if isinstance(node, ast.Name)]


def _strip_annotations(tree: ast.Module) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, _FUNCTIONS):
            node.returns = None
        for name, block in ast.iter_fields(node):
            if isinstance(block, list) and block and isinstance(block[0], ast.stmt):
                setattr(node, name, [new for old in block for new in _at_run_time(old)])


def _at_run_time(statement: ast.stmt) -> list[ast.stmt]:
    match statement:
        case ast.If(test=ast.Name(id="TYPE_CHECKING")):
            return statement.orelse
        case ast.AnnAssign(value=None):
            return []
        case ast.AnnAssign(value=ast.expr() as value):
            return [ast.copy_location(ast.Assign([statement.target], value), statement)]
    return [statement]


def _rename_globals(module: Module, shadowed: Container[str]) -> None:
    for node, scope in list(_with_scopes(module)):
        if isinstance(node, ast.Name):
            owner = scope.resolve(node.id)
            if owner is module.root:
                node.id = PREFIX + node.id
            elif owner is None and node.id in shadowed and _is_public_builtin(node.id):
                node.id = BUILTIN + node.id
        elif isinstance(node, ast.Global):
            node.names = [PREFIX + name for name in node.names]
        elif isinstance(node, DEFINITIONS) and scope is module.root:
            node.name = PREFIX + node.name


def _is_public_builtin(name: str) -> bool:
    # `super()` finds its class only under its own name.
    return name in vars(builtins) and not name.startswith("_") and name != "super"


def _with_scopes(module: Module) -> Iterator[tuple[ast.AST, Scope]]:
    """Each node, and the scope in which it is evaluated."""
    outside: dict[ast.AST, Scope] = {}
    pending: list[tuple[ast.AST, Scope]] = [(module.tree, module.root)]
    while pending:
        node, scope = pending.pop()
        scope = outside.get(node, scope)
        yield node, scope
        if node in module.scope_of and node is not module.tree:
            outside |= dict.fromkeys(header_and_interior(node)[0], scope)
        inner = module.scope_of.get(node, scope)
        pending += ((child, inner) for child in ast.iter_child_nodes(node))


@lru_cache(maxsize=1024)
def _print(entry: _Entry, unit: str) -> Helper:
    document, node = entry.document, entry.node
    roots, comments = [], []
    if hasattr(node, "lineno"):
        roots = [original for original in document.tree.body if original.lineno == node.lineno]
        first = document.top_of_comments(document.line_at(document.outer_start(node)))
        span = document.line_start(first), document.line_end(node.end_lineno or node.lineno)
        # Our own linters' directives would be noise in the user's file.
        comments = [c for c in document.comments_between(*span) if not DIRECTIVE.search(c.text)]
        # Those beside a declaration go with it.
        remaining = {getattr(child, "lineno", 0) for child in ast.walk(node)}
        comments = [c for c in comments if c.stands_alone or c.line in remaining]
    printer = Printer(Originals(document, roots, comments), " " * 4, {})
    lines = printer.block([node], "")
    printer.finish()
    return Helper(node, _reindented(render(lines), unit))


def _reindented(text: str, unit: str) -> str:
    """The helpers are written with four spaces, and none has a string in which that matters."""
    return re.sub(r"(?m)^( {4})+", lambda margin: unit * (len(margin[0]) // 4), text)
