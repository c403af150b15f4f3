"""The one marked block that holds what converted functions call."""

import ast
import builtins
import itertools
import re

from unrecurse.rewrite.document import Document, Edit
from unrecurse.rewrite.exact.library import Helper, Library
from unrecurse.rewrite.markers import HELPERS_BEGIN, HELPERS_END
from unrecurse.rewrite.printer.statements import DEFINITIONS
from unrecurse.runtime.portable import BUILTIN, PREFIX

LIMIT = f"{PREFIX}MAX_DEPTH"
# Keeps import sorters from merging the block's imports with the user's.
SORTER_FENCE = "# isort: split"

_IMPORTS = (ast.Import, ast.ImportFrom)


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
    if not missing:
        return []
    added = _helpers(document, missing, set(module.root.bindings), helper_spellings(document))
    if not added:
        return []
    if lines := document.markers.helper_lines:
        span = document.line_start(lines.start), document.line_end(lines[-1])
        return [Edit(*span, _render([*_existing_helpers(document), *added]))]
    return [_insertion(document, added)]


def helper_spellings(document: Document) -> dict[str, str]:
    """Other names for the helpers, if another version has written the block.

    Its helpers stay as they are for the code that uses them, and new code gets its own.
    """
    held = [n for n in _block_statements(document) if isinstance(n, ast.FunctionDef | ast.ClassDef)]
    written = {node.name: _shape(node) for node in held}
    for version in itertools.count(1) if written else ():
        suffix = f"_{version}" * (version > 1)
        spellings = {name: name + suffix for name in _library(document).names}
        ours = _helpers(document, written.keys() & spellings.values(), set(), spellings)
        shapes = {getattr(h.node, "name", ""): _shape(ast.parse(h.text).body[0]) for h in ours}
        if all(
            written.get(spellings.get(name, ""), shape) == shape for name, shape in shapes.items()
        ):
            return spellings
    return {}


def _shape(node: ast.AST) -> str:
    """The same however it is formatted."""
    return "".join(ast.dump(node).replace("\\t", " ").split())


def _library(document: Document) -> Library:
    module = document.module
    # Exact code imports each builtin that it needs, as another file may patch its name.
    is_open = module.has_star_import or any(n.startswith(BUILTIN) for n in module.identifiers)
    return Library(vars(builtins) if is_open else module.root.bindings)


def _helpers(
    document: Document, wanted: set[str], present: set[str], spellings: dict[str, str]
) -> list[Helper]:
    real = {own: name for name, own in spellings.items()}
    wanted = {real.get(name, name) for name in wanted}
    present = {real.get(name, name) for name in present if name in real or name not in spellings}
    return [
        Helper(node, re.sub(r"(?<![.\w])\w+", lambda word: spellings.get(word[0], word[0]), text))
        for node, text in _library(document).helpers(wanted, present, document.indent_unit)
    ]


def _block_statements(document: Document) -> list[ast.stmt]:
    lines = document.markers.helper_lines
    return [node for node in document.tree.body if node.lineno in lines]


def _existing_helpers(document: Document) -> list[Helper]:
    """Each statement of the block, with the comments above it."""
    helpers = []
    first = document.markers.helper_lines.start + 1
    for node in _block_statements(document):
        stop = (node.end_lineno or node.lineno) + 1
        lines = (line.rstrip("\r\n") for line in document.lines[first - 1 : stop - 1])
        text = "\n".join(line for line in lines if line != SORTER_FENCE)
        helpers.append(Helper(node, text.strip("\n")))
        first = stop
    return helpers


def _render(helpers: list[Helper]) -> str:
    imports = sorted((h for h in helpers if isinstance(h.node, _IMPORTS)), key=_import_order)
    ordered = [*imports, *(h for h in helpers if not isinstance(h.node, _IMPORTS))]
    lines = [HELPERS_BEGIN, *[SORTER_FENCE] * bool(imports), ordered[0].text]
    for above, below in itertools.pairwise(ordered):
        if isinstance(above.node, DEFINITIONS) or isinstance(below.node, DEFINITIONS):
            lines += "", ""
        elif isinstance(above.node, _IMPORTS) != isinstance(below.node, _IMPORTS):
            lines.append("")
        lines.append(below.text)
    if isinstance(ordered[-1].node, DEFINITIONS):
        lines += "", ""
    elif isinstance(ordered[-1].node, _IMPORTS):
        lines += "", SORTER_FENCE
    return "\n".join([*lines, HELPERS_END])


def _import_order(helper: Helper) -> tuple[bool, str]:
    return isinstance(helper.node, ast.ImportFrom), helper.text.lower()


def _insertion(document: Document, helpers: list[Helper]) -> Edit:
    """After the docstring and the first run of imports, where nothing has yet been called."""
    block, body = _render(helpers), document.tree.body
    has_docstring = ast.get_docstring(document.tree, clean=False) is not None
    index = next(i for i in range(has_docstring, len(body)) if not isinstance(body[i], _IMPORTS))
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
