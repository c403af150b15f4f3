"""What `convert` gets from the compiler for one cycle."""

import ast

from unrecurse.analysis.unsupported import Unsupported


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
        # Definitions to put just after a `def` that is replaced.
        self.sequels: dict[ast.AST, ast.stmt] = {}
        # The converted definitions that stand inside a replacement, by their positions.
        self.nested: set[tuple[int, int]] = set()
        # Recursive calls that still use the interpreter's stack.
        self.left: list[Unsupported] = []
