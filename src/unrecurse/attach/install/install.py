"""`install`: any depth for packages that cannot be edited."""

import os
import sys
from importlib import import_module
from importlib.machinery import (
    BuiltinImporter,
    ExtensionFileLoader,
    SourceFileLoader,
    SourcelessFileLoader,
)
from importlib.util import find_spec
from types import ModuleType

from unrecurse.attach.install import live_modules
from unrecurse.attach.install.import_hook import (
    CheckingLoader,
    finder,
    instrumenter_imports,
    load_with_checks,
)

OUR_OWN = ("greenlet", "unrecurse")


def install(*packages: str) -> None:
    """Make unmodified packages stack-safe, whether or not they have been imported yet.

    Each name is one that `import` takes, and covers the modules below it. Their logic stays as
    written; functions through which a cycle may pass gain a check that continues the call on a
    new stack segment when the stack is crowded.
    """
    if is_off():
        return
    for package in packages:
        _validate(package)
    new = [package for package in packages if not finder.covers(package)]
    for package in new:
        if package in sys.stdlib_module_names or instrumenter_imports(package):
            _get_ahead_of(package)
    prefixes = tuple(f"{package}." for package in new)
    seen: set[str] = set()
    # Instrumenting imports modules too.
    while names := [
        n for n in sys.modules.copy() if f"{n}.".startswith(prefixes) and n not in seen
    ]:
        seen.update(names)
        _check_imported([sys.modules.get(name) for name in names])
    for package in new:
        finder.add(package)


def _check_imported(entries: list[ModuleType | None]) -> None:
    modules = []
    for entry in entries:
        if _is_waiting(entry):
            load_with_checks(object.__getattribute__(entry, "__spec__"))
        elif entry is not None and issubclass(type(entry), ModuleType):
            modules.append(entry)
    live_modules.add_checks(modules)


def _is_waiting(module: object) -> bool:
    """Whether `LazyLoader` will run the module at the first look at any of its attributes."""
    return type(module).__module__ == "importlib.util"


def is_off() -> bool:
    return os.environ.get("UNRECURSE") == "off"


def _get_ahead_of(module: str) -> None:
    """See that the instrumenter is never first imported in the middle of a module that it needs."""
    if instrumenter_imports(module):
        import_module(module)
        return
    spec = None if module in sys.modules else find_spec(module)
    if spec and spec.origin and type(spec.loader) is SourceFileLoader:
        CheckingLoader(module, spec.origin).get_code(module)


def _validate(package: str) -> None:
    if not isinstance(package, str):
        raise TypeError(f"install takes the names of packages, such as 'lark', not {package!r}")
    if package.partition(".")[0] in OUR_OWN:
        raise ValueError(f"cannot add depth checks to {package!r}: the checks themselves use it")
    module = sys.modules.get(package)
    if package in sys.modules and (_is_waiting(module) or not getattr(module, "__spec__", None)):
        return
    spec = find_spec(package) if all(package.split(".")) else None
    if spec is None:
        raise ModuleNotFoundError(
            f"no package named {package!r}; give the name that `import` takes", name=package
        )
    if spec.submodule_search_locations is None and (
        spec.loader is BuiltinImporter  # type: ignore[comparison-overlap]
        or isinstance(spec.loader, ExtensionFileLoader | SourcelessFileLoader)
    ):
        raise ValueError(f"cannot add depth checks to {package!r}: it has no Python source")
