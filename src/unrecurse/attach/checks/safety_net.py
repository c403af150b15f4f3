"""Wraps a function in a depth check, and needs no source to do so.

The wrapper has the function's own parameters. That makes it twice as fast as one that takes
`*args, **kwargs`, and a generator still rejects bad arguments at the call.
"""

from __future__ import annotations

from types import CodeType, FunctionType

from unrecurse.attach.code_table import CodeTable
from unrecurse.attach.linker import link
from unrecurse.attach.metadata import copy_metadata
from unrecurse.attach.parameters import Parameters
from unrecurse.runtime import depth_check, generator_loops
from unrecurse.runtime.delegation import CLOSE_GIVES_VALUE
from unrecurse.runtime.depth_check import (
    CO_ASYNC_GENERATOR,
    CO_COROUTINE,
    CO_GENERATOR,
    CO_ITERABLE_COROUTINE,
    indent,
    inner_code,
)
from unrecurse.runtime.portable import PREFIX
from unrecurse.runtime.runaway import MARK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Factory = Callable[[FunctionType, int | None], FunctionType]

_FILENAME = "<unrecurse>"  # of the wrappers
_GENERATED_METHODS = ("__eq__", "__hash__", "__repr__", "__lt__", "__le__", "__gt__", "__ge__")

_FUNCTION = """\
if {test}:
    return _ur_moved(_ur_function, _ur_max_depth)({passed})
return _ur_function({passed})
"""
_COROUTINE = """\
if {test}:
    return await _ur_await(_ur_function({passed}), _ur_max_depth)
return await _ur_function({passed})
"""
_CLOSABLE_COROUTINE = _COROUTINE.replace(
    "await _ur_function({passed})", "await _ur_in_place(_ur_function({passed}))"
)
_START = "_ur_inner = _ur_function({passed})\n"
# `types.coroutine`, above the decorator, has marked only the wrapper's code.
_PASS_ON_MARK = f"""\
if _ur_getframe().f_code.co_flags & {CO_ITERABLE_COROUTINE}:
    _ur_coroutine(_ur_function)
"""
_KINDS = {
    0: ("def", _FUNCTION),
    CO_COROUTINE: ("async def", _COROUTINE),
    CO_GENERATOR: ("def", _PASS_ON_MARK + _START + generator_loops.GENERATOR_LOOP),
    CO_ASYNC_GENERATOR: ("async def", _START + generator_loops.ASYNC_GENERATOR_LOOP),
}
_WRAPPER = """\
def enclosing(_ur_function, _ur_max_depth):
    {keyword} wrapper({{declared}}):
        try:
{body}
        except _ur_RecursionError as _ur_error:
            if {mark!r} in _ur_error.__dict__:
                _ur_shorten(_ur_error)
            raise
    return wrapper
"""

_by_signature: dict[tuple[int, str, bool], CodeType] = {}
_factories = CodeTable()


def protect(function: FunctionType, max_depth: int | None) -> FunctionType:
    """`function` at any depth, up to `max_depth` levels or the default for segments."""
    code = function.__code__
    factory: Factory | None = _factories.get(code)
    if factory is None:
        _factories.put(code, factory := _wrapper_factory(code))
    wrapper = factory(function, max_depth)
    copy_metadata(wrapper, function)
    wrapper.__dict__ = {**function.__dict__, "__wrapped__": function}
    return wrapper


def protected_by(wrapper: FunctionType) -> FunctionType | None:
    """The function inside one of these wrappers. `wraps` may have put another in `__wrapped__`."""
    if wrapper.__code__.co_filename != _FILENAME or not wrapper.__closure__:
        return None
    function: FunctionType = wrapper.__closure__[0].cell_contents
    return function


def protect_generated(cls: Any) -> Any:
    """Check the methods that `dataclasses` or `attrs` wrote for a class: they have no source."""
    marks = {"__dataclass_fields__", "__attrs_attrs__"}
    if isinstance(cls, type) and not marks.isdisjoint(vars(cls)):
        for name in _GENERATED_METHODS:
            method = vars(cls).get(name)
            if type(method) is FunctionType and is_generated_repr(method):
                protect_inside(method, None)
            elif type(method) is FunctionType and _is_generated(method):
                setattr(cls, name, protect(method, None))
    return cls


def _is_generated(method: FunctionType) -> bool:
    """Whether a library wrote it, or what it wraps. The wrappers made here do not count."""
    inner = getattr(method, "__wrapped__", method)
    return (
        not protected_by(method)
        and type(inner) is FunctionType
        and inner.__code__.co_filename.startswith("<")
    )


def is_generated_repr(method: FunctionType) -> bool:
    """Whether `dataclasses` wrote this `__repr__`, and wrapped it to cope with cyclic data."""
    is_theirs = method.__globals__.get("__name__") in ("dataclasses", "reprlib")
    return is_theirs and "__wrapped__" in vars(method) and _is_generated(method)


def protect_inside(wrapper: FunctionType, max_depth: int | None) -> FunctionType:
    """Leave the wrapper in place, as `pprint` and `rich` know a dataclass's `__repr__` by it."""
    inner = vars(wrapper)["__wrapped__"]
    for cell in wrapper.__closure__ or ():
        if cell.cell_contents is inner:
            cell.cell_contents = protect(inner, max_depth)
    return wrapper


def _wrapper_factory(code: CodeType) -> Factory:
    may_clash = any(name.startswith(PREFIX) for name in code.co_varnames)
    parameters = Parameters(_takes_anything.__code__ if may_clash else code)
    key = code.co_flags & depth_check.KINDS, parameters.declared(), _may_answer_close(code)
    if key not in _by_signature:
        keyword, body = ("async def", _CLOSABLE_COROUTINE) if key[2] else _KINDS[key[0]]
        body = indent(body.replace("{test}", depth_check.TEST), 3)
        text = depth_check.spelled(_WRAPPER.format(keyword=keyword, mark=MARK, body=body))
        text = text.format(declared=parameters.declared(), passed=parameters.passed())
        _by_signature[key] = link(inner_code(compile(text, _FILENAME, "exec")), _FILENAME)
    enclosing = _by_signature[key]
    shared = inner_code(enclosing)
    # A copy for each function: the interpreter specialises a call site for one callee.
    own = shared.replace(
        co_name=code.co_name,
        co_qualname=code.co_qualname,
        co_flags=shared.co_flags | code.co_flags & CO_ITERABLE_COROUTINE,
    )
    constants = tuple(own if each is shared else each for each in enclosing.co_consts)
    return FunctionType(enclosing.replace(co_consts=constants), {})


def _may_answer_close(code: CodeType) -> bool:
    """Whether this is a coroutine that could return a value when it is closed."""
    if not (CLOSE_GIVES_VALUE and code.co_flags & CO_COROUTINE):
        return False
    from unrecurse.runtime.portable.driver_errors import HANDLER

    return HANDLER in code.co_code


def _takes_anything(*args: Any, **kwargs: Any) -> None:
    pass
