"""Draws learning curves."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from async_rl.errors import BadInput
from async_rl.showing.curves import Curve, Run, check_metrics, grouped

_POINTS = 500


def plot(paths: Sequence[str | Path], out: Path, metrics: Sequence[str] = ("score",), by_time: bool = False) -> None:
    runs = [Run(path) for path in paths]
    check_metrics(runs, metrics)
    with matplotlib.rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure(figsize=(8, 1.2 + 3 * len(metrics)), layout="constrained")
        panels = figure.subplots(len(metrics), sharex=True, squeeze=False)[:, 0]
        for axes, metric in zip(panels, metrics, strict=True):
            for number, (label, group) in enumerate(grouped(runs).items()):
                curves = [curve for run in group if len((curve := run.curve(metric, by_time)).x)]
                if curves:
                    _draw(axes, curves, label, f"C{number}")
            if not axes.lines:
                raise BadInput(f"there is no {metric} to plot yet")
            axes.set_ylabel("score, mean of the last 20 games" if metric == "score" else metric.replace("_", " "))
            axes.grid(alpha=0.25)
        panels[0].legend(frameon=False)
        panels[-1].set_xlabel("seconds" if by_time else "steps")
        panels[-1].set_xlim(left=0)
        if not by_time:
            panels[-1].xaxis.set_major_formatter(EngFormatter(sep=""))
        formats = figure.canvas.get_supported_filetypes()
        if out.suffix[1:].lower() not in formats:
            raise BadInput(f"--out: {out} should end in .png, .svg, .pdf or another picture format")
        out.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(out, dpi=110)


def _draw(axes: Axes, curves: list[Curve], label: str, colour: str) -> None:
    """The mean with a band from the lowest run to the highest, as far as all runs go; then each run's own rest."""
    end = min(curve.x[-1] for curve in curves)
    x = np.linspace(min(end, max(curve.x[0] for curve in curves)), end, _POINTS)
    ys = np.array([np.interp(x, *curve) for curve in curves])
    label += f" ({len(curves)} runs)" if len(curves) > 1 else ""
    axes.plot(x, ys.mean(axis=0), color=colour, label=label, marker="o" if x[0] == end else None)
    axes.fill_between(x, ys.min(axis=0), ys.max(axis=0), color=colour, alpha=0.2, linewidth=0)
    for curve in curves:
        axes.plot(curve.x[curve.x >= end], curve.y[curve.x >= end], color=colour, linewidth=0.6, alpha=0.6)
