"""Gets each cycle its review. Those within one file came with that file's survey."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from unrecurse.analysis.cycles import components
from unrecurse.analysis.project.cycles import Edges
from unrecurse.analysis.project.linking import Graph
from unrecurse.analysis.project.sites import links_of
from unrecurse.check.review import Review
from unrecurse.check.survey import Revisit, Survey

RunAll = Callable[[Sequence[Revisit]], list[list[Review]]]  # `revisit` on each, perhaps at once


def reviews_of(
    cycles: list[Edges], graph: Graph, surveys: Mapping[Path, Survey], run_all: RunAll
) -> list[Review]:
    reviews: dict[int, Review] = {}
    joined: defaultdict[int | Path, list[int | Path]] = defaultdict(list)  # cycles and their files
    for index, cycle in enumerate(cycles):
        functions = graph.functions_among(cycle)
        first, *others = files = dict.fromkeys(graph.functions[node][0] for node in functions)
        in_file = frozenset(node - graph.first_of[first] for node in functions)
        if not others and in_file in surveys[first.path].reviews:
            reviews[index] = surveys[first.path].reviews[in_file]
            continue
        for file in files:
            joined[index].append(file.path)
            joined[file.path].append(index)
    # Cycles that share a file are reviewed together, so that no file is read a third time.
    groups = sorted(components(joined), key=len, reverse=True)
    indexes = [[each for each in group if isinstance(each, int)] for group in groups]
    jobs = [
        Revisit(
            {path: surveys[path].text for path in group if isinstance(path, Path)},
            [links_of(cycles[index], graph) for index in its_indexes],
        )
        for group, its_indexes in zip(groups, indexes, strict=True)
    ]
    for its_indexes, done in zip(indexes, run_all(jobs), strict=True):
        reviews.update(zip(its_indexes, done, strict=True))
    return [reviews[index] for index in range(len(cycles))]
