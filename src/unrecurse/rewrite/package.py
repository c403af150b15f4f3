"""Converts a set of files together, so that a cycle may cross them. Reads and writes nothing."""

import ast
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from unrecurse.analysis.scopes import Scope
from unrecurse.compiler.target import Style
from unrecurse.readable.forms import steps_name
from unrecurse.rewrite.collector import no_collections
from unrecurse.rewrite.cycles_job import convert_cycles
from unrecurse.rewrite.document import Document
from unrecurse.rewrite.driver.as_written import DRIVER_MODULE
from unrecurse.rewrite.driver.sharing import EMPTY_DRIVER_MODULE, driver_module_of, importers
from unrecurse.rewrite.file import CycleReport, File, count_lines
from unrecurse.rewrite.remarks import Remark
from unrecurse.rewrite.source import SourceError


@dataclass
class Converted:
    texts: dict[Path, str] = field(default_factory=dict)  # of the changed files, and of new ones
    errors: dict[Path, SourceError] = field(default_factory=dict)
    remarks: dict[Path, list[Remark]] = field(default_factory=dict)
    cycles: list[CycleReport] = field(default_factory=list)
    helper_lines: int = 0  # the lines added to no cycle: drivers and imports


@no_collections()
def convert_files(
    texts: Mapping[Path, str],
    style: Style,
    max_depth: int | None = None,
    chosen: Callable[[Path, Scope], bool] | None = None,
) -> Converted:
    """A cycle is converted if any of its members is `chosen`, and then counts as named."""
    result, files = Converted(), dict[Path, File]()
    for path, text in texts.items():
        try:
            files[path] = File(path, text, style, max_depth, chosen and partial(chosen, path))
        except SourceError as error:
            result.errors[path] = error
    users = [file for path, file in files.items() if path.stem != DRIVER_MODULE]
    homes: dict[File, File] = {}
    for file in users:
        if (home := driver_module_of(file.path, texts)) and home not in result.errors:
            if home not in files:
                files[home] = File(home, EMPTY_DRIVER_MODULE, style, max_depth)
            homes[file] = files[home]
    convert_cycles(users, importers(homes))
    for path, file in files.items():
        try:
            if (text := file.finish()) != file.original.text:
                result.texts[path] = text
                result.helper_lines += count_lines(text) - count_lines(texts.get(path, ""))
        except SourceError as error:
            result.errors[path] = error
            continue
        result.remarks[path] = file.remarks
        result.cycles += file.cycles
    _count_lines(result, texts)
    return result


def _count_lines(result: Converted, before: Mapping[Path, str]) -> None:
    """Measured on the final text, since formatting adds lines too."""
    growth: dict[Path, Counter[str]] = {}
    for cycle in result.cycles:
        if cycle.form and not cycle.lines_added:  # the exact compiler has counted its own
            for name, path, _ in cycle.members:
                if path not in growth and path in result.texts:
                    growth[path] = _sizes(result.texts[path])
                    growth[path].subtract(_sizes(before[path]))
                outer, dot, last = name.rpartition(".")
                for each in (name, outer + dot + steps_name(last)):
                    cycle.lines_added += growth.get(path, Counter()).pop(each, 0)
        result.helper_lines -= cycle.lines_added


def _sizes(text: str) -> Counter[str]:
    """The lines of each function, less those of the functions inside it."""
    document, sizes = Document(text), Counter[str]()
    for scope in document.module.functions:
        if not isinstance(scope.node, ast.Lambda):
            size = count_lines(text[document.outer_start(scope.node) : document.end(scope.node)])
            sizes[scope.qualname] += size
            sizes[scope.qualname.rpartition(".<locals>")[0]] -= size
    return sizes
