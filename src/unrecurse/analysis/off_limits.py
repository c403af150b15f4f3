"""Functions that must stay as written, whatever their calls are like."""

import ast
from collections.abc import Container, Iterator

from unrecurse.analysis.assignments import last_word
from unrecurse.analysis.calls import call_sites, find_cycles
from unrecurse.analysis.scopes import Module, Scope, outwards
from unrecurse.analysis.unsupported import Unsupported
from unrecurse.runtime.portable import PREFIX

Left = dict[Scope, Unsupported]


def reserved_name(scope: Scope) -> str | None:
    """A name in this scope that generated code might use too."""
    names = (*scope.used, *scope.bindings, *scope.declared_global, *scope.declared_nonlocal)
    return min((name for name in names if name.startswith(PREFIX)), default=None)


def for_name(function: Scope, name: str) -> Unsupported:
    reason = f"the name `{name}` starts with `{PREFIX}`, which is reserved for generated code"
    return Unsupported(function.node, reason, f"rename `{name}`")


def with_reserved_names(module: Module) -> Left:
    """The functions that hold such a name, in themselves or in what they define."""
    return {
        outer: for_name(outer, name)
        for scope in module.scopes
        if (name := reserved_name(scope))
        for outer in outwards(scope)
    }


def made_coroutines(module: Module) -> Left:
    """`types.coroutine` marks one code object, and a compiled generator has several."""
    generators = [function for function in module.functions if function.is_generator]
    has_types = any(origin.startswith("types") for origin in module.imports.values())
    marked = set(_given_to_coroutine(module)) if generators and has_types else ()
    reason = "types.coroutine would not reach the code that runs it"
    remedy = "write it with `async def`, or decorate it with @unrecurse"
    return {f: Unsupported(f.node, reason, remedy) for f in generators if f.name in marked}


def _given_to_coroutine(module: Module) -> Iterator[str]:
    def is_coroutine(expr: ast.expr, scope: Scope) -> bool:
        return module.origin(expr, scope) == "types.coroutine"

    for scope in module.scopes:
        for node in scope.nodes:
            if isinstance(node, ast.FunctionDef):
                if any(is_coroutine(decorator, scope) for decorator in node.decorator_list):
                    yield node.name
            elif isinstance(node, ast.Call) and node.args and is_coroutine(node.func, scope):
                yield from map(last_word, ast.walk(node.args[0]))


def on_cycles(module: Module, left: Left, skip: Container[Scope] = ()) -> list[Unsupported]:
    """The refusals for those functions in `left` that are recursive."""
    if not left:
        return []
    cycles = find_cycles(site for site in call_sites(module) if site.caller not in skip)
    return [left[member] for cycle in cycles for member in cycle.members if member in left]
