"""The refusal that any stage of the compiler may give."""

import ast


class Unsupported(Exception):
    """Code that stays as written, with the place, the cause and the way out."""

    def __init__(self, node: ast.AST, reason: str, remedy: str = "decorate it with @unrecurse"):
        super().__init__(reason)
        self.node = node
        self.reason = reason
        self.remedy = remedy
