"""Recognises the calls whose generator expression or `map` can run as a loop in the same frame."""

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


def may_make_generator(module: Module, scope: Scope, node: ast.AST) -> bool:
    """A guess at whether this calls a generator, without stars. It may be in another file."""
    if not isinstance(node, ast.Call) or builtin_called(scope, node):
        return False
    if any(isinstance(p, ast.Starred) for p in node.args) or not all(w.arg for w in node.keywords):
        return False
    name = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
    namesakes = [f.is_generator for f in module.functions if f.name == name]
    return any(namesakes) if namesakes else not (hasattr(dict, name) or hasattr(str, name))


def property_names(module: Module) -> set[str]:
    return {
        function.name
        for function in module.functions
        for decorator in getattr(function.node, "decorator_list", ())
        if getattr(decorator, "id", "") == "property"
    }


def consumer_of(module: Module, scope: Scope, call: ast.Call) -> str | None:
    if not call.args or not _is_lazy(module, scope, call):
        return None
    is_method = isinstance(call.func, ast.Attribute)
    name = "." + getattr(call.func, "attr", "") if is_method else builtin_called(scope, call)
    if name not in _SIGNATURES or any(isinstance(part, ast.Starred) for part in call.args):
        return None
    others, keywords = _SIGNATURES[name]
    fits = len(call.args) <= 1 + others and all(word.arg in keywords for word in call.keywords)
    return name if fits else None


def _is_lazy(module: Module, scope: Scope, call: ast.Call) -> bool:
    match call.args[0]:
        case ast.GeneratorExp() as generator:
            return not module.scope_of[generator].is_async
        case ast.Call() as inner if may_make_generator(module, scope, inner):
            return True
        case ast.Call(args=[_, _] as operands, keywords=[]) as inner:
            # `map` is only called once it is known that it must be, so nothing may come between.
            later = [*call.args[1:], *(word.value for word in call.keywords)]
            return (
                builtin_called(scope, inner) == "map"
                and not any(isinstance(part, ast.Starred) for part in operands)
                and all(isinstance(part, ast.Constant) for part in later)
            )
    return False
