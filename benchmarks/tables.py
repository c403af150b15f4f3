"""Results as tables, printed in Markdown that is also readable in a terminal."""

import statistics
from dataclasses import dataclass, field

from benchmarks.bench import Outcome

CAP = 10.0  # so that one asymptotic win cannot carry a mean


@dataclass
class Table:
    columns: list[str]
    rows: list[list[str]] = field(default_factory=list)
    has_failures: bool = False

    def add(self, label: str, cells: list[Outcome], form: str = "{:.2f}") -> None:
        self.has_failures |= any(isinstance(cell, str) for cell in cells)
        self.rows.append([label, *(_text(cell, form) for cell in cells)])

    def add_summary(self, label: str, columns: list[list[Outcome]]) -> None:
        figures = [figures_in(column) for column in columns]
        self.has_failures |= any(isinstance(cell, str) for column in columns for cell in column)
        self.add(f"{label}, mean", [mean(f) if f else None for f in figures], "**{:.2f}**")
        self.add(f"{label}, worst", [min(f, default=None) for f in figures])

    def markdown(self) -> str:
        widths = [
            max(3, *map(len, column)) for column in zip(self.columns, *self.rows, strict=True)
        ]
        rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
        lines = []
        for label, *cells in (self.columns, rule, *self.rows):
            padded = [label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]
            lines.append(f"| {' | '.join(padded)} |")
        return "\n".join(lines)


def ratio(above: Outcome, below: Outcome) -> Outcome:
    for outcome in (below, above):
        if not isinstance(outcome, int | float):
            return outcome
    return above / below


def figures_in(outcomes: list[Outcome]) -> list[float]:
    return [outcome for outcome in outcomes if isinstance(outcome, int | float)]


def mean(ratios: list[float]) -> float:
    return statistics.geometric_mean(min(ratio, CAP) for ratio in ratios)


def _text(cell: Outcome, form: str) -> str:
    return form.format(cell) if isinstance(cell, int | float) else cell or "-"
