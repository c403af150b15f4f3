"""Turns the call graph into findings: each cycle with one path round it, and a remedy.

Guesses would merge a large package into one cycle of thousands of functions. So cycles are sought
four times, each time on weaker evidence, and one is reported if it holds a function not yet named.
"""

import os
import sysconfig
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from unrecurse.analysis.cycles import cyclic_components
from unrecurse.analysis.project.cycles import cycles_in
from unrecurse.analysis.project.imports import Project
from unrecurse.analysis.project.linking import Edge, Evidence, link
from unrecurse.check.survey import Position, State, Survey

Remedy = Literal["convert", "decorate", "package"]
Edges = dict[int, list[Edge]]

_HANDLER_REACH = 2_000  # functions searched for the cycle nearest to a handler


class Place(NamedTuple):
    path: Path
    line: int
    column: int


class Member(NamedTuple):
    name: str
    module: str
    place: Place


class Step(NamedTuple):
    caller: Member
    callee: Member
    place: Place
    certain: bool


class Finding(NamedTuple):
    members: list[Member]  # Those on the path come first.
    path: list[Step]
    remedy: Remedy

    @property
    def certain(self) -> bool:
        return all(step.certain for step in self.path)


class Catch(NamedTuple):
    """A handler of RecursionError around a cycle, which may be `deep` already."""

    place: Place
    around: Member
    deep: bool


class Report(NamedTuple):
    findings: list[Finding]
    catches: list[Catch]
    files: int
    lines: int


def examine(files: Sequence[Survey]) -> Report:
    search = _Search(files)
    findings = sorted(search.findings(), key=lambda finding: finding.members[0].place)
    return Report(findings, list(search.catches()), len(files), sum(file.lines for file in files))


class _Search:
    def __init__(self, files: Sequence[Survey]):
        self.graph = graph = link(Project([file.summary for file in files]))
        self.surveys = {file.summary: file for file in files}
        self.states = [state for file in files for state in file.states]
        self.headers = [header for file in files for header in file.headers]
        self.states += [State.PLAIN] * (len(graph.edges) - len(self.states))
        self.named: set[int] = set()

    def findings(self) -> Iterator[Finding]:
        for weakest in Evidence:
            for inside in cycles_in(self._open_edges(weakest)):
                functions = sorted(n for n in inside if not self.graph.is_junction(n))
                fresh = [node for node in functions if node not in self.named]
                self.named.update(fresh)
                if fresh and all(self.states[node] is not State.IGNORED for node in fresh):
                    yield self._finding(inside, functions, fresh)

    def _open_edges(self, weakest: Evidence) -> Edges:
        """The edges of the cycles that nobody has dealt with yet."""
        edges = {}
        for node, (state, out) in enumerate(zip(self.states, self.graph.edges, strict=True)):
            if state is State.DECORATED or (state is State.IGNORED and node in self.named):
                continue
            out = [edge for edge in out if edge.evidence <= weakest]
            if state is State.CONVERTED:
                out = list(self._still_native(node, out))
            if out:
                edges[node] = out
        return edges

    def _still_native(self, node: int, out: list[Edge]) -> Iterator[Edge]:
        """`convert` makes jumps of the calls among one file's functions, and of no others."""
        file = self.graph.functions[node][0]
        for edge in out:
            is_junction = self.graph.is_junction(edge.target)
            for onward in self.graph.edges[edge.target] if is_junction else [edge]:
                is_converted = self.states[onward.target] is State.CONVERTED
                if not is_converted or self.graph.functions[onward.target][0] is not file:
                    yield edge._replace(target=onward.target)

    def _finding(self, edges: Edges, functions: list[int], fresh: list[int]) -> Finding:
        # The function with the most callers is the dispatcher, and the best place to decorate.
        callers = Counter(target for out in edges.values() for target in {e.target for e in out})
        written = [node for node in fresh if self.states[node] is State.PLAIN] or fresh
        start = max(written, key=lambda node: callers[node] * len({e.target for e in edges[node]}))
        path = _shortest_path(edges[start], edges.__getitem__, lambda node: node == start)
        steps = list(self._steps(start, path))
        on_path = [start, *(e.target for e in path if not self.graph.is_junction(e.target))]
        members = [self._member(node) for node in dict.fromkeys(on_path + functions)]
        return Finding(members, steps, self._remedy(edges, functions))

    def _steps(self, caller: int, path: list[Edge]) -> Iterator[Step]:
        position = self.headers[caller]
        for edge in path:
            if edge.call:
                position = self.surveys[self.graph.functions[caller][0]].call_positions[edge.call]
            if not self.graph.is_junction(edge.target):
                callee, place = self._member(edge.target), self._place(caller, position)
                yield Step(self._member(caller), callee, place, edge.evidence is Evidence.CERTAIN)
                caller, position = edge.target, self.headers[edge.target]

    def _remedy(self, edges: Edges, functions: list[int]) -> Remedy:
        files = {self.graph.functions[node][0] for node in functions}
        file = files.pop()
        if files or _is_installed(file.path):
            return "package"
        if any(self.states[node] is State.CONVERTED for node in functions):
            return "decorate"
        explicit = {
            node: [
                edge.target
                for edge in out
                if edge.call and edge.call.kind != "implicit" and not edge.implicit
                if edge.call.caller not in self.surveys[file].left_as_written
            ]
            for node, out in edges.items()
        }
        converted = [len(component) for component in cyclic_components(explicit)]
        return "convert" if converted == [len(functions)] else "decorate"

    def catches(self) -> Iterator[Catch]:
        """Call this after `findings`, which learns where the cycles are."""
        graph = self.graph
        for file, first in graph.first_of.items():
            for function, position, calls in self.surveys[file].handlers:
                out = graph.edges[first + function]
                covered = [edge for edge in out if edge.call in calls]
                if path := _shortest_path(covered, self._likely, self._recurses, _HANDLER_REACH):
                    node = path[-1].target
                    deep = self.states[node] in (State.DECORATED, State.CONVERTED)
                    yield Catch(Place(file.path, *position), self._member(node), deep)

    def _likely(self, node: int) -> list[Edge]:
        edges = self.graph.edges[node]
        is_junction = self.graph.is_junction(node)
        return [edge for edge in edges if is_junction or edge.evidence < Evidence.NAME]

    def _recurses(self, node: int) -> bool:
        state = self.states[node]
        return state is not State.IGNORED and (state is not State.PLAIN or node in self.named)

    def _member(self, node: int) -> Member:
        file, function = self.graph.functions[node]
        module = self.graph.project.module_name(file)
        return Member(function.name, module, self._place(node, self.headers[node]))

    def _place(self, node: int, position: Position) -> Place:
        return Place(self.graph.functions[node][0].path, *position)


def _shortest_path(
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


@cache
def _is_installed(path: Path) -> bool:
    """Whether a file is someone else's, and so not for editing."""
    path = Path(os.path.realpath(path))
    standard = path.is_relative_to(os.path.realpath(sysconfig.get_path("stdlib")))
    return standard or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
