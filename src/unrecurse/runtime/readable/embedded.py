"""For the `fast` style, where a function keeps its body as written and holds its steps inside.

The steps are a nested `def` that only a deep call reaches. A driver finds their code among the
function's constants, so nothing is registered, and a shallow call pays nothing for them.
"""

from __future__ import annotations

import sys
from types import CodeType, FunctionType
from typing import Any

# By `id`, since hashing a code object is slow. Each entry keeps its key alive.
_known_steps: dict[int, Any] = {}


def _spare_lender() -> Any:
    """While the stack has room, a list to take back a credit that was never lent."""
    try:
        sys._getframe(min(sys.getrecursionlimit(), 3000) // 3)
    except ValueError:
        return []
    return None


def _steps_in(function: Any, name: str) -> Any:
    """The steps that are nested in `function` under this name, if there are any."""
    for code in function.__code__.co_consts if type(function) is FunctionType else ():
        if type(code) is CodeType and code.co_name == name:
            steps = _own_steps(function, code)
            steps.__defaults__, steps.__kwdefaults__ = (
                function.__defaults__,
                function.__kwdefaults__,
            )
            steps.__qualname__ = function.__qualname__
            return steps
    return None


def _own_steps(function: Any, code: Any = None) -> Any:
    """Nested steps, under the name of the function around them."""
    code = code or function.__code__
    if id(code) not in _known_steps:
        _known_steps[id(code)] = _without_name(code, ".<locals>." + code.co_name), code
    names, cells = function.__code__.co_freevars, function.__closure__
    closure = tuple([cells[names.index(name)] for name in code.co_freevars])
    return FunctionType(
        _known_steps[id(code)][0], function.__globals__, None, None, closure or None
    )


def _without_name(constant: Any, name: str) -> Any:
    """What the steps define must have the qualified name that it has in the body as written."""
    if type(constant) is str:
        return constant.replace(name, "", 1)
    if type(constant) is not CodeType:
        return constant
    code = constant.replace(co_consts=tuple([_without_name(c, name) for c in constant.co_consts]))
    if sys.version_info < (3, 11):  # noqa: UP036
        return code
    whole = code.co_qualname.replace(name, "", 1)
    return code.replace(co_qualname=whole, co_name=whole.rpartition(".")[2])
