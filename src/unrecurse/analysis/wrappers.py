"""The closures that a file's own decorators, such as `@memoize`, put around a recursive function.

The call graph leaves them out, since one closure serves every function with that decorator and
would join them all in false cycles. They are added once the cycles are known.
"""

import ast
from collections.abc import Iterator
from itertools import pairwise

from unrecurse.analysis.calls import CallGraph, Site
from unrecurse.analysis.flow import Target
from unrecurse.analysis.scopes import Scope


def closures_around(function: Scope, graph: CallGraph) -> list[list[Site]]:
    """For each decorator that has such a closure, outermost first, its calls of the function."""
    layers = []
    for decorator in getattr(function.node, "decorator_list", ()):
        returned = graph.functions(ast.Call(decorator, [], []), function.parent or function)
        calls = [
            site
            for site in (graph.sites if returned else ())
            if site.caller in returned and site.caller is not function and site.kind == "call"
            if any(target.function is function for target in site.targets)
        ]
        if calls:
            layers.append(calls)
    return layers


def calls_through(function: Scope, layers: list[list[Site]]) -> Iterator[Site]:
    """Each closure calls the next one, and the last calls the function."""
    for calls, following in pairwise([*layers, []]):
        callees = callers_of(following) or [function]
        targets = [Target(callee, False) for callee in callees]
        yield from (site._replace(targets=targets, certain=False) for site in calls)


def callers_of(sites: list[Site]) -> list[Scope]:
    return list(dict.fromkeys(site.caller for site in sites))
