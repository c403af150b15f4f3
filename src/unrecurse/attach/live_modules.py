"""Adds the depth check to modules that have already run, by swapping their functions' code.

The functions keep their identity, so tables, bound methods and `from x import f` all follow.
"""

from __future__ import annotations

import gc
from types import FunctionType, ModuleType

from unrecurse.attach.checked_code import replacements
from unrecurse.attach.checkpoint import link, protect_generated


def add_checks(modules: list[ModuleType]) -> None:
    functions: dict[int, list[FunctionType]] = {id(vars(module)): [] for module in modules}
    # Only the collector knows of closures, and of functions that decorators have hidden.
    for candidate in gc.get_objects():
        if type(candidate) is FunctionType and id(candidate.__globals__) in functions:
            functions[id(candidate.__globals__)].append(candidate)
    for module in modules:
        if own := functions[id(vars(module))]:
            _add_checks(module, own)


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
        if code := checked.get(function.__code__):
            function.__code__ = link(code, function.__code__.co_filename)
    for value in list(vars(module).values()):
        if issubclass(type(value), type) and vars(value).get("__module__") == module.__name__:
            protect_generated(value)


def _read(filename: str, loader: object) -> bytes:
    if get_data := getattr(loader, "get_data", None):
        return bytes(get_data(filename))
    with open(filename, "rb") as file:
        return file.read()
