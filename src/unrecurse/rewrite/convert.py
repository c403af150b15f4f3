"""`convert_source`: the `convert` command as a function from text to text."""

import warnings
from collections.abc import Collection
from typing import get_args

from unrecurse.compiler.target import Style
from unrecurse.rewrite.job import convert_text
from unrecurse.rewrite.source import SourceError

BOM = "\ufeff"


class UnconvertedWarning(UserWarning):
    """Something in the converted text is still bound by the recursion limit."""


def convert_source(
    text: str,
    style: Style = "loop",
    *,
    functions: str | Collection[str] = (),
    max_depth: int | None = None,
) -> str:
    """Give `text` with its recursive functions as loops, in source that stands alone.

    `functions` narrows the work to the cycles of those names. What is left as written is told in
    an `UnconvertedWarning`. Text that does not compile raises SyntaxError.
    """
    if not isinstance(text, str):
        raise TypeError(f"convert_source takes source text, not {type(text).__name__}")
    if style not in get_args(Style):
        raise ValueError(f"style must be one of {', '.join(get_args(Style))}, not {style!r}")
    if max_depth is not None and (type(max_depth) is not int or max_depth < 1):
        raise ValueError(f"max_depth must be a positive integer, not {max_depth!r}")
    names = [functions] if isinstance(functions, str) else functions
    try:
        outcome = convert_text(text.removeprefix(BOM), style, names, max_depth)
    except SourceError as error:
        message = error.message.removeprefix("syntax error: ")
        raise SyntaxError(message, ("<source>", error.line, error.column, None)) from None
    if unknown := set(names) - outcome.names_found:
        raise ValueError(f"no function is named {min(unknown)!r}")
    for remark in outcome.remarks:
        warnings.warn(f"line {remark.place[0]}: {remark.message}", UnconvertedWarning, stacklevel=2)
    return BOM * text.startswith(BOM) + outcome.text
