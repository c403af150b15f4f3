"""The recursive calls of a set of files, as the `Site`s that the compiler works on."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from unrecurse.analysis.calls import Site
from unrecurse.analysis.flow import Target
from unrecurse.analysis.project.cycles import Edges, cycles_in, likely_cycles, up_to
from unrecurse.analysis.project.imports import Project
from unrecurse.analysis.project.linking import Edge, Evidence, Graph, link
from unrecurse.analysis.project.summarise import Summariser
from unrecurse.analysis.scopes import Module, Scope, position, statements_of
from unrecurse.analysis.wrappers import callers_of, calls_through, closures_around


class Link(NamedTuple):
    """An edge that makes sense without its graph: a function is a file and an index there."""

    caller: tuple[Path, int]
    callee: tuple[Path, int]
    edge: Edge


class Recursion(NamedTuple):
    sites: list[Site]  # every site on a cycle, with its targets on that cycle, in source order
    tangles: list[list[Scope]]  # of each cycle that is too large, the functions on no smaller one


def recursion_in(modules: Mapping[Path, Module]) -> Recursion:
    """A target may be in another file than its caller: `scope.root` tells which.

    The paths show how the files import one another.
    """
    files = {path: Summariser(path, module) for path, module in modules.items()}
    graph = link(Project([file.summary for file in files.values()]))
    edges = up_to(Evidence.LIKELY, dict(enumerate(graph.edges)))
    cycles = list(likely_cycles(graph, edges))
    sites = _merged(site for cycle in cycles for site in sites_of(links_of(cycle, graph), files))
    order = {module.root: index for index, module in enumerate(modules.values())}
    sites.sort(key=lambda site: (order[site.caller.root], position(site.node)))
    scopes = [scope for file in files.values() for scope in file.callers]
    taken = {node for cycle in cycles for node in cycle}
    rests = ([n for n in graph.functions_among(c) if n not in taken] for c in cycles_in(edges))
    return Recursion(sites, [[scopes[node] for node in rest] for rest in rests if rest])


def links_of(cycle: Edges, graph: Graph) -> list[Link]:
    """The cycle's edges between functions. Each caller's best evidenced come first."""
    files = {node: graph.functions[node][0] for node in graph.functions_among(cycle)}
    places = {node: (file.path, node - graph.first_of[file]) for node, file in files.items()}
    return [
        Link(place, places[edge.target], edge)
        for node, place in places.items()
        for leaving in cycle[node]
        for edge in graph.past_junction(leaving)
        if edge.target in places
    ]


def sites_of(links: list[Link], files: Mapping[Path, Summariser]) -> list[Site]:
    """The calls that the links of a cycle stand for. `files` need only hold those of the cycle."""
    sites: list[Site] = []
    layers: dict[Scope, list[list[Site]]] = {}
    for (path, index), (callee_path, callee_index), edge in links:
        file = files[path]
        caller = file.callers[index]
        if caller not in layers:
            layers[caller] = closures_around(caller, file.graph)
        kind = edge.call.kind if edge.call and not edge.implicit else "implicit"
        target = Target(files[callee_path].callers[callee_index], edge.bound)
        # A `singledispatch` function has no call of its implementations, so its body stands in.
        for call in file.nodes_of[edge.call] if edge.call else statements_of(caller)[-1:]:
            sites.append(Site(call, caller, [target], kind, edge.evidence is Evidence.CERTAIN))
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
