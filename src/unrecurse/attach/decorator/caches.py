"""Decorates a function that `functools.cache` or `lru_cache` has wrapped."""

from __future__ import annotations

import gc
from functools import partial, update_wrapper
from types import FunctionType

from unrecurse.attach.checks.safety_net import protect
from unrecurse.attach.decorator.link import Blueprint
from unrecurse.attach.decorator.partners import look_up
from unrecurse.attach.decorator.replacement import replacement
from unrecurse.attach.decorator.source import blueprint_of
from unrecurse.runtime.portable.caches import open_cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def cached_replacement(cached: Any, max_depth: int | None, tail: bool) -> Any:
    """The cache is opened if it is unused and its attributes are true: `wraps` overwrites them."""
    function = cached.__wrapped__
    if (
        type(function) is FunctionType
        and "cache_parameters" not in function.__dict__
        and not type(cached).cache_info(cached).misses
        and function in gc.get_referents(cached)
        and _is_only_ours(cached, function, blueprint_of(function, max_depth, tail))
    ):
        return replacement(function, max_depth, tail, partial(open_cache, cached))
    return _kept_shut(cached, max_depth)


def _is_only_ours(cached: Any, function: FunctionType, compiled: object) -> bool:
    """Other code that held this cache would be left with one that the function no longer uses.

    Nothing does if it is on its way from one of the function's decorators to ours.
    """
    if isinstance(compiled, Blueprint):
        return compiled.is_cached and look_up(function, compiled.members[0][1]) is not cached
    return compiled is not None


def _kept_shut(cached: Any, max_depth: int | None) -> Any:
    def through(*args: Any, **kwargs: Any) -> Any:
        return cached(*args, **kwargs)

    shut: Any = update_wrapper(through, cached)
    vars(shut).update(cache_info=cached.cache_info, cache_clear=cached.cache_clear)
    protected = protect(shut, max_depth)
    vars(protected)["__wrapped__"] = cached.__wrapped__
    return protected
