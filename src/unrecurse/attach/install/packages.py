"""`install(NAME)`: a depth check in each function of a package through which a cycle may pass."""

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

from unrecurse.attach.files import read_bytes
from unrecurse.attach.install import live_modules
from unrecurse.attach.install.checking_loaders import (
    CheckingLoader,
    instrumenter_imports,
    load_with_checks,
)
from unrecurse.attach.install.finder import finder
from unrecurse.runtime.hopping import import_ahead

OUR_OWN = ("greenlet", "unrecurse")
USUAL_STACK = 8 << 20

_prefixes: tuple[str, ...] = ()


def is_covered(module: str) -> bool:
    return f"{module}.".startswith(_prefixes)


def add_checks(packages: tuple[str, ...]) -> None:
    global _prefixes
    for package in packages:
        _validate(package)
    _make_room_for_a_segment()
    new = [package for package in packages if not is_covered(package)]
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
    _prefixes += prefixes
    finder.add_rule(is_covered, load_with_checks)


def _make_room_for_a_segment() -> None:
    """A low `ulimit -s` leaves less stack than one segment of levels through C can take."""
    try:
        limit = read_bytes("/proc/self/limits").partition(b"Max stack size")[2].split()[0]
        if limit.isdigit() and int(limit) < USUAL_STACK:
            from unrecurse.runtime.large_stack import c_stack, thread_state

            if stack := c_stack.grown(USUAL_STACK):
                thread_state.ThreadState().use_stack(stack)
    except (OSError, IndexError, ImportError):
        pass  # this is not Linux, or there is no `ctypes`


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


def _get_ahead_of(module: str) -> None:
    """Finish our own imports now. Later they could run this standard module, half checked."""
    import_ahead()  # or moving to a segment could call the very function that is being moved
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
