"""Gives one function the name, defaults, docstring and annotations of another."""

from __future__ import annotations

import sys
from types import FunctionType

FORWARDER_MARK = "_ur_forwarder"  # interned, as are all such constants


def copy_annotations(copy: FunctionType, function: FunctionType) -> None:
    """With the type parameters."""
    if sys.version_info >= (3, 12) and function.__type_params__:
        copy.__type_params__ = function.__type_params__
    if sys.version_info >= (3, 14):
        if function.__annotate__ is not None:
            copy.__annotate__ = function.__annotate__
    elif function.__annotations__:
        copy.__annotations__ = function.__annotations__


def copy_metadata(copy: FunctionType, function: FunctionType) -> None:
    """All that a `def` gives apart from the code, as it is now, short of the attributes."""
    # To assign to either, even None, stops the interpreter from specialising calls.
    if _default_ids(copy) != _default_ids(function):
        copy.__defaults__, copy.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    copy_annotations(copy, function)
    copy.__name__ = function.__name__
    copy.__qualname__ = function.__qualname__
    copy.__module__ = function.__module__
    copy.__doc__ = function.__doc__
    if sys.version_info >= (3, 14) and _has_evaluated_annotations(function):
        copy.__annotations__ = function.__annotations__


def _default_ids(function: FunctionType) -> list[object]:
    keywords = (function.__kwdefaults__ or {}).items()
    return [*map(id, function.__defaults__ or ()), *[(name, id(value)) for name, value in keywords]]


def forwarded_by(function: FunctionType) -> FunctionType | None:
    """The function as written, if this one forwards to machine code. See `jit.forwarders`."""
    constants = function.__code__.co_consts
    if not constants or constants[-1] is not FORWARDER_MARK:
        return None
    written = FunctionType(constants[-2], function.__globals__, None, None, function.__closure__)
    copy_metadata(written, function)
    written.__dict__ = function.__dict__
    return written


def _has_evaluated_annotations(function: FunctionType) -> bool:
    """Whether other code may have edited them. To read them would evaluate them too early."""
    if getattr(function, "__annotate__", None) is None:
        return True
    import gc

    builtins = getattr(function, "__builtins__", None)
    known = function.__globals__, builtins, function.__dict__, function.__kwdefaults__
    dicts = (held for held in gc.get_referents(function) if type(held) is dict)
    return any(id(held) not in map(id, known) for held in dicts)
