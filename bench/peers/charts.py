"""A chart for each table: a panel for each size and share, and a bar for each system."""

from itertools import groupby
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from .report import METRICS, TITLES, Figures, Metric, number

OURS, THEIRS = "#1f6feb", {"fp32": "#c4cad1", "int8": "#6e7781", None: "#6e7781"}


def chart(figures: Figures, metric: Metric) -> Figure | None:
    panels = [list(rows) for _, rows in groupby(figures.rows(metric), lambda row: (row.size, row.share))]
    if not panels:
        return None
    lines = len({rows[0].size for rows in panels}) if metric.by_share else 1
    columns = -(-len(panels) // lines)
    figure = Figure((max(3.3 * columns, 5), 2.4 * lines + 0.7), layout="constrained")
    figure.suptitle(metric.title, fontweight="bold")
    for n, rows in enumerate(panels):
        axes = figure.add_subplot(lines, columns, n + 1)
        for y, system in enumerate(TITLES):
            having = [row for row in rows if system in row.values][: 1 if system == "dossier" else None]
            for i, row in enumerate(having):
                height, colour = 0.8 / len(having), OURS if system == "dossier" else THEIRS[row.precision]
                bar = axes.barh(y - 0.4 + (i + 0.5) * height, row.values[system], height, color=colour)
                axes.bar_label(bar, [number(row.values[system])], padding=3, fontsize=8)
        size, share = rows[0].size, rows[0].share
        axes.set_title(f"{size:,} passages" + (f", {share}% readable" if share else ""), fontsize=9, loc="left")
        axes.set_yticks(range(len(TITLES)), TITLES.values(), fontsize=9)
        axes.set(xticks=[], ylim=(len(TITLES) - 0.5, -0.5), xmargin=0.2)
        axes.tick_params(length=0)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    if metric.by_precision:
        keys = [Patch(color=THEIRS[precision], label=f"peer embeds in {precision}") for precision in ("fp32", "int8")]
        figure.legend(handles=keys, loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


def write(figures: Figures, folder: Path) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "dossier"})
    for metric in METRICS:
        if figure := chart(figures, metric):
            figure.savefig(folder / f"{metric.name.replace(' ', '-')}.svg", metadata={"Date": None})
