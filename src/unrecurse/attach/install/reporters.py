"""Shortens a runaway's traceback before a library reads it, which would take minutes."""

from __future__ import annotations

import sys

from unrecurse.attach.install.wrapping import wrap_when_imported
from unrecurse.runtime.large_stack.overflows import explain, explain_one

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from unrecurse.attach.install.wrapping import Function


def include() -> None:
    # `logging`, `unittest`, `asyncio` and the process pools all format errors through the first.
    wrap_when_imported("traceback", "TracebackException.__init__", _in_traceback)
    wrap_when_imported("_pytest._code.code", "ExceptionInfo.__init__", _in_pytest)
    wrap_when_imported("IPython.core.interactiveshell", "InteractiveShell.showtraceback", _in_shell)


def _in_traceback(initialise: Function) -> Function:
    def __init__(self: Any, exc_type: Any, exc_value: Any, *args: Any, **kwargs: Any) -> None:
        explain_one(exc_value)
        initialise(self, exc_type, exc_value, *args, **kwargs)

    return __init__


def _in_pytest(initialise: Function) -> Function:
    def __init__(self: Any, excinfo: Any, *args: Any, **kwargs: Any) -> None:
        if excinfo is not None and excinfo[1] is not None:
            explain(excinfo[1])
        initialise(self, excinfo, *args, **kwargs)

    return __init__


def _in_shell(show: Function) -> Function:
    def showtraceback(*args: Any, **kwargs: Any) -> Any:
        if (error := sys.exception()) is not None:
            explain(error)
        return show(*args, **kwargs)

    return showtraceback
