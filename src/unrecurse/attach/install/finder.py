"""The one import hook. It finds nothing itself, and only changes how chosen modules are loaded."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class Finder:
    def __init__(self) -> None:
        self._rules: list[tuple[Callable[[str], bool], Callable[[ModuleSpec], None]]] = []
        self._asking: set[str] = set()

    def add_rule(
        self, is_chosen: Callable[[str], bool], adapt: Callable[[ModuleSpec], None]
    ) -> None:
        """From now on, `adapt` may change the spec of each module whose name is chosen."""
        if (is_chosen, adapt) not in self._rules:
            self._rules.append((is_chosen, adapt))
        self._go_first()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        self._go_first()
        adapters = [adapt for is_chosen, adapt in self._rules if is_chosen(name)]
        if not adapters or name in self._asking:
            return None
        spec = self._ask_others(name, path, target)
        if spec is not None:
            for adapt in adapters:
                adapt(spec)
        return spec

    def _ask_others(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None
    ) -> ModuleSpec | None:
        self._asking.add(name)  # Another hook may ask all the others too.
        try:
            for other in tuple(sys.meta_path):
                if not hasattr(other, "find_spec"):
                    if _claims_in_the_old_way(other, name, path):
                        return None
                elif (spec := other.find_spec(name, path, target)) is not None:
                    return spec
            return None
        finally:
            self._asking.discard(name)

    def _go_first(self) -> None:
        """A hook that came later, such as pytest's, would keep its modules from us."""
        if sys.meta_path[0] is not self:
            sys.meta_path[:] = [self, *(other for other in sys.meta_path if other is not self)]


def _claims_in_the_old_way(other: Any, name: str, path: Sequence[str] | None) -> bool:
    """Whether a finder that has only `find_module` takes this module. Python 3.11 still asks it."""
    return sys.version_info < (3, 12) and other.find_module(name, path) is not None


class LateLoader:
    """Lets another loader run a module in its own way, and then hands it to `finish`."""

    def __init__(self, loader: Any, finish: Callable[[ModuleType], None]) -> None:
        self._loader = loader
        self.finish = finish

    def __getattr__(self, name: str) -> Any:
        # `copy` and `pickle` ask an instance that has no attributes yet.
        return getattr(vars(self).get("_loader"), name)

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ is not None:
            module.__spec__.loader = module.__loader__ = self._loader
        self.run(module)
        self.finish(module)

    def run(self, module: ModuleType) -> None:
        self._loader.exec_module(module)


def after_loading(spec: ModuleSpec, finish: Callable[[ModuleType], None]) -> None:
    if hasattr(spec.loader, "exec_module"):
        spec.loader = LateLoader(spec.loader, finish)  # type: ignore[assignment]


finder = Finder()
