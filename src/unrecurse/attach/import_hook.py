"""Adds the depth check to the chosen packages as they are imported."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec, SourceFileLoader

from unrecurse.attach import live_modules
from unrecurse.attach.checked_code import module_code

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import CodeType, ModuleType
    from typing import Any


class Finder:
    """Finds nothing itself: it asks the other finders, and changes how their answer is loaded."""

    def __init__(self) -> None:
        self.prefixes: tuple[str, ...] = ()
        self._asking: set[str] = set()

    def add(self, package: str) -> None:
        self.prefixes += (f"{package}.",)
        self._go_first()

    def covers(self, name: str) -> bool:
        return f"{name}.".startswith(self.prefixes)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        self._go_first()
        if not self.covers(name) or name in self._asking:
            return None
        spec = self._ask_others(name, path, target)
        if spec is None or spec.loader is None:
            return spec
        if type(spec.loader) is SourceFileLoader and not instrumenter_imports(name):
            spec.loader = CheckingLoader(spec.loader.name, spec.loader.path)
        elif hasattr(spec.loader, "exec_module"):
            spec.loader = LateLoader(spec.loader)  # type: ignore[assignment]
        return spec

    def _ask_others(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None
    ) -> ModuleSpec | None:
        self._asking.add(name)  # Another hook may ask all the others too.
        try:
            for other in tuple(sys.meta_path):
                if hasattr(other, "find_spec") and (spec := other.find_spec(name, path, target)):
                    return spec
            return None
        finally:
            self._asking.discard(name)

    def _go_first(self) -> None:
        """A hook that came later, such as pytest's, would keep its modules from us."""
        if sys.meta_path[0] is not self:
            sys.meta_path[:] = [self, *(other for other in sys.meta_path if other is not self)]


class CheckingLoader(SourceFileLoader):
    """Neither reads nor writes .pyc files, which other processes share."""

    def get_code(self, fullname: str) -> CodeType:
        filename = self.get_filename(fullname)
        return module_code(self.get_data(filename), filename)


class LateLoader:
    """Lets another loader run a module in its own way, and adds the checks afterwards."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ is not None:
            module.__spec__.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        live_modules.add_checks([module])


def instrumenter_imports(name: str) -> bool:
    """Whether this is in a package that the instrumenter needs, and cannot use half imported."""
    return name.partition(".")[0] in ("collections", "importlib", "re")


finder = Finder()
