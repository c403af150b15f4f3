"""Time and memory of the workloads, beside native recursion and as depth grows."""

from collections.abc import Iterable
from itertools import groupby

from benchmarks.bench import Bench, Outcome
from benchmarks.catalogue import SCALING, Workload
from benchmarks.tables import CAP, Table, ratio
from unrecurse.runtime.runaway import DEFAULT_LEVELS

Ratios = list[tuple[Workload, dict[str, Outcome]]]

NOISE_BYTES = 2**20  # smaller growth of the resident set cannot be told from none
DEPTHS = (100_000, 1_000_000)
MEANS = f"Means are geometric, with each ratio capped at {CAP:g}. A dash: not applicable."


def speed(
    bench: Bench, workloads: Iterable[Workload], size: str, ways: list[str], rounds: int
) -> Ratios:
    ratios = []
    for workload in workloads:
        seconds = bench.speed(workload, size, ways, rounds)
        ratios.append((workload, {way: ratio(seconds["native"], seconds[way]) for way in ways}))
    return ratios


def speed_table(title: str, ratios: Ratios, ways: list[str]) -> Table:
    return _by_file(title, f"Native time over each way's: above 1 is faster. {MEANS}", ratios, ways)


def memory_table(bench: Bench, workloads: Iterable[Workload], ways: list[str]) -> Table:
    def growth(workload: Workload, way: str) -> Outcome:
        outcome = bench.footprint(workload, workload.sizes["deep"], way)["bytes"]
        return max(outcome, NOISE_BYTES) if isinstance(outcome, int) else outcome

    ratios = []
    for workload in workloads:
        native = growth(workload, "native")
        if isinstance(native, str) or native >= 4 * NOISE_BYTES:
            ratios.append((workload, {way: ratio(native, growth(workload, way)) for way in ways}))
    note = (
        "Native growth of the peak resident set over each way's: above 1 is smaller. Growth counts "
        f"as at least 1 MiB, and workloads that natively need under 4 MiB are left out. {MEANS}"
    )
    return _by_file("Peak memory, deep input", note, ratios, ways)


def linearity_tables(bench: Bench, workloads: Iterable[Workload], ways: list[str]) -> list[Table]:
    def run(workload: Workload, depth: int, way: str) -> dict[str, Outcome]:
        if way == "install" and (workload.name == "generator_chain" or depth > DEFAULT_LEVELS):
            return {"seconds": None, "bytes": None}
        return bench.footprint(workload, depth, way)

    note = (
        "A linear cost is the same at both sizes. A dash: `install` leaves a chain of generators "
        "as written, which takes quadratic time as it does natively, and stops at its own limit."
    )
    time = Table("Nanoseconds for each level", note, ["workload, size", *ways])
    memory = Table("Bytes for each level", note, ["workload, size", *ways])
    for workload in workloads:
        for depth in DEPTHS if workload.name in SCALING else ():
            runs = [run(workload, depth, way) for way in ways]
            label = f"{workload.name}, {depth:,}"
            time.add(label, [ratio(cost["seconds"], depth / 1e9) for cost in runs], "{:,.0f}")
            memory.add(label, [ratio(cost["bytes"], depth) for cost in runs], "{:,.0f}")
    return [time, memory]


def _by_file(title: str, note: str, ratios: Ratios, ways: list[str]) -> Table:
    table = Table(title, note, ["workload", *ways])
    for file, group in groupby(ratios, key=lambda row: row[0].file):
        rows = list(group)
        for workload, cells in rows:
            table.add(workload.name, [cells[way] for way in ways])
        table.add_summary(f"{file}.py", [[cells[way] for _, cells in rows] for way in ways])
    return table
