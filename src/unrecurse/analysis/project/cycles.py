"""The cycles of a linked graph."""

from collections.abc import Iterator
from operator import attrgetter

from unrecurse.analysis.cycles import cyclic_components
from unrecurse.analysis.forwarding import only_wraps
from unrecurse.analysis.project.linking import Edge, Evidence, Graph

Edges = dict[int, list[Edge]]  # by the node that they leave

# Guesses can join most of a large package into one tangle, which nobody could read or convert.
MAX_CYCLE_ACROSS_FILES = 400


def likely_cycles(graph: Graph, edges: Edges) -> Iterator[Edges]:
    """Cycles that share no function. One that is too large is split by stronger evidence."""
    pending = [(edges, Evidence.LIKELY)]
    while pending:
        edges, weakest = pending.pop()
        for cycle in cycles_in(up_to(weakest, edges)):
            if weakest > Evidence.CERTAIN and is_tangle(graph, cycle):
                pending.append((cycle, Evidence(weakest - 1)))
            else:
                yield cycle


def is_tangle(graph: Graph, cycle: Edges) -> bool:
    files = [graph.functions[node][0] for node in graph.functions_among(cycle)]
    return len(files) > MAX_CYCLE_ACROSS_FILES and len(set(files)) > 1


def up_to(weakest: Evidence, edges: Edges) -> Edges:
    kept = ((node, [e for e in out if e.evidence <= weakest]) for node, out in edges.items())
    return {node: out for node, out in kept if out}


def cycles_in(edges: Edges) -> Iterator[Edges]:
    """Each group of nodes that can reach one another, with the edges among them."""
    for cycle in components_of(edges):
        if only_wraps(edge.call.role for out in cycle.values() for edge in out if edge.call):
            kept = {node: [e for e in out if not _forwards(e)] for node, out in cycle.items()}
            yield from components_of(kept)
        else:
            yield cycle


def components_of(edges: Edges) -> Iterator[Edges]:
    """As `cycles_in`, but keeps unlikely cycles. The edges with most evidence come first."""
    successors = {node: [edge.target for edge in out] for node, out in edges.items()}
    for component in map(set, cyclic_components(successors)):
        inside = {node: [e for e in edges[node] if e.target in component] for node in component}
        yield {node: sorted(inside[node], key=attrgetter("evidence")) for node in sorted(inside)}


def _forwards(edge: Edge) -> bool:
    return edge.call is not None and edge.call.role.forwards
