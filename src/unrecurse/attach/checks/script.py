"""Chooses where the decorator goes in the script that `unrecurse run` was given."""

import ast

from unrecurse.analysis.calls import call_sites, find_cycles
from unrecurse.analysis.decorators import CACHES, decorators
from unrecurse.analysis.scopes import Module, Scope, inwards

# The decorator compiles through these, and so goes above them.
SEEN_THROUGH = (*CACHES, "functools.singledispatch")


class ScriptCycles:
    def __init__(self, module: Module, checked: set[Scope], untouched: set[Scope]) -> None:
        cycles = find_cycles(call_sites(module))
        cycle_of = {member: cycle.members for cycle in cycles for member in cycle.members}
        self.members = set(cycle_of)
        # Each function, and the place among its decorators.
        self.to_decorate: dict[Scope, int] = {}
        # These and all that is inside them, whose code must stay true to the source.
        self.compiled: set[Scope] = set()

        may_recur = (checked - _sort_keys(module)) | self.members
        for function in module.functions:
            if function.kind != "function" or function not in cycle_of:
                continue
            inside = inwards(function)
            # An inner function that may recurse by itself needs a check. The outer function's code
            # then differs from its source, so it cannot be compiled and gets a check too.
            apart = may_recur.intersection(inside).difference(cycle_of[function])
            if apart or function in untouched or function in self.compiled:
                continue
            decorator = _innermost_decorator(function, module)
            count = len(decorators(module, function))
            self.to_decorate[function] = count - (decorator in SEEN_THROUGH)
            self.compiled.update(inside)


def _sort_keys(module: Module) -> set[Scope]:
    return {
        module.scope_of[node.value]
        for scope in module.scopes
        for node in scope.nodes
        if type(node) is ast.keyword and node.arg == "key" and type(node.value) is ast.Lambda
    }


def _innermost_decorator(function: Scope, module: Module) -> str | None:
    origins = [origin for _, origin in decorators(module, function)]
    return origins[-1] if origins else None
