"""Handles a program that has its own `ast.py` or `token.py`.

The program must import its own file, and unrecurse must import the standard one.
"""

import os
import sys
from importlib import import_module
from importlib.machinery import BuiltinImporter, FrozenImporter, PathFinder

_NEEDED_LATER = ("runtime", "ir", "compiler", "attach")


def get_ahead_of(folder: str) -> list[str]:
    """Give the standard modules that this folder hides. If any, import all of unrecurse now."""
    try:
        files = os.listdir(folder or os.curdir)
    except OSError:
        return []
    alike = sys.stdlib_module_names & {file.removesuffix(".py") for file in files}
    hidden = [name for name in sorted(alike) if _is_hidden(name, folder)]
    if hidden:
        _import_all()
    return hidden


def _import_all() -> None:
    from pkgutil import walk_packages

    for part in _NEEDED_LATER:
        package = import_module(f"unrecurse.{part}")
        for module in walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)


def _is_hidden(name: str, folder: str) -> bool:
    if BuiltinImporter.find_spec(name) or FrozenImporter.find_spec(name):
        return False  # Python finds these before it reads any path
    own, standard = PathFinder.find_spec(name, [folder]), PathFinder.find_spec(name)
    return bool(own and own.origin and standard and own.origin != standard.origin)


def make_way_for(hidden: list[str]) -> None:
    """Forget the standard modules, so that the program imports its own."""
    for name in hidden:
        sys.modules.pop(name, None)
