"""A file's cycles at one stage of the compiler."""

import ast
from typing import Literal, NamedTuple

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.syntax import children
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.result import Conversion
from unrecurse.compiler.target import Target
from unrecurse.ir.printer import show_program
from unrecurse.ir.program import Program, rewrite
from unrecurse.ir.syntax import copy
from unrecurse.rewrite.document import Document
from unrecurse.rewrite.job import convert_text
from unrecurse.rewrite.remarks import Remark, refused
from unrecurse.views.explain.as_closures import AsClosures
from unrecurse.views.explain.as_constructors import AsConstructors
from unrecurse.views.explain.derivation import Subject, derive

Stage = Literal["raw", "simple", "cps", "defun", "loop"]

DRIVEN = "`unrecurse convert` gives it to the generator driver, which has none of these stages"
_DEEPEST_LEAF = 60  # `ast.unparse`, which prints the leaves, is itself recursive


class Listing(NamedTuple):
    text: str
    remarks: list[Remark]


def show_stage(subject: Subject, stage: Stage) -> Listing:
    """The last three stages are the whole file, so that they run."""
    if stage in ("raw", "simple"):
        return _as_expressions(subject, stage)

    def compiler(document: Document, cycle: Cycle, options: Target) -> Conversion:
        try:
            derived = derive(document, cycle, options)
            form = AsClosures if stage == "cps" else AsConstructors
            return form(derived.plan, derived.general).conversion()
        except Unsupported as refusal:
            raise Unsupported(refusal.node, refusal.reason, DRIVEN) from None

    text, names = subject.document.text, subject.functions
    if stage == "loop":
        outcome = convert_text(text, "loop", names)
    else:
        outcome = convert_text(text, "loop", names, compiler=compiler)
    return Listing(outcome.text, outcome.remarks)


def _as_expressions(subject: Subject, stage: Stage) -> Listing:
    parts, remarks = [], []
    for cycle in subject.compiled_cycles():
        derived = subject.derive(cycle)
        if isinstance(derived, Unsupported):
            remark = refused(subject.document, derived, cycle.members, "has no machine")
            remarks.append(remark._replace(help=DRIVEN))
        elif stage == "raw":
            parts.append(_printed(derived.raw))
        else:
            parts.append(_printed(derived.general.simple))
            if derived.special:
                variant = _printed(derived.special.simple)
                parts.append(f"; the faster variant, when {derived.guard()}\n{variant}")
    return Listing("\n".join(part + "\n" for part in parts), remarks)


def _printed(program: Program) -> str:
    return show_program(
        program.with_bodies(lambda p: rewrite(p.body, lambda stmt: [stmt.with_syntax(_pruned)]))
    )


def _pruned(leaf: ast.AST) -> ast.AST:
    """The leaf, with `...` for what lies too deep in it."""
    level = [leaf]
    for _ in range(_DEEPEST_LEAF):
        level = [child for node in level for child in children(node)]
    elided: dict[ast.AST, ast.AST] = {}
    for node in level:
        if isinstance(node, ast.expr):
            elided[node] = ast.Constant(...)
        elif isinstance(node, ast.stmt):
            elided[node] = ast.Expr(ast.Constant(...))
        else:
            level += children(node)
    return copy(leaf, elided) if elided else leaf
