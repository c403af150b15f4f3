"""What a cycle is compiled for."""

import enum
import os
import sys
from dataclasses import dataclass, field
from typing import Literal

from unrecurse.runtime.portable import DEFAULT_MAX_DEPTH

Style = Literal["loop", "fast", "generator"]

# Plain calls are not counted, which would blur a limit below this.
_LEAST_LIMIT_FOR_PLAIN_CALLS = 20_000


class Optimise(enum.IntEnum):
    """How many of the passes in `passes.optimise` run. Behaviour is the same for each."""

    NOTHING = 0
    FOR_READING = 1  # every call and every frame's tag stays where a reader looks for it
    FOR_SPEED = 2


def _forced_shallow() -> int | None:
    levels = os.environ.get("UNRECURSE_SHALLOW")  # set by tests that want the machine sooner
    return int(levels) if levels else None


def _forced_optimise() -> Optimise:
    return Optimise[os.environ.get("UNRECURSE_OPTIMISE", "for_speed").upper()]


@dataclass(frozen=True)
class Target:
    style: Style = "loop"
    max_depth: int = DEFAULT_MAX_DEPTH
    # Every recursive call must be a tail call, and there is no limit.
    tail: bool = False
    # The code runs beside unrecurse, as the decorator's does. Converted source stands alone.
    has_runtime: bool = False
    # How many levels run as plain calls, where that is not the compiler's choice.
    shallow: int | None = field(default_factory=_forced_shallow)
    optimise: Optimise = field(default_factory=_forced_optimise)

    def __post_init__(self) -> None:
        # `itertools.repeat` takes no more, and no memory holds as much.
        object.__setattr__(self, "max_depth", min(self.max_depth, sys.maxsize))

    @property
    def starts_with_plain_calls(self) -> bool:
        """Whether the first levels may use the interpreter's stack."""
        is_off = self.shallow == 0 or self.tail or self.max_depth < _LEAST_LIMIT_FOR_PLAIN_CALLS
        return self.style == "fast" and not is_off
