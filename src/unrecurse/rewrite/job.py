"""The conversion of one text that belongs to no project."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from unrecurse.compiler.target import Style
from unrecurse.rewrite.collector import no_collections
from unrecurse.rewrite.cycles_job import convert_cycles
from unrecurse.rewrite.document import Place
from unrecurse.rewrite.exact.job import Compiler, ExactJob
from unrecurse.rewrite.file import UNSAVED, File
from unrecurse.rewrite.remarks import Remark
from unrecurse.rewrite.selection import is_named, names_of


@dataclass
class Outcome:
    text: str
    converted: dict[Place, str]  # qualified names
    remarks: list[Remark]
    names_found: set[str]  # of those asked for
    forms: set[str | None]  # that its cycles were given, as in `CycleReport`


@no_collections()
def convert_text(
    text: str,
    style: Style,
    functions: Collection[str] = (),
    max_depth: int | None = None,
    compiler: Compiler | None = None,
) -> Outcome:
    """A `compiler` may give an earlier stage of the pipeline."""
    names = set(functions)
    file = File(UNSAVED, text, style, max_depth, partial(is_named, names=names) if names else None)
    if compiler:
        ExactJob(file, compiler).run()
    else:
        convert_cycles([file], {})
    text = file.finish()
    found = names & set().union(*map(names_of, file.original.module.scopes))
    forms = {cycle.form for cycle in file.cycles}
    return Outcome(text, file.converted, file.remarks, found, forms)
