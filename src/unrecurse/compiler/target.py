"""What a cycle is compiled for."""

import enum
import os
import sys
from dataclasses import dataclass, field
from typing import Literal

from unrecurse.runtime.budget import DEFAULT_LEVELS
from unrecurse.runtime.portable.limits import CONVERTED_LEVELS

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
    max_depth: int | None = None  # the user's, if any
    # Every recursive call must be a tail call, and there is no limit.
    tail: bool = False
    # Whether a runaway is stopped. The forms that `explain` prints leave that out, to stay short.
    has_limit: bool = True
    # The code runs beside unrecurse, as the decorator's does. Converted source stands alone.
    has_runtime: bool = False
    # How many levels run as plain calls, where that is not the compiler's choice.
    shallow: int | None = field(default_factory=_forced_shallow)
    optimise: Optimise = field(default_factory=_forced_optimise)

    def __post_init__(self) -> None:
        # `itertools.repeat` takes no more, and no memory holds as much.
        object.__setattr__(self, "max_depth", self.max_depth and min(self.max_depth, sys.maxsize))

    @property
    def levels(self) -> int:
        """The depth that is always allowed. A raised recursion limit adds to the default."""
        return self.max_depth or (DEFAULT_LEVELS if self.has_runtime else CONVERTED_LEVELS)

    @property
    def starts_with_plain_calls(self) -> bool:
        """Whether the first levels may use the interpreter's stack."""
        is_off = self.shallow == 0 or self.tail or self.levels < _LEAST_LIMIT_FOR_PLAIN_CALLS
        return self.style == "fast" and not is_off

    @property
    def is_exact(self) -> bool:
        """Whether each object dies when CPython would free it, and no name is taken on trust.

        The styles that are for people let an object die later, and so read better.
        """
        return self.style == "fast"
