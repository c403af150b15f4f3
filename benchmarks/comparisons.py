"""Time and memory of the workloads, as ratios to plain recursion."""

from collections.abc import Iterable

from benchmarks.bench import Bench, Outcome
from benchmarks.catalogue import Workload
from benchmarks.tables import Table, ratio

Ratios = list[tuple[Workload, dict[str, Outcome]]]

NOISE_BYTES = 2**20  # smaller growth of the resident set cannot be told from none


def speed(
    bench: Bench, workloads: Iterable[Workload], size: str, ways: list[str], rounds: int
) -> Ratios:
    ratios = []
    for workload in workloads:
        seconds = bench.speed(workload, size, ways, rounds)
        if bench.pypy and not isinstance(seconds["plain"], float):
            continue  # it needs a later Python
        ratios.append((workload, {way: ratio(seconds["plain"], seconds[way]) for way in ways}))
    return ratios


def memory(bench: Bench, workloads: Iterable[Workload], ways: list[str]) -> Ratios:
    """Leaves out the workloads for which plain recursion needs too little to measure."""

    def growth(workload: Workload, way: str) -> Outcome:
        outcome = bench.footprint(workload, workload.sizes["deep"], way)["bytes"]
        return max(outcome, NOISE_BYTES) if isinstance(outcome, int) else outcome

    ratios = []
    for workload in workloads:
        plain = growth(workload, "plain")
        if isinstance(plain, str) or plain >= 4 * NOISE_BYTES:
            ratios.append((workload, {way: ratio(plain, growth(workload, way)) for way in ways}))
    return ratios


def summary(groups: dict[str, Ratios], ways: list[str]) -> Table:
    table = Table(["programs", *ways])
    for title, ratios in groups.items():
        columns = [[cells[way] for _, cells in ratios] for way in ways]
        table.add_summary(f"{len(ratios)} {title}", columns)
        fresh = [cells for workload, cells in ratios if workload.is_fresh]
        if 0 < len(fresh) < len(ratios):
            columns = [[cells[way] for cells in fresh] for way in ways]
            table.add_summary(f"the {len(fresh)} fresh ones", columns)
    return table


def details(ratios: Ratios, ways: list[str]) -> Table:
    table = Table(["program", *ways])
    for workload, cells in ratios:
        table.add(workload.label, [cells[way] for way in ways])
    return table
