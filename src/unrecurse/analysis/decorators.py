"""The decorators of a function: which are caches, and which may wrap it."""

import ast
import sys

from unrecurse.analysis.assignments import decorator_names, last_word
from unrecurse.analysis.scopes import Module, Scope

DECORATOR = "unrecurse.unrecurse"
CACHES = ("functools.cache", "functools.lru_cache")
TRANSPARENT = (
    DECORATOR,
    "abc.abstractmethod",
    "builtins.classmethod",
    "builtins.staticmethod",
    "functools.singledispatch",
    "functools.wraps",
    "typing.final",
    "typing.override",
)


def decorators(module: Module, member: Scope) -> list[tuple[ast.expr, str | None]]:
    """Each decorator with its dotted origin, outermost first."""
    assert member.parent
    return [
        (node, module.origin(node.func if isinstance(node, ast.Call) else node, member.parent))
        for node in getattr(member.node, "decorator_list", ())
    ]


def cache_decorator(module: Module, member: Scope) -> ast.expr | None:
    """The cache that wraps this function directly."""
    others = [pair for pair in decorators(module, member) if pair[1] != DECORATOR]
    return others[-1][0] if others and others[-1][1] in CACHES else None


def dispatch_decorator(module: Module, member: Scope) -> str | None:
    """`singledispatch` or `singledispatchmethod`, if the function has one under any name."""
    origins = (origin.rpartition(".")[2] for _, origin in decorators(module, member) if origin)
    words = {*decorator_names(member), *origins}
    return min(words & {"singledispatch", "singledispatchmethod"}, default=None)


def has_plain_cache(module: Module, member: Scope) -> bool:
    """Whether its cache is a bare dict: unbounded and untyped."""
    match cache_decorator(module, member):
        case (
            ast.Call(args=[ast.Constant(None)], keywords=[])
            | ast.Call(args=[], keywords=[ast.keyword("maxsize", ast.Constant(None))])
        ):
            return True
        case ast.expr() as node:
            return module.origin(node, member.parent or member) == "functools.cache"
    return False


def wrappers(module: Module, member: Scope) -> list[ast.expr]:
    """The decorators that may put a function of their own between a call and this one."""
    cache = cache_decorator(module, member)
    return [
        node
        for node, origin in decorators(module, member)
        if node is not cache and origin not in TRANSPARENT and not _registers(module, member, node)
    ]


def _registers(module: Module, member: Scope, decorator: ast.expr) -> bool:
    """Whether it is an `@x.register` that gives the function back, as `singledispatch`'s does."""
    registry = registry_of(decorator)
    if registry is None:
        return False
    if origin := module.origin(registry, member.parent or member):
        # Only a call by name could meet a wrapper from another file unseen.
        is_named = any(member.name in scope.used for scope in module.scopes)
        return origin.partition(".")[0] in sys.stdlib_module_names or not is_named
    generics = (f.name for f in module.functions if dispatch_decorator(module, f))
    return last_word(registry) in generics


def registry_of(callee: ast.expr) -> ast.expr | None:
    """The `x` of `x.register` or `x.register(...)`."""
    if isinstance(callee, ast.Call):
        callee = callee.func
    return callee.value if isinstance(callee, ast.Attribute) and callee.attr == "register" else None
