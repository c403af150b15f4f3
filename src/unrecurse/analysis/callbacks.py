"""The functions that a library calls before it returns, such as a sort key."""

import ast

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.scopes import Module, Scope

# The position of the function that these call.
_CALLBACKS = {
    **dict.fromkeys(("filter", "reduce", "starmap", "takewhile", "dropwhile", "filterfalse"), 0),
    **dict.fromkeys(("accumulate", "groupby"), 1),
}
_TAKE_KEYS = ("sort", "sorted", "min", "max", "groupby", "nsmallest", "nlargest")
_SUBSTITUTIONS = ("sub", "subn")
TAKE_CALLBACKS = frozenset((*_CALLBACKS, *_TAKE_KEYS, *_SUBSTITUTIONS))


def callbacks(call: ast.Call, scope: Scope, module: Module) -> list[ast.expr]:
    """The arguments of a call that its callee will call."""
    word = last_word(call.func)
    found = []
    if word in _TAKE_KEYS:
        found += [keyword.value for keyword in call.keywords if keyword.arg == "key"]
    if word in _SUBSTITUTIONS and isinstance(call.func, ast.Attribute):
        found += call.args[:2]
    elif word in _CALLBACKS and module.origin(call.func, scope):
        found += call.args[_CALLBACKS[word] :][:1]
    return found
