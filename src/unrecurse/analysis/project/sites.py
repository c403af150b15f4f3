"""The recursive calls of a set of files, as the `Site`s that the compiler works on."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from unrecurse.analysis.calls import Site
from unrecurse.analysis.flow import Target
from unrecurse.analysis.project.cycles import cycles_in
from unrecurse.analysis.project.imports import Project
from unrecurse.analysis.project.linking import Edge, Evidence, Graph, link
from unrecurse.analysis.project.summarise import Summariser
from unrecurse.analysis.scopes import Module, Scope, position
from unrecurse.analysis.wrappers import callers_of, calls_through, closures_around


def recursive_sites(modules: Mapping[Path, Module]) -> list[Site]:
    """Every site on a cycle of these files, with its targets on that cycle, in source order.

    A target may be in another file than its caller: `scope.root` tells which. The paths show how
    the files import one another.
    """
    files = [Summariser(path, module) for path, module in modules.items()]
    graph = link(Project([file.summary for file in files]))
    functions = [(file, scope) for file in files for scope in file.callers]
    sites: list[Site] = []
    layers = {}
    for node, edges in _edges_on_cycles(graph):
        file, caller = functions[node]
        layers[caller] = closures_around(caller, file.graph)
        # The best founded target of a site comes first.
        for edge in sorted(edges, key=lambda edge: edge.evidence):
            kind = edge.call.kind if edge.call and not edge.implicit else "implicit"
            target = Target(functions[edge.target][1], edge.bound)
            for call in file.nodes_of[edge.call] if edge.call else [caller.node]:
                sites.append(Site(call, caller, [target], kind, edge.evidence is Evidence.CERTAIN))
    order = {file.module.root: index for index, file in enumerate(files)}
    merged = _merged(_with_closures(sites, layers))
    return sorted(merged, key=lambda site: (order[site.caller.root], position(site.node)))


def _edges_on_cycles(graph: Graph) -> Iterator[tuple[int, list[Edge]]]:
    likely = {
        node: [edge for edge in out if edge.evidence <= Evidence.LIKELY]
        for node, out in enumerate(graph.edges)
    }
    for cycle in cycles_in(likely):
        for node, out in cycle.items():
            if not graph.is_junction(node):
                yield (
                    node,
                    [e for edge in out for e in graph.past_junction(edge) if e.target in cycle],
                )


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


def _merged(sites: Iterable[Site]) -> Iterable[Site]:
    merged: dict[tuple[ast.AST, str], Site] = {}
    targets: dict[tuple[ast.AST, str], dict[Target, None]] = {}
    for site in sites:
        merged.setdefault((site.node, site.kind), site)
        targets.setdefault((site.node, site.kind), {}).update(dict.fromkeys(site.targets))
    return (site._replace(targets=list(targets[key])) for key, site in merged.items())
