"""The recursive calls of a set of files, as the `Site`s that the compiler works on."""

import ast
from collections.abc import Iterator, Mapping
from pathlib import Path

from unrecurse.analysis.calls import Site
from unrecurse.analysis.flow import Target
from unrecurse.analysis.project.cycles import cycles_in
from unrecurse.analysis.project.imports import Project
from unrecurse.analysis.project.linking import Edge, Evidence, link
from unrecurse.analysis.project.summarise import Summariser
from unrecurse.analysis.scopes import Module, Scope, position


def recursive_sites(modules: Mapping[Path, Module]) -> list[Site]:
    """Every site on a cycle of these files, with its targets on that cycle, in source order.

    A target may be in another file than its caller: `scope.root` tells which. The paths show how
    the files import one another.
    """
    return list(_Sites(modules).all())


class _Sites:
    def __init__(self, modules: Mapping[Path, Module]):
        files = [Summariser(path, module) for path, module in modules.items()]
        self.graph = link(Project([file.summary for file in files]))
        self.functions = [(file, scope) for file in files for scope in file.callers]

    def all(self) -> Iterator[Site]:
        graph = self.graph
        likely = {
            node: [edge for edge in out if edge.evidence <= Evidence.LIKELY]
            for node, out in enumerate(graph.edges)
        }
        on_cycles = {
            node: [e for edge in out for e in graph.past_junction(edge) if e.target in cycle]
            for cycle in cycles_in(likely)
            for node, out in cycle.items()
            if not graph.is_junction(node)
        }
        for node, out in sorted(on_cycles.items()):
            yield from self._sites(*self.functions[node], out)

    def _sites(self, file: Summariser, caller: Scope, edges: list[Edge]) -> list[Site]:
        """The best founded target of a site comes first."""
        sites: dict[tuple[ast.AST, str], Site] = {}
        for edge in sorted(edges, key=lambda edge: edge.evidence):
            kind = edge.call.kind if edge.call and not edge.implicit else "implicit"
            target = Target(self.functions[edge.target][1], edge.bound)
            for node in file.nodes_of[edge.call] if edge.call else [caller.node]:
                new = Site(node, caller, [], kind, edge.evidence is Evidence.CERTAIN)
                targets = sites.setdefault((node, kind), new).targets
                if target not in targets:
                    targets.append(target)
        return sorted(sites.values(), key=lambda site: position(site.node))
