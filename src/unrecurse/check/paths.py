"""Short paths through the call graph."""

from collections import Counter, deque
from collections.abc import Callable, Iterable

from unrecurse.analysis.project.cycles import Edges
from unrecurse.analysis.project.linking import Edge, Evidence


def centre_of(cycle: Edges, candidates: list[int]) -> int:
    """The function with the most callers and callees: the dispatcher, if there is one."""
    callers = Counter(target for out in cycle.values() for target in {e.target for e in out})
    return max(candidates, key=lambda node: callers[node] * len({e.target for e in cycle[node]}))


def way_round(cycle: Edges, start: int) -> list[Edge]:
    """A path from a function back to itself: the shortest of those whose calls are most certain."""
    paths = (_way_round(cycle, start, weakest) for weakest in Evidence)
    return next(filter(None, paths))


def _way_round(cycle: Edges, start: int, weakest: Evidence) -> list[Edge]:
    def leaving(node: int) -> Iterable[Edge]:
        return (edge for edge in cycle[node] if edge.evidence <= weakest)

    return shortest_path(leaving(start), leaving, lambda node: node == start)


def shortest_path(
    first: Iterable[Edge],
    leaving: Callable[[int], Iterable[Edge]],
    is_goal: Callable[[int], bool],
    reach: int | None = None,
) -> list[Edge]:
    """A path that starts with one of the edges `first`. Empty if there is none."""
    arrival: dict[int, tuple[int | None, Edge]] = {}
    pending: deque[tuple[int | None, Edge]] = deque((None, edge) for edge in first)
    while pending and len(arrival) != reach:
        source, edge = pending.popleft()
        if edge.target in arrival:
            continue
        if is_goal(edge.target):
            path = [edge]
            while source is not None:
                source, edge = arrival[source]
                path.append(edge)
            return path[::-1]
        arrival[edge.target] = source, edge
        pending += ((edge.target, onward) for onward in leaving(edge.target))
    return []
