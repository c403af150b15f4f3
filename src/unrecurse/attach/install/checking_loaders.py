"""Adds the depth check to a module as it is imported."""

from __future__ import annotations

from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from zipimport import zipimporter

from unrecurse.attach.checks.checked_code import module_code
from unrecurse.attach.install import live_modules
from unrecurse.attach.install.finder import LateLoader, after_loading


def load_with_checks(spec: ModuleSpec) -> None:
    loader: object = spec.loader
    if isinstance(loader, CheckingLoader) or getattr(loader, "finish", None) is _add_checks:
        return
    if instrumenter_imports(spec.name):
        after_loading(spec, _add_checks)
    elif type(loader) is SourceFileLoader:
        spec.loader = CheckingLoader(loader.name, loader.path)
    elif type(loader) is zipimporter:
        spec.loader = _ZipLoader(loader)  # type: ignore[assignment]
    else:
        after_loading(spec, _add_checks)


def _add_checks(module: ModuleType) -> None:
    live_modules.add_checks([module])


class CheckingLoader(SourceFileLoader):
    """Neither reads nor writes .pyc files, which other processes share."""

    def get_code(self, fullname: str) -> CodeType:
        filename = self.get_filename(fullname)
        return module_code(self.get_data(filename), filename)


class _ZipLoader(LateLoader):
    """Runs checked code from the archive's source, as the module may recurse while it loads."""

    def __init__(self, loader: zipimporter) -> None:
        super().__init__(loader, finish=lambda _module: None)

    def run(self, module: ModuleType) -> None:
        filename = self.get_filename(module.__name__).removesuffix("c")
        try:
            source = self.get_data(filename)
        except OSError:
            source = None  # the archive holds only bytecode
        if source is None:
            super().run(module)
        else:
            exec(module_code(source, filename), vars(module))


def instrumenter_imports(name: str) -> bool:
    """Whether the code that adds checks imports this. Then they can only be added afterwards."""
    return name.partition(".")[0] in ("collections", "importlib", "re")
