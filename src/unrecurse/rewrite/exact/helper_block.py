"""The one marked block that holds what converted functions call."""

import ast
import builtins
import itertools
import re
from collections.abc import Container

from unrecurse.analysis.syntax import DEFINITIONS, Import
from unrecurse.rewrite.document import Document, Edit
from unrecurse.rewrite.exact.library import definitions, helpers
from unrecurse.rewrite.helper_text import marked_block
from unrecurse.rewrite.markers import HELPERS_BEGIN, HELPERS_END
from unrecurse.runtime.portable import BUILTIN, PREFIX

LIMIT = f"{PREFIX}MAX_DEPTH"
# Keeps import sorters from merging the block's imports with the user's.
SORTER_FENCE = "# isort: split"

_IMPORT = re.compile("import |from ")


def existing_limit(document: Document) -> int | None:
    for node in _block_statements(document):
        match node:
            case ast.Assign([ast.Name(name)], ast.Constant(int(limit))) if name == LIMIT:
                return limit
    return None


def provide_helpers(document: Document) -> list[Edit]:
    """Add the block, or extend it, so that it defines every helper that the file names."""
    module = document.module
    missing = {
        name
        for scope in module.scopes
        for name in scope.used
        if name.startswith(PREFIX) and scope.resolve(name) is None
    }
    added = _helpers(document, missing, module.root.bindings, helper_suffix(document))
    if not added:
        return []
    if lines := document.markers.helper_lines:
        span = document.line_start(lines.start), document.line_end(lines[-1])
        return [Edit(*span, _render([*_existing_helpers(document), *added]))]
    return [_insertion(document, added)]


def helper_suffix(document: Document) -> str:
    """What ends the helpers' names, if another version has written the block.

    Its helpers stay as they are for the code that uses them, and new code gets its own.
    """
    written = _shapes(_block_statements(document))
    for suffix in (f"_{version}" * (version > 1) for version in itertools.count(1)):
        wanted = written.keys() & {name + suffix for name in definitions()}
        ours = _shapes(ast.parse("\n".join(_helpers(document, wanted, (), suffix))).body)
        if all(written.get(name, shape) == shape for name, shape in ours.items()):
            break
    return suffix


def _shapes(statements: list[ast.stmt]) -> dict[str, str]:
    """A text for each function and class, which is the same however that is formatted."""
    found = (node for node in statements if isinstance(node, DEFINITIONS))
    return {node.name: "".join(ast.dump(node).replace("\\t", " ").split()) for node in found}


def _helpers(
    document: Document, wanted: set[str], present: Container[str], suffix: str
) -> list[str]:
    module = document.module
    # Exact code imports each builtin that it needs, as another file may patch its name.
    is_open = module.has_star_import or any(n.startswith(BUILTIN) for n in module.identifiers)
    shadowed = vars(builtins) if is_open else module.root.bindings
    return helpers(sorted(wanted), present, suffix, shadowed, document.indent_unit)


def _block_statements(document: Document) -> list[ast.stmt]:
    lines = document.markers.helper_lines
    return [node for node in document.tree.body if node.lineno in lines]


def _existing_helpers(document: Document) -> list[str]:
    """Each statement of the block, with the comments above it."""
    texts = []
    first = document.markers.helper_lines.start + 1
    for node in _block_statements(document):
        stop = (node.end_lineno or node.lineno) + 1
        lines = (line.rstrip("\r\n") for line in document.lines[first - 1 : stop - 1])
        texts.append("\n".join(line for line in lines if line != SORTER_FENCE).strip("\n"))
        first = stop
    return texts


def _render(texts: list[str]) -> str:
    imports = sorted(filter(_IMPORT.match, texts), key=lambda text: (text[0] == "f", text.lower()))
    others = [text for text in texts if text not in imports]
    parts = ["\n".join([SORTER_FENCE, *imports])] if imports else []
    return marked_block(HELPERS_BEGIN, [*parts, *(others or [SORTER_FENCE])], HELPERS_END)


def _insertion(document: Document, texts: list[str]) -> Edit:
    """Puts a new block after the docstring and the first imports, before any code runs."""
    block, body = _render(texts), document.tree.body
    has_docstring = ast.get_docstring(document.tree, clean=False) is not None
    index = next(i for i in range(has_docstring, len(body)) if not isinstance(body[i], Import))
    while index and not document.starts_line(document.outer_start(body[index])):
        if _must_be_first(body[index - 1]):
            span = document.end(body[index - 1]), document.start(body[index])
            return Edit(*span, f"\n\n{block}\n\n")
        index -= 1
    if index:
        last = document.logical_line(body[index - 1].end_lineno or 0)[-1]
        start, before = document.line_start(last + 1), "\n"
        after = "" if document.is_blank(last + 1) else "\n"
    else:
        first = document.top_of_comments(document.line_at(document.outer_start(body[0])))
        start, before = document.line_start(first), ""
        after = "\n\n" if isinstance(body[0], DEFINITIONS) else "\n"
    return Edit(start, start, f"{before}{block}\n{after}")


def _must_be_first(statement: ast.stmt) -> bool:
    is_future = isinstance(statement, ast.ImportFrom) and statement.module == "__future__"
    return is_future or isinstance(statement, ast.Expr)
