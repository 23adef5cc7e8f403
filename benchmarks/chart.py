"""A chart of typegrad's speed relative to its peers."""

from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

from benchmarks.measure import Result
from benchmarks.report import figure

_WIN, _LOSS = "#2a7ab0", "#d1622b"


def draw(results: Sequence[Result], path: Path) -> None:
    chart = Figure(figsize=(10, 1.2 + 0.22 * len(results)), layout="constrained")
    left, right = chart.subplots(1, 2, sharey=True)
    _bars(left, [r.compiled_speedup for r in results], "jit against the fastest peer")
    _bars(right, [r.uncompiled_speedup for r in results], "Uncompiled against PyTorch or autograd")
    left.set_yticks(range(len(results)), [f"{r.row.name}, {r.row.size}" for r in results])
    left.set_ylim(len(results) - 0.5, -0.5)
    with matplotlib.rc_context({"svg.fonttype": "none"}):  # Text stays text, so the file is small.
        chart.savefig(path)


def _bars(axes: Axes, speedups: Sequence[float | None], title: str) -> None:
    """Bars that start at 1 on a logarithmic scale, so that a loss points the other way."""
    known = {position: ratio for position, ratio in enumerate(speedups) if ratio}
    if not known:
        return
    ratios = list(known.values())
    colours = [_WIN if ratio >= 1 else _LOSS for ratio in ratios]
    bars = axes.barh(list(known), [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.bar_label(bars, [figure(ratio) for ratio in ratios], padding=3, fontsize=8)
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(*ratios, 1) / 2.5, max(*ratios, 1) * 2.5)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:.3g}"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_title(f"{title}\ngeometric mean {geometric_mean(ratios):.1f}x", fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
