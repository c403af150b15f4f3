"""What `functools.wraps` does, in a third of the time and without its import."""

from __future__ import annotations

import sys
from types import FunctionType


def copy_metadata(wrapper: FunctionType, function: FunctionType) -> None:
    wrapper.__name__ = function.__name__
    # Assigning to either, even None, stops the interpreter from specialising calls.
    if function.__defaults__:
        wrapper.__defaults__ = function.__defaults__
    if function.__kwdefaults__:
        wrapper.__kwdefaults__ = function.__kwdefaults__
    wrapper.__qualname__ = function.__qualname__
    wrapper.__module__ = function.__module__
    wrapper.__doc__ = function.__doc__
    if sys.version_info >= (3, 12):
        wrapper.__type_params__ = function.__type_params__
    if sys.version_info >= (3, 14) and function.__annotate__ is not None:
        wrapper.__annotate__ = function.__annotate__
    elif function.__annotations__:
        wrapper.__annotations__ = function.__annotations__
    wrapper.__dict__ = {**function.__dict__, "__wrapped__": function}
