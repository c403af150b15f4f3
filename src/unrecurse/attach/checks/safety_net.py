"""Wraps a function that is not compiled in a depth check, and needs no source to do so.

The wrapper has the function's own parameters. That makes it twice as fast as one that takes
`*args, **kwargs`, and a generator still rejects bad arguments at the call.
"""

from __future__ import annotations

from types import CodeType, FunctionType

from unrecurse.attach.code_table import CodeTable
from unrecurse.attach.metadata import copy_metadata
from unrecurse.attach.parameters import Parameters
from unrecurse.runtime import relays
from unrecurse.runtime.portable import PREFIX
from unrecurse.runtime.runaway import MARK
from unrecurse.runtime.segments import CALL_TEST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Factory = Callable[[FunctionType, int | None], FunctionType]

FILENAME = "<unrecurse>"  # of the wrappers

CO_GENERATOR = 0x20
CO_COROUTINE = 0x80
CO_ITERABLE_COROUTINE = 0x100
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
# `types.coroutine`, above the decorator, has marked only the wrapper's code.
_PASS_ON_MARK = f"""\
if _ur_getframe().f_code.co_flags & {CO_ITERABLE_COROUTINE}:
    _ur_coroutine(_ur_function)
"""
_KINDS = {
    0: ("def", _FUNCTION),
    CO_COROUTINE: ("async def", _COROUTINE),
    CO_GENERATOR: ("def", _PASS_ON_MARK + _START + relays.GENERATOR_LOOP),
    CO_ASYNC_GENERATOR: ("async def", _START + relays.ASYNC_GENERATOR_LOOP),
}
_WRAPPER = """\
def enclosing(_ur_function, _ur_max_depth):
    {keyword} wrapper({parameters}):
        try:
{body}
        except _ur_RecursionError as _ur_error:
            if {mark!r} in _ur_error.__dict__:
                _ur_shorten(_ur_error)
            raise
    return wrapper
"""

# A function that uses one of these may look at its caller, and must not find a wrapper there.
LOOKS_AT_FRAMES = frozenset(("_getframe", "_getframemodulename", "currentframe", "f_back", "warn"))

_by_text: dict[str, CodeType] = {}
_factories = CodeTable()


def protect(function: FunctionType, max_depth: int | None) -> Callable[..., Any]:
    """`function` at any depth, up to `max_depth` levels or the default for segments."""
    code = function.__code__
    factory: Factory = _factories.get(code) or _remember_factory(code)
    wrapper = factory(function, max_depth)
    copy_metadata(wrapper, function)
    return wrapper


def is_generated(method: FunctionType) -> bool:
    """Whether a library wrote it, or what it wraps. The wrappers made here do not count."""
    inner = getattr(method, "__wrapped__", method)
    return (
        method.__globals__ is not relays.NAMES
        and type(inner) is FunctionType
        and inner.__code__.co_filename.startswith("<")
    )


def is_generated_repr(method: FunctionType) -> bool:
    """Whether `dataclasses` wrote this `__repr__`, and wrapped it to cope with cyclic data."""
    is_theirs = method.__globals__.get("__name__") in ("dataclasses", "reprlib")
    return is_theirs and "__wrapped__" in vars(method) and is_generated(method)


def protect_inside(wrapper: FunctionType, max_depth: int | None) -> FunctionType:
    """Leave the wrapper in place, as `pprint` and `rich` know a dataclass's `__repr__` by it."""
    inner = vars(wrapper)["__wrapped__"]
    for cell in wrapper.__closure__ or ():
        if cell.cell_contents is inner:
            cell.cell_contents = protect(inner, max_depth)
    return wrapper


def _remember_factory(code: CodeType) -> Factory:
    factory = _wrapper_factory(code)
    if not LOOKS_AT_FRAMES.isdisjoint(code.co_names):
        factory = _copy_factory(factory)
    _factories.put(code, factory)
    return factory


def _copy_factory(without_source: Factory) -> Factory:
    """Makes copies of a function with the check in their own body."""
    from unrecurse.attach.checks.checked_code import function_code

    codes: dict[int | None, CodeType | None] = {}

    def copy(function: FunctionType, max_depth: int | None) -> FunctionType:
        if max_depth not in codes:
            codes[max_depth] = function_code(function.__code__, max_depth)
        if (code := codes[max_depth]) is None:
            return without_source(function, max_depth)
        return FunctionType(code, function.__globals__, closure=function.__closure__)

    return copy


def _wrapper_factory(code: CodeType) -> Factory:
    keyword, body = _KINDS[code.co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR)]
    may_clash = any(name.startswith(PREFIX) for name in code.co_varnames)
    parameters = Parameters(_takes_anything.__code__ if may_clash else code)
    body = body.format(
        test=CALL_TEST, arguments=parameters.passed(), handed_over=parameters.handed_over()
    )
    text = _WRAPPER.format(
        keyword=keyword,
        mark=MARK,
        parameters=parameters.declared(),
        body=relays.indent(body, 3),
    )
    if text not in _by_text:
        _by_text[text] = _only_function(compile(text, FILENAME, "exec"))
    enclosing = _by_text[text]
    shared = _only_function(enclosing)
    # A copy for each function: the interpreter specialises a call site for one callee.
    own = shared.replace(
        co_name=code.co_name,
        co_qualname=code.co_qualname,
        co_flags=shared.co_flags | code.co_flags & CO_ITERABLE_COROUTINE,
    )
    constants = tuple(own if each is shared else each for each in enclosing.co_consts)
    return FunctionType(enclosing.replace(co_consts=constants), relays.NAMES)


def _takes_anything(*args: Any, **kwargs: Any) -> None:
    pass


def _only_function(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))
