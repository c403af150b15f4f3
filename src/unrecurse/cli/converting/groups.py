"""Splits files into groups that share no cycle, so that each can be converted on its own core."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from unrecurse.analysis.cycles import components

# This also matches in comments and strings, which can only make a group larger.
_IMPORT = re.compile(r"\bfrom[ \t]+(\.*)(\w*)|\bimport[ \t]+([\w., \t]+)")


def independent_groups(texts: Mapping[Path, str]) -> list[list[Path]]:
    """A group is a package, a folder of scripts, or several that import one another."""
    is_package = cache(lambda folder: os.path.isfile(folder / "__init__.py"))
    files_in: defaultdict[Path, list[Path]] = defaultdict(list)
    homes_named: defaultdict[str, set[Path]] = defaultdict(set)
    for path in texts:
        home = Path(os.path.abspath(path)).parent
        # Any folder above may be a namespace package, and a script is imported by its own name.
        names = [*home.parts, *[path.stem] * (not is_package(home))]
        while is_package(home) and is_package(home.parent) and home != home.parent:
            home = home.parent
        files_in[home].append(path)
        for name in names:
            homes_named[name].add(home)
    imported = {
        home: [
            other
            for name in {name for path in files for name in _imported_names(path, texts[path])}
            for other in homes_named.get(name, ())
        ]
        for home, files in files_in.items()
    }
    order = {path: index for index, path in enumerate(texts)}
    groups = ((path for home in homes for path in files_in[home]) for homes in components(imported))
    return [sorted(group, key=order.__getitem__) for group in groups]


def _imported_names(path: Path, text: str) -> Iterator[str]:
    """The first name of each import. For a relative import, that of the folder where it starts."""
    for dots, first, listed in _IMPORT.findall(text):
        if dots:
            yield from Path(os.path.abspath(path)).parts[-1 - len(dots) :][:1]
        else:
            yield from [first] if first else re.findall(r"(?:^|,)\s*(\w+)", listed)
