"""One file as `check` analyses it: with converted cycles as they were written."""

from functools import cached_property
from pathlib import Path

from unrecurse.analysis.off_limits import Left
from unrecurse.analysis.project.summarise import Summariser
from unrecurse.analysis.scopes import Module
from unrecurse.rewrite.document import Document
from unrecurse.rewrite.driver.as_written import as_written
from unrecurse.rewrite.file import is_generated
from unrecurse.rewrite.selection import off_limits


class Opened:
    def __init__(self, path: Path, text: str):
        self.document = Document(text)
        self.markers = self.document.markers
        self.driven = as_written(self.document.tree, self.markers)  # the calls that a driver has
        self.module = Module(self.document.tree)
        self.summariser = Summariser(path, self.module, skip=self.markers.is_ignored)

    @cached_property
    def off_limits(self) -> Left:
        return off_limits(self.module, self.markers)

    @cached_property
    def is_generated(self) -> bool:
        return is_generated(self.document)
