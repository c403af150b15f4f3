"""Loads a script, module or command as `python` would, with the script's cycles compiled."""

from __future__ import annotations

import builtins
import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader, SourcelessFileLoader
from types import CodeType, ModuleType

from unrecurse.attach.files import read_bytes
from unrecurse.attach.install.script_code import compiled
from unrecurse.attach.install.shadowing import get_ahead_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _typeshed.importlib import PathEntryFinderProtocol as PathEntryFinder


class LaunchError(Exception):
    """There is no program to start. `status` is what `python` exits with in that case."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def enter_directory_of(script: str | None, is_command: bool) -> list[str]:
    """Give `sys.path` the first entry that `python SCRIPT`, or for None `python -m`, gives it.

    Returns the modules of the standard library that this hides.
    """
    if not sys.flags.safe_path:
        del sys.path[0]
    if is_command:
        return []
    if script is not None and _is_importable(script):
        folder = _absolute(script)
    elif sys.flags.safe_path:
        return []
    elif script is None:
        folder = os.getcwd()
    else:
        folder = "" if script == "-" else os.path.dirname(os.path.realpath(script))
    hidden = get_ahead_of(folder)
    sys.path.insert(0, folder)
    return hidden


def load_script(script: str) -> tuple[CodeType, ModuleType]:
    if script == "-":
        main = _new_main(__file__="<stdin>")
        return compiled(sys.stdin.buffer.read(), "<stdin>"), main
    if _is_importable(script):
        return _load_spec(_main_in(script))
    filename = _absolute(script)
    try:
        source = read_bytes(filename)
    except OSError as error:
        reason = f"[Errno {error.errno}] {error.strerror}"
        raise LaunchError(f"can't open file {filename!r}: {reason}", 2) from None
    if filename.endswith(".pyc"):
        loader = SourcelessFileLoader("__main__", filename)
        code = loader.get_code("__main__")
        assert code is not None
        return code, _new_main(__file__=filename, __loader__=loader)
    main = _new_main(__file__=filename, __loader__=SourceFileLoader("__main__", filename))
    return compiled(source, filename), main


def find_command(word: str) -> tuple[str, str | None]:
    """The script that a word stands for, and its source if it has no file to be read from.

    A file comes first, then a console script of this Python, then a Python script on PATH.
    """
    if word == "-" or os.path.dirname(word) or _is_program(word):
        return word, None
    if word.rstrip("0123456789.") == "python":
        raise LaunchError(f"leave out `{word}`: `unrecurse run` takes its place", 2)
    import shutil

    from unrecurse.attach.install import commands

    path = shutil.which(word)
    if source := commands.source_for(word):
        return path or word, source
    if path and not commands.is_python(path):
        raise LaunchError(f"{path} is not a Python script, so it cannot be given a deeper stack", 2)
    return path or word, None


def _is_program(name: str) -> bool:
    """A folder needs a `__main__.py`, as a project's folder often has its command's name."""
    if name in (os.curdir, os.pardir) or not os.path.isdir(name):
        return os.path.exists(name)
    return os.path.exists(os.path.join(name, "__main__.py"))


def load_source(source: str, script: str) -> tuple[CodeType, ModuleType]:
    """This module gets no `__file__`, or a spawned worker would try to import it."""
    return compile(source, f"<{os.path.basename(script)}>", "exec"), _new_main()


def load_module(name: str) -> tuple[CodeType, ModuleType]:
    spec = _find(name)
    if spec is None:
        raise LaunchError(f"No module named {name}", 1)
    if spec.submodule_search_locations is not None:
        spec = _find(f"{name}.__main__")
        if spec is None:
            raise LaunchError(
                f"No module named {name}.__main__; {name!r} is a package and cannot be directly"
                " executed",
                1,
            )
    return _load_spec(spec)


def _find(name: str) -> ModuleSpec | None:
    from importlib.util import find_spec

    if not all(name.split(".")) or name == "__main__":
        return None
    try:
        return find_spec(name)
    except ModuleNotFoundError as error:
        # Anything else is missing from the package's own imports, which is the program's failure.
        if f"{name}.".startswith(f"{error.name}."):
            return None
        raise


def _main_in(archive: str) -> ModuleSpec:
    importer = _importer(archive)
    if importer is None or (spec := importer.find_spec("__main__")) is None:
        raise LaunchError(f"can't find '__main__' module in {_absolute(archive)!r}", 1)
    return spec


def _load_spec(spec: ModuleSpec) -> tuple[CodeType, ModuleType]:
    get_data = getattr(spec.loader, "get_data", None)
    get_code = getattr(spec.loader, "get_code", None)
    if get_data and spec.origin and spec.origin.endswith(".py"):
        code = compiled(get_data(spec.origin), spec.origin)
    elif get_code is None or (code := get_code(spec.name)) is None:
        raise LaunchError(f"No code object available for {spec.name}", 1)
    return code, _new_main(
        __file__=spec.origin,
        __cached__=spec.cached,
        __loader__=spec.loader,
        __package__=spec.parent,
        __spec__=spec,
    )


def _new_main(**attributes: object) -> ModuleType:
    if sys.version_info < (3, 14):
        attributes["__annotations__"] = {}
    if sys.version_info >= (3, 15):
        attributes.pop("__cached__", None)
    elif "__file__" in attributes:
        attributes.setdefault("__cached__", None)
    main = ModuleType("__main__")
    vars(main).update(attributes, __builtins__=builtins)
    return main


def _is_importable(script: str) -> bool:
    """Whether this is a directory or a zip file, to be run by its `__main__.py`."""
    return script != "-" and _importer(script) is not None


def _importer(script: str) -> PathEntryFinder | None:
    """As `pkgutil.get_importer`, which is slow to import."""
    for hook in sys.path_hooks:
        try:
            return hook(_absolute(script))
        except ImportError:
            continue
    return None


def _absolute(script: str) -> str:
    # Python does not normalise it either.
    return os.getcwd() if script == "." else os.path.join(os.getcwd(), script)
