"""A file's cycles at one stage of the compiler."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.scopes import Scope
from unrecurse.analysis.syntax import children, descendants
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.attach.decorator.machine_code_build import llvm_of
from unrecurse.compiler.pipeline import tidied
from unrecurse.compiler.result import Conversion
from unrecurse.compiler.target import Target
from unrecurse.compiler.variants import Variants, variants_of
from unrecurse.ir.printer import show_program
from unrecurse.ir.program import Program, rewrite
from unrecurse.ir.syntax import BUILTINS, copy, load
from unrecurse.lower.functions import lower_cycle
from unrecurse.lower.plan import Plan, Trust
from unrecurse.rewrite.document import Document
from unrecurse.rewrite.job import convert_text
from unrecurse.rewrite.remarks import Remark, refused
from unrecurse.rewrite.selection import is_named
from unrecurse.runtime.portable import PREFIX
from unrecurse.views.explain.arms import sequence_tests
from unrecurse.views.explain.as_closures import AsClosures
from unrecurse.views.explain.as_constructors import AsConstructors
from unrecurse.views.explain.cut import cut_exactly, cut_plainly
from unrecurse.views.explain.derivation import FOR_READING, Derivation, Subject, guard_of
from unrecurse.views.explain.plain import Plain
from unrecurse.views.explain.shared_tests import share_tests
from unrecurse.views.explain.trampoline import Trampoline

Stage = Literal["raw", "simple", "cps", "defun", "loop", "llvm"]

_IN_DRIVER = "its calls wait as paused generators instead, which `--stage loop` shows"
_DEEPEST_LEAF = 60  # `ast.unparse`, which prints the leaves, is itself recursive


@dataclass(frozen=True)
class Listing:
    text: str
    remarks: list[Remark]


def show_stage(subject: Subject, stage: Stage) -> Listing:
    """`cps`, `defun` and `loop` give the whole file, so that it can be run."""
    if stage == "llvm":
        return _as_llvm(subject)
    if stage in ("raw", "simple"):
        return _as_expressions(subject, stage)

    def compiler(document: Document, cycle: Cycle, target: Target) -> Conversion:
        return _runnable(Derivation(document.module, cycle, target.tail), stage)

    text, names = subject.document.text, subject.functions
    if stage == "loop":
        outcome = convert_text(text, "loop", names)
    else:
        outcome = convert_text(text, "loop", names, compiler=compiler)
    return Listing(outcome.text, outcome.remarks)


def _as_llvm(subject: Subject) -> Listing:
    document, parts, remarks = subject.document, [], []
    for cycle in subject.all_cycles:
        try:
            parts.append(llvm_of(document.text, cycle.members))
        except Unsupported as refusal:
            remark = refused(document, refusal, cycle.members, "gets no machine code")
            remarks.append(remark._replace(help="it runs as it does without jit=True"))
    return Listing("\n".join(parts), remarks)


def _runnable(derived: Derivation, stage: Stage) -> Conversion:
    """Written from the textbook form if that is right without assumptions, else the exact one."""
    plain, machine = derived.plain, derived.machine
    if isinstance(plain, Plain) and not plain.assumed:
        plan, cut = plain.plan, cut_plainly(plain, shares_fixed=True)
    elif isinstance(machine, Variants):
        plan, cut = machine.plan, cut_exactly(machine.general, derived.tags)
    else:
        raise Unsupported(machine.node, machine.reason, _IN_DRIVER)
    form = AsClosures if stage == "cps" else AsConstructors
    return Trampoline(plan, form(cut, bounces=True)).conversion()


def _as_expressions(subject: Subject, stage: Stage) -> Listing:
    """Each cycle's machine, then each other function that has a `match` or was asked for."""
    document, parts, remarks = subject.document, list[str](), []
    shown: set[Scope] = set()
    for cycle in subject.compiled_cycles:
        derived = subject.derive(cycle)
        if isinstance(machine := derived.machine, Variants):
            parts += [_printed(machine.raw)] if stage == "raw" else _simplified(derived, machine)
            shown.update(cycle.members)
        else:
            remark = refused(document, machine, cycle.members, "keeps its calls where they are")
            remarks.append(remark._replace(help=_IN_DRIVER))
    for function in document.module.functions:
        has_match = any(isinstance(node, ast.Match) for node in function.nodes)
        is_asked = function.kind == "function" and function.name in subject.functions
        is_wanted = is_asked or (has_match and is_named(function, subject.functions))
        if is_wanted and function not in shown:
            try:
                raw = lower_cycle(Plan(document.module, Cycle([function], []), Trust.BUILTINS))
                parts.append(
                    _printed(raw if stage == "raw" else tidied(share_tests(raw), FOR_READING))
                )
            except Unsupported as refusal:
                remarks.append(refused(document, refusal, [function], "has no such stage"))
    return Listing("\n".join(part + "\n" for part in parts), remarks)


def _simplified(derived: Derivation, machine: Variants) -> Iterator[str]:
    variants = variants_of(machine.plan, derived.target, share_tests(machine.raw.fork()))
    yield _printed(variants.general.simple)
    if variants.special:
        yield f"; the faster variant, if {guard_of(variants)}\n{_printed(variants.special.simple)}"


def _printed(program: Program) -> str:
    def readable(leaf: ast.AST) -> ast.AST:
        return _in_words(_pruned(leaf))

    return show_program(
        program.with_bodies(lambda p: rewrite(p.body, lambda stmt: [stmt.with_syntax(readable)]))
    )


def _in_words(leaf: ast.AST) -> ast.AST:
    """`is_sequence(x)` for the test of a type's flags, and helpers without their prefix."""
    replacements = sequence_tests(leaf, "is_sequence")
    for node in descendants(leaf):
        if isinstance(node, ast.Name) and node.id.startswith(PREFIX) and node.id != BUILTINS:
            replacements[node] = load(node.id.removeprefix(PREFIX))
    return copy(leaf, replacements) if replacements else leaf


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
