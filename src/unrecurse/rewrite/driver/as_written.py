"""Shows the analysis a converted cycle as it was written, so that new calls can join it.

value = yield _call(self.atom)()    =>    value = self.atom()
"""

import ast
import contextlib
from collections.abc import Iterator

from unrecurse.analysis.syntax import descendants
from unrecurse.ir.syntax import become, changed, load, placed, store
from unrecurse.rewrite.helper_text import defined_by
from unrecurse.rewrite.markers import Markers

DRIVER_MODULE = "_unrecurse"

_FINDERS = ("call", "call_nested", "dispatch")


def driver_names(tree: ast.Module, markers: Markers) -> dict[str, str]:
    """The helpers that a file defines or imports, each with the file's own name for it."""
    found: dict[str, str] = {}
    for node in tree.body:
        if isinstance(node, ast.ImportFrom):
            if (node.module or "").rpartition(".")[2] == DRIVER_MODULE:
                found |= {alias.name: alias.asname or alias.name for alias in node.names}
        elif node.lineno in markers.driver_lines:
            found |= {name.rstrip("_"): name for name in defined_by(node)}
    return found


def as_written(tree: ast.Module, markers: Markers) -> dict[ast.AST, ast.AST]:
    """Changes the tree in place, and gives what each changed node was."""
    roles = {own: name[1:] for name, own in driver_names(tree, markers).items()}
    was: dict[ast.AST, ast.AST] = {}
    if roles:
        was[tree] = changed(tree)
        tree.body = [node for node in tree.body if node.lineno not in markers.driver_lines]
        nodes = list(descendants(tree))
        loops = {_loop_started_by(node, roles) for node in nodes} - {""}
        for node in reversed(nodes):
            if plain := _plain(node, roles, loops):
                was[node] = changed(node)
                become(node, plain)
                if isinstance(plain, ast.For):
                    was.setdefault(plain.iter, changed(plain.iter))
    return was


@contextlib.contextmanager
def seen_as_written(tree: ast.Module, markers: Markers) -> Iterator[set[ast.AST]]:
    """Applies `as_written`, then undoes it. Gives the calls that already use a driver."""
    was = as_written(tree, markers)
    try:
        yield set(was)
    finally:
        for node, before in was.items():
            become(node, before)


def _loop_started_by(node: ast.AST, roles: dict[str, str]) -> str:
    match node:
        case ast.Assign([ast.Name(loop)], ast.Call(ast.Name(helper), [_])):
            return loop if roles.get(helper) == "loop" else ""
    return ""


def _plain(node: ast.AST, roles: dict[str, str], loops: set[str]) -> ast.AST | None:
    match node:
        case ast.Assign(_, ast.Call(_, [items])) if _loop_started_by(node, roles):
            return ast.For(placed(store("_"), node), items, [placed(ast.Pass(), node)], [])
        case ast.YieldFrom(ast.Call(ast.Attribute(ast.Name(loop), "advance"))) if loop in loops:
            return ast.Constant(True)
        case ast.Call(ast.Name(helper), [inner]) if roles.get(helper) in ("nested", "iterator"):
            return inner
        case ast.Call(ast.Yield(ast.Call(ast.Name(helper), [ast.Call() as request])), []):
            return _requested(request, roles) if roles.get(helper) == "handling" else None
        case ast.Yield(ast.Call() as request) | ast.YieldFrom(ast.Call() as request):
            return _requested(request, roles)
    return None


def _requested(request: ast.Call, roles: dict[str, str]) -> ast.expr | None:
    match request.func, roles.get(getattr(request.func, "id", "")), request.args:
        case ast.Call(ast.Name(helper), [callee]), _, _ if roles.get(helper) in _FINDERS:
            return changed(request, func=callee)
        case _, "attribute", [owner, ast.Constant(str(name))]:
            return ast.Attribute(owner, name, ast.Load())
        case _, "special", [builtin, value]:
            return ast.Call(builtin, [value], [])
        case _, "field", [value]:
            return ast.Call(placed(load("str"), request), [value], [])
        case _, "equal", [left, right]:
            return ast.Compare(left, [ast.Eq()], [right])
    return None
