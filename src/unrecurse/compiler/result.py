"""What `convert` gets from the compiler for one cycle."""

import ast
from dataclasses import dataclass, field

from unrecurse.analysis.unsupported import Unsupported


@dataclass
class Conversion:
    """New syntax for one cycle. The module's own tree is never changed.

    A node that came from the user's text keeps its position; a new one borrows a position.
    """

    # A `def` keeps its header, and may gain decorators. A lambda becomes any expression.
    replacements: dict[ast.AST, ast.AST] = field(default_factory=dict)
    # Statements to put just before a statement of the module, at its indentation.
    preambles: dict[ast.stmt, list[ast.stmt]] = field(default_factory=dict)
    # Definitions to put just after a `def` that is replaced.
    sequels: dict[ast.AST, ast.stmt] = field(default_factory=dict)
    # The converted definitions that stand inside a replacement, by their positions.
    nested: set[tuple[int, int]] = field(default_factory=set)
    # Recursive calls that still use the interpreter's stack.
    left: list[Unsupported] = field(default_factory=list)
