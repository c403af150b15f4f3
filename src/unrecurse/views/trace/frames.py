"""Reads a running frame without changing what the program does."""

import dis
import sys
from collections.abc import Mapping
from types import CodeType, FrameType, ModuleType

from unrecurse.views.spans import Span
from unrecurse.views.trace.program import Function, positions

_ENDS_ITERATION = frozenset(
    ("FOR_ITER", "SEND", "END_FOR", "END_SEND", "END_ASYNC_FOR", "CLEANUP_THROW", "RESUME")
)


def instruction(frame: FrameType) -> str:
    return dis.opname[frame.f_code.co_code[frame.f_lasti]]


def is_end_of_iteration(frame: FrameType, error: BaseException) -> bool:
    """A trace function is told of the exception with which an iterator ends. The program is not."""
    is_stop = isinstance(error, StopIteration | StopAsyncIteration)
    return is_stop and instruction(frame) in _ENDS_ITERATION


class Positions(dict[CodeType, list[Span]]):
    def __missing__(self, code: CodeType) -> list[Span]:
        self[code] = positions(code)
        return self[code]

    def of(self, frame: FrameType) -> Span:
        return self[frame.f_code][frame.f_lasti // 2]


def variables_of(frame: FrameType, function: Function) -> dict[str, object]:
    """Its own variables, then the data that it uses from enclosing scopes and the module."""
    own, shared, scope = own_variables(frame), frame.f_globals, function.scope
    found = {}
    for name in function.names:
        holder = own if name in scope.bindings or name in scope.free else shared
        if name in holder:
            value = holder[name]
            is_definition = callable(value) or type(value) is ModuleType
            if not is_definition or name in function.params:
                found[name] = value
    return found


if sys.version_info >= (3, 13):

    def own_variables(frame: FrameType) -> Mapping[str, object]:
        return frame.f_locals

else:
    import ctypes

    _USES_THE_DICT = frozenset(("locals", "vars", "exec", "eval", "f_locals"))

    def own_variables(frame: FrameType) -> Mapping[str, object]:
        """Empties `f_locals` afterwards. The frame keeps it, and that would delay finalisers."""
        kept = frame.f_locals
        values = dict(kept)
        # This tells the interpreter that the dict has no changes to copy back into the frame.
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))
        if _USES_THE_DICT.isdisjoint(frame.f_code.co_names):
            kept.clear()
        return values
