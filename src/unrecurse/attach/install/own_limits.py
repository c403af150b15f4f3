"""Lets a program limit its own memory, although its stacks have reserved more than that limit.

A limit on the address space counts pages that were never touched, so every allocation would fail.
"""

from __future__ import annotations

import os
import sys

from unrecurse.attach.install.wrapping import wrap_when_imported
from unrecurse.runtime import budget
from unrecurse.runtime.large_stack import process
from unrecurse.runtime.memory import IS_LINUX, UNLIMITED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from unrecurse.attach.install.wrapping import Function


def include() -> None:
    if IS_LINUX:
        wrap_when_imported("resource", "setrlimit", _in_setrlimit)
        wrap_when_imported("resource", "prlimit", _in_prlimit)


def _in_setrlimit(set_limit: Function) -> Function:
    def setrlimit(kind: int, limits: Any, /) -> Any:
        return _making_room(lambda limits: set_limit(kind, limits), kind, limits)

    return setrlimit


def _in_prlimit(exchange: Function) -> Function:
    def prlimit(pid: int, kind: int, limits: Any = None, /) -> Any:
        if limits is None or pid not in (0, os.getpid()):
            return exchange(pid, kind, limits)
        return _making_room(lambda limits: exchange(pid, kind, limits), kind, limits)

    return prlimit


def _making_room(apply: Function, kind: int, limits: Any) -> Any:
    """Shrink the stack, set the limit, and grow again as far as the limit allows."""
    resource = sys.modules.get("resource")
    if resource is None or kind not in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
        return apply(limits)
    ceiling = _as_size(resource.getrlimit(kind)[1])
    reserved = process.give_back()
    if _is_for_another_program():
        return apply(limits)

    def widened(limit: Any) -> Any:
        """The limit, plus what the stacks that cannot shrink have reserved."""
        is_finite = type(limit) is int and _as_size(limit) < UNLIMITED
        return max(limit, min(limit + reserved, ceiling)) if is_finite else limit

    try:
        return apply(tuple(map(widened, limits)))
    finally:
        try:  # noqa: SIM105 - `contextlib` is slow to import
            process.enlarge(budget.process_max_depth)
        except (MemoryError, OSError):
            pass  # the limit leaves no room at all, and the small stack is safe


def _is_for_another_program() -> bool:
    """Whether this is the `preexec_fn` of a subprocess, which will have none of our stacks."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "_execute_child":
        frame = frame.f_back
    return frame is not None


def _as_size(limit: int) -> int:
    return UNLIMITED if limit < 0 else limit
