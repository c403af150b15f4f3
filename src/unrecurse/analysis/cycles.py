"""Strongly connected components, by Tarjan's algorithm with an explicit stack."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

_Node = TypeVar("_Node")


def cyclic_components(graph: Mapping[_Node, Iterable[_Node]]) -> list[list[_Node]]:
    """The groups of nodes that lie on a common cycle."""
    return [group for group in components(graph) if len(group) > 1 or group[0] in graph[group[0]]]


def without_cycles(graph: dict[_Node, list[_Node]]) -> dict[_Node, list[_Node]]:
    """What is left once the busiest node of each cycle has been taken out, again and again."""
    while cycles := cyclic_components(graph):
        busiest = {_busiest(graph, cycle) for cycle in cycles}
        graph = {node: successors for node, successors in graph.items() if node not in busiest}
    return graph


def _busiest(graph: dict[_Node, list[_Node]], cycle: list[_Node]) -> _Node:
    def traffic(node: _Node) -> tuple[bool, int]:
        predecessors = sum(node in graph[other] for other in cycle)
        return node in graph[node], predecessors * len(set(graph[node]))

    return max(cycle, key=traffic)


def components(graph: Mapping[_Node, Iterable[_Node]]) -> Iterator[list[_Node]]:
    """Every node, in groups that can reach one another. A group follows all that it reaches."""
    number: dict[_Node, int] = {}
    lowest: dict[_Node, int] = {}  # only for nodes whose component is still open
    unfinished: list[_Node] = []
    for root in graph:
        if root in number:
            continue
        path = [(root, iter(graph[root]), len(unfinished))]
        number[root] = lowest[root] = len(number)
        unfinished.append(root)
        while path:
            node, successors, height = path[-1]
            for successor in successors:
                if successor in lowest:
                    lowest[node] = min(lowest[node], lowest[successor])
                elif successor not in number and successor in graph:
                    path.append((successor, iter(graph[successor]), len(unfinished)))
                    number[successor] = lowest[successor] = len(number)
                    unfinished.append(successor)
                    break
            else:
                path.pop()
                if lowest[node] < number[node]:
                    caller = path[-1][0]
                    lowest[caller] = min(lowest[caller], lowest[node])
                    continue
                component = unfinished[height:]
                del unfinished[height:]
                for member in component:
                    del lowest[member]
                yield component
