"""`@unrecurse`: its options, and the functions inside each kind of thing that it decorates."""

from __future__ import annotations

import os
import sys
from types import FunctionType

from unrecurse.attach.checks.safety_net import (
    is_generated_repr,
    protect,
    protect_inside,
    protected_by,
)
from unrecurse.attach.code_table import CodeTable
from unrecurse.attach.decorator.blueprint import origin_of
from unrecurse.attach.decorator.members import function_in_cache, is_cache
from unrecurse.attach.decorator.replacement import (
    cached_replacement,
    front_maker,
    is_compiled,
    replacement,
)
from unrecurse.attach.metadata import forwarded_by
from unrecurse.runtime import budget, options

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar, overload

    Target = TypeVar("Target")


_OMITTED: Any = object()
IS_OFF = os.environ.get("UNRECURSE") == "off"
# A nested function is decorated at each call of the one around it, so that must cost little.
_shortcuts = CodeTable()

if TYPE_CHECKING:

    @overload
    def unrecurse(
        target: Target, /, *, max_depth: int | None = None, tail: bool = False, jit: bool = False
    ) -> Target: ...
    @overload
    def unrecurse(
        *, max_depth: int | None = None, tail: bool = False, jit: bool = False
    ) -> Callable[[Target], Target]: ...


def unrecurse(
    target: Any = _OMITTED,
    /,
    *,
    max_depth: int | None = None,
    tail: bool = False,
    jit: bool = False,
) -> Any:
    """Let a function, or the methods of a class, recurse to any depth.

    A run that passes `max_depth` levels is taken for a runaway, and ends in RecursionError. With
    `tail=True` every recursive call must be a tail call, and they run in constant space for ever.
    With `jit=True` the function is compiled to machine code, which needs llvmlite.
    """
    if max_depth is not None or tail:
        _check_options(max_depth, tail)
    if target is _OMITTED:
        return _with_options(max_depth, tail, jit)
    if IS_OFF:
        return target
    jit = (jit or options.jit) and not tail
    if type(target) is FunctionType:
        given = (max_depth, tail, jit) if max_depth or tail or jit else None
        again = _shortcuts.get(target.__code__, given)
        if again is None:
            again = _shortcut(target, max_depth, tail, jit) or False
            _shortcuts.put(target.__code__, again, given)
        if again:
            return again(target)
    result = _decorated(target, max_depth, tail, jit)
    if result is None:
        hint = "; to set the limit, write max_depth=" * isinstance(target, int)
        raise TypeError(
            f"@unrecurse needs a Python function or class, not {type(target).__name__!r}{hint}"
        )
    return result


def compile_or_check(function: Any) -> Any:
    """The decorator that `unrecurse run` puts on a script's cycles."""
    return unrecurse(function, max_depth=budget.process_max_depth)


def compile_or_leave(function: Any) -> Any:
    """The same on a large stack, where a depth check alone would only cost time."""
    if options.jit and (made := _in_machine_code(function, budget.process_max_depth)):
        return made
    inner = function_in_cache(function) if is_cache(function) else function
    if type(inner) is FunctionType and is_compiled(inner, budget.process_max_depth):
        return compile_or_check(function)
    return function


def _with_options(max_depth: int | None, tail: bool, jit: bool) -> Callable[[Any], Any]:
    return lambda target: unrecurse(target, max_depth=max_depth, tail=tail, jit=jit)


def _shortcut(function: FunctionType, max_depth: int | None, tail: bool, jit: bool) -> Any:
    """For a nested function that is no wrapper: what decorates any function with its code."""
    code = function.__code__
    if "<locals>" not in code.co_qualname or "__wrapped__" in function.__dict__:
        return None
    if protected_by(function) or forwarded_by(function) or origin_of(code):
        return None
    if jit:
        from unrecurse.attach.decorator.machine_code import forwarder_maker

        if maker := forwarder_maker(function, max_depth):
            return maker
    return front_maker(function, max_depth, tail)


def _in_machine_code(target: Any, max_depth: int | None) -> Any:
    import unrecurse.attach.decorator.machine_code as machine_code  # quicker than with `from`

    return machine_code.in_machine_code(target, max_depth)


def _check_options(max_depth: object, tail: bool) -> None:
    if max_depth is None:
        return
    if type(max_depth) is not int:
        raise TypeError(f"max_depth must be an int, not {type(max_depth).__name__!r}")
    if max_depth < 1:
        raise ValueError(f"max_depth must be at least 1, not {max_depth}")
    if tail:
        raise ValueError("tail=True has no limit, so it cannot go with max_depth")


def _decorated(target: Any, max_depth: int | None, tail: bool, jit: bool) -> Any:
    """None for something that holds no Python function."""

    def inner(function: Any) -> Any:
        result = _decorated(function, max_depth, tail, jit)
        return function if result is None else result

    kind = type(target)
    if kind is FunctionType and (made := _wrapper(target, max_depth, tail, jit, inner)):
        return made
    if jit and (made := _in_machine_code(target, max_depth)):
        return made
    if kind is FunctionType:
        return replacement(target, max_depth, tail)
    if is_cache(target):
        return cached_replacement(target, max_depth, tail)
    # By name, as `functools` is slow to import.
    from_functools = kind.__name__ if kind.__module__ == "functools" else None
    if kind in (classmethod, staticmethod):
        method = kind(inner(target.__func__))
        vars(method).update(vars(target))
        return method
    if kind is property:
        # Unlike the constructor, these keep its name.
        getter, setter, deleter = map(inner, (target.fget, target.fset, target.fdel))
        copy = target.getter(getter).setter(setter).deleter(deleter)
        copy.__doc__ = target.__doc__
        return copy
    if from_functools == "cached_property":
        target.func = inner(target.func)
        return target
    if from_functools == "singledispatchmethod":
        _register_again(target.dispatcher, inner)
        return target
    if not isinstance(target, type):
        return None
    _decorate_methods(target, inner)
    return target


def _decorate_methods(cls: type, decorate: Callable[[Any], Any]) -> None:
    done: dict[int, Any] = {}  # two names for one method stay one method, with one cache
    for name, value in list(vars(cls).items()):
        if isinstance(value, type) or name.startswith("__annotate") or _is_lent(value, cls):
            continue
        if id(value) not in done:
            done[id(value)] = decorate(value)
        if done[id(value)] is not value:
            try:
                type.__setattr__(cls, name, done[id(value)])  # past any that the metaclass has
            except TypeError:
                setattr(cls, name, done[id(value)])  # which is not allowed for one written in C


def _is_lent(value: object, cls: type) -> bool:
    """True for a method that the class only borrows, as in `visit = Base.visit`.

    Other code compares those by identity, so they are not replaced.
    """
    if type(value) is not FunctionType:
        return False
    home = value.__module__
    is_inherited = any(value is other for base in cls.__mro__[1:] for other in vars(base).values())
    return is_inherited or (home != cls.__module__ and home in sys.stdlib_module_names)


def _wrapper(
    target: FunctionType,
    max_depth: int | None,
    tail: bool,
    jit: bool,
    decorate: Callable[[Any], Any],
) -> Any:
    """For a function that we, or `functools`, have made around another."""
    has_options = max_depth is not None or tail
    if original := protected_by(target):
        return decorate(original) if has_options else target
    if original := forwarded_by(target):
        return decorate(original) if has_options else target
    if origin_of(target.__code__) and not has_options:
        return target
    if "__wrapped__" not in target.__dict__:
        return None
    if is_generated_repr(target):
        return protect_inside(target, max_depth)
    from unrecurse.runtime.portable.caches import is_dispatcher, stand_for_dispatcher

    if is_dispatcher(target):
        _register_again(target, decorate)
        made = _in_machine_code(target, max_depth) if jit else None
        return stand_for_dispatcher(made or protect(target, max_depth))
    return None


def _register_again(dispatcher: Any, decorate: Callable[[Any], Any]) -> None:
    for kind, function in list(dispatcher.registry.items()):
        dispatcher.register(kind, decorate(function))
