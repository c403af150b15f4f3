"""Instrumented code, from the cache if it is there. Only a miss imports the instrumenter."""

from __future__ import annotations

from types import CodeType

from unrecurse.attach import code_cache
from unrecurse.attach.checks.checkpoint import link
from unrecurse.attach.files import read_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from unrecurse.attach.checks.instrument import Instrumenter


def module_code(source: bytes, filename: str) -> CodeType:
    return link(_cached(("module",), source, filename, lambda tool: tool.module()), filename)


def script_code(source: bytes, filename: str) -> CodeType:
    """As `module_code`, with the decorator on the cycles that can be seen."""
    return link(_cached(("script",), source, filename, lambda tool: tool.script()), filename)


def replacements(source: bytes, filename: str) -> dict[CodeType, CodeType]:
    """From the code of a module's functions to their checked code, which needs `link`.

    Code is compared by value, so a function that is not what the file now says is not found.
    """
    return _replacements(("functions",), source, filename, lambda tool: tool.module())


def function_code(code: CodeType, max_depth: int | None) -> CodeType | None:
    """The checked code for one function, unless its source is missing or stale."""
    try:
        source = read_bytes(code.co_filename)
    except (OSError, ValueError):
        return None
    place = code.co_qualname, code.co_firstlineno
    key = "function", repr((place, max_depth))
    found = _replacements(key, source, code.co_filename, lambda t: t.functions([place], max_depth))
    return link(found[code], code.co_filename) if code in found else None


def _replacements(
    key: tuple[str, ...], source: bytes, filename: str, make: Callable[[Instrumenter], CodeType]
) -> dict[CodeType, CodeType]:
    try:
        return dict(_cached(key, source, filename, lambda tool: tool.counterparts(make(tool))))
    except (SyntaxError, ValueError):
        return {}  # The file has been spoilt since it was imported.


def _cached(
    key: tuple[str, ...], source: bytes, filename: str, make: Callable[[Instrumenter], object]
) -> Any:
    full_key: tuple[str | bytes, ...] = "checked", *key, source
    value = code_cache.load(full_key)
    if value is None:
        from unrecurse.attach.checks.instrument import Instrumenter

        value = make(Instrumenter(source, filename))
        code_cache.store(full_key, value)
    return value
