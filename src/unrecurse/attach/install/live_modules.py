"""Adds the depth check to modules that have already run, by swapping their functions' code.

The functions keep their identity, so tables, bound methods and `from x import f` all follow.
"""

from __future__ import annotations

import gc
import sys
from types import FunctionType, ModuleType

from unrecurse.attach.checks.checked_code import replacements
from unrecurse.attach.checks.safety_net import protect_generated
from unrecurse.attach.files import read_bytes
from unrecurse.attach.linker import link
from unrecurse.runtime.depth_check import CO_ITERABLE_COROUTINE


def add_checks(modules: list[ModuleType]) -> None:
    functions: dict[int, list[FunctionType]] = {id(vars(module)): [] for module in modules}
    # Closures and wrapped functions are in no module's namespace, but the collector lists them.
    listed = gc.get_objects()
    if gc.get_freeze_count() and id(sys) not in map(id, listed):
        listed += _reachable()  # it does not list what `gc.freeze` has set aside
    for candidate in listed:
        if type(candidate) is FunctionType and id(candidate.__globals__) in functions:
            functions[id(candidate.__globals__)].append(candidate)
    for module in modules:
        if own := functions[id(vars(module))]:
            _add_checks(module, own)


def _reachable() -> list[object]:
    """Every container that can be reached from a module."""
    found: list[object] = [sys.modules]
    seen = {id(sys.modules)}
    for holder in found:
        for each in gc.get_referents(holder):
            if id(each) not in seen and gc.is_tracked(each):
                seen.add(id(each))
                found.append(each)
    return found


def _add_checks(module: ModuleType, functions: list[FunctionType]) -> None:
    filename = vars(module).get("__file__")
    if not isinstance(filename, str) or not filename.endswith(".py"):
        return
    try:
        source = _read(filename, vars(module).get("__loader__"))
    except OSError:
        return
    checked = replacements(source, filename)
    for function in functions:
        live = function.__code__
        added = live.co_flags & CO_ITERABLE_COROUTINE  # by `types.coroutine`
        if code := checked.get(live.replace(co_flags=live.co_flags ^ added) if added else live):
            function.__code__ = link(code.replace(co_flags=code.co_flags | added), live.co_filename)
    for value in list(vars(module).values()):
        if issubclass(type(value), type) and vars(value).get("__module__") == module.__name__:
            protect_generated(value)


def _read(filename: str, loader: object) -> bytes:
    if get_data := getattr(loader, "get_data", None):
        return bytes(get_data(filename))
    return read_bytes(filename)
