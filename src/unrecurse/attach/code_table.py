"""Remembers something about a code object for as long as that object lives."""

from __future__ import annotations

from _weakref import ref
from types import CodeType, MethodType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class CodeTable:
    """By identity, as hashing code is slow and code from two files can be equal."""

    def __init__(self) -> None:
        self._entries: dict[object, tuple[ref[CodeType], Any]] = {}

    def get(self, code: CodeType, options: object = None) -> Any:
        entry = self._entries.get(id(code) if options is None else (id(code), options))
        # The entry of code that died on a full stack is still here, and its id may be taken.
        return entry[1] if entry and entry[0]() is code else None

    def put(self, code: CodeType, value: object, options: object = None) -> None:
        key = id(code) if options is None else (id(code), options)
        # The callback is all in C: in one written in Python, a Ctrl-C would be lost.
        self._entries[key] = ref(code, MethodType(self._entries.pop, key)), value
