"""Spells constants and f-strings so that Python 3.9 reads them."""

import ast
import math
from collections.abc import Callable, Container
from typing import Any

from unrecurse.rewrite.printer.lines import STRING_NEWLINE

QUOTES = ('"', "'", '"""', "'''")
FIELD_QUOTES = ("'", '"', "'''", '"""')


def constant(value: object) -> str:
    """Anything but a string or a tuple."""
    if value is ...:
        return "..."
    if type(value) is int:
        if value.bit_length() > 4096:
            return hex(value)  # Decimal conversion has a limit on its digits.
        return f"{value:_}" if abs(value) >= 100_000 else str(value)
    if isinstance(value, float) and math.isnan(value):
        return "(1e999 - 1e999)"
    if isinstance(value, float | complex):
        return repr(value).replace("inf", "1e999")
    return repr(value)


class Strings:
    """Before 3.12 a field can hold neither a backslash nor the quote that is around it.

    So quotes are chosen from the inside out. `alphabet` holds the characters that the file's
    encoding is known to have.
    """

    def __init__(self, alphabet: Container[str], field_source: Callable[[ast.expr], str]):
        self._alphabet = alphabet
        self._field_source = field_source

    def plain(self, value: str, in_field: bool) -> str:
        quote = _choose_quote(value, "", in_field)
        return quote + self._escape(value, quote, in_field) + quote

    def formatted(self, prefix: str, parts: list[ast.expr], in_field: bool) -> str:
        pieces = self._pieces(parts, in_spec=False)
        literal = "".join(text if kind != "code" else "{}" for kind, text in pieces)
        code = "".join(text for kind, text in pieces if kind == "code")
        quote = _choose_quote(literal, code, in_field)
        body = []
        for kind, text in pieces:
            if kind != "code":
                left, right = ("\\x7b", "\\x7d") if kind == "spec" else ("{{", "}}")
                text = self._escape(text, quote, in_field).replace("{", left).replace("}", right)
            body.append(text)
        return prefix + quote + "".join(body) + quote

    def _pieces(self, parts: list[Any], in_spec: bool) -> list[tuple[str, str]]:
        pieces = []
        for part in parts:
            if isinstance(part, ast.Constant):
                pieces.append(("spec" if in_spec else "text", str(part.value)))
                continue
            source = self._field_source(part.value)
            conversion = f"!{chr(part.conversion)}" if part.conversion > 0 else ""
            pieces.append(("code", "{" + " " * source.startswith("{") + source + conversion))
            if spec := part.format_spec:
                pieces.append(("code", ":"))
                pieces += self._pieces(getattr(spec, "values", [spec]), in_spec=True)
            pieces.append(("code", "}"))
        return pieces

    def _escape(self, text: str, quote: str, in_field: bool) -> str:
        def spell(character: str) -> str:
            if in_field and character == "\t":
                return character
            if in_field and character == "\n" and len(quote) == 3:
                return STRING_NEWLINE
            is_safe = character.isascii() or character in self._alphabet
            if character == "\\" or not (is_safe and character.isprintable()):
                return character.encode("unicode_escape").decode()
            return character

        escaped = "".join(map(spell, text))
        if quote in text or text.endswith(quote[0]):
            return escaped.replace(quote[0], "\\" + quote[0])
        return escaped


def _choose_quote(literal: str, code: str, in_field: bool) -> str:
    spans_lines = STRING_NEWLINE in code or (in_field and "\n" in literal)
    quotes = FIELD_QUOTES if in_field else QUOTES
    legal = [q for q in quotes if q not in code and (len(q) == 3 or not spans_lines)]
    unescaped = [q for q in legal if q not in literal and not literal.endswith(q[0])]
    # With no legal quote the user's text needed 3.12 too.
    return (unescaped or legal or ['"""'])[0]
