"""Code with depth checks, from the cache if it is there. Only a miss imports the instrumenter."""

from __future__ import annotations

from types import CodeType

from unrecurse.attach import code_cache
from unrecurse.attach.linker import link

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from unrecurse.attach.checks.instrument import Instrumenter


def module_code(source: bytes, filename: str) -> CodeType:
    return link(_cached("module", source, filename, lambda tool: tool.module()), filename)


def script_code(source: bytes, filename: str, checks: bool = True) -> CodeType:
    """As `module_code`, with the decorator on the cycles that can be seen.

    A script that runs on a large stack needs no other `checks`.
    """
    kind = "checked script" if checks else "script"
    return link(_cached(kind, source, filename, lambda tool: tool.script(checks)), filename)


def replacements(source: bytes, filename: str) -> dict[CodeType, CodeType]:
    """From the code of a module's functions to their checked code, which needs `link`.

    Code is compared by value, so a function that is not what the file now says is not found.
    """
    try:
        return dict(_cached("functions", source, filename, lambda t: t.counterparts(t.module())))
    except (SyntaxError, ValueError):
        return {}  # The file has been spoilt since it was imported.


def _cached(kind: str, source: bytes, filename: str, make: Callable[[Instrumenter], object]) -> Any:
    key = "checked", kind, source
    value = code_cache.load(key)
    if value is None:
        from unrecurse.attach.checks.instrument import Instrumenter

        value = make(Instrumenter(source, filename))
        code_cache.store(key, value)
    return value
