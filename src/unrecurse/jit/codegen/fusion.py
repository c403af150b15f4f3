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
    "reduce": (2, ()),
    ".join": (0, ()),
    "bytes.join": (0, ()),
    ".extend": (0, ()),
    ".update": (0, ()),
    "prod": (0, ()),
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
    """A call of `*`, for a star before a lazy iterable, or `yield from` before an adaptor."""
    match node:
        case ast.Starred(ctx=ast.Load()):
            pass
        case ast.YieldFrom(value) if adaptor_of(module, scope, value):
            # Its result would be the value of any StopIteration that passed through the adaptor.
            if not any(type(part) is ast.Expr and part.value is node for part in scope.nodes):
                return None
        case _:
            return None
    call = ast.copy_location(ast.Call(ast.Name("*"), [node.value], []), node)
    return call if _is_lazy(module, scope, call, "*") else None


def consumer_of(module: Module, scope: Scope, call: ast.Call) -> str | None:
    if not call.args:
        return None
    is_method = isinstance(call.func, ast.Attribute)
    name = "." + getattr(call.func, "attr", "") if is_method else builtin_called(scope, call)
    match call:
        case ast.Call(function, [_, _, *_]) if module.origin(function, scope) == "functools.reduce":
            name = "reduce"
        case ast.Call(function) if module.origin(function, scope) == "math.prod":
            name = "prod"
        case _ if name == ".update" and any(f.name == "update" for f in module.functions):
            return None  # it is more likely to be the file's own
        case ast.Call(ast.Attribute(ast.Constant(bytes()), "join")):
            name = "bytes.join"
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
    return name if fits and _is_lazy(module, scope, call, name) else None


def adaptor_of(module: Module, scope: Scope, node: ast.AST) -> str | None:
    """For a call that makes one lazy iterable of another, which is its last argument."""
    match node:
        case ast.Call(_, parts, []) if any(isinstance(part, ast.Starred) for part in parts):
            return None
        case ast.Call(ast.Name("map" | "filter"), [_, _], []):
            return builtin_called(scope, node)
        case ast.Call(ast.Attribute(owner, "from_iterable"), [_], []):
            return "chain" if module.origin(owner, scope) == "itertools.chain" else None
    return None


def consumed_by(call: ast.Call, name: str) -> ast.expr:
    return call.args[name == "reduce"]


def fused_source(module: Module, scope: Scope, node: ast.AST) -> ast.AST | None:
    """What a consumer or a star loops over in the end, past any adaptors."""
    if isinstance(node, ast.Call) and (name := consumer_of(module, scope, node)):
        source = consumed_by(node, name)
    elif star := as_consumer(module, scope, node):
        source = star.args[0]
    else:
        return None
    return _innermost(module, scope, source)


def _innermost(module: Module, scope: Scope, source: ast.expr) -> ast.expr:
    while isinstance(source, ast.Call) and adaptor_of(module, scope, source):
        source = source.args[-1]
    return source


def has_callback(call: ast.Call, name: str) -> bool:
    """Whether it is given a function that may be written in Python."""
    keywords = {word.arg: word.value for word in call.keywords}
    match name, keywords.get("key"), keywords.get("reverse", ast.Constant(False)):
        case "sorted", ast.Lambda() | ast.Name() | ast.Attribute(), ast.Constant(bool()):
            return True
    return name == "reduce" or (name in ("min", "max") and "key" in keywords)


def _is_lazy(module: Module, scope: Scope, call: ast.Call, name: str) -> bool:
    source = consumed_by(call, name)
    if adaptor_of(module, scope, source):
        # It is only called once it is known that it must be, so nothing may come between.
        later = [*call.args[call.args.index(source) + 1 :], *(word.value for word in call.keywords)]
        if not all(isinstance(part, ast.Constant) for part in later):
            return False
        if name == "next" and not later:  # it passes on a StopIteration that ends the adaptor
            return False
        source = _innermost(module, scope, source)
    elif not isinstance(source, ast.GeneratorExp):
        return has_callback(call, name) or may_make_generator(module, scope, source)
    return not (isinstance(source, ast.GeneratorExp) and module.scope_of[source].is_async)
