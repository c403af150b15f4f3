"""Follows imports and inheritance from one file's summary to another's."""

import os
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from unrecurse.analysis.classes import linearise
from unrecurse.analysis.cycles import components
from unrecurse.analysis.project.summary import Binding, Callee, Summary, Value

# A module or a package, as the parts of its absolute path without `.py` or `__init__.py`.
Location = tuple[str, ...]
Start = tuple[Location, tuple[str, ...]]  # where an import starts, and the names to follow

# Modules searched for one dotted name. Circular imports could otherwise lengthen it for ever.
_STEPS = 2_000


class ClassRef(NamedTuple):
    file: Summary
    index_in_file: int

    def attributes(self) -> Collection[str]:
        return self.file.classes[self.index_in_file].on_instance

    def binding(self, name: str, on_instance: bool) -> Binding:
        cls = self.file.classes[self.index_in_file]
        found = (cls.on_instance if on_instance else cls.on_class).get(name, Binding((), False))
        return Binding((Callee(found, on_instance),), True) if isinstance(found, int) else found


class FunctionRef(NamedTuple):
    file: Summary
    function: int
    bound: bool


class Resolved(NamedTuple):
    value: FunctionRef | ClassRef
    certain: bool


class Project:
    def __init__(self, files: Sequence[Summary]):
        self.files = files
        self._location = {file: _locate(file) for file in files}
        self._file_at = {location: file for file, location in self._location.items()}
        self._exists = {at[:length] for at in self._file_at for length in range(1, len(at) + 1)}
        is_package = cache(self._is_package)
        self._top: dict[Summary, Location] = {}
        self._tops_named: defaultdict[str, set[Location]] = defaultdict(set)
        for file, top in self._location.items():
            while len(top) > 2 and is_package(top[:-1]):
                top = top[:-1]
            self._top[file] = top
            self._tops_named[top[-1]].add(top)
        self._imports: dict[tuple[Summary, str], list[Start]] = {}
        self._resolved: dict[tuple[Start, ...], list[Resolved]] = {}

        self.classes = [ClassRef(f, index) for f in files for index in range(len(f.classes))]
        self.order: dict[ClassRef, list[ClassRef]] = {}
        self.descendants: defaultdict[ClassRef, list[ClassRef]] = defaultdict(list)
        self._order_classes()

    def _is_package(self, folder: Location) -> bool:
        given = self._file_at.get(folder)
        is_given = given is not None and given.path.stem == "__init__"
        return is_given or os.path.isfile(os.path.join(*folder, "__init__.py"))

    def package(self, file: Summary) -> Location:
        """The outermost package that holds a file, or the file itself."""
        return self._top[file]

    def module_name(self, file: Summary) -> str:
        return ".".join(self._location[file][len(self._top[file]) - 1 :])

    def imported_packages(self, file: Summary) -> set[Location]:
        found = set()
        for dotted in (*file.imports, *file.star_imports):
            for location, names in self._start(file, dotted):
                for name in names:
                    if location in self._file_at:
                        break
                    location = (*location, name)
                if location in self._file_at:
                    found.add(self._top[self._file_at[location]])
        return found

    def resolve(self, file: Summary, dotted: str) -> list[Resolved]:
        """The functions and classes that a name imported by `file` may stand for."""
        # Many files import the same name, and a search through star imports is long.
        key = tuple(self._start(file, dotted))
        if key not in self._resolved:
            self._resolved[key] = self.expand(file, Binding((dotted,), True))
        return self._resolved[key]

    def expand(self, file: Summary, binding: Binding) -> list[Resolved]:
        found: list[Resolved] = []
        # Each is a value in a file, the attributes still to take from it, and its certainty.
        pending: list[tuple[Summary, Value, tuple[str, ...], bool]] = []
        pending += ((file, value, (), binding.certain) for value in binding.values)
        seen: set[Start] = set()
        while pending and len(seen) < _STEPS:
            file, value, names, certain = pending.pop()
            holders: list[tuple[Summary, Binding, tuple[str, ...]]] = []
            if isinstance(value, Callee):
                found += [Resolved(FunctionRef(file, *value), certain)] * (not names)
            elif isinstance(value, int):
                cls = ClassRef(file, value)
                if not names:
                    found.append(Resolved(cls, certain))
                elif definer := self.definer(cls, names[0]):
                    holders.append((definer.file, definer.binding(names[0], False), names[1:]))
            else:
                for location, path in self._start(file, value):
                    state = self._descend(location, path + names)
                    if state not in seen and state[1] and state[0] in self._file_at:
                        seen.add(state)
                        holders += self._variable(self._file_at[state[0]], state[1])
            for holder, held, rest in holders:
                pending += ((holder, each, rest, certain and held.certain) for each in held.values)
        return found

    def definer(self, cls: ClassRef, name: str, skips_own: bool = False) -> ClassRef | None:
        order = self.order.get(cls, [cls])[skips_own:]
        return next((ancestor for ancestor in order if name in ancestor.attributes()), None)

    def _start(self, file: Summary, dotted: str) -> list[Start]:
        """`*.name` is a name that may come from any of the file's star imports."""
        if not dotted.startswith("*."):
            return self._import(file, dotted)
        starts = (start for star in file.star_imports for start in self._import(file, star))
        return [(location, (*path, dotted[2:])) for location, path in starts]

    def _import(self, file: Summary, dotted: str) -> list[Start]:
        if (file, dotted) not in self._imports:
            self._imports[file, dotted] = self._find_import(file, dotted)
        return self._imports[file, dotted]

    def _find_import(self, file: Summary, dotted: str) -> list[Start]:
        names = tuple(filter(None, dotted.split(".")))
        if dots := len(dotted) - len(dotted.lstrip(".")):
            location = self._location[file]
            return [(location[: len(location) - dots + (file.path.stem == "__init__")], names)]
        # The folders above count too, for namespace packages and for tests beside a package.
        folder = self._top[file][:-1]
        is_standard = names[0] in sys.stdlib_module_names
        for height in range(1 if is_standard else len(folder)):
            if (top := (*folder[: len(folder) - height], names[0])) in self._exists:
                return [(top, names[1:])]
        tops = self._tops_named.get(names[0], ())
        return [(top, names[1:]) for top in tops] if len(tops) == 1 and not is_standard else []

    def _descend(
        self, location: Location, names: tuple[str, ...]
    ) -> tuple[Location, tuple[str, ...]]:
        """Step into submodules. The last name is a variable, even if a submodule shares it."""
        while len(names) > 1 and (*location, names[0]) in self._exists:
            location, names = (*location, names[0]), names[1:]
        return location, names

    def _variable(
        self, file: Summary, names: tuple[str, ...]
    ) -> list[tuple[Summary, Binding, tuple[str, ...]]]:
        if binding := file.variables.get(names[0]):
            return [(file, binding, names[1:])]
        return [(file, Binding((f"*.{names[0]}",), True), names[1:])] if file.star_imports else []

    def _bases(self, cls: ClassRef) -> Iterator[ClassRef]:
        for written in cls.file.classes[cls.index_in_file].bases:
            for base, _ in self.expand(cls.file, Binding((written,), False)):
                if isinstance(base, ClassRef):
                    yield base

    def _order_classes(self) -> None:
        bases = {cls: list(self._bases(cls)) for cls in self.classes}
        for group in components(bases):
            for cls in group:
                orders = (self.order.get(base, [base]) for base in bases[cls])
                self.order[cls] = linearise(cls, orders)
                for ancestor in self.order[cls]:
                    self.descendants[ancestor].append(cls)


def _locate(file: Summary) -> Location:
    *folders, name = Path(os.path.abspath(file.path)).with_suffix("").parts
    return (*folders,) if name == "__init__" else (*folders, name)
