"""Keeps a program's patches of builtins away from the compiler and from the runtime's helpers."""

import builtins
import importlib
from types import BuiltinFunctionType

_USED = "all any enumerate isinstance iter len max min next range sorted sum zip"
# The `__builtins__` of the modules whose functions run in the middle of the program's.
BUILTINS = vars(builtins).copy()


def require_builtins() -> None:
    """The compiler must not run, and fill the cache, while one that it uses is patched."""
    BUILTINS.update({name: builtin("builtins", name) for name in _USED.split()})


def builtin(module: str, name: str) -> object:
    """Raises ImportError while the name is patched, as fast paths stand for the real one."""
    value = vars(importlib.import_module(module)).get(name)
    is_builtin = type(value) in (BuiltinFunctionType, type) and value.__module__ == module
    if not is_builtin or getattr(value, "__name__", "") != name:
        raise ImportError(f"the builtin `{name}` has been replaced")
    return value
