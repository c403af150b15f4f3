"""Statements to lines. What is as the user wrote it keeps its text."""

import ast
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from unrecurse.analysis.scopes import position
from unrecurse.analysis.syntax import DEFINITIONS
from unrecurse.readable.members import is_driven
from unrecurse.rewrite.markers import CONVERTED
from unrecurse.rewrite.printer.expressions import (
    OPERATORS,
    Expressions,
    Level,
    Part,
    bracketed,
    call_arguments,
    condition,
    joined,
    parameters,
    target,
)
from unrecurse.rewrite.printer.lines import Kinship, Line, place_comments
from unrecurse.rewrite.printer.originals import Originals


class _Item(NamedTuple):
    """A statement, a clause or a keyword that is waiting to be printed."""

    node: ast.AST | str
    margin: str
    previous: ast.AST | None = None
    is_elif: bool = False
    clause: str = ""  # the field that a keyword opens in `previous`


class Printer:
    """Prints any number of blocks, which share the comments that `finish` hands out."""

    def __init__(
        self,
        originals: Originals,
        unit: str,
        spellings: Mapping[str, str],
        converted: Container[tuple[int, int]] = (),
    ):
        """The definitions at the `converted` positions get the marker."""
        self._converted = converted
        self._originals = originals
        self._document = originals.document
        self._unit = unit
        self._expressions = Expressions(originals, spellings)
        self._lines: list[Line] = []

    def block(self, statements: Sequence[ast.stmt], margin: str) -> list[Line]:
        first = len(self._lines)
        pending = _items(statements, margin)[::-1]
        while pending:
            item = pending.pop()
            if isinstance(item.node, str):
                self._lines.append(self._keyword(item.node, item))
                continue
            index = len(self._lines)
            pending += reversed(self._statement(item.node, item))
            self._lines[index].blanks_above = self._blanks_above(item.node, item)
        return self._lines[first:]

    def expression(self, node: ast.expr, margin: str) -> Line:
        return self._compose(node, [node], margin)

    def finish(self) -> None:
        place_comments(self._document, self._originals.unprinted, self._lines)

    def _keyword(self, text: str, item: _Item) -> Line:
        """An `else:` or a `finally:` keeps the comment beside it."""
        original = self._originals.counterpart(item.previous) if item.previous else None
        if not (block := getattr(original, item.clause, None)):
            return Line(item.margin, text)
        line = self._document.line_at(self._document.colon_before(block))
        is_there = self._document.lines[line - 1].lstrip().startswith(text[:-1])
        return Line(item.margin, text, {line: Kinship.TEXT} if is_there else {})

    def _statement(self, node: Any, item: _Item) -> list[_Item]:
        """Print a statement's first line, or all of it if unchanged, and give what is left."""
        document, margin = self._document, item.margin
        if isinstance(node, ast.match_case):
            guard: list[Part] = [" if ", condition(node.guard)] if node.guard else []
            self._compose(node.pattern, ["case ", self._pattern(node.pattern), *guard, ":"], margin)
        elif not isinstance(node, ast.ExceptHandler) and (whole := self._originals.unchanged(node)):
            self._keep(whole, document.outer_start(whole), document.end(whole), item)
            return []
        else:
            written = getattr(node, "decorator_list", ())
            decorators = [self._compose(each, ["@", each], margin) for each in written]
            has_header = hasattr(node, "body") and not isinstance(node, _TRIES)
            if has_header and (same := self._originals.same_header(node)):
                self._keep(same, document.start(same), document.colon_before(same.body) + 1, item)
            else:
                self._compose(node, _first_line(node, item), margin)
            self._lines[-1].first_decorator = decorators[0] if decorators else None
            if isinstance(node, DEFINITIONS) and position(node) in self._converted:
                (decorators if is_driven(node) else self._lines)[-1].beside.append(CONVERTED)
        return _clauses(node, margin, margin + self._unit)

    def _keep(self, original: ast.stmt, start: int, end: int, item: _Item) -> None:
        text = self._originals.text(start, end)
        if isinstance(original, ast.If):
            text = "el" * item.is_elif + text.removeprefix("el")
        lines = self._document.line_at(start), self._document.line_at(end - 1)
        line = Line(item.margin, text, dict.fromkeys(lines, Kinship.TEXT))
        for comment in self._originals.directives(lines[1]):
            self._originals.unprinted.discard(comment)
            line.beside.append(comment.text)
        self._lines.append(line)

    def _compose(self, node: ast.AST, parts: Sequence[Part], margin: str) -> Line:
        kept = self._expressions.lines_kept
        kept.clear()
        text = "".join(self._expressions.pieces(parts))
        line = Line(margin, text, dict.fromkeys(kept, Kinship.EXPRESSION))
        if source := getattr(node, "lineno", None):
            line.sources.setdefault(source, Kinship.POSITION)
            if source in kept and self._originals.counterpart(node):
                line.sources[source] = Kinship.STATEMENT
        self._lines.append(line)
        return line

    def _pattern(self, pattern: ast.pattern) -> str:
        original = self._originals.unchanged(pattern)
        if original is None:
            return ast.unparse(pattern)
        text = self._originals.text(self._document.start(original), self._document.end(original))
        is_enclosed = isinstance(original, ast.MatchClass | ast.MatchMapping)
        return text if "\n" not in text or is_enclosed else f"({text})"

    def _blanks_above(self, node: ast.AST, item: _Item) -> int:
        if item.previous is None or not isinstance(node, ast.stmt):
            return 0
        if isinstance(node, DEFINITIONS) or isinstance(item.previous, DEFINITIONS):
            return 1 if item.margin else 2
        original = self._originals.counterpart(node)
        if original is None or getattr(item.previous, "lineno", None) == original.lineno:
            return 0
        return int(self._document.is_blank(self._document.top_of_comments(original.lineno) - 1))


_TRIES = (ast.Try, ast.TryStar)


def _items(statements: Sequence[ast.AST], margin: str) -> list[_Item]:
    previous = [None, *statements]
    items = [
        _Item(node, margin, before) for node, before in zip(statements, previous, strict=False)
    ]
    return items or [_Item("pass", margin)]


def _clauses(node: Any, margin: str, inner: str) -> list[_Item]:
    if isinstance(node, ast.Match):
        return _items(node.cases, inner)
    if not hasattr(node, "body"):
        return []
    items = _items(node.body, inner)
    items += [_Item(handler, margin, node) for handler in getattr(node, "handlers", ())]
    orelse = getattr(node, "orelse", None)
    if isinstance(node, ast.If) and orelse and len(orelse) == 1 and type(orelse[0]) is ast.If:
        return [*items, _Item(orelse[0], margin, is_elif=True)]
    for keyword, clause in ("else:", "orelse"), ("finally:", "finalbody"):
        if block := getattr(node, clause, None):
            items += _Item(keyword, margin, node, clause=clause), *_items(block, inner)
    return items


def _first_line(node: Any, item: _Item) -> list[Part]:
    prefix = "async " if type(node).__name__.startswith("Async") else ""
    match node:
        case ast.If():
            return ["elif " if item.is_elif else "if ", condition(node.test), ":"]
        case ast.While():
            return ["while ", condition(node.test), ":"]
        case ast.For() | ast.AsyncFor():
            return [f"{prefix}for ", *target(node.target), " in ", node.iter, ":"]
        case ast.With() | ast.AsyncWith():
            return [f"{prefix}with ", *joined(map(_with_item, node.items), ", "), ":"]
        case ast.Try() | ast.TryStar():
            return ["try:"]
        case ast.ExceptHandler():
            keyword = "except*" if isinstance(item.previous, ast.TryStar) else "except"
            name = f" as {node.name}:" if node.name else ":"
            return [keyword, *_optional(" ", node.type), name]
        case ast.Match():
            return ["match ", node.subject, ":"]
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            signature = *bracketed("()", parameters(node.args)), *_optional(" -> ", node.returns)
            return [f"{prefix}def {_generic_name(node)}", *signature, ":"]
        case ast.ClassDef():
            bases = call_arguments(node.bases, node.keywords) if node.bases or node.keywords else []
            return [f"class {_generic_name(node)}", *bases, ":"]
    return _simple_statement(node)


def _simple_statement(node: ast.stmt) -> list[Part]:
    match node:
        case ast.Expr():
            return [_value(node.value)]
        case ast.Assign():
            return joined([*map(target, node.targets), [_value(node.value)]], " = ")
        case ast.AugAssign():
            return [node.target, f" {OPERATORS[type(node.op)][0]}= ", _value(node.value)]
        case ast.AnnAssign():
            is_enclosed = isinstance(node.target, ast.Name) and not node.simple
            name: list[Part] = ["(", node.target, ")"] if is_enclosed else [node.target]
            return [
                *name,
                ": ",
                node.annotation,
                *([" = ", _value(node.value)] if node.value else []),
            ]
        case ast.Return(value=ast.Tuple(elts=[_, _, *_]) as value):
            return ["return ", (value, Level.TUPLE)]
        case ast.Return():
            return ["return", *_optional(" ", node.value)]
        case ast.Delete():
            return ["del ", *joined(([item] for item in node.targets), ", ")]
        case ast.Raise():
            return ["raise", *_optional(" ", node.exc), *_optional(" from ", node.cause)]
        case ast.Assert():
            return ["assert ", node.test, *_optional(", ", node.msg)]
    # Imports, declarations and jumps, none of which is deep.
    return [ast.unparse(node)]


def _optional(lead: str, node: ast.expr | None) -> list[Part]:
    return [lead, node] if node else []


def _value(node: ast.expr) -> Part:
    is_single = isinstance(node, ast.Tuple) and len(node.elts) == 1
    return node, Level.TEST if is_single else Level.YIELD


def _with_item(item: ast.withitem) -> list[Part]:
    manager: list[Part] = [item.context_expr]
    if isinstance(item.context_expr, ast.Tuple):
        manager = ["(", *manager, ")"]  # or it would read as several managers
    return [*manager, *_optional(" as ", item.optional_vars)]


def _generic_name(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> str:
    declared = ", ".join(map(ast.unparse, getattr(node, "type_params", ())))
    return f"{node.name}[{declared}]" if declared else node.name
