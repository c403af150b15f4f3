"""Finds the compiled form of a live function: in memory, in the code cache, or by compiling it."""

from __future__ import annotations

import os
import sys
from types import CodeType, FunctionType, ModuleType

from unrecurse.attach import code_cache
from unrecurse.attach.code_table import CodeTable
from unrecurse.attach.decorator.link import Blueprint
from unrecurse.attach.files import read_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_STARTS_A_DEBUGGER = frozenset(("breakpoint", "set_trace"))

_known = CodeTable()


def blueprint_of(
    function: FunctionType, max_depth: int | None, tail: bool
) -> Blueprint | CodeType | None:
    """For a function that is not compiled: its code with checks in its closures, or None."""
    code, options = function.__code__, (max_depth, tail)
    known: tuple[Blueprint | CodeType | None] | None = _known.get(code, options)
    if known is None:
        try:
            data = _compiled(function, max_depth, tail)
            known = (data and _loaded(data),)
        except RecursionError:
            return None  # and not remembered, as the next decoration may have more of the stack
        except (ImportError, AttributeError) as error:
            if isinstance(error, AttributeError) and type(error.obj) is not ModuleType:
                raise
            # The program's own `ast.py`, say, hides what we need, or Python is shutting down.
            known = (None,)
        _known.put(code, known, options)
    return known[0]


def _loaded(data: dict[str, Any]) -> Blueprint | CodeType:
    if data["has_checks"]:
        from unrecurse.attach.checks.checkpoint import link

        data = data | {"codes": tuple(link(code, code.co_filename) for code in data["codes"])}
    return data["codes"][0] if data["kind"] == "segments" else Blueprint(data)


def _compiled(function: FunctionType, max_depth: int | None, tail: bool) -> Any:
    code = function.__code__
    text = _text_of(function)
    if not text or code.co_name == "<lambda>":
        return None
    is_watched = _is_traced() or not _STARTS_A_DEBUGGER.isdisjoint(code.co_names)
    details = code.co_firstlineno, code.co_qualname, max_depth, tail, is_watched
    key = "cycle", text, code.co_filename, repr(details), os.environ.get("UNRECURSE_SHALLOW", "")
    cached: Any = code_cache.load(key)
    # The file may have been edited since it was imported, in which case its code differs.
    if cached is not None and cached[0] == code:
        return cached[1]
    from unrecurse.attach.decorator.build import build

    data = build(text, function, max_depth, tail, is_watched)
    try:  # noqa: SIM105 - `contextlib` is slow to import
        code_cache.store(key, (code, data))
    except ValueError:
        pass  # another tool has put objects among the code's constants
    return data


def _is_traced() -> bool:
    if sys.version_info >= (3, 12) and hasattr(sys, "monitoring"):
        tools = sys.monitoring.DEBUGGER_ID, sys.monitoring.COVERAGE_ID
        if any(map(sys.monitoring.get_tool, tools)):
            return True
    return sys.gettrace() is not None


def _text_of(function: FunctionType) -> bytes | str:
    filename = function.__code__.co_filename
    if not os.path.isfile(filename) and os.path.exists(filename):
        return ""  # reading a pipe or a terminal would block, or take the program's input
    try:
        return read_bytes(filename)
    except (OSError, ValueError):
        import linecache  # which knows of notebooks, doctests and zip files

        # From 3.13 the REPL's lines are there too, but are found by their code.
        by_code = getattr(linecache, "_getlines_from_code", None)
        typed_in = by_code and by_code(function.__code__)
        # From 3.15 it warns about globals that have no spec.
        namespace = function.__globals__ if function.__globals__.get("__spec__") else None
        return "".join(typed_in or linecache.getlines(filename, namespace))
