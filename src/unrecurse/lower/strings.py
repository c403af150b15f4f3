"""Rewrites `%` formats and t-strings, whose evaluation order or text CPython fixes specially."""

import ast
import re
import sys
from collections.abc import Collection

from unrecurse.analysis.syntax import descendants
from unrecurse.ir.syntax import become, call, changed, helper, pack, placed

# CPython compiles a format as an f-string if all its fields are like this.
_FIELD = re.compile(r"%%|(%[-+ #0]*[0-9]{0,2}(?:\.[0-9]{0,2})?)([sra])")


def _simple_format(node: ast.AST) -> tuple[str, list[ast.expr]] | None:
    """The text and the items of a `%` format that CPython compiles as an f-string."""
    match node:
        case ast.BinOp(ast.Constant(str(text)), ast.Mod(), ast.Tuple(items)):
            is_simple = "%" not in _FIELD.sub("", text) and len(_kinds(text)) == len(items)
            if items and is_simple and not any(isinstance(item, ast.Starred) for item in items):
                return text, items
    return None


def _kinds(text: str) -> list[str]:
    return [kind for _, kind in _FIELD.findall(text) if kind]


def convert_fields_in_turn(body: list[ast.stmt], calls: Collection[ast.AST]) -> None:
    """`"%r %s" % (a, f(x))` takes the text of `a` before it calls `f`."""
    for node in [*descendants(ast.Module(body, []))]:
        if isinstance(node, ast.BinOp) and (found := _simple_format(node)):
            text, items = found
            if any(part in calls for item in items[1:] for part in descendants(item)):
                plain = _FIELD.sub(lambda field: f"{field[1]}s" if field[1] else "%%", text)
                node.left = changed(node.left, value=plain)
                items[:] = map(_converted, items, _kinds(text))


def as_f_string(node: ast.BinOp) -> ast.JoinedStr | None:
    """The f-string that CPython makes of a `%` format, if it does."""
    if not (found := _simple_format(node)):
        return None
    text, items = found
    parts: list[ast.expr] = []
    start, remaining = 0, iter(items)
    for field in _FIELD.finditer(text):
        if field[1]:
            item = next(remaining)
            parts.append(ast.Constant(text[start : field.start()].replace("%%", "%")))
            parts.append(placed(ast.FormattedValue(item, ord(field[2]), _layout(field[1])), item))
            start = field.end()
    parts.append(ast.Constant(text[start:].replace("%%", "%")))
    kept = [part for part in parts if not isinstance(part, ast.Constant) or part.value]
    return placed(ast.JoinedStr(kept), node)


def _layout(field: str) -> ast.expr | None:
    """The format specification for the start of a field, such as `%-5.2`."""
    width, dot, precision = field.lstrip("%-+ #0").partition(".")
    alignment = ">" if width and "-" not in field else ""
    specification = alignment + width + (f".{precision or 0}" if dot else "")
    return ast.Constant(specification) if specification else None


def _converted(item: ast.expr, kind: str) -> ast.expr:
    return placed(ast.JoinedStr([placed(ast.FormattedValue(item, ord(kind), None), item)]), item)


def spell_out_templates(body: list[ast.stmt]) -> None:
    """A t-string's fields remember their text, so no pass may respell them in place."""
    if sys.version_info >= (3, 14):

        def part(field: ast.expr) -> ast.expr:
            if not isinstance(field, ast.Interpolation):
                return field
            conversion = chr(field.conversion) if field.conversion > 0 else None
            spec = field.format_spec or ast.Constant("")
            return pack([field.value, ast.Constant(field.str), ast.Constant(conversion), spec])

        for node in [*descendants(ast.Module(body, []))]:
            if isinstance(node, ast.TemplateStr):
                become(node, call(helper("template_of"), map(part, node.values)))
