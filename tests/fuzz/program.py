"""A program under test, and its form as one text."""

import functools
import inspect
import re
from dataclasses import dataclass

from fuzz import support

PROBE = "# probe: "
IMPORT = "from unrecurse import unrecurse"
LIBRARIES = ("dataclasses", "functools", "itertools")
HELPERS = {name for name, value in vars(support).items() if not inspect.ismodule(value)}


@dataclass(frozen=True)
class Program:
    body: str  # without imports
    probes: tuple[str, ...]  # expressions to evaluate in the module, in this order

    @classmethod
    def parse(cls, text):
        lines = text.splitlines()
        probes = [line.removeprefix(PROBE) for line in lines if line.startswith(PROBE)]
        body = [line for line in lines if not line.startswith(PROBE)]
        return cls("\n".join(body), tuple(probes))

    def __str__(self):
        return "\n".join([self.body.rstrip(), *(PROBE + probe for probe in self.probes), ""])

    @functools.cached_property
    def words(self):
        return set(re.findall(r"\w+", str(self)))

    @functools.cached_property
    def source(self):
        """The text of a module."""
        used = self.words
        lines = [f"import {library}" for library in LIBRARIES if library in used]
        if names := sorted(used & HELPERS):
            lines.append(f"from fuzz.support import {', '.join(names)}")
        return "\n".join([*lines, IMPORT, "", self.body, ""])


def indented(lines):
    return ["    " + line for line in lines]
