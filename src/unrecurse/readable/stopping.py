"""Where a StopIteration may come from.

It ends a `map` in silence, and becomes a RuntimeError in a generator. A loop that replaces either
must do the same, which takes a `try`, so one is written only where a StopIteration may come.
"""

import ast
import sys
from collections.abc import Iterable, Iterator

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.scopes import Module, Scope, inwards
from unrecurse.readable.evidence import BUILTIN_METHODS


def shows_stop(module: Module, member: Scope) -> bool:
    """Whether the function raises one, or a function that it names, or a special method."""
    named = {last_word(call.func) for call, _ in _calls_in(inwards(member))}
    scopes = [*inwards(member), *(f for f in module.functions if f.name in named)]
    hooks = (f for f in module.functions if f.name.startswith("__") and f.name != "__next__")
    raises = (node for hook in hooks for node in hook.nodes if isinstance(node, ast.Raise))
    return any(map(_has_stop, scopes)) or any(map(_stops, raises))


def cannot_stop(module: Module, member: Scope) -> bool:
    """Whether all that it may call is in sight, and none of that raises one."""
    reached = [member]
    defined = {scope.name for scope in module.scopes}
    for function in reached:
        for call, scope in _calls_in(inwards(function)):
            name = last_word(call.func)
            is_method = isinstance(call.func, ast.Attribute) and name in BUILTIN_METHODS
            if module.origin(call.func, scope):
                imported = _imported(module, call, scope)
                if imported and imported not in module.never_stop:
                    return False
            elif name not in defined and not is_method:
                return False
            reached += (f for f in module.functions if f.name == name and f not in reached)
    return not any(shows_stop(module, function) for function in reached)


def functions_that_never_stop(modules: Iterable[Module]) -> set[str]:
    """The names of the global functions that raise none, and name no function that may."""
    callees: dict[str, set[str]] = {}
    stopping = set()
    for module in modules:
        for function in (scope for scope in module.root.children if scope.kind == "function"):
            scopes = inwards(function)
            stopping.update([function.name] if any(map(_has_stop, scopes)) else [])
            for call, scope in _calls_in(scopes):
                name = last_word(call.func)
                is_own = isinstance(module.root.bindings.get(name, [None])[0], ast.FunctionDef)
                if _imported(module, call, scope) or (is_own and isinstance(call.func, ast.Name)):
                    callees.setdefault(function.name, set()).add(name)
            callees.setdefault(function.name, set())
    calm = callees.keys() - stopping
    while lost := {name for name in calm if not callees[name] <= calm}:
        calm -= lost
    return calm


def _calls_in(scopes: Iterable[Scope]) -> Iterator[tuple[ast.Call, Scope]]:
    return ((node, scope) for scope in scopes for node in scope.nodes if isinstance(node, ast.Call))


def _imported(module: Module, call: ast.Call, scope: Scope) -> str | None:
    """The name of the callee, if it is a function from outside the standard library."""
    origin = module.origin(call.func, scope) or "builtins"
    name = origin.rpartition(".")[2]
    is_standard = origin.partition(".")[0] in sys.stdlib_module_names
    return None if is_standard or name.lstrip("_")[:1].isupper() else name


def _has_stop(scope: Scope) -> bool:
    return any(map(_stops, scope.nodes))


def _stops(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name("next"), [_]) | ast.Call(ast.Attribute(_, "__next__" | "send")):
            return True
        case ast.Raise(ast.Call(raised) | (ast.expr() as raised)):
            return last_word(raised) == "StopIteration"
    return False
