"""The README's chart. Its colours are mid-tones on no background, for light and dark pages."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.comparisons import Ratios
from benchmarks.tables import CAP, figures_in, mean
from benchmarks.ways import RIVALS

INK, OUR_COLOUR, RIVAL_COLOUR = "#768390", "#2f81f7", "#c9771c"
LABELS = {
    "decorator": "@unrecurse",
    "jit": "@unrecurse(jit=True)",
    "fast": "convert --style fast",
    "loop": "convert --style loop",
    "generator": "convert --style generator",
    "install": "install",
    "trampoline": "trampoline package",
    "tacopy": "tacopy (tail calls only)",
}
TICKS = (0.1, 0.3, 1, 3, 10)
FLOOR = 1 / 20
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "unrecurse",
    "font.size": 10,
    "text.color": INK,
    "xtick.color": INK,
    "ytick.color": INK,
}


def draw(panels: dict[str, Ratios], ways: list[str], path: Path) -> None:
    shown = [way for way in LABELS if way in ways]
    with rc_context(STYLE):
        figure = Figure(figsize=(8.6, 1.3 + 0.33 * len(shown)), layout="constrained")
        row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (title, ratios) in zip(row, panels.items(), strict=True):
            _panel(axes, title, ratios, shown)
        figure.supxlabel(
            "Speed relative to plain recursion; right is faster. "
            f"Dots are programs, clipped to {FLOOR:g}x and {CAP:g}x. Bars are geometric means.",
            fontsize=9,
        )
        figure.savefig(path, format="svg", transparent=True, metadata={"Date": None})


def _panel(axes: Axes, title: str, ratios: Ratios, ways: list[str]) -> None:
    for y, way in enumerate(ways):
        figures = figures_in([cells[way] for _, cells in ratios])
        if not figures:
            continue
        colour = RIVAL_COLOUR if way in RIVALS else OUR_COLOUR
        middle = mean(figures)
        dots = [min(max(figure, FLOOR), CAP) for figure in figures]
        axes.barh(y, middle - 1, left=1, height=0.62, color=colour, alpha=0.45, linewidth=0)
        axes.scatter(dots, [y] * len(dots), s=11, color=colour, linewidths=0, zorder=3)
        axes.text(
            CAP * 3, y, f"{middle:.2f}x", color=colour, weight="bold", ha="right", va="center"
        )
    axes.axvline(1, color=INK, linewidth=1)
    axes.set(xscale="log", xlim=(FLOOR * 0.9, CAP * 3.4), ylim=(len(ways) - 0.5, -0.5))
    axes.set_title(title, fontsize=11, weight="bold")
    axes.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    axes.set_yticks(range(len(ways)), [LABELS[way] for way in ways])
    axes.minorticks_off()
    axes.tick_params(length=0)
    axes.grid(axis="x", color=INK, alpha=0.2)
    axes.spines[:].set_visible(False)
