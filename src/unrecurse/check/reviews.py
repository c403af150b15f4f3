"""Parses the files of each cycle a second time, to review it. Keeping all trees would not fit."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from unrecurse.analysis.cycles import components
from unrecurse.analysis.project.cycles import Edges
from unrecurse.analysis.project.linking import Graph
from unrecurse.analysis.project.sites import Link, links_of
from unrecurse.check.opened import Opened, discard
from unrecurse.check.review import Review, review
from unrecurse.check.survey import Survey
from unrecurse.rewrite.collector import no_collections


class Revisit(NamedTuple):
    """A job for one worker: cycles that share files, by their numbers, and those files' texts."""

    cycles: dict[int, list[Link]]
    texts: dict[Path, str]


RunAll = Callable[[Sequence[Revisit]], list[dict[int, Review]]]  # calls `revisit` on each job


def reviews_of(
    cycles: list[Edges], graph: Graph, surveys: Mapping[Path, Survey], run_all: RunAll
) -> list[Review]:
    neighbours: defaultdict[int | Path, list[int | Path]] = defaultdict(list)
    for number, cycle in enumerate(cycles):
        for path in dict.fromkeys(graph.functions[n][0].path for n in graph.functions_among(cycle)):
            neighbours[number].append(path)
            neighbours[path].append(number)
    jobs = [
        Revisit(
            {each: links_of(cycles[each], graph) for each in group if isinstance(each, int)},
            {each: surveys[each].text for each in group if isinstance(each, Path)},
        )
        for group in sorted(components(neighbours), key=len, reverse=True)
    ]
    reviews = {number: each for done in run_all(jobs) for number, each in done.items()}
    return [reviews[number] for number in range(len(cycles))]


@no_collections()
def revisit(job: Revisit) -> dict[int, Review]:
    leaving: defaultdict[Path, list[Link]] = defaultdict(list)
    for link in (link for cycle in job.cycles.values() for link in cycle):
        leaving[link.caller[0]].append(link)
    files = {path: _opened_for(leaving[path], path, text) for path, text in job.texts.items()}
    reviews = {number: review(links, files) for number, links in job.cycles.items()}
    discard(files.values())
    return reviews


def _opened_for(links: list[Link], path: Path, text: str) -> Opened:
    """Analyse only the callers, unless what a call reaches is decided in some other function."""
    file = Opened(path, text, {link.caller[1] for link in links})
    calls = {link.edge.call for link in links if link.edge.call}
    return file if calls <= file.summariser.nodes_of.keys() else Opened(path, text)
