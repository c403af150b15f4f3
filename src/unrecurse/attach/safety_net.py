"""Wraps a function that is not compiled in a depth check, and needs no source to do so.

The wrapper has the function's own parameters. That makes it twice as fast as one that takes
`*args, **kwargs`, and a generator still rejects bad arguments at the call.
"""

from __future__ import annotations

import sys
from _weakref import ref
from types import CellType, CodeType, FunctionType

from unrecurse.attach.parameters import Parameters
from unrecurse.runtime import relays
from unrecurse.runtime.segments import CALL_TEST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

CO_GENERATOR = 0x20
CO_COROUTINE = 0x80
CO_ASYNC_GENERATOR = 0x200

_FUNCTION = """\
if {test}:
    return _ur_hop(_ur_function, _ur_max_depth, {arguments})
return _ur_function({handed_over})
"""
_COROUTINE = """\
if {test}:
    return await _ur_await(_ur_function({handed_over}), _ur_max_depth)
return await _ur_function({handed_over})
"""
_START = "_ur_inner = _ur_function({handed_over})\n"
_KINDS = {
    0: ("def", _FUNCTION),
    CO_COROUTINE: ("async def", _COROUTINE),
    CO_GENERATOR: ("def", _START + relays.GENERATOR_LOOP),
    CO_ASYNC_GENERATOR: ("async def", _START + relays.ASYNC_GENERATOR_LOOP),
}
_WRAPPER = """\
def enclosing(_ur_function, _ur_max_depth):
    {keyword} wrapper({parameters}):
        try:
{body}
        except _ur_RecursionError as _ur_error:
            _ur_shorten(_ur_error)
            raise
"""

_by_text: dict[str, CodeType] = {}
_by_code: dict[int, tuple[CodeType, ref[CodeType]]] = {}


def protect(function: FunctionType, max_depth: int | None) -> Callable[..., Any]:
    """`function` at any depth, up to `max_depth` levels or the default for segments."""
    code = function.__code__
    known = _by_code.get(id(code))
    wrapper = FunctionType(
        known[0] if known else _wrapper_code(code),
        relays.NAMES,
        function.__name__,
        function.__defaults__,
        (CellType(function), CellType(max_depth)),
    )
    wrapper.__kwdefaults__ = function.__kwdefaults__
    wrapper.__qualname__ = function.__qualname__
    wrapper.__module__ = function.__module__
    wrapper.__doc__ = function.__doc__
    if sys.version_info >= (3, 12):
        wrapper.__type_params__ = function.__type_params__
    if sys.version_info >= (3, 14) and function.__annotate__ is not None:
        wrapper.__annotate__ = function.__annotate__
    else:
        wrapper.__annotations__ = function.__annotations__
    wrapper.__dict__ = {**function.__dict__, "__wrapped__": function}
    return wrapper


def _wrapper_code(code: CodeType) -> CodeType:
    keyword, body = _KINDS[code.co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR)]
    parameters = Parameters(code)
    body = body.format(
        test=CALL_TEST, arguments=parameters.passed(), handed_over=parameters.handed_over()
    )
    text = _WRAPPER.format(
        keyword=keyword, parameters=parameters.declared(), body=relays.indent(body, 3)
    )
    if text not in _by_text:
        _by_text[text] = _only_function(_only_function(compile(text, "<unrecurse>", "exec")))
    shared = _by_text[text]
    # A copy for each function: the interpreter specialises a call site for one callee.
    own = shared.replace(
        co_name=code.co_name,
        co_qualname=code.co_qualname,
        co_flags=shared.co_flags | code.co_flags & relays.CO_ITERABLE_COROUTINE,
    )
    key, forget = id(code), _by_code.pop
    _by_code[key] = own, ref(code, lambda _: forget(key, None))
    return own


def _only_function(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))
