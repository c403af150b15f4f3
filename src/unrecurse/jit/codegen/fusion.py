"""Recognises the calls whose generator expression or `map` can run as a loop in the same frame."""

import ast
import builtins

from unrecurse.analysis.assignments import last_word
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
    "frozenset": (0, ()),
    "dict": (0, ()),
    "type": (0, ()),  # stands for `type(x)(...)`, where that is `list` or `tuple`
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
    """A guess at whether this calls a generator or a coroutine. It may be in another file."""
    if not isinstance(node, ast.Call) or builtin_called(scope, node):
        return False
    name = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
    namesakes = [f.is_generator or f.is_async for f in module.functions if f.name == name]
    return any(namesakes) if namesakes else not (hasattr(dict, name) or hasattr(str, name))


def is_only_called(inner: Scope) -> bool:
    """Whether no code but its maker, and the functions made with it, can get this function."""
    maker, decorators = inner.parent, getattr(inner.node, "decorator_list", None)
    if not maker or decorators is None or maker.resolve(inner.name) is not maker:
        return False
    caches = ("cache", "lru_cache", "unrecurse")
    if any(last_word(getattr(part, "func", part)) not in caches for part in decorators):
        return False
    nodes = [*ast.walk(maker.node)]
    callees = {node.func for node in nodes if isinstance(node, ast.Call)}
    return all(node in callees for node in nodes if getattr(node, "id", None) == inner.name)


def as_consumer(module: Module, scope: Scope, node: ast.AST) -> ast.Call | None:
    """A call of `*`, for a star that spreads a generator expression or a `map`."""
    if not isinstance(node, ast.Starred) or not isinstance(node.ctx, ast.Load):
        return None
    call = ast.copy_location(ast.Call(ast.Name("*"), [node.value], []), node)
    return call if _is_lazy(module, scope, call) else None


def consumer_of(module: Module, scope: Scope, call: ast.Call) -> str | None:
    if not call.args or not _is_lazy(module, scope, call):
        return None
    is_method = isinstance(call.func, ast.Attribute)
    name = "." + getattr(call.func, "attr", "") if is_method else builtin_called(scope, call)
    match call:
        case ast.Call(ast.Call(ast.Name("type"), [_])):
            name = "type"
        case ast.Call(ast.Name("dict"), [ast.GeneratorExp(ast.Tuple([first, second]))]):
            if isinstance(first, ast.Starred) or isinstance(second, ast.Starred):
                return None
        case ast.Call(ast.Name("dict" | "type")):
            return None
    if name not in _SIGNATURES or any(isinstance(part, ast.Starred) for part in call.args):
        return None
    others, keywords = _SIGNATURES[name]
    fits = len(call.args) <= 1 + others and all(word.arg in keywords for word in call.keywords)
    return name if fits else None


def _is_lazy(module: Module, scope: Scope, call: ast.Call) -> bool:
    is_ranked = any(word.arg == "key" for word in call.keywords)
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
        case ast.Name() | ast.Attribute() | ast.Subscript():
            return is_ranked and builtin_called(scope, call) in ("min", "max")
    return False
