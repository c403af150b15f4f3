"""Rewrites `%` formats and t-strings, whose evaluation order or text CPython fixes specially."""

import ast
import re
import sys
from collections.abc import Collection

from unrecurse.analysis.syntax import descendants
from unrecurse.ir.syntax import become, call, changed, helper, pack, placed

# CPython compiles a format as an f-string if all its fields are like this.
_FIELD = re.compile(r"%%|(%[-+ #0]*[0-9]{0,2}(?:\.[0-9]{0,2})?)([sra])")


def convert_fields_in_turn(body: list[ast.stmt], calls: Collection[ast.AST]) -> None:
    """`"%r %s" % (a, f(x))` takes the text of `a` before it calls `f`."""
    for node in [*descendants(ast.Module(body, []))]:
        match node:
            case ast.BinOp(ast.Constant(str(text)) as left, ast.Mod(), ast.Tuple(items) as right):
                kinds = [kind for _, kind in _FIELD.findall(text) if kind]
                is_simple = "%" not in _FIELD.sub("", text) and len(kinds) == len(items)
                has_star = any(isinstance(item, ast.Starred) for item in items)
                waits = any(part in calls for item in items[1:] for part in descendants(item))
                if is_simple and waits and not has_star:
                    plain = _FIELD.sub(lambda field: f"{field[1]}s" if field[1] else "%%", text)
                    node.left = changed(left, value=plain)
                    right.elts = [*map(_converted, items, kinds)]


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
