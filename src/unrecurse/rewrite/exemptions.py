"""Adds `# noqa` where a loop must do what ruff's default rules warn a person against.

Each test mirrors its rule closely, since ruff also reports a `# noqa` that was not needed.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator

from unrecurse.analysis.assignments import decorator_names, last_word
from unrecurse.analysis.receivers import takes_class
from unrecurse.analysis.scopes import Scope, parameters
from unrecurse.rewrite.document import Document, Edit

_NEGATIONS = {ast.Eq: "SIM201", ast.NotEq: "SIM202"}


def exempt(original: Document, document: Document) -> list[Edit]:
    """What the user's own lines already did is left for the user to answer for."""
    theirs = {(code, original.lines[line - 1].strip()) for line, code in _findings(original)}
    codes: defaultdict[int, set[str]] = defaultdict(set)
    for line, code in _findings(document):
        text = document.lines[line - 1].strip()
        takes_comment = not text.endswith("\\") and not document.starts_in_string(line + 1)
        if takes_comment and "# noqa" not in text and (code, text) not in theirs:
            codes[line].add(code)
    return [
        Edit(end := document.line_end(line), end, f"  # noqa: {', '.join(sorted(found))}")
        for line, found in codes.items()
    ]


def _findings(document: Document) -> Iterator[tuple[int, str]]:
    for scope in document.module.scopes:
        for node in scope.nodes:
            if type(node) in _SUSPECTS:
                yield from _broken_rules(node, scope)


_SUSPECTS = (ast.ExceptHandler, ast.Call, ast.Assign, ast.UnaryOp)


def _broken_rules(node: ast.AST, scope: Scope) -> Iterator[tuple[int, str]]:
    match node:
        case ast.ExceptHandler(type=ast.expr() as caught):
            if last_word(caught) in ("BaseException", "Exception") and not _reraises(node):
                yield caught.lineno, "BLE001"
        case ast.Call(func=ast.Lambda()):
            yield node.lineno, "PLC3002"
        case ast.Call(ast.Name("exec") | ast.Attribute(ast.Name("_ur_builtins"), "exec")):
            yield node.lineno, "S102"
        case ast.Call(ast.Name("super"), [ast.Name("__class__"), ast.Name(name)]):
            # The rule overlooks a receiver that is positional only.
            if name == _first_parameter(scope) and not vars(scope.node)["args"].posonlyargs:
                yield node.lineno, "UP008"
        case ast.UnaryOp(ast.Not(), ast.Compare(ops=[ast.Eq() | ast.NotEq() as operator])):
            yield node.lineno, _NEGATIONS[type(operator)]
        case ast.Assign() if receiver := _receiver(scope):
            for target in node.targets:
                for item in getattr(target, "elts", [target]):
                    if isinstance(item, ast.Name) and item.id == receiver:
                        yield item.lineno, "PLW0642"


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


def _first_parameter(scope: Scope) -> str | None:
    """Of a method."""
    if scope.kind != "function" or not scope.defining_class:
        return None
    return next((parameter.arg for parameter in parameters(vars(scope.node)["args"])), None)


def _receiver(scope: Scope) -> str | None:
    """`self` or `cls`, where that is the usual name of the method's first parameter."""
    name = _first_parameter(scope)
    if name is None or scope.name == "__new__" or "staticmethod" in decorator_names(scope):
        return None
    return name if name == ("cls" if takes_class(scope) else "self") else None
