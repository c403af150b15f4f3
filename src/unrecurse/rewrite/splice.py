"""Turns the compiler's new syntax for a cycle into edits of the user's text."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import replace

from unrecurse.analysis.syntax import DEFINITIONS, Def
from unrecurse.compiler.result import Conversion
from unrecurse.readable.members import is_driven, is_driver_decorator
from unrecurse.rewrite.document import BLANK, Document, Edit
from unrecurse.rewrite.markers import CONVERTED
from unrecurse.rewrite.printer.lines import Line, render
from unrecurse.rewrite.printer.originals import Originals
from unrecurse.rewrite.printer.statements import Printer


def splice(document: Document, conversion: Conversion, spellings: Mapping[str, str]) -> list[Edit]:
    """`spellings` gives the text to print in place of some names."""
    spans = {old: _replaced_span(document, old) for old in conversion.replacements}
    comments = [comment for span in spans.values() for comment in document.comments_between(*span)]
    unit = document.indent_unit
    printer = Printer(Originals(document, spans, comments), unit, spellings, conversion.nested)

    # Comments go to the first copy of their statement, so the user's own functions come first.
    bodies: dict[ast.AST, list[Line]] = {}
    edits: list[Edit] = []
    for old, new in conversion.replacements.items():
        if isinstance(old, Def) and isinstance(new, Def):
            bodies[old] = printer.block(new.body, _margin(document, old.body))
            if sequel := conversion.sequels.get(old):
                lines = printer.block([sequel], document.indentation(old.lineno))
                lines[0].blanks_above = 1 if lines[0].margin else 2
                bodies[old] += lines
            edits += _decorator_edits(document, old, new, spellings)
            if old.returns and new.returns and ast.dump(old.returns) != ast.dump(new.returns):
                text = printer.expression(new.returns, "").render()
                edits.append(Edit(document.start(old.returns), document.end(old.returns), text))
        else:
            assert isinstance(new, ast.expr)
            margin = document.indentation(document.line_at(spans[old][0]))
            bodies[old] = [printer.expression(new, margin)]
    blocks = {anchor: block_of(document, anchor) for anchor in conversion.preambles}
    preambles = {
        anchor: printer.block(statements, _margin(document, blocks[anchor]))
        for anchor, statements in conversion.preambles.items()
        if statements
    }
    printer.finish()

    for anchor, lines in preambles.items():
        is_spaced = any(isinstance(node, DEFINITIONS) for node in conversion.preambles[anchor])
        edits[:0] = _preamble_edits(document, anchor, blocks[anchor], lines, is_spaced)
    for old, lines in bodies.items():
        mark = f"  {CONVERTED}" * (not is_driven(conversion.replacements[old]))
        text = f"{mark}\n{render(lines)}" if isinstance(old, Def) else _inline(lines[0], unit)
        edits.append(Edit(*spans[old], text))
    return list(dict.fromkeys(edits))


def block_of(document: Document, statement: ast.stmt) -> list[ast.stmt]:
    """The list of statements that holds `statement`."""
    pending: list[ast.AST] = [document.tree]
    while True:
        for _, value in ast.iter_fields(pending.pop()):
            if isinstance(value, list):
                if statement in value:
                    return value
                pending += (n for n in value if isinstance(n, _HOLDS_STATEMENTS))


_HOLDS_STATEMENTS = (ast.stmt, ast.ExceptHandler, ast.match_case)


def _replaced_span(document: Document, node: ast.AST) -> tuple[int, int]:
    """A lambda, or all that follows the header of a `def` up to the end of its last line."""
    if not isinstance(node, Def):
        return document.start(node), document.end(node)
    colon = document.colon_before(node.body)
    start = colon + 1
    if document.starts_line(document.outer_start(node.body[0])):
        header_end = document.line_end(document.line_at(colon))
        start += len(document.text[start:header_end].rstrip(BLANK))
    return start, document.line_end(document.logical_line(node.end_lineno or node.lineno)[-1])


def _margin(document: Document, block: list[ast.stmt]) -> str:
    """The indentation that a block has, or would have if it did not share its header's line."""
    start = document.outer_start(block[0])
    margin = document.indentation(document.logical_line(document.line_at(start)).start)
    return margin if document.starts_line(start) else margin + document.indent_unit


def _decorator_edits(
    document: Document, old: Def, new: Def, spellings: Mapping[str, str]
) -> Iterator[Edit]:
    yield from (
        drop_decorator(document, d) for d in old.decorator_list if d not in new.decorator_list
    )
    margin = document.indentation(old.lineno)
    printer = Printer(Originals(document, [old], ()), document.indent_unit, spellings)
    added = ""
    for node in [*new.decorator_list, old]:
        if isinstance(node, ast.expr) and node not in old.decorator_list:
            mark = f"  {CONVERTED}" * is_driver_decorator(node)
            added += f"{margin}@{printer.expression(node, margin).render().lstrip()}{mark}\n"
        elif added:
            start = document.at_sign(node) if isinstance(node, ast.expr) else document.start(node)
            start = document.line_start(document.line_at(start))
            yield Edit(start, start, added)
            added = ""


def drop_decorator(document: Document, decorator: ast.expr) -> Edit:
    return drop_lines(document, document.logical_line(decorator.lineno))


def drop_lines(document: Document, lines: range) -> Edit:
    """Remove the code on some lines. The user's comments there stay."""
    start, end = document.line_start(lines.start), document.line_start(lines.stop)
    margin = document.indentation(lines.start)
    kept = (comment.text for comment in document.comments_between(start, end))
    return Edit(start, end, "".join(f"{margin}{text}\n" for text in kept))


def _inline(line: Line, unit: str) -> str:
    """An expression's text. Comments can stand by it only inside parentheses."""
    if line.above or line.beside or line.below:
        return f"(\n{replace(line, margin=line.margin + unit).render()}\n{line.margin})"
    return line.render().removeprefix(line.margin)


def _preamble_edits(
    document: Document, anchor: ast.stmt, block: list[ast.stmt], lines: list[Line], is_spaced: bool
) -> list[Edit]:
    margin = lines[0].margin
    start = document.outer_start(anchor)
    if document.starts_line(start):
        gap = "\n" * (1 if margin else 2) * is_spaced
        start = document.line_start(document.top_of_comments(document.line_at(start)))
        return [Edit(start, start, f"{render(lines)}\n{gap}")]
    # The statement shares its line, so the line is broken before it, and after its header.
    index = block.index(anchor)
    end = document.end(block[index - 1]) if index else document.colon_before(block) + 1
    edits = [Edit(end, start, f"\n{render(lines)}\n{margin}")]
    first = document.start(block[0])
    if index and not document.starts_line(first):
        edits.append(Edit(first, first, f"\n{margin}"))
    return edits
