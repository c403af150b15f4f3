"""Recursive calls in `except` and `finally` clauses, whose callees must see the exception."""

from __future__ import annotations

import sys
from collections.abc import Generator
from functools import partial
from typing import Any


def _handling(call: Any) -> Any:
    """For a call in a handler, written as `(yield _handling(call))()`."""
    return _outcome(call, sys.exc_info()[1])


def _outcome(call: Any, handled: Any) -> Generator[Any, Any, Any]:
    """Run a call, and those below it, as if inside the handler.

    Gives a function that returns the value or raises the error. An error that
    was thrown into a handler would lose its `__context__`.
    """
    value = error = None
    while type(call) is not tuple:
        try:
            inner = _resume(call, value, error, handled)
        except StopIteration as done:
            call = (done.value,)
            break
        except BaseException as raised:
            if call.gi_frame:  # An interrupt has come between two steps.
                raise
            for _ in "_outcome", "_resume":
                raised.with_traceback(raised.__traceback__ and raised.__traceback__.tb_next)
            value = error = outcome = handled = None  # Its traceback holds them on 3.12.
            return partial(
                call.throw, raised if raised.__traceback__ else raised.__cause__ or raised
            )
        value = error = None
        try:
            if getattr(inner, "gi_code", None) is _outcome.__code__:
                value = yield inner  # It has its own handler.
            elif type(outcome := (yield _outcome(inner, handled))) is partial:
                (error,) = outcome.args
            else:
                value = outcome()
        except RecursionError as overflow:
            error = overflow
    value = error = outcome = handled = None
    return lambda: call[0]


def _resume(steps: Any, value: Any, error: Any, handled: Any) -> Any:
    try:
        if handled is None:
            return steps.send(value) if error is None else steps.throw(error)
        context, traceback = handled.__context__, handled.__traceback__
        try:
            raise handled
        except type(handled):
            BaseException.__setattr__(handled.with_traceback(traceback), "__context__", context)
            return steps.send(value) if error is None else steps.throw(error)
    finally:
        value = error = handled = context = traceback = None
