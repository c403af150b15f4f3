"""Turns the call graph into findings, each with one path round its cycle, a depth and a remedy.

The cycles that `convert` would work on are found first. Those that rest on weaker guesses follow,
each without the functions that an earlier finding already has.
"""

from collections.abc import Callable, Container, Iterator, Sequence
from functools import cache
from pathlib import Path

from unrecurse.analysis.project.cycles import (
    Edges,
    components_of,
    cycles_in,
    is_tangle,
    likely_cycles,
    up_to,
)
from unrecurse.analysis.project.imports import Project
from unrecurse.analysis.project.linking import Edge, Evidence, link
from unrecurse.check.paths import centre_of, shortest_path, way_round
from unrecurse.check.places import Span, is_installed, place_of, text_at
from unrecurse.check.report import Catch, Depth, Finding, Member, Note, Place, Remedy, Report, Step
from unrecurse.check.review import Remark, Review
from unrecurse.check.reviews import RunAll, reviews_of
from unrecurse.check.survey import State, Survey
from unrecurse.rewrite.source import split_lines
from unrecurse.views.text import clipped

_HANDLER_REACH = 2_000  # functions searched for the cycle nearest to a handler
_LONGEST_QUOTE = 60
_CONVERTED = (State.CONVERTED, State.DRIVEN)

_ONLY_A_GUESS = "some of its calls are known only by a method's name"
_TOO_LARGE = "the cycle spans too much of the package"


def examine(
    files: Sequence[Survey], name_of: Callable[[Path], str], known: Container[str], run_all: RunAll
) -> Report:
    """A function's id starts with `name_of` its file. `known` has the ids in the baseline."""
    search = _Search(files, name_of, known)
    findings = sorted(search.findings(run_all), key=_rank)
    return Report(findings, list(search.catches()), len(files), sum(file.lines for file in files))


def _rank(finding: Finding) -> tuple[Depth, int, Place]:
    """Among cycles of one depth the larger come first, as more kinds of input reach them."""
    return finding.depth, -len(finding.members), finding.members[0].place


class _Search:
    def __init__(
        self, files: Sequence[Survey], name_of: Callable[[Path], str], known: Container[str]
    ):
        self.graph = graph = link(Project([file.summary for file in files]))
        self.surveys = {file.summary.path: file for file in files}
        self.name_of = name_of
        self.known = known
        self.states = [state for file in files for state in file.states]
        self.states += [State.PLAIN] * (len(graph.edges) - len(self.states))
        self.headers = [header for file in files for header in file.headers]
        self.taken: set[int] = set()  # functions that a finding has, or that a comment hides
        self._split = cache(split_lines)

    def findings(self, run_all: RunAll) -> Iterator[Finding]:
        edges = self._without_ignored(self._open_edges())
        likely = likely_cycles(self.graph, edges)
        cycles = [cycle for cycle in likely if self._take(self.graph.functions_among(cycle))]
        reviews = reviews_of(cycles, self.graph, self.surveys, run_all)
        for cycle, reviewed in zip(cycles, reviews, strict=True):
            yield self._finding(cycle, self.graph.functions_among(cycle), reviewed)
        for cycle in cycles_in(edges):
            if functions := self._take(self.graph.functions_among(cycle)):
                doubt = _TOO_LARGE if is_tangle(self.graph, cycle) else _ONLY_A_GUESS
                obstacle = Remark(self._path(functions[0]), self.headers[functions[0]], doubt)
                yield self._finding(cycle, functions, Review(Depth.UNKNOWN, obstacle=obstacle))

    def _take(self, functions: list[int]) -> list[int]:
        fresh = [node for node in functions if node not in self.taken]
        self.taken.update(fresh)
        return fresh

    def _open_edges(self) -> Edges:
        """The calls that are neither in a decorated function nor converted."""
        return {
            node: list(self._still_plain(node, out)) if state in _CONVERTED else out
            for node, (state, out) in enumerate(zip(self.states, self.graph.edges, strict=True))
            if out and state is not State.DECORATED
        }

    def _still_plain(self, node: int, out: list[Edge]) -> Iterator[Edge]:
        """The calls of a converted function that still use Python's stack."""
        onward = (edge for each in out for edge in self.graph.past_junction(each))
        return (edge for edge in onward if not self._is_converted(node, edge))

    def _is_converted(self, node: int, edge: Edge) -> bool:
        caller, callee = (self.surveys[self._path(each)] for each in (node, edge.target))
        if self.states[node] is not State.DRIVEN or self.states[edge.target] is not State.DRIVEN:
            return self.states[edge.target] in _CONVERTED and caller is callee
        # A call that only makes a generator stays as written, and the driver resumes the generator.
        index = edge.target - self.graph.first_of[callee.summary]
        return edge.call in caller.driven_calls or index in callee.generators

    def _without_ignored(self, edges: Edges) -> Edges:
        """Hide the most certain cycle through each ignored function, and drop that function.

        Cycles that rest on weaker guesses are still reported, if they exist without it.
        """
        ignored = {node for node in edges if self.states[node] is State.IGNORED}
        for weakest in Evidence if ignored else ():
            for cycle in list(cycles_in(up_to(weakest, edges))):
                if found := ignored.intersection(cycle):
                    edges = {node: out for node, out in edges.items() if node not in found}
                    if not is_tangle(self.graph, cycle):
                        self.taken.update(cycle)
        return edges

    def _finding(self, cycle: Edges, functions: list[int], reviewed: Review) -> Finding:
        written = [node for node in functions if self.states[node] is State.PLAIN] or functions
        centre = centre_of(cycle, written)
        path = way_round(cycle, centre)
        members = dict.fromkeys(functions)
        order = [centre, *(edge.target for edge in path if edge.target in members), *functions]
        by_name = up_to(Evidence.CERTAIN, {node: cycle[node] for node in functions})
        return Finding(
            members=[self._member(node) for node in dict.fromkeys(order)],
            path=list(self._steps(centre, path)),
            certain=any(components_of(by_name)),
            depth=reviewed.depth,
            sign=self._sign(*reviewed.sign) if reviewed.sign else None,
            remedy=self._remedy(functions, reviewed),
            obstacle=self._obstacle(*reviewed.obstacle) if reviewed.obstacle else None,
            is_known=self._is_known(cycle, functions),
        )

    def _is_known(self, cycle: Edges, functions: list[int]) -> bool:
        """A new function may join a known cycle, unless it brings recursion of its own."""
        old = {node for node in functions if self._id(node) in self.known}
        others = {*self.graph.functions_among(cycle)}.difference(functions)
        new = {node: out for node, out in cycle.items() if node not in old and node not in others}
        return bool(old) and not any(cycles_in(new))

    def _steps(self, caller: int, path: list[Edge]) -> Iterator[Step]:
        span = self.headers[caller]
        for edge in path:
            if edge.call:
                span = self.surveys[self._path(caller)].call_spans[edge.call]
            if not self.graph.is_junction(edge.target):
                callee, place = self._member(edge.target), self._place(self._path(caller), span)
                yield Step(self._member(caller), callee, place, edge.evidence is Evidence.CERTAIN)
                caller, span = edge.target, self.headers[edge.target]

    def _sign(self, path: Path, span: Span, reason: str) -> Note:
        place = self._place(path, span)
        quote = clipped(text_at(self._lines(path), place), _LONGEST_QUOTE)
        return Note(place, f"`{quote}` {reason}")

    def _obstacle(self, path: Path, span: Span, reason: str) -> Note:
        return Note(self._place(path, span), f"`convert` would leave this: {reason}")

    def _remedy(self, functions: list[int], reviewed: Review) -> Remedy:
        paths = set(map(self._path, functions))
        if any(map(is_installed, paths)):
            return "package"
        if reviewed.obstacle is None:
            return "convert"
        return "decorate" if len(paths) == 1 else "package"

    def catches(self) -> Iterator[Catch]:
        """The handlers of RecursionError around a cycle. `findings` must have run first."""
        graph = self.graph
        for file, first in graph.first_of.items():
            for function, span, calls in self.surveys[file.path].handlers:
                covered = [edge for edge in graph.edges[first + function] if edge.call in calls]
                if path := shortest_path(covered, self._likely, self._recurses, _HANDLER_REACH):
                    node = path[-1].target
                    deep = self.states[node] in (State.DECORATED, *_CONVERTED)
                    yield Catch(self._place(file.path, span), self._member(node), deep)

    def _likely(self, node: int) -> list[Edge]:
        edges = self.graph.edges[node]
        is_junction = self.graph.is_junction(node)
        return [edge for edge in edges if is_junction or edge.evidence <= Evidence.IMPORT]

    def _recurses(self, node: int) -> bool:
        state = self.states[node]
        if state is State.IGNORED or self.graph.is_junction(node):
            return False
        return state is not State.PLAIN or node in self.taken

    def _member(self, node: int) -> Member:
        file, function = self.graph.functions[node]
        module = self.graph.project.module_name(file)
        return Member(
            function.name, module, self._place(file.path, self.headers[node]), self._id(node)
        )

    def _id(self, node: int) -> str:
        file, function = self.graph.functions[node]
        return f"{self.name_of(file.path)}::{function.name}"

    def _path(self, node: int) -> Path:
        return self.graph.functions[node][0].path

    def _lines(self, path: Path) -> list[str]:
        return self._split(self.surveys[path].text)

    def _place(self, path: Path, span: Span) -> Place:
        return place_of(path, self._lines(path), span)
