"""`@unrecurse`: compiles what can be compiled, and gives the rest a depth check."""

from __future__ import annotations

import os
from types import CellType, FunctionType

from unrecurse.attach.link import Blueprint, Member
from unrecurse.attach.metadata import copy_metadata
from unrecurse.attach.partners import Linker, remember
from unrecurse.attach.safety_net import protect
from unrecurse.attach.source import blueprint_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar, overload

    Target = TypeVar("Target")


_OMITTED: Any = object()
IS_OFF = os.environ.get("UNRECURSE") == "off"

if TYPE_CHECKING:

    @overload
    def unrecurse(
        target: Target, /, *, max_depth: int | None = None, tail: bool = False
    ) -> Target: ...
    @overload
    def unrecurse(
        *, max_depth: int | None = None, tail: bool = False
    ) -> Callable[[Target], Target]: ...


def unrecurse(
    target: Any = _OMITTED, /, *, max_depth: int | None = None, tail: bool = False
) -> Any:
    """Let a function, or the methods of a class, recurse to any depth.

    A run that passes `max_depth` levels is taken for a runaway, and ends in RecursionError. With
    `tail=True` every recursive call must be a tail call, and they run in constant space for ever.
    """
    if max_depth is not None or tail:
        _check_options(max_depth, tail)
    if target is _OMITTED:
        return lambda target: unrecurse(target, max_depth=max_depth, tail=tail)
    if IS_OFF:
        return target
    result = _decorated(target, max_depth, tail)
    if result is None:
        hint = "; to set the limit, write max_depth=" * isinstance(target, int)
        raise TypeError(
            f"@unrecurse needs a Python function or class, not {type(target).__name__!r}{hint}"
        )
    return result


def _check_options(max_depth: object, tail: bool) -> None:
    if max_depth is None:
        return
    if type(max_depth) is not int:
        raise TypeError(f"max_depth must be an int, not {type(max_depth).__name__!r}")
    if max_depth < 1:
        raise ValueError(f"max_depth must be at least 1, not {max_depth}")
    if tail:
        raise ValueError("tail=True has no limit, so it cannot go with max_depth")


def _decorated(target: Any, max_depth: int | None, tail: bool) -> Any:
    """None for something that holds no Python function."""

    def inner(function: Any) -> Any:
        return _decorated(function, max_depth, tail) or function

    kind = type(target)
    if kind is FunctionType:
        if target.__dict__ and (wrapper := _wrapper(target, max_depth, tail)):
            return wrapper
        return _function(target, max_depth, tail, None)
    # By name, as `functools` is slow to import and PyPy has no `_functools`.
    from_functools = kind.__name__ if kind.__module__ == "functools" else None
    if from_functools == "_lru_cache_wrapper":
        return _cached(target, max_depth, tail)
    if kind in (classmethod, staticmethod):
        method = kind(inner(target.__func__))
        vars(method).update(vars(target))
        return method
    if kind is property:
        return property(inner(target.fget), inner(target.fset), inner(target.fdel), target.__doc__)
    if from_functools == "cached_property":
        target.func = inner(target.func)
        return target
    if from_functools == "singledispatchmethod":
        _register_again(target.dispatcher, inner)
        return target
    if not isinstance(target, type):
        return None
    for name, value in list(vars(target).items()):
        if not isinstance(value, type) and not name.startswith("__annotate"):
            new = _decorated(value, max_depth, tail)
            if new is not None and new is not value:
                type.__setattr__(target, name, new)
                if type(new) is property:
                    new.__set_name__(target, name)  # type: ignore[attr-defined]
    return target


def _wrapper(target: FunctionType, max_depth: int | None, tail: bool) -> Any:
    """For a function that we, or `functools`, have made around another."""
    from unrecurse.runtime.portable.caches import cache_of, is_dispatcher, stand_for_dispatcher

    code = target.__code__
    if cache_of(target) or any(name.startswith("_ur_") for name in code.co_freevars):
        is_ours = "__wrapped__" in target.__dict__ and not cache_of(target)
        if is_ours and (max_depth or tail):
            return _function(target.__dict__["__wrapped__"], max_depth, tail, None)
        return target
    if is_dispatcher(target):
        _register_again(target, lambda function: _decorated(function, max_depth, tail) or function)
        return stand_for_dispatcher(protect(target, max_depth))
    return None


def _register_again(dispatcher: Any, decorate: Callable[[Any], Any]) -> None:
    for kind, function in list(dispatcher.registry.items()):
        dispatcher.register(kind, decorate(function))


def _cached(target: Any, max_depth: int | None, tail: bool) -> Any:
    from unrecurse.runtime.portable.caches import open_cache

    function = target.__wrapped__
    if type(function) is not FunctionType:
        return target
    return _function(function, max_depth, tail, lambda entry: open_cache(target, entry))


def _function(
    original: FunctionType, max_depth: int | None, tail: bool, cache: Callable[[Any], Any] | None
) -> Any:
    own = Member(original)

    def dress(function: FunctionType) -> None:
        copy_metadata(function, original)
        own.function = function
        if cache:
            own.cached = cache(function)

    blueprint = blueprint_of(original, max_depth, tail)
    if blueprint is None:
        protected = protect(original, max_depth)
        return cache(protected) if cache else protected
    if blueprint.kind == "direct" and not (
        blueprint.has_partners or _is_named_already(blueprint, original)
    ):
        blueprint.entry([own] + [None] * (len(blueprint.members) - 1), dress)
    else:
        entry = CellType()
        dress(blueprint.front(original, entry))
        entry.cell_contents = (
            blueprint.driven(own) if blueprint.kind == "driven" else Linker(blueprint, entry, own)
        )
        remember(original, own.cached if cache else own.function)
    return own.cached if cache else own.function


def _is_named_already(blueprint: Blueprint, original: FunctionType) -> bool:
    """As after `unrecurse(f)`, where it is not yet known what the name will stand for."""
    is_global, names = blueprint.members[0][1]
    if is_global:
        return original.__globals__.get(names[0]) is original
    try:
        return Member(original).cell(names[0]).cell_contents is original
    except (ValueError, AssertionError):
        return False
