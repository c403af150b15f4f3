"""What a machine needs for its guards, and for the variables of its activations."""

from __future__ import annotations

import itertools
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

FunctionType = types.FunctionType
MethodType = types.MethodType
islice = itertools.islice
repeat = itertools.repeat


def UNBOUND() -> None:
    """A marker. It is a function so that pickling keeps its identity, and it adds no class."""


# No finaliser or weak reference can tell when a value of these types dies.
PLAIN: frozenset[type] = frozenset((int, float, complex, bool, str, bytes, type(None)))
# Types whose iterators may be given to `iter` again with no effect.
ITERABLES = frozenset(
    map(type, ([], (), range(0), {}, {0}, {}.items(), {}.values(), enumerate(())))
)
SEQUENCE = 1 << 5  # the flag of the types that sequence patterns match


def unbound(name: str) -> Any:
    message = f"cannot access local variable {name!r} where it is not associated with a value"
    raise UnboundLocalError(message)


def unbound_free(name: str) -> Any:
    message = f"cannot access free variable {name!r} where it is not associated with a value"
    raise _about(name, NameError(message + " in enclosing scope"))


def _about(name: str, error: NameError) -> NameError:
    error.name = name  # Python 3.9 has no keyword for it
    return error


def signed_as(function: Any, echo: Any) -> Any:
    """Give `echo` the defaults of `function`, and its name for errors about arguments."""
    echo.__defaults__ = function.__defaults__
    echo.__kwdefaults__ = function.__kwdefaults__
    echo.__qualname__ = function.__qualname__
    echo.__module__ = function.__module__
    return echo


def named(qualname: str) -> Callable[[Any], Any]:
    def rename(definition: Any) -> Any:
        definition.__qualname__ = qualname
        return definition

    return rename


def captured(function: Any, name: str) -> Any:
    cell = function.__closure__[function.__code__.co_freevars.index(name)]
    try:
        return cell.cell_contents
    except ValueError:
        pass
    message = f"cannot access free variable {name!r} where it is not associated with a value"
    raise NameError(message + " in enclosing scope")


class Closures:
    """A decorator that gives its functions one code object, by which a machine knows them."""

    code: Any = None

    def __call__(self, function: Any) -> Any:
        if self.code is None:
            self.code = function.__code__.replace()
        function.__code__ = self.code
        return function
