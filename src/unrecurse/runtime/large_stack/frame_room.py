"""Spares a deep recursion the system calls with which the interpreter finds room for its frames.

Python keeps frames in chunks of 16 KB. It maps one every hundred levels on the way down and unmaps
it on the way up, again and again where a loop calls across the edge of one. For a larger frame it
maps the next power of two, and the frames that follow use the rest.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

_WORDS = 2 << 20  # leaves about 16 MB, for 150,000 frames; pages cost nothing until they are used


def execute(code: CodeType, names: dict[str, Any]) -> None:
    exec(code, names)


execute.__code__ = execute.__code__.replace(co_stacksize=_WORDS)
