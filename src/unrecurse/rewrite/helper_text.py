"""Cuts our runtime's source into definitions, and adapts their text to a user's file."""

import ast
import functools
import re
from collections.abc import Callable, Iterable, Iterator

from unrecurse.analysis.syntax import DEFINITIONS, descendants
from unrecurse.ir.variables import mentions
from unrecurse.rewrite.document import Document, Edit

_WORD = re.compile(r"\w+")


def definitions_in(sources: Iterable[str]) -> dict[str, str]:
    """The text that defines each global name, with its comments. A later source may replace one."""
    found: dict[str, str] = {}
    for document in map(Document, sources):
        for node in document.tree.body:
            first = document.top_of_comments(document.line_at(document.outer_start(node)))
            text = "".join(document.lines[first - 1 : node.end_lineno]).rstrip()
            match node:
                case ast.Expr(ast.Call(ast.Attribute(ast.Name(completed)))):
                    found[completed] += f"\n{text}"
                case _:
                    found |= dict.fromkeys(defined_by(node), text)
    return found


def defined_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, DEFINITIONS):
        return [statement.name]
    return [name.id for name, _ in mentions([statement]) if isinstance(name.ctx, ast.Store)]


def imports_in(sources: Iterable[str]) -> dict[str, str]:
    """The dotted origin of each name that they import from the standard library."""
    found: dict[str, str] = {}
    for node in (node for text in sources for node in ast.parse(text).body):
        if isinstance(node, ast.Import | ast.ImportFrom):
            source = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            if not source.startswith(("unrecurse.", "__future__.")):
                found |= {alias.asname or alias.name: source + alias.name for alias in node.names}
    return found


def annotations_in(document: Document) -> Iterator[tuple[ast.AST, ast.expr]]:
    for node in descendants(document.tree):
        if annotation := getattr(node, "annotation", None) or getattr(node, "returns", None):
            yield node, annotation


@functools.cache
def without_types(text: str) -> str:
    document, edits = Document(text), []
    for node, annotation in annotations_in(document):
        lead = " -> " if isinstance(node, DEFINITIONS) else ": "
        start, end = document.start(annotation) - len(lead), document.end(annotation)
        if isinstance(node, ast.AnnAssign) and node.value is None:
            edits.append(Edit(document.line_end(node.lineno - 1), document.line_end(node.lineno)))
        elif isinstance(node, ast.arg) and text.startswith(" = ", end):
            edits.append(Edit(start, end + len(" = "), "="))
        else:
            edits.append(Edit(start, end))
    for node in descendants(document.tree):
        match node:
            case ast.Call(ast.Name("cast"), [_, value]):
                bare = isinstance(value, ast.Tuple)  # It loses its parentheses too.
                edits.append(Edit(document.start(node), document.start(value) + bare))
                edits.append(Edit(document.end(value) - bare, document.end(node)))
    return document.edited(edits).text


def respelled(text: str, spell: Callable[[str], str], unit: str) -> str:
    """With another spelling for each global name, and another unit of indentation."""
    for start, end in _global_names(text):
        text = text[:start] + spell(text[start:end]) + text[end:]
    return re.sub(r"(?m)^( {4})+", lambda margin: unit * (len(margin[0]) // 4), text)


@functools.lru_cache(maxsize=1024)
def _global_names(text: str) -> list[tuple[int, int]]:
    """Their spans, from the last to the first."""
    document = Document(text)
    spans = [
        document.span(name)
        for name, holder in mentions(document.tree.body)
        if not (holder and isinstance(name.ctx, ast.Store))  # a class's own attribute
    ]
    spans += (found.span(1) for found in re.finditer(r"(?m)^(?:async def|def|class) (\w+)", text))
    for _, quoted in annotations_in(document):
        if isinstance(quoted, ast.Constant):
            spans += (word.span() for word in _WORD.finditer(text, *document.span(quoted)))
    return sorted(spans, reverse=True)


def marked_block(begin: str, texts: list[str], end: str) -> str:
    """Top-level statements between two markers, spaced as a formatter would."""
    block, was_definition = begin, False
    for index, text in enumerate(texts):
        is_definition = bool(re.search(r"(?m)^(async def|def|class) ", text))
        is_close = not index or all(re.match(r"\w+ = ", each) for each in (texts[index - 1], text))
        block += "\n" * (1 if is_close else 3 if is_definition or was_definition else 2) + text
        was_definition = is_definition
    return block + "\n" * (3 if was_definition else 1) + end
