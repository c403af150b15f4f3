"""Finds the compiled form of a live function: in memory, in the code cache, or by compiling it."""

from __future__ import annotations

import os
import sys
from _weakref import ref
from types import CodeType, FunctionType, MethodType, ModuleType

from unrecurse.attach import code_cache
from unrecurse.attach.code_table import CodeTable
from unrecurse.attach.decorator.blueprint import Loaded, sets_in
from unrecurse.attach.files import read_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_STARTS_A_DEBUGGER = frozenset(("breakpoint", "set_trace"))
_TEST_SETTINGS = ("UNRECURSE_SHALLOW", "UNRECURSE_OPTIMISE")

_known = CodeTable()
_loaded: dict[tuple[bytes, int], ref[Loaded]] = {}  # by fingerprint and first line


def compiled_form(
    function: FunctionType, code: CodeType, max_depth: int | None, tail: bool
) -> tuple[Loaded, int] | None:
    """The function's cycle and its number there, or None if it has no source.

    `code` is the function's code as written.
    """
    known: list[tuple[Loaded, int] | None] | None = _known.get(code, (max_depth, tail))
    if known is None:
        try:
            known = [_from_source(function, code, max_depth, tail)]
        except RecursionError:
            return None  # and not remembered, as the next decoration may have more of the stack
        except (ImportError, AttributeError) as error:
            if isinstance(error, AttributeError) and type(error.obj) is not ModuleType:
                raise
            # The program's own `ast.py`, say, hides what we need, or Python is shutting down.
            known = [None]
        _known.put(code, known, (max_depth, tail))
    return known[0]


def _from_source(
    function: FunctionType, code: CodeType, max_depth: int | None, tail: bool
) -> tuple[Loaded, int] | None:
    """The cache has an entry for each function of each text, which names one for its cycle."""
    text = source_of(code, function.__globals__)
    if not text:
        return None
    is_watching = has_tracer() or not _STARTS_A_DEBUGGER.isdisjoint(code.co_names)
    settings = max_depth, tail, is_watching, *map(os.environ.get, _TEST_SETTINGS)
    lambda_place = code.co_name == "<lambda>" and list(code.co_positions())
    key = (
        "function",
        text,
        code.co_filename,
        repr((code.co_firstlineno, code.co_qualname, lambda_place, settings)),
    )
    entry: Any = code_cache.load(key)
    # The file may have been edited since it was imported, in which case its code differs.
    if entry is not None and entry[0] == code:
        if entry[1] is None:
            return None
        fingerprint, line, number = entry[1]
        if loaded := _cycle(fingerprint, line, code):
            return loaded, number
    from unrecurse.analysis.quiet import without_warnings
    from unrecurse.attach.decorator.build import job_for

    place = found = None
    with without_warnings():  # the user has seen them, when the file was imported
        if job := job_for(text, function, code, max_depth, tail, is_watching):
            fingerprint, line, number = place = job.fingerprint(), job.first_line, job.number
            loaded = _cycle(fingerprint, line, code)
            if loaded is None:
                compiled = job.run().to_bytes(), line
                code_cache.store(("cycle", fingerprint), compiled)
                loaded = _load(compiled, fingerprint, line, code)
            found = loaded, number
    try:  # noqa: SIM105 - `contextlib` is slow to import
        code_cache.store(key, (code, place))
    except ValueError:
        pass  # another tool has put objects among the code's constants
    return found


def _cycle(fingerprint: bytes, line: int, code: CodeType) -> Loaded | None:
    if (known := _loaded.get((fingerprint, line))) and (loaded := known()):
        return loaded
    compiled: Any = code_cache.load(("cycle", fingerprint))
    return compiled and _load(compiled, fingerprint, line, code)


def _load(compiled: tuple[bytes, int], fingerprint: bytes, line: int, code: CodeType) -> Loaded:
    content, compiled_at = compiled
    loaded = Loaded(content, code.co_filename, line - compiled_at, sets_in(code))
    _loaded[fingerprint, line] = ref(loaded, MethodType(_loaded.pop, (fingerprint, line)))
    return loaded


def has_tracer() -> bool:
    if sys.version_info >= (3, 12) and hasattr(sys, "monitoring"):
        tools = sys.monitoring.DEBUGGER_ID, sys.monitoring.COVERAGE_ID
        if any(map(sys.monitoring.get_tool, tools)):
            return True
    return sys.gettrace() is not None


def source_of(code: CodeType, namespace: dict[str, Any]) -> bytes | str:
    filename = code.co_filename
    if not os.path.isfile(filename) and os.path.exists(filename):
        return ""  # reading a pipe or a terminal would block, or take the program's input
    try:
        return read_bytes(filename)
    except (OSError, ValueError):
        import linecache  # which knows of notebooks, doctests and zip files

        # From 3.13 the REPL's lines are there too, but are found by their code.
        by_code = getattr(linecache, "_getlines_from_code", None)
        typed_in = by_code and by_code(code)
        # From 3.15 it warns about globals that have no spec.
        module_globals = namespace if namespace.get("__spec__") else None
        return "".join(typed_in or linecache.getlines(filename, module_globals))
