"""Copies what a file needs of `runtime.readable` into one marked block."""

import ast
import builtins
import functools
import re
from collections.abc import Iterable, Iterator

from unrecurse.analysis.syntax import descendants
from unrecurse.readable.loop.pieces import too_deep
from unrecurse.rewrite.document import Document, Edit
from unrecurse.rewrite.driver.as_written import defined_by
from unrecurse.rewrite.driver.spelling import Spelling, driver_sources, origins
from unrecurse.rewrite.markers import DRIVER_BEGIN, DRIVER_END
from unrecurse.rewrite.printer.literals import constant

_FOR_CHECKERS = "if TYPE_CHECKING:\n"
_OPTIONAL_LINE = re.compile(r"(?m)^(.*)  # only with (\w+)\n")
_DEFAULT_CHECK = re.compile(r"250_000 <=? (.* >=?) sys\.getrecursionlimit\(\)")


@functools.cache
def _definitions(is_fast: bool = True) -> dict[str, str]:
    """The text that defines each helper, in an order that loads."""
    found: dict[str, str] = {}
    for document in map(Document, driver_sources(is_fast)):
        for node in document.tree.body:
            text = "".join(document.lines[node.lineno - 1 : node.end_lineno]).rstrip()
            found |= dict.fromkeys(defined_by(node), text)
    return found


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
        following = (
            n for n in range(lines.stop, len(document.lines) + 2) if not document.is_blank(n)
        )
        yield Edit(span[0], document.line_start(next(following)))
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
        count = len(spelling.helpers)
        texts = {
            name: _adapted(_OPTIONAL_LINE.sub(optional_line, text), spelling, is_typed, max_depth)
            for name, text in definitions.items()
            if is_wanted(name)
        }
        if len(spelling.helpers) == count:
            return texts


def _held_text(document: Document, outdated: set[str | None]) -> str:
    """What stands between the markers, without the outdated functions."""
    lines = list(document.markers.driver_lines[1:-1])
    for node in document.tree.body:
        if isinstance(node, ast.FunctionDef) and node.name in outdated:
            lines = [n for n in lines if not node.lineno <= n <= (node.end_lineno or 0) + 2]
    return "\n".join(document.lines[number - 1].rstrip("\r\n") for number in lines).strip("\n")


def _block(texts: Iterable[str]) -> str:
    parts = [DRIVER_BEGIN, "\n"]
    was_definition = None
    for text in texts:
        is_definition = bool(re.search(r"(?m)^(def|class) ", text))
        if (
            text.startswith(_FOR_CHECKERS)
            and parts[-1].startswith(_FOR_CHECKERS)
            and "else:" not in parts[-1]
        ):
            parts[-1] += "\n" + text.removeprefix(_FOR_CHECKERS)  # One `if` serves both.
            continue
        if was_definition is not None:
            parts.append("\n" * (3 if is_definition or was_definition else 2))
        parts.append(text)
        was_definition = is_definition
    return "".join([*parts, "\n" * (3 if was_definition else 1), DRIVER_END, "\n"])


def _adapted(text: str, spelling: Spelling, is_typed: bool, max_depth: int | None) -> str:
    if max_depth:
        text = _DEFAULT_CHECK.sub(rf"\1 {constant(max_depth)}", text)
        text = text.replace(too_deep(None), too_deep(max_depth))
    document = Document(text)
    if not is_typed:
        text = document.edited(_without_types(document)).text
    elif not spelling.postpones_annotations:
        text = document.edited(_quotes(document, spelling.needs_quotes)).text
    return _respelled(text, spelling)


def _annotations(document: Document) -> Iterator[tuple[ast.AST, ast.expr]]:
    for node in descendants(document.tree):
        if annotation := getattr(node, "annotation", None) or getattr(node, "returns", None):
            yield node, annotation


def _without_types(document: Document) -> Iterator[Edit]:
    text = document.text
    for node, annotation in _annotations(document):
        lead = " -> " if isinstance(node, ast.FunctionDef) else ": "
        start, end = document.start(annotation) - len(lead), document.end(annotation)
        has_default = isinstance(node, ast.arg) and text.startswith(" = ", end)
        yield Edit(start, end + 3, "=") if has_default else Edit(start, end)
    for node in descendants(document.tree):
        match node:
            case ast.Call(ast.Name("cast"), [_, value]):
                bare = isinstance(value, ast.Tuple)  # It loses its parentheses too.
                yield Edit(document.start(node), document.start(value) + bare)
                yield Edit(document.end(value) - bare, document.end(node))


def _quotes(document: Document, is_old: bool) -> Iterator[Edit]:
    """`_P` exists only for a type checker, and Python 3.8 cannot evaluate a subscript."""
    for node, annotation in _annotations(document):
        start, end = document.start(annotation), document.end(annotation)
        is_new = is_old and not isinstance(annotation, ast.Name | ast.Constant)
        if not isinstance(node, ast.AnnAssign) and (is_new or "_P" in document.text[start:end]):
            yield from (Edit(start, start, '"'), Edit(end, end, '"'))


def _respelled(text: str, spelling: Spelling) -> str:
    """With the file's own names and indentation."""
    document = Document(text)
    quoted = {a for _, a in _annotations(document) if isinstance(a, ast.Constant) and a.value}
    edits = []
    for node in descendants(document.tree):
        if isinstance(node, ast.Name) or node in quoted:
            span = document.start(node), document.end(node)
            new = re.sub(
                r"\b[A-Za-z]\w*", lambda word: _outside(word[0], spelling), text[slice(*span)]
            )
            edits.append(Edit(*span, new))
    text = document.edited(edits).text
    # A name in backquotes is only mentioned, by a comment or a docstring.
    text = re.sub(r"`[^`]*`|\b_\w+", lambda word: _helper(word[0], spelling), text)
    unit = spelling.document.indent_unit
    return re.sub(r"(?m)^( {4})+", lambda margin: unit * (len(margin[0]) // 4), text)


def _outside(name: str, spelling: Spelling) -> str:
    if name in origins():
        return spelling.imported(name)
    return spelling.builtin(name) if name in vars(builtins) and name != "None" else name


def _helper(name: str, spelling: Spelling) -> str:
    return spelling.helper(name) if name in _definitions() else name
