"""Wraps a function of another library, now or whenever the program imports it."""

from __future__ import annotations

import sys

from unrecurse.attach.install.finder import after_loading, finder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    Function = Callable[..., Any]

_by_module: dict[str, tuple[str, Callable[[Function], Function]]] = {}


def wrap_when_imported(module: str, name: str, wrap: Callable[[Function], Function]) -> None:
    """`name` may be dotted. A release of the library that lacks it is left as it is."""
    if module not in _by_module:
        _by_module[module] = name, wrap
        finder.add_rule(_by_module.__contains__, _wrap_after_loading)
        if loaded := sys.modules.get(module):
            _wrap(loaded)


def _wrap_after_loading(spec: ModuleSpec) -> None:
    after_loading(spec, _wrap)


def _wrap(module: ModuleType) -> None:
    name, wrap = _by_module[module.__name__]
    owner_name, _, attribute = name.rpartition(".")
    owner = getattr(module, owner_name, None) if owner_name else module
    if owner is not None and attribute in vars(owner):
        wrapper = wrap(vars(owner)[attribute])
        vars(wrapper)["__wrapped__"] = vars(owner)[attribute]
        setattr(owner, attribute, wrapper)
