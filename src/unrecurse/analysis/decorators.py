"""The decorators of a function: which are caches, and which may wrap it."""

import ast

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


def wrappers(module: Module, member: Scope) -> list[ast.expr]:
    """The decorators that may put a function of their own between a call and this one."""
    cache = cache_decorator(module, member)
    return [
        node
        for node, origin in decorators(module, member)
        if node is not cache
        and origin not in TRANSPARENT
        and getattr(getattr(node, "func", node), "attr", None) != "register"
    ]
