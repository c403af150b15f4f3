"""Recursive calls in `except` and `finally` clauses, whose callees must see the exception."""

from __future__ import annotations

import sys
from collections.abc import Generator
from typing import Any


def _handling(call: Any) -> Any:
    """For a call in a handler: `_result((yield _handling(call)))`."""
    return _outcome(call, sys.exc_info()[1])


def _outcome(call: Any, handled: Any) -> Generator[Any, Any, Any]:
    """Run a call, and those below it, in a handler. Gives (value, error)."""
    if type(call) is tuple:
        return call[0], None
    value = error = None
    while True:
        try:
            inner = _resume(call, value, error, handled)
        except StopIteration as done:
            return done.value, None
        except BaseException as raised:
            for _ in "_outcome", "_resume":
                raised.with_traceback(raised.__traceback__ and raised.__traceback__.tb_next)
            return None, raised if raised.__traceback__ else raised.__cause__ or raised
        try:
            if getattr(inner, "gi_code", None) is _outcome.__code__:
                value, error = (yield inner), None  # It has its own handler.
            else:
                value, error = yield _outcome(inner, handled)
        except RecursionError as overflow:
            value, error = None, overflow


def _resume(steps: Any, value: Any, error: Any, handled: Any) -> Any:
    if handled is None:
        return steps.send(value) if error is None else steps.throw(error)
    context, traceback = handled.__context__, handled.__traceback__
    try:
        raise handled
    except BaseException:
        BaseException.__setattr__(handled.with_traceback(traceback), "__context__", context)
        return steps.send(value) if error is None else steps.throw(error)


def _result(outcome: Any) -> Any:
    if outcome[1] is not None:
        # Unlike `raise`, this leaves the error's `__context__` alone.
        finished = (item for item in outcome)
        finished.close()
        finished.throw(outcome[1])
    return outcome[0]
