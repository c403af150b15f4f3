"""Warnings that name their caller by counting frames, of which converted code has others."""

import ast

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.scopes import Scope
from unrecurse.analysis.unsupported import Unsupported

_STACK_WALKERS = frozenset(("extract_stack", "walk_stack"))


def counts_frames(function: Scope) -> Unsupported | None:
    """Refuses a `stacklevel` other than 1, unless the function measures it on the real stack."""
    calls = [node for node in function.nodes if isinstance(node, ast.Call)]
    walks = not _STACK_WALKERS.isdisjoint(last_word(call.func) for call in calls)
    for call in calls:
        levels = [keyword.value for keyword in call.keywords if keyword.arg == "stacklevel"]
        if last_word(call.func) == "warn":
            levels += (a for a in call.args[2:3] if type(getattr(a, "value", None)) is int)
        for level in levels:
            is_measured = isinstance(level, ast.Call) or (walks and isinstance(level, ast.Name))
            if not is_measured and getattr(level, "value", 0) != 1:
                reason = "its `stacklevel` counts frames that would no longer be there"
                return Unsupported(level, reason, "warn from a function that is not recursive")
    return None
