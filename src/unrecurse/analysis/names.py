"""What is known of an attribute name that is put together at run time."""

from __future__ import annotations

import ast
from typing import NamedTuple

from unrecurse.analysis.assignments import Assignments, Source, variable
from unrecurse.analysis.scopes import Scope

_STEPS = 64


class NamePattern(NamedTuple):
    """A name that is exactly `prefix` or, given a `suffix`, has anything between the two."""

    prefix: str
    suffix: str | None = None

    def matches(self, name: str) -> bool:
        if self.suffix is None:
            return name == self.prefix
        if name.startswith("__") and not self.prefix:
            return False
        return name.startswith(self.prefix) and name[len(self.prefix) :].endswith(self.suffix)


ANY_NAME = NamePattern("", "")


def name_patterns(expr: ast.expr, scope: Scope, assignments: Assignments) -> list[NamePattern]:
    """The forms of the string `expr`, looking through variables and tables of names."""
    patterns = []
    pending = [Source(expr, scope)]
    for _ in range(_STEPS):
        if not pending:
            break
        expr, scope, _ = pending.pop()
        match expr:
            case ast.Name(name) if sources := _sources(name, scope, assignments):
                pending += sources
            case ast.IfExp(_, body, orelse):
                pending += Source(body, scope), Source(orelse, scope)
            case ast.Tuple(items) | ast.List(items) | ast.Dict(_, items) if items:
                patterns += [NamePattern(text) for item in items if (text := _text(item))]
                pending += (Source(item, scope) for item in items if not _text(item))
            case ast.Subscript(table) | ast.Call(ast.Attribute(table, "get")):
                pending.append(Source(table, scope))
            case _:
                patterns.append(_pattern(expr))
    return list(dict.fromkeys(pattern for pattern in patterns if pattern != ANY_NAME)) or [ANY_NAME]


def _sources(name: str, scope: Scope, assignments: Assignments) -> list[Source]:
    named = variable(name, scope)
    return assignments.values.get(named, []) if named else []


def _text(expr: ast.expr) -> str:
    return expr.value if isinstance(expr, ast.Constant) and isinstance(expr.value, str) else ""


def _pattern(expr: ast.expr) -> NamePattern:
    match expr:
        case ast.Constant(str(name)):
            return NamePattern(name)
        case ast.JoinedStr([first, *_] as parts):
            return NamePattern(_text(first), _text(parts[-1]) if len(parts) > 1 else "")
        case ast.BinOp(ast.Constant(str(form)), ast.Mod()):
            return NamePattern(form.partition("%")[0], form.rpartition("%")[2][1:])
        case ast.Call(ast.Attribute(ast.Constant(str(form)), "format")):
            return NamePattern(form.partition("{")[0], form.rpartition("}")[2])
        case ast.BinOp(first, ast.Add(), last):
            while isinstance(first, ast.BinOp) and isinstance(first.op, ast.Add):
                first = first.left
            return NamePattern(_text(first), _text(last))
    return ANY_NAME
