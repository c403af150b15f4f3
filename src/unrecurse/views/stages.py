"""A file's cycles at one stage of the compiler."""

from typing import Literal, NamedTuple

from unrecurse.analysis.calls import Cycle
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.compiler.result import Conversion, Options
from unrecurse.ir.printer import show_program
from unrecurse.rewrite.document import Document
from unrecurse.rewrite.job import convert_text
from unrecurse.rewrite.remarks import Remark, refused
from unrecurse.views.as_closures import AsClosures
from unrecurse.views.as_constructors import AsConstructors
from unrecurse.views.derivation import Subject, derive

Stage = Literal["raw", "simple", "cps", "defun", "loop"]

DRIVEN = "`unrecurse convert` gives it to the generator driver, which has none of these stages"


class Listing(NamedTuple):
    text: str
    remarks: list[Remark]


def show_stage(subject: Subject, stage: Stage) -> Listing:
    """The last three stages are the whole file, so that they run."""
    if stage in ("raw", "simple"):
        return _as_expressions(subject, stage)

    def compiler(document: Document, cycle: Cycle, options: Options) -> Conversion:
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
            parts.append(show_program(derived.raw))
        else:
            parts.append(show_program(derived.general.simple))
            if derived.special:
                variant = show_program(derived.special.simple)
                parts.append(f"; the faster variant, when {derived.guard()}\n{variant}")
    return Listing("\n".join(part + "\n" for part in parts), remarks)
