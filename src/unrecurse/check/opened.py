"""One file, parsed and analysed. Calls that `convert` has rewritten are read as plain calls."""

import gc
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from unrecurse.analysis.off_limits import Left
from unrecurse.analysis.project.summarise import Summariser
from unrecurse.analysis.scopes import Module, Scope
from unrecurse.rewrite.document import Document
from unrecurse.rewrite.driver.as_written import as_written
from unrecurse.rewrite.file import is_generated
from unrecurse.rewrite.selection import off_limits


class Opened:
    def __init__(self, path: Path, text: str, wanted: Collection[int] | None = None):
        """`wanted` has the indexes of the functions whose calls are needed, if not all are."""
        self.document = Document(text)
        tree = self.document.tree  # first, as only text that parses can be searched for markers
        self.markers = self.document.markers
        self.driven = as_written(tree, self.markers)  # the calls that go through a driver
        self.module = Module(tree)
        only = None if wanted is None else _with_closures(self.module, wanted)
        self.summariser = Summariser(path, self.module, self.markers.is_ignored, only)

    @cached_property
    def off_limits(self) -> Left:
        return off_limits(self.module, self.markers)

    @cached_property
    def is_generated(self) -> bool:
        return is_generated(self.document)


def discard(files: Iterable[Opened]) -> None:
    """Break the files' reference cycles. Leaving that to the collector takes a quarter longer."""
    for file in files:
        summariser = file.summariser
        holders = (file.module, summariser.flow, summariser.graph, summariser, file)
        for holder in (*file.module.scopes, *holders):
            vars(holder).clear()
    gc.collect(0)


def _with_closures(module: Module, indexes: Collection[int]) -> set[Scope]:
    """A decorator's closure may join the cycle of one of these functions."""
    functions = enumerate(module.functions)
    return {each for index, each in functions if index in indexes or "<locals>" in each.qualname}
