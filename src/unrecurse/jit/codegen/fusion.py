"""Recognises the calls whose generator expression can run as a loop in the caller's frame."""

import ast
import builtins

from unrecurse.analysis.scopes import Module, Scope

# For each consumer, how many other positional arguments it may have, and which keywords.
_SIGNATURES = {
    "sum": (1, ()),
    "any": (0, ()),
    "all": (0, ()),
    "min": (0, ("default", "key")),
    "max": (0, ("default", "key")),
    "next": (1, ()),
    "set": (0, ()),
    "list": (0, ()),
    "tuple": (0, ()),
    "sorted": (0, ("key", "reverse")),
    ".join": (0, ()),
    ".extend": (0, ()),
}


def builtin_called(scope: Scope, call: ast.Call) -> str | None:
    """The builtin that a call names, if the file gives that name no other meaning."""
    if isinstance(call.func, ast.Name) and scope.resolve(call.func.id) is None:
        return call.func.id if call.func.id in vars(builtins) else None
    return None


def consumer_of(module: Module, scope: Scope, call: ast.Call) -> str | None:
    if not call.args or not isinstance(call.args[0], ast.GeneratorExp):
        return None
    is_method = isinstance(call.func, ast.Attribute)
    name = "." + getattr(call.func, "attr", "") if is_method else builtin_called(scope, call)
    if name not in _SIGNATURES or any(isinstance(part, ast.Starred) for part in call.args):
        return None
    others, keywords = _SIGNATURES[name]
    fits = len(call.args) <= 1 + others and all(word.arg in keywords for word in call.keywords)
    return name if fits and not module.scope_of[call.args[0]].is_async else None
