"""Wraps a function of another library, now or whenever the program imports it."""

from __future__ import annotations

import sys

from unrecurse.attach.install.finder import after_loading, finder
from unrecurse.runtime.large_stack.process import named_as

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    Function = Callable[..., Any]

_by_module: dict[str, dict[str, Callable[[Function], Function]]] = {}


def wrap_when_imported(module: str, name: str, wrap: Callable[[Function], Function]) -> None:
    """`name` may be dotted. A release of the library that lacks it is left as it is."""
    wraps = _by_module.setdefault(module, {})
    if name not in wraps:
        wraps[name] = wrap
        finder.add_rule(_by_module.__contains__, _wrap_after_loading)
        if loaded := sys.modules.get(module):
            _wrap(loaded, name, wrap)


def _wrap_after_loading(spec: ModuleSpec) -> None:
    def wrap_all(module: ModuleType) -> None:
        for name, wrap in _by_module[spec.name].items():
            _wrap(module, name, wrap)

    after_loading(spec, wrap_all)


def _wrap(module: ModuleType, name: str, wrap: Callable[[Function], Function]) -> None:
    owner_name, _, attribute = name.rpartition(".")
    owner = getattr(module, owner_name, None) if owner_name else module
    if owner is not None and (original := vars(owner).get(attribute)):
        wrapper = named_as(original, wrap(original))
        vars(wrapper).update(__wrapped__=original)
        setattr(owner, attribute, wrapper)
