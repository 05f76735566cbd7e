"""Draws learning curves."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from async_rl.errors import BadInput
from async_rl.visualization.curves import Curve, Run, check_metrics, grouped

_POINTS = 500


def plot(
    paths: Sequence[str | Path],
    out: Path,
    metrics: Sequence[str] = ("score",),
    by_time: bool = False,
    marks: Mapping[str, Mapping[str, float]] | None = None,
) -> None:
    """A panel for each environment and metric. `marks` has labelled scores to draw as lines, by environment."""
    runs = [Run(path) for path in paths]
    check_metrics(runs, metrics)
    envs, groups = list(dict.fromkeys(run.config.env for run in runs)), grouped(runs)
    columns = len(envs) if len(metrics) > 1 else math.ceil(math.sqrt(len(envs)))
    rows = math.ceil(len(envs) * len(metrics) / columns)
    with matplotlib.rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure(figsize=(max(8, 3.6 * columns), 1.2 + 3 * rows), layout="constrained")
        drawn = set()
        lines: dict[int, tuple[Line2D, str]] = {}
        for place, (metric, env) in enumerate(product(metrics, envs)):
            axes = figure.add_subplot(rows, columns, place + 1)
            for number, (label, group) in enumerate(groups.items()):
                curves = [run.curve(metric, by_time) for run in group if run.config.env == env]
                if curves := [curve for curve in curves if len(curve.x)]:
                    drawn.add(metric)
                    line = _draw(axes, curves, f"C{number}")
                    lines.setdefault(number, (line, label + (f" ({len(curves)} runs)" if len(curves) > 1 else "")))
            for label, score in (marks or {}).get(env, {}).items() if metric == "score" else ():
                axes.axhline(score, color="grey", linewidth=0.8, linestyle="--")
                axes.text(0.01, score, label, color="grey", size=8, va="bottom", transform=axes.get_yaxis_transform())
            _label(axes, env if place < len(envs) else "", metric if place % columns == 0 else "", by_time)
        if missing := [metric for metric in metrics if metric not in drawn]:
            raise BadInput(f"there is no {missing[0]} to plot yet")
        figure.legend(*zip(*lines.values(), strict=True), loc="outside lower center", frameon=False)
        if out.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
            raise BadInput(f"--out: {out} should end in .png, .svg, .pdf or another image format")
        out.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(out, dpi=110)


def _label(axes: Axes, title: str, metric: str, by_time: bool) -> None:
    axes.set_title(title)
    axes.set_ylabel("score, mean of the last 20 episodes" if metric == "score" else metric.replace("_", " "))
    axes.set_xlabel("seconds" if by_time else "steps")
    axes.set_xlim(left=0)
    axes.grid(alpha=0.25)
    if not by_time:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _draw(axes: Axes, curves: list[Curve], colour: str) -> Line2D:
    """The mean with a band from the lowest run to the highest, as far as all runs go; then each run's own rest."""
    end = min(curve.x[-1] for curve in curves)
    x = np.linspace(min(end, max(curve.x[0] for curve in curves)), end, _POINTS)
    ys = np.array([np.interp(x, *curve) for curve in curves])
    (mean,) = axes.plot(x, ys.mean(axis=0), color=colour, marker="o" if x[0] == end else None)
    axes.fill_between(x, ys.min(axis=0), ys.max(axis=0), color=colour, alpha=0.2, linewidth=0)
    for curve in curves:
        axes.plot(curve.x[curve.x >= end], curve.y[curve.x >= end], color=colour, linewidth=0.6, alpha=0.6)
    return mean
