"""The IR as indented S-expressions, with its leaves in Python."""

import ast

from unrecurse.ir import nodes as ir
from unrecurse.ir.program import Program
from unrecurse.ir.syntax import BUILTINS
from unrecurse.runtime.segments import any_depth


def show_program(program: Program) -> str:
    return "\n\n".join(
        show_form(f"function {name} ({' '.join(procedure.params)})", procedure.body)
        for name, procedure in program.procedures.items()
    )


def show_form(head: str, block: ir.Block) -> str:
    lines: list[str] = []
    _form(head, block, 0, lines)
    return "\n".join(lines)


@any_depth
def _form(head: str, block: ir.Block, depth: int, lines: list[str]) -> None:
    lines.append("  " * depth + "(" + head.replace("\n", "\n  " + "  " * depth))
    for stmt in block:
        blocks = [(name, getattr(stmt, name)) for name in stmt.BLOCKS]
        if len(blocks) < 2:
            _form(_head(stmt), blocks[0][1] if blocks else [], depth + 1, lines)
            continue
        lines.append("  " * (depth + 1) + "(" + _head(stmt))
        for name, inner in blocks:
            if inner:
                _form(_PARTS.get(name, name), inner, depth + 2, lines)
        lines[-1] += ")"
    lines[-1] += ")"


_PARTS = {"orelse": "else", "final": "finally"}


def _text(node: ast.AST | None) -> str:
    if node is None:
        return "_"
    text = ast.unparse(ast.fix_missing_locations(node) if isinstance(node, ast.stmt) else node)
    text = text.replace(BUILTINS + ".", "")
    return text if isinstance(node, ast.Name | ast.Constant) else f"[{text}]"


def _listed(word: str, names: tuple[str, ...]) -> str:
    return f" ({word} {' '.join(names)})" if names else ""


def _head(stmt: ir.Stmt) -> str:
    match stmt:
        case ir.Let():
            return f"let {stmt.target.id} {_text(stmt.value)}"
        case ir.Call():
            words = ["tail-call"] if stmt.tail else ["call", _text(stmt.target)]
            head = " ".join([*words, stmt.callee, *map(_text, stmt.args)])
            return head + _listed("saves", stmt.saves) + _listed("release", stmt.releases)
        case ir.Return():
            return f"return {_text(stmt.value)}" + _listed("release", stmt.releases)
        case ir.Release():
            return "release " + " ".join(stmt.names)
        case ir.For():
            return f"for {_text(stmt.target)} {_text(stmt.iterable)}"
        case ir.Catch() | ir.Exit():
            return f"{type(stmt).__name__.lower()} {stmt.label}"
    return " ".join([type(stmt).__name__.lower(), *map(_text, stmt.syntax())])
