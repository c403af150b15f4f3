"""Converts many files, from their bytes to their new bytes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from unrecurse.cli import output
from unrecurse.cli.converting.choice import Chosen
from unrecurse.cli.converting.groups import independent_groups
from unrecurse.compiler.target import Style
from unrecurse.rewrite.file import CycleReport
from unrecurse.rewrite.package import convert_files
from unrecurse.rewrite.remarks import Remark
from unrecurse.rewrite.saving import encode
from unrecurse.rewrite.source import Source, SourceError, read_source


class Settings(NamedTuple):
    style: Style
    max_depth: int | None
    chosen: Chosen | None


@dataclass
class Batch:
    sources: dict[Path, Source]
    errors: dict[Path, SourceError]
    changes: dict[Path, bytes] = field(default_factory=dict)  # A new file has no source.
    remarks: dict[Path, list[Remark]] = field(default_factory=dict)
    cycles: list[CycleReport] = field(default_factory=list)
    helper_lines: int = 0

    @property
    def texts(self) -> dict[Path, str]:
        return {path: source.text for path, source in self.sources.items()}


def read_files(paths: Iterable[Path]) -> Batch:
    batch = Batch({}, {})
    for path in paths:
        try:
            batch.sources[path] = read_source(path)
        except SourceError as error:
            batch.errors[path] = error
    return batch


def convert_batch(batch: Batch, settings: Settings) -> None:
    groups = [{path: batch.sources[path] for path in g} for g in independent_groups(batch.texts)]
    if settings.chosen:
        wanted = {function.path for function in settings.chosen.functions}
        groups = [group for group in groups if not wanted.isdisjoint(group)]
    groups.sort(key=_size, reverse=True)  # so that no core is left with a large one at the end
    job = partial(_convert_group, settings)
    for done in output.map_jobs(job, groups, sum(map(_size, groups)), "Converting", chunk=1):
        batch.changes |= done.changes
        batch.errors |= done.errors
        batch.remarks |= done.remarks
        batch.cycles += done.cycles
        batch.helper_lines += done.helper_lines


def _size(group: Mapping[Path, Source]) -> int:
    return sum(len(source.data) for source in group.values())


def _convert_group(settings: Settings, sources: Mapping[Path, Source]) -> Batch:
    try:
        done = convert_files({path: source.text for path, source in sources.items()}, *settings)
    except Exception as error:
        # A fault of ours must not stop the other groups.
        others = f", with {output.count(len(sources) - 1, 'other file')}," * (len(sources) > 1)
        message = f"left as it is{others} after a fault in unrecurse: {error!r}"
        return Batch({}, {next(iter(sources)): SourceError(message)})
    batch = Batch({}, dict(done.errors), {}, done.remarks, done.cycles, done.helper_lines)
    for path, text in done.texts.items():
        try:
            batch.changes[path] = encode(text, sources[path]) if path in sources else text.encode()
        except SourceError as error:
            batch.errors[path] = error
    return batch
