"""Puts the decorator on the cycles of the script that `unrecurse run` was given."""

import ast

from unrecurse.analysis.calls import call_sites, find_cycles
from unrecurse.analysis.scopes import Module, Scope
from unrecurse.attach.instrument import decorate

# The decorator compiles through these, and so goes above them.
SEEN_THROUGH = ("functools.cache", "functools.lru_cache", "functools.singledispatch")


def decorate_cycles(module: Module, chosen: set[Scope], untouched: set[Scope]) -> set[Scope]:
    """Gives the decorated functions and all inside them, whose code must match their source."""
    cycle_of = {
        member: cycle.members
        for cycle in find_cycles(call_sites(module))
        for member in cycle.members
    }
    chosen.update(cycle_of)
    sort_keys = {
        node.value
        for scope in module.scopes
        for node in scope.nodes
        if isinstance(node, ast.keyword) and node.arg == "key"
    }
    decorated: set[Scope] = set()
    for function in module.functions:
        node = function.node
        if function not in cycle_of or function in untouched or function in decorated:
            continue
        inside = _inside(function)
        # An inner function that may recurse by itself needs its own check, so this one makes do
        # with a check as well.
        apart = chosen.intersection(inside).difference(cycle_of[function])
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and all(
            inner.node in sort_keys for inner in apart
        ):
            decorate(node, _position(node.decorator_list, function, module), "compile_cycle")
            decorated.update(inside)
    return decorated


def _inside(function: Scope) -> list[Scope]:
    scopes = [function]
    for scope in scopes:
        scopes += scope.children
    return scopes


def _position(decorators: list[ast.expr], function: Scope, module: Module) -> int:
    if decorators and function.parent:
        last = decorators[-1]
        named = last.func if isinstance(last, ast.Call) else last
        if module.origin(named, function.parent) in SEEN_THROUGH:
            return len(decorators) - 1
    return len(decorators)
