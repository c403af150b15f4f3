"""What the compiler takes and gives for one cycle."""

import ast
import os
import sys
from dataclasses import dataclass, field
from typing import Literal

from unrecurse.analysis.unsupported import Unsupported
from unrecurse.runtime.portable import DEFAULT_MAX_DEPTH

Style = Literal["loop", "fast", "generator"]


_LEAST_LIMIT_TO_GO_NATIVE = 20_000


def _shallow_levels() -> int | None:
    levels = os.environ.get("UNRECURSE_SHALLOW")
    return int(levels) if levels else None


@dataclass(frozen=True)
class Options:
    style: Style = "loop"
    max_depth: int = DEFAULT_MAX_DEPTH
    tail: bool = False
    # How many native calls deep the shallow path goes, where a test wants the machine sooner.
    shallow: int | None = field(default_factory=_shallow_levels)

    def __post_init__(self) -> None:
        # `itertools.repeat` takes no more, and no memory holds as much.
        object.__setattr__(self, "max_depth", min(self.max_depth, sys.maxsize))

    @property
    def goes_native(self) -> bool:
        """Whether the first levels may be native calls. They would blur a small limit."""
        is_off = self.shallow == 0 or self.tail
        return self.style == "fast" and not is_off and self.max_depth >= _LEAST_LIMIT_TO_GO_NATIVE


@dataclass
class Conversion:
    """New syntax for one cycle. The module's own tree is never changed.

    A node that came from the user's text keeps its position; a new one borrows a position.
    """

    # A `def` keeps its header, and may gain decorators. A lambda becomes any expression.
    replacements: dict[ast.AST, ast.AST] = field(default_factory=dict)
    # Statements to put just before a statement of the module, at its indentation.
    preambles: dict[ast.stmt, list[ast.stmt]] = field(default_factory=dict)
    # Recursive calls that still use the interpreter's stack.
    left: list[Unsupported] = field(default_factory=list)
