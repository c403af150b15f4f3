"""Tells on stderr what was done with each cycle, and what is left."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from unrecurse.cli import output
from unrecurse.cli.converting.batch import Batch
from unrecurse.cli.converting.choice import Function, Request
from unrecurse.rewrite.file import CycleReport
from unrecurse.rewrite.remarks import Remark

_NAMED = 3  # functions of one cycle
_FORMS = {
    "loop": "a loop",
    "generator": "generators behind a driver",
    "fast": "plain calls that hand over to a loop when deep",
    "exact": "the long exact form",
}


def remark_on_unmet(batch: Batch, requests: Iterable[Request]) -> None:
    """Reports each `--function` or `--traceback` that has led to no cycle."""
    on_cycles = {Function(*member) for cycle in batch.cycles for member in cycle.members}
    for label, functions, is_settled in requests:
        _, path, line = functions[0]
        is_told = any(_is_told_of(function, batch) for function in functions)
        if not is_settled and not is_told and on_cycles.isdisjoint(functions):
            message = f"{label} is not converted: no call that leads back to it is seen"
            help = (
                "if the recursion passes through other files, name their folder too; if it passes "
                "through a library or C, rewrite that step by hand or use `unrecurse run`"
            )
            batch.remarks.setdefault(path, []).append(Remark((line, 1), message, help))


def _is_told_of(function: Function, batch: Batch) -> bool:
    remarks = batch.remarks.get(function.path, ())
    is_named = any(remark.message.startswith(f"`{function.name}`") for remark in remarks)
    return is_named or function.path in batch.errors


def tell(batch: Batch) -> None:
    """File by file, in the order of their lines."""
    notes: defaultdict[Path, list[tuple[int, int | None, str, str | None]]] = defaultdict(list)
    for cycle in _converted(batch):
        _, path, line = cycle.members[0]
        notes[path].append((line, None, _what_was_done(cycle), None))
    for path, remarks in batch.remarks.items():
        notes[path] += ((*remark.place, remark.message, remark.help) for remark in remarks)
    for path in sorted({*notes, *batch.errors}):
        if path in batch.errors:
            output.fail_in(path, batch.errors[path])
        else:
            for note in sorted(notes[path], key=lambda note: note[0]):
                output.diagnose(path, *note)


def _converted(batch: Batch) -> list[CycleReport]:
    cycles = (cycle for cycle in batch.cycles if cycle.form)
    return [c for c in cycles if all(path not in batch.errors for _, path, _ in c.members)]


def _what_was_done(cycle: CycleReport) -> str:
    names = ", ".join(f"`{name}`" for name, _, _ in cycle.members[:_NAMED])
    if len(cycle.members) > _NAMED:
        names += f" and {len(cycle.members) - _NAMED:,} more"
    if (files := len({path for _, path, _ in cycle.members})) > 1:
        names += f" in {files} files"
    return f"{names}: converted to {_FORMS[cycle.form or '']}, {_lines(cycle.lines_added)}"


def _lines(added: int) -> str:
    return f"{output.count(abs(added), 'line')} {'removed' if added < 0 else 'added'}"


def places_left(batch: Batch) -> int:
    return sum(remark.is_left for remarks in batch.remarks.values() for remark in remarks)


def tally(batch: Batch, verb: str) -> str:
    files = {*batch.sources, *batch.errors}
    changed = files.intersection(batch.changes).difference(batch.errors)
    cycles = _converted(batch)
    parts = [f"{len(changed):,} of {output.count(len(files), 'file')} {verb}"]
    if new := len(batch.changes.keys() - files):
        parts.append(output.count(new, "new file"))
    parts.append(f"{output.count(sum(len(c.members) for c in cycles), 'function')} converted")
    if cycles:
        shared = f" ({batch.helper_lines:,} in shared helpers)" * bool(batch.helper_lines)
        parts.append(_lines(sum(c.lines_added for c in cycles) + batch.helper_lines) + shared)
    if left := places_left(batch):
        parts.append(f"recursion left in {output.count(left, 'place')}")
    if batch.errors:
        parts.append(output.count(len(batch.errors), "error"))
    return ", ".join(parts)
