"""Adds `# noqa` where a loop must do what ruff's default rules warn a person against.

Each test mirrors its rule closely, since ruff also reports a `# noqa` that was not needed.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from unrecurse.analysis.assignments import decorator_names, last_word
from unrecurse.analysis.receivers import takes_class
from unrecurse.analysis.scopes import Scope, position
from unrecurse.analysis.syntax import parameters
from unrecurse.rewrite.document import Document, Edit
from unrecurse.rewrite.selection import generated_scopes

Findings = Iterator[tuple[Any, str]]  # a node, and the code of the rule that it breaks

_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_NEGATIONS = {ast.Eq: "SIM201", ast.NotEq: "SIM202"}


def exempt(original: Document, document: Document) -> list[Edit]:
    """What the user's own lines already did is left for the user to answer for."""
    theirs = {(code, text) for _, text, code in _findings(original, original.module.scopes)}
    codes: defaultdict[int, set[str]] = defaultdict(set)
    generated = generated_scopes(document.module, document.markers)
    for line, text, code in _findings(document, generated):
        takes_comment = not text.endswith("\\") and not document.starts_in_string(line + 1)
        if takes_comment and "# noqa" not in text and (code, text) not in theirs:
            codes[line].add(code)
    return [
        Edit(end := document.line_end(line), end, f"  # noqa: {', '.join(sorted(found))}")
        for line, found in codes.items()
    ]


def _findings(document: Document, scopes: Iterable[Scope]) -> Iterator[tuple[int, str, str]]:
    for scope in scopes:
        found = [*_in_expressions(scope), *_in_statements(scope), *_in_branches(document, scope)]
        if scope.kind == "function":
            found += *_reassigned_receiver(scope), *_unread_variables(scope), *_late_binding(scope)
        for node, code in found:
            yield node.lineno, document.lines[node.lineno - 1].strip(), code


def _in_expressions(scope: Scope) -> Findings:
    for node in scope.nodes:
        match node:
            case ast.Call(func=ast.Lambda()):
                yield node, "PLC3002"
            case ast.Call(ast.Name("exec") | ast.Attribute(ast.Name("_ur_builtins"), "exec")):
                yield node, "S102"
            case ast.Call(ast.Name("super"), [ast.Name("__class__"), ast.Name(name)]):
                # The rule overlooks a receiver that is positional only.
                if name == _first_parameter(scope) and not vars(scope.node)["args"].posonlyargs:
                    yield node, "UP008"
            case ast.Call(ast.Name("_ur_enter"), [ast.Call(ast.Name("open")) as opening]):
                if scope.resolve("open") is None:
                    yield opening, "SIM115"
            case ast.IfExp(_, ast.Constant(True), ast.Constant(False)):
                yield node, "SIM210"
            case ast.UnaryOp(ast.Not(), ast.Compare(ops=[ast.Eq() | ast.NotEq() as operator])):
                yield node, _NEGATIONS[type(operator)]
            case ast.Compare(ast.Constant(), [_], [ast.Constant()]):
                yield node, "PLR0133"
            case ast.IfExp(ast.Compare(left, [order], [right]), body, orelse):
                compared, chosen = (
                    {_atom(a), _atom(b)} for a, b in ((left, right), (body, orelse))
                )
                if isinstance(order, _ORDERINGS) and compared == chosen:
                    yield node, "FURB136"


def _atom(node: ast.AST) -> object:
    if isinstance(node, ast.Constant):
        return (node.value,)
    return node.id if isinstance(node, ast.Name) else node


def _in_statements(scope: Scope) -> Findings:
    for node in scope.nodes:
        match node:
            case ast.ExceptHandler(type=ast.expr() as caught):
                if last_word(caught) in ("BaseException", "Exception") and not _reraises(node):
                    yield caught, "BLE001"
            case ast.Expr(ast.Name() | ast.Attribute()):
                yield node, "B018"
            case ast.Raise(ast.Name("StopIteration") | ast.Call(ast.Name("StopIteration"))):
                if scope.is_generator:
                    yield node, "PLR1708"
            case ast.For(ast.Name(name) as target, iterable):
                if name in map(_atom, ast.walk(iterable)):
                    yield target, "B020"
                stores = scope.bindings.get(name, [])
                if stores[1:2] == [target] and type(stores[0]) is ast.arg and name[0] != "_":
                    yield target, "PLR1704"
            case ast.Return(None) if vars(scope.node)["body"][1:][-1:] == [node]:
                yield node, "PLR1711"
            case ast.Return(ast.expr() as value) if scope.name == "__init__":
                if scope.defining_class and _atom(value) != (None,):
                    yield node, "PLE0101"
            case ast.Assign([ast.Name(name)], ast.Name(value)) if name == value:
                if scope.kind != "class":
                    yield node, "PLW0127"
            case ast.Global(names) if scope.parent:
                groups = (scope.root.bindings.get(name, ()) for name in names)
                if not all(any(_holds(scope.node, store) for store in group) for group in groups):
                    yield node, "PLW0602"


def _reraises(handler: ast.ExceptHandler) -> bool:
    pending = list(handler.body)
    while pending:
        statement = pending.pop()
        if isinstance(statement, ast.Raise):
            raised = statement.cause or statement.exc
            if raised is None or (isinstance(raised, ast.Name) and raised.id == handler.name):
                return True
        elif not isinstance(statement, ast.FunctionDef | ast.ClassDef | ast.Try):
            pending += getattr(statement, "body", []) + getattr(statement, "orelse", [])
    return False


def _in_branches(document: Document, scope: Scope) -> Findings:
    def body_text(branch: ast.If) -> str:
        start = document.line_end(branch.test.end_lineno or branch.lineno)
        return document.text[start : document.line_end(branch.body[-1].end_lineno or 0)]

    collapsed = set()
    for node in scope.nodes:
        match node:
            case ast.For(orelse=[first, *_]) | ast.While(orelse=[first, *_]):
                if not _breaks(node.body):
                    keyword = document.code.rindex("else", 0, document.outer_start(first))
                    yield ast.Pass(lineno=document.line_at(keyword), col_offset=0), "PLW0120"
            case ast.If(body=[ast.If(orelse=[]) as inner], orelse=[]):
                collapsed.add(inner)
                if node not in collapsed and not isinstance(node.test, ast.Constant):
                    yield node, "SIM102"
            case ast.If(orelse=[ast.If() as following]) if following.col_offset == node.col_offset:
                if body_text(node) and body_text(node) == body_text(following):
                    yield node, "SIM114"


def _breaks(body: list[ast.stmt]) -> bool:
    pending: list[ast.AST] = [*body]
    for node in pending:
        if isinstance(node, ast.For | ast.AsyncFor | ast.While):
            pending += node.orelse
        elif not isinstance(node, ast.expr):
            pending += ast.iter_child_nodes(node)
    return ast.Break in map(type, pending)


def _first_parameter(scope: Scope) -> str | None:
    """Of a method."""
    if scope.kind != "function" or not scope.defining_class:
        return None
    return next((parameter.arg for parameter in parameters(vars(scope.node)["args"])), None)


def _reassigned_receiver(scope: Scope) -> Findings:
    name = _first_parameter(scope)
    if name is None or "staticmethod" in decorator_names(scope):
        return
    if name == ("cls" if takes_class(scope) else "self"):
        yield from ((node, "PLW0642") for node in _assigned(scope) if node.id == name)


def _assigned(scope: Scope) -> dict[ast.Name, bool]:
    """The names that assignment statements bind, each with whether it is unpacked."""
    targets = (t for node in scope.nodes if isinstance(node, ast.Assign) for t in node.targets)
    return {
        item: item is not target
        for target in targets
        for item in getattr(target, "elts", [target])
        if isinstance(item, ast.Name)
    }


def _unread_variables(scope: Scope) -> Findings:
    """Some are there to keep a value alive."""
    read = scope.used.union(*(child.free for child in scope.children))
    read.update(getattr(n.target, "id", "") for n in scope.nodes if isinstance(n, ast.AugAssign))
    assigned = _assigned(scope)
    for name, stores in scope.bindings.items():
        last: Any = max(stores, key=position)
        is_deleted = any(isinstance(getattr(store, "ctx", None), ast.Del) for store in stores)
        if name not in read and not name.startswith("_") and not is_deleted and last in assigned:
            yield last, "RUF059" if assigned[last] else "F841"


def _late_binding(scope: Scope) -> Findings:
    """A closure that now stands in a loop. The rule goes by spelling, not by scope."""
    loops = [node for node in scope.nodes if isinstance(node, ast.For | ast.While)]
    pending = list(scope.children) if loops else []
    harmless = {node for call in scope.nodes for node in _calls_at_once(call)} if pending else ()
    for child in pending:
        loop = next((loop for loop in loops if _holds(loop, child.node)), None)
        if child.node in harmless or child.kind not in ("function", "lambda"):
            pending += child.children
        elif loop:
            own = {
                n.id
                for n in ast.walk(child.node)
                if type(n) is ast.Name and type(n.ctx) is ast.Store
            }
            own.update(parameter.arg for parameter in parameters(vars(child.node)["args"]))
            body = vars(child.node)["body"]
            for node in ast.walk(ast.Module(body, []) if isinstance(body, list) else body):
                if isinstance(node, ast.Name) and node.id not in own:
                    stores = (n for n in scope.bindings.get(node.id, ()) if type(n) is ast.Name)
                    if any(_holds(loop, store) for store in stores):
                        yield node, "B023"


def _calls_at_once(node: ast.AST) -> list[ast.expr]:
    """The expressions in which ruff takes a lambda to be harmless."""
    if isinstance(node, ast.Return) and node.value:
        return [node.value]
    if not isinstance(node, ast.Call):
        return []
    keys = [keyword.value for keyword in node.keywords if keyword.arg == "key"]
    is_known = last_word(node.func) in ("filter", "map", "reduce")
    return [node.func, *keys, *node.args * is_known]


def _holds(outer: Any, inner: ast.AST) -> bool:
    return position(outer) <= position(inner) < (outer.end_lineno, outer.end_col_offset)
