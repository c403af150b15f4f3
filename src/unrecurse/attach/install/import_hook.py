"""Adds the depth check to the chosen packages as they are imported."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec, SourceFileLoader

from unrecurse.attach.checks.checked_code import module_code
from unrecurse.attach.install import live_modules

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
        if spec is not None:
            load_with_checks(spec)
        return spec

    def _ask_others(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None
    ) -> ModuleSpec | None:
        self._asking.add(name)  # Another hook may ask all the others too.
        try:
            for other in tuple(sys.meta_path):
                if not hasattr(other, "find_spec"):
                    if _claims_in_the_old_way(other, name, path):
                        return None
                elif (spec := other.find_spec(name, path, target)) is not None:
                    return spec
            return None
        finally:
            self._asking.discard(name)

    def _go_first(self) -> None:
        """A hook that came later, such as pytest's, would keep its modules from us."""
        if sys.meta_path[0] is not self:
            sys.meta_path[:] = [self, *(other for other in sys.meta_path if other is not self)]


def _claims_in_the_old_way(other: Any, name: str, path: Sequence[str] | None) -> bool:
    """Python 3.11 still asks such a finder, and a later one must not answer in its place."""
    return sys.version_info < (3, 12) and other.find_module(name, path) is not None


def load_with_checks(spec: ModuleSpec) -> None:
    loader = spec.loader
    if type(loader) is SourceFileLoader and not instrumenter_imports(spec.name):
        spec.loader = CheckingLoader(loader.name, loader.path)
    elif hasattr(loader, "exec_module") and not isinstance(loader, CheckingLoader | LateLoader):
        spec.loader = LateLoader(loader)  # type: ignore[assignment]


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
        # `copy` and `pickle` ask an instance that has no attributes yet.
        return getattr(vars(self).get("_loader"), name)

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ is not None:
            module.__spec__.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        live_modules.add_checks([module])


def instrumenter_imports(name: str) -> bool:
    """Whether this is in a package that the instrumenter needs, and cannot use half imported."""
    return name.partition(".")[0] in ("collections", "importlib", "re")


finder = Finder()
