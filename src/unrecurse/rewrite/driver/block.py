"""Copies what a file needs of `runtime.readable` into one marked block."""

import ast
import builtins
import functools
import re
from collections.abc import Iterator

from unrecurse.readable.loop.pieces import too_deep
from unrecurse.rewrite.document import Document, Edit
from unrecurse.rewrite.driver.spelling import Spelling, driver_sources, origins
from unrecurse.rewrite.helper_text import (
    annotations_in,
    definitions_in,
    marked_block,
    respelled,
    without_types,
)
from unrecurse.rewrite.markers import DRIVER_BEGIN, DRIVER_END
from unrecurse.rewrite.printer.literals import constant

_OPTIONAL_LINE = re.compile(r"(?m)^(.*)  # only with (\w+)\n")
_DEFAULT_LIMIT = re.compile(r"(max\()?250_000.*getrecursionlimit\(\)\)?")


@functools.cache
def _definitions(is_fast: bool = True) -> dict[str, str]:
    """The text that defines each helper, in an order that loads."""
    return definitions_in(driver_sources(is_fast))


def existing_limit(document: Document) -> int | None:
    """The `--max-depth` that the file's driver was written with."""
    lines = (document.lines[number - 1] for number in document.markers.driver_lines)
    found = re.search(r"len\(\w+\) >=? (\d[\d_]*):", "".join(lines))
    return int(found[1]) if found else None


def driver_edits(
    spelling: Spelling, first_user: ast.stmt | None, is_typed: bool, max_depth: int | None
) -> Iterator[Edit]:
    """The block stands before `first_user`, and keeps whatever it already holds."""
    document = spelling.document
    texts = _missing_texts(spelling, is_typed, max_depth)
    added = list(texts.values())
    lines = document.markers.driver_lines
    if first_user:
        line = document.logical_line(document.line_at(document.outer_start(first_user))).start
        start = document.line_start(document.top_of_comments(line))
    else:
        start = len(document.text)
    if not lines:
        if added:
            above = len(document.text[:start]) - len(document.text[:start].rstrip("\r\n"))
            gap = "\n" * max(0, 3 - above // len(document.newline)) * bool(start)
            yield Edit(start, start, gap + _block(added) + "\n\n" * bool(first_user))
        return
    span = document.line_start(lines.start), document.line_start(lines.stop)
    outdated = {spelling.present.get(name) for name in texts}
    block = _block([_held_text(document, outdated), *added])
    if start < span[0]:
        yield Edit(span[0], document.line_start(document.skip_blanks(lines.stop)))
        yield Edit(start, start, block + "\n\n")
    elif added:
        yield Edit(*span, block)


def _missing_texts(spelling: Spelling, is_typed: bool, max_depth: int | None) -> dict[str, str]:
    """The helpers that the file lacks, and those of its own that must now gain a line."""
    definitions = _definitions(is_fast="_own_steps" in spelling.helpers | spelling.present)
    defined_here = spelling.present if spelling.document.markers.driver_lines else {}

    def is_wanted(name: str) -> bool:
        triggers = {trigger for _, trigger in _OPTIONAL_LINE.findall(definitions[name])}
        new = triggers & (spelling.helpers.keys() | spelling.options) - spelling.present.keys()
        return name in spelling.helpers or (name in defined_here and bool(new))

    def optional_line(line: re.Match[str]) -> str:
        is_kept = line[2] in {*spelling.helpers, *spelling.present, *spelling.options}
        return f"{line[1]}\n" if is_kept else ""

    # Adapting a helper tells `spelling` which others it needs.
    while True:
        known = len(spelling.helpers)
        texts = {
            name: _adapted(_OPTIONAL_LINE.sub(optional_line, text), spelling, is_typed, max_depth)
            for name, text in definitions.items()
            if is_wanted(name)
        }
        if len(spelling.helpers) == known:
            return texts


def _held_text(document: Document, outdated: set[str | None]) -> str:
    """What stands between the markers, without the outdated functions."""
    lines = list(document.markers.driver_lines[1:-1])
    for node in document.tree.body:
        if isinstance(node, ast.FunctionDef) and node.name in outdated:
            following = document.skip_blanks((node.end_lineno or 0) + 1)
            lines = [n for n in lines if not node.lineno <= n < following]
    return "\n".join(document.lines[number - 1].rstrip("\r\n") for number in lines).strip("\n")


def _block(texts: list[str]) -> str:
    block = marked_block(DRIVER_BEGIN, texts, DRIVER_END) + "\n"
    # One `if` serves for two definitions that only a type checker needs.
    return re.sub(r'(ParamSpec\("\w+"\)\n)\nif \w+:\n', r"\1", block)


def _adapted(text: str, spelling: Spelling, is_typed: bool, max_depth: int | None) -> str:
    if max_depth:
        text = _DEFAULT_LIMIT.sub(constant(max_depth), text)
        text = text.replace(too_deep(None), too_deep(max_depth))
    if not is_typed:
        text = without_types(text)
    elif not spelling.postpones_annotations:
        text = _with_quotes(text, spelling.needs_quotes)
    # A type variable's name is also given as a string.
    text = re.sub(r'(?<=\(")_\w+(?="[,)])', lambda word: _spelled(spelling, word[0]), text)
    return respelled(text, functools.partial(_spelled, spelling), spelling.document.indent_unit)


def _with_quotes(text: str, is_old: bool) -> str:
    """`_P` exists only for a type checker, and Python 3.8 cannot evaluate a subscript."""
    document, edits = Document(text), []
    for node, annotation in annotations_in(document):
        start, end = document.span(annotation)
        is_new = is_old and not isinstance(annotation, ast.Name | ast.Constant)
        if not isinstance(node, ast.AnnAssign) and (is_new or "_P" in text[start:end]):
            edits.append(Edit(start, end, f'"{text[start:end]}"'))
    return document.edited(edits).text


def _spelled(spelling: Spelling, name: str) -> str:
    if name in _definitions():
        return spelling.helper(name)
    if name in origins():
        return spelling.imported(name)
    return spelling.builtin(name) if name in vars(builtins) and name != "None" else name
