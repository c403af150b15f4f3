"""Instrumented code for a source file, from the cache if it is there."""

from __future__ import annotations

from types import CodeType

from unrecurse.attach import code_cache
from unrecurse.attach.checkpoint import link


def module_code(source: bytes, filename: str) -> CodeType:
    key = ("checked module", source)
    code = code_cache.load(key)
    if not isinstance(code, CodeType):
        from unrecurse.attach.instrument import instrument

        _, code = instrument(source, filename)
        code_cache.store(key, code)
    return link(code, filename)


def script_code(source: bytes, filename: str) -> CodeType:
    """As `module_code`, with the decorator on the cycles that can be seen."""
    key = ("script", source)
    code = code_cache.load(key)
    if not isinstance(code, CodeType):
        from unrecurse.attach.instrument import instrument
        from unrecurse.attach.script import decorate_cycles

        _, code = instrument(source, filename, prepare=decorate_cycles)
        code_cache.store(key, code)
    return link(code, filename)


def replacements(
    source: bytes, filename: str, max_depth: int | None = None
) -> dict[CodeType, CodeType]:
    """From the code of a file's functions to their checked code, which needs `link`.

    Code is compared by value, so a function that is not what the file now says is not found.
    """
    key = ("checked functions", source, str(max_depth))
    found = code_cache.load(key)
    if not isinstance(found, dict):
        from unrecurse.attach.instrument import counterparts, instrument

        try:
            found = counterparts(*instrument(source, filename, max_depth))
        except (SyntaxError, ValueError):
            found = {}  # The file has been spoilt since it was imported.
        code_cache.store(key, found)
    return found
