"""Calls made inside `except` and `finally`, whose callees must see the exception being handled."""

from __future__ import annotations

import sys
from operator import attrgetter
from types import GeneratorType

from unrecurse.runtime.portable.driver_errors import THROW, hidden, while_handling
from unrecurse.runtime.portable.driver_loop import Done, Wrapper, is_steps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Handling(Wrapper):
    """Steps called, however indirectly, while `error` was being handled."""

    __slots__ = ("error",)
    gi_frame = property(attrgetter("inner.gi_frame"))
    gi_code = property(attrgetter("inner.gi_code"))

    def __init__(self, inner: Any, error: BaseException) -> None:
        self.inner = inner
        self.error = error

    @hidden
    def send(self, reply: Any, throws: bool = False) -> Any:
        inner = self.inner
        if type(inner) is not GeneratorType:
            inner.stack = self.stack
        try:
            request = while_handling(self.error, inner.throw if throws else inner.send, reply)
        except BaseException:
            if inner.gi_frame is None:
                del self.error  # or its traceback could hold it
            raise
        if type(request) is Done:
            del self.error  # on 3.12 a traceback holds this frame, by way of the generator's
            return request
        return inheriting(request, self.error)

    @hidden
    def throw(self, error: BaseException) -> Any:
        if self.inner.gi_frame is None:
            THROW(error)
        return self.send(error, True)


def inheriting(request: Any, error: BaseException | None) -> Any:
    if error is None or type(request) is Handling or not is_steps(request):
        return request
    return Handling(request, error)


def in_handler(request: Any) -> Any:
    """Let a callee see the exception that its caller is handling."""
    error = sys.exc_info()[1]
    return request if error is None else inheriting(request, error)
