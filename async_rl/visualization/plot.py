"""Draws learning curves."""

import io
import math
import textwrap
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from async_rl.errors import BadInput
from async_rl.storage.atomic import write_atomically
from async_rl.storage.run_folder import run_folders
from async_rl.visualization.curves import Curve, Run, check_metrics, grouped

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # labels are the user's text
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_POINTS = 500


def plot(paths: Sequence[str | Path], out: Path, metrics: Sequence[str] = ("score",), by_time: bool = False) -> None:
    """A panel for each environment and metric."""
    image_format = out.suffix[1:].lower()
    if image_format == "pgf":
        raise BadInput(f"--out: {out} would need LaTeX to draw it; write a .pdf, which LaTeX can include")
    if image_format not in FigureCanvasBase.get_supported_filetypes():
        raise BadInput(f"--out: {out} should end in .png, .svg, .pdf or another image format")
    runs = [Run(path) for path in run_folders(paths)]
    check_metrics(runs, metrics)
    envs, groups = list(dict.fromkeys(run.config.env for run in runs)), grouped(runs)
    columns = len(envs) if len(metrics) > 1 else math.ceil(math.sqrt(len(envs)))
    rows = math.ceil(len(envs) * len(metrics) / columns)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(max(8, 3.6 * columns), 1 + 3 * rows), layout="constrained")
        drawn = set()
        lines: dict[int, tuple[Line2D, str]] = {}
        for place, (metric, env) in enumerate(product(metrics, envs)):
            axes = figure.add_subplot(rows, columns, place + 1)
            for number, (label, group) in enumerate(groups.items()):
                curves = [run.curve(metric, by_time) for run in group if run.config.env == env]
                if curves := [curve for curve in curves if len(curve.x)]:
                    drawn.add(metric)
                    line = draw_runs(axes, curves, f"C{number}")
                    lines.setdefault(number, (line, label + (f" ({len(curves)} runs)" if len(curves) > 1 else "")))
            _label(axes, env if place < len(envs) else "", metric if place % columns == 0 else "", by_time)
        if missing := [metric for metric in metrics if metric not in drawn]:
            raise BadInput(f"there is no {missing[0]} to plot yet")
        add_legend(figure, list(lines.values()))
        image = rendered(figure, image_format)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, image)


def add_legend(figure: Figure, entries: Sequence[tuple[Artist, str]], columns: int = 1) -> None:
    """Below the panels. The figure grows to make room for it."""
    width = int(11 * figure.get_figwidth() / columns)
    labels = [textwrap.fill(label, width, break_on_hyphens=False) for _, label in entries]
    figure.legend([line for line, _ in entries], labels, loc="outside lower center", frameon=False, ncols=columns)
    lines = sum(label.count("\n") + 1 for label in labels)
    figure.set_figheight(figure.get_figheight() + 0.21 * math.ceil(lines / columns))


def rendered(figure: Figure, image_format: str) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format=image_format, dpi=110)
    return image.getvalue()


def _label(axes: Axes, title: str, metric: str, by_time: bool) -> None:
    axes.set_title(title)
    axes.set_ylabel("score, mean of the last 20 episodes" if metric == "score" else metric.replace("_", " "))
    axes.set_xlabel("seconds" if by_time else "steps")
    axes.set_xlim(left=0)
    axes.grid(alpha=0.25)
    if not by_time:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def draw_runs(axes: Axes, curves: list[Curve], colour: str) -> Line2D:
    """The mean with a band from the lowest run to the highest, as far as all runs go; then each run's own rest."""
    end = min(curve.x[-1] for curve in curves)
    x = np.linspace(min(end, max(curve.x[0] for curve in curves)), end, _POINTS)
    ys = np.array([np.interp(x, *curve) for curve in curves])
    (mean,) = axes.plot(x, ys.mean(axis=0), color=colour, marker="o" if x[0] == end else None)
    axes.fill_between(x, ys.min(axis=0), ys.max(axis=0), color=colour, alpha=0.2, linewidth=0)
    for curve in curves:
        first = min(int(np.searchsorted(curve.x, end)), len(curve.x) - 1)
        rest = np.unique(np.linspace(first, len(curve.x) - 1, _POINTS).astype(int))
        axes.plot(curve.x[rest], curve.y[rest], color=colour, linewidth=0.6, alpha=0.6)
    return mean
