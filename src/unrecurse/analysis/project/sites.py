"""The recursive calls of a set of files, as the `Site`s that the compiler works on."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from unrecurse.analysis.calls import Site
from unrecurse.analysis.flow import Target
from unrecurse.analysis.project.cycles import Edges, likely_cycles
from unrecurse.analysis.project.imports import Project
from unrecurse.analysis.project.linking import Evidence, Graph, link
from unrecurse.analysis.project.summarise import Summariser
from unrecurse.analysis.scopes import Module, Scope, position
from unrecurse.analysis.wrappers import callers_of, calls_through, closures_around


def recursive_sites(modules: Mapping[Path, Module]) -> list[Site]:
    """Every site on a cycle of these files, with its targets on that cycle, in source order.

    A target may be in another file than its caller: `scope.root` tells which. The paths show how
    the files import one another.
    """
    files = {path: Summariser(path, module) for path, module in modules.items()}
    graph = link(Project([file.summary for file in files.values()]))
    cycles = likely_cycles(graph, dict(enumerate(graph.edges)))
    sites = _merged(site for cycle in cycles for site in sites_on(cycle, graph, files))
    order = {module.root: index for index, module in enumerate(modules.values())}
    return sorted(sites, key=lambda site: (order[site.caller.root], position(site.node)))


def sites_on(cycle: Edges, graph: Graph, files: Mapping[Path, Summariser]) -> list[Site]:
    """The calls that the edges of a cycle stand for. `files` need only hold those of the cycle."""
    functions = {}
    for node in graph.functions_among(cycle):
        summary = graph.functions[node][0]
        file = files[summary.path]
        functions[node] = file, file.callers[node - graph.first_of[summary]]
    sites: list[Site] = []
    for node, (file, caller) in functions.items():
        # Edges come the best founded first, and so do the targets of a site.
        for edge in (e for each in cycle[node] for e in graph.past_junction(each)):
            if edge.target in cycle:
                kind = edge.call.kind if edge.call and not edge.implicit else "implicit"
                target = Target(functions[edge.target][1], edge.bound)
                certain = edge.evidence is Evidence.CERTAIN
                calls = file.nodes_of[edge.call] if edge.call else [caller.node]
                sites += (Site(call, caller, [target], kind, certain) for call in calls)
    layers = {scope: closures_around(scope, file.graph) for file, scope in functions.values()}
    return _merged(_with_closures(sites, layers))


def _with_closures(sites: list[Site], layers: dict[Scope, list[list[Site]]]) -> Iterator[Site]:
    """A call of a decorated function may reach the decorator's closure first."""
    for site in sites:
        function, bound = site.targets[0]
        if layers[function]:
            closures = [Target(closure, bound) for closure in callers_of(layers[function][0])]
            yield site._replace(targets=closures, certain=False)
        yield site
    for function, around in layers.items():
        yield from calls_through(function, around)


def _merged(sites: Iterable[Site]) -> list[Site]:
    merged: dict[tuple[ast.AST, str], Site] = {}
    targets: dict[tuple[ast.AST, str], dict[Target, None]] = {}
    for site in sites:
        merged.setdefault((site.node, site.kind), site)
        targets.setdefault((site.node, site.kind), {}).update(dict.fromkeys(site.targets))
    return [site._replace(targets=list(targets[key])) for key, site in merged.items()]
