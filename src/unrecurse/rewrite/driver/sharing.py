"""Gives converted files their driver: in a block of their own, or from one module of a package."""

import ast
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from unrecurse.rewrite.document import Edit
from unrecurse.rewrite.driver.as_written import DRIVER_MODULE
from unrecurse.rewrite.driver.block import driver_edits
from unrecurse.rewrite.driver.spelling import Spelling, leading_imports
from unrecurse.rewrite.file import File

EMPTY_DRIVER_MODULE = '''\
"""Runs this package's recursive functions at any depth."""

from __future__ import annotations
'''


@dataclass
class Changes:
    """The edits to one file's functions, and what those need."""

    spelling: Spelling
    edits: list[Edit]
    first_line: int  # of a function that needs the driver
    is_typed: bool


def driver_module_of(path: Path, paths: Collection[Path]) -> Path | None:
    """Where a file's `_unrecurse.py` belongs: in its outermost package among these files."""
    found = None
    for folder in path.parents:
        if folder / "__init__.py" not in paths:
            break
        found = folder / f"{DRIVER_MODULE}.py"
    return found if found and (found in paths or not found.exists()) else None


def apply(
    changes: Mapping[File, Changes],
    shared: Mapping[File, File],
    limits: Mapping[File, int | None],
) -> None:
    """Edits the files. A package gets `_unrecurse.py` once two of its files need a driver."""
    needy = [
        file for file, change in changes.items() if change.spelling.helpers or imports_driver(file)
    ]
    homes = {file: home for file in needy if (home := shared.get(file))}
    users = Counter(homes.values())
    homes = {f: h for f, h in homes.items() if users[h] > 1 or h.document.markers.driver_lines}
    for home in dict.fromkeys(homes.values()):
        spelling, own = Spelling(home.document), [file for file in homes if homes[file] is home]
        for file in own:
            spelling.options |= changes[file].spelling.options
            for name in changes[file].spelling.helpers:
                spelling.helper(name)
        is_typed = any(changes[file].is_typed for file in own)
        block = list(driver_edits(spelling, None, is_typed, limits.get(home)))
        home.document = home.document.edited([*spelling.import_edits(), *block])
    for file, change in changes.items():
        spelling, body = change.spelling, file.document.tree.body
        if file in homes:
            block, imports = [], _import(file, homes[file], spelling.helpers)
        else:
            first = next(node for node in body if (node.end_lineno or 0) >= change.first_line)
            block, imports = [*driver_edits(spelling, first, change.is_typed, limits.get(file))], ""
        file.document = file.document.edited(
            [*spelling.import_edits(imports), *block, *change.edits]
        )


def importers(homes: Mapping[File, File]) -> dict[File, File]:
    """Those files of packages that can import their driver. A script cannot count on its package.

    Editors put an `__init__.py` beside scripts too, so a file must show that it is a module: it
    imports from its package, or the package imports it.
    """
    imported = {word for file, home in homes.items() for word in _words_imported(file, home)}

    def can_import(file: File, home: File) -> bool:
        document = file.document
        if imports_driver(file) or document.markers.driver_lines:
            return imports_driver(file)
        is_script = "__main__" in document.text or file.path.name == "__main__.py"
        is_relative = any(getattr(node, "level", 0) for node in leading_imports(document))
        is_module = file.path.stem in imported or file.path.stem == "__init__"
        is_module = is_module or any(_words_imported(file, home))
        return is_relative or _imports_by_name(file, home) or (is_module and not is_script)

    return {file: home for file, home in homes.items() if can_import(file, home)}


def imports_driver(file: File) -> bool:
    origins = file.document.module.imports.values()
    return any(DRIVER_MODULE in origin.split(".") for origin in origins)


def _words_imported(file: File, home: File) -> Iterator[str]:
    """The parts of the dotted names that it imports from its own package."""
    module, package = file.document.module, home.path.absolute().parent.name
    dotted = (alias.name for alias in module.imports if isinstance(alias, ast.alias))
    for origin in (*module.imports.values(), *module.star_imports, *dotted):
        if (words := origin.split("."))[0] in ("", package):
            yield from words


def _imports_by_name(file: File, home: File) -> bool:
    package = home.path.absolute().parent
    origins = file.document.module.imports.values()
    is_top = not (package.parent / "__init__.py").exists()
    return is_top and any(origin.partition(".")[0] == package.name for origin in origins)


def _import(file: File, home: File, helpers: dict[str, str]) -> str:
    """The import of the helpers, relative or absolute like the file's other imports."""
    leading = leading_imports(file.document)
    is_relative = any(isinstance(node, ast.ImportFrom) and node.level for node in leading)
    if _imports_by_name(file, home) and not is_relative:
        package = f"{home.path.absolute().parent.name}."
    else:
        package = "." * len(file.path.relative_to(home.path.parent).parts)
    names = (name if own == name else f"{name} as {own}" for name, own in sorted(helpers.items()))
    return f"from {package}{DRIVER_MODULE} import {', '.join(names)}\n" if helpers else ""
