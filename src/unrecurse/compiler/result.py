"""What the compiler takes and gives for one cycle."""

import ast
import os
import sys
from typing import Any, Literal

from unrecurse.analysis.unsupported import Unsupported
from unrecurse.runtime.portable import DEFAULT_MAX_DEPTH

Style = Literal["loop", "fast", "generator"]


_LEAST_LIMIT_TO_GO_NATIVE = 20_000


class Options:
    """`shallow` is how many native calls deep to go, where that is not the compiler's choice."""

    def __init__(
        self,
        style: Style = "loop",
        max_depth: int = DEFAULT_MAX_DEPTH,
        tail: bool = False,
        shallow: int | None = None,
    ):
        self.style = style
        # `itertools.repeat` takes no more, and no memory holds as much.
        self.max_depth = min(max_depth, sys.maxsize)
        self.tail = tail
        forced = os.environ.get("UNRECURSE_SHALLOW")  # by a test that wants the machine sooner
        self.shallow = int(forced) if forced and shallow is None else shallow

    def but(self, **changes: Any) -> "Options":
        return Options(**vars(self) | changes)

    @property
    def goes_native(self) -> bool:
        """Whether the first levels may be native calls. They would blur a small limit."""
        is_off = self.shallow == 0 or self.tail
        return self.style == "fast" and not is_off and self.max_depth >= _LEAST_LIMIT_TO_GO_NATIVE


class Conversion:
    """New syntax for one cycle. The module's own tree is never changed.

    A node that came from the user's text keeps its position; a new one borrows a position.
    """

    def __init__(
        self,
        replacements: dict[ast.AST, ast.AST] | None = None,
        preambles: dict[ast.stmt, list[ast.stmt]] | None = None,
    ):
        # A `def` keeps its header, and may gain decorators. A lambda becomes any expression.
        self.replacements = replacements or {}
        # Statements to put just before a statement of the module, at its indentation.
        self.preambles = preambles or {}
        # Recursive calls that still use the interpreter's stack.
        self.left: list[Unsupported] = []
