"""The report's figures. A method has the same colour in all of them."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from async_rl.reporting.baselines import Baselines, Published, comparable
from async_rl.reporting.estimates import Estimate
from async_rl.reporting.markup import compact, counted, one_line
from async_rl.reporting.methods import Aggregate, Method, environments
from async_rl.reporting.results import Result
from async_rl.visualization.curves import Curve, label_text
from async_rl.visualization.plot import add_legend, draw_runs

_PUBLISHED_COLOUR, _MARKERS = "0.4", "os^vDPX*<>ph"
_COLOURS, _LINE_STYLES = 10, ("-", "--", "-.", ":")
_POINTS = 200

Legend = dict[tuple[str, int], tuple[Line2D, str]]


def intervals(aggregates: Sequence[Aggregate], published: Sequence[Published], games: Sequence[str]) -> Figure:
    """Published scores are means over runs, which give a median and a mean, but no IQM or optimality gap."""
    published = [point for point in published if point.among(games)]
    names = [each.method.name for each in aggregates]
    names += [f"{each.agent} at {compact(each.frames)}{_coverage(each, games)}" for each in published]
    figure = Figure(figsize=(11, 1.1 + 0.36 * len(names)), layout="constrained")
    panels = figure.subplots(1, len(aggregates[0].estimates), sharey=True)
    for axes, statistic in zip(panels, aggregates[0].estimates, strict=True):
        for row, each in enumerate(aggregates):
            value, interval = each.estimates[statistic]
            if interval:
                axes.barh(row, interval[1] - interval[0], 0.6, interval[0], color=_colour(each.method), alpha=0.7)
                axes.vlines(value, row - 0.3, row + 0.3, color="black")
            else:
                axes.plot(value, row, "o", color=_colour(each.method))
        for row, point in enumerate(published if statistic in ("Median", "Mean") else (), len(aggregates)):
            scores = point.normalised(games)
            axes.plot(np.median(scores) if statistic == "Median" else scores.mean(), row, "D", color=_PUBLISHED_COLOUR)
        axes.use_sticky_edges = False
        axes.margins(x=0.1)
        axes.set_title(statistic)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.ticklabel_format(axis="x", useOffset=False)
        axes.grid(axis="x", alpha=0.25)
        axes.tick_params(axis="y", length=0)
    panels[0].set_yticks(range(len(names)), [textwrap.fill(one_line(name), 40, max_lines=2) for name in names])
    panels[0].set_ylim(len(names) - 0.4, -0.6)
    figure.supxlabel(f"human-normalised score, {counted(len(games), 'game')}", size="medium")
    return figure


def sample_efficiency(
    aggregates: Sequence[Aggregate], baselines: Baselines, games: Sequence[str], by_time: bool
) -> Figure | None:
    figure, end = Figure(figsize=(10, 3.8), layout="constrained"), 0.0
    panels = dict(zip(("IQM", "Median"), figure.subplots(1, 2, sharey=True), strict=True))
    legend = []
    for each in aggregates:
        if len(points := each.curve_points(by_time)):
            end = max(end, points[-1])
            curves = each.curves(points, by_time)
            lines = [_draw_band(panels[name], points, curve, each.method) for name, curve in curves.items()]
            legend.append((lines[0], one_line(each.method.name)))
    if not legend:
        return None
    for number, history in enumerate(baselines.values()):
        if shown := _up_to(comparable(history, games), end):
            medians = [float(np.median(point.normalised(games))) for point in shown]
            line = _draw_published(panels["Median"], shown, medians, number)
            legend.append((line, one_line(shown[0].agent) + _coverage(shown[0], games)))
    for name, axes in panels.items():
        _label(axes, name, by_time)
        axes.set_xlabel("seconds" if by_time else "frames")
    panels["IQM"].set_ylabel(f"human-normalised training score,\n{counted(len(games), 'game')}")
    add_legend(figure, legend, columns=3)
    return figure


def profile(aggregates: Sequence[Aggregate], games: Sequence[str]) -> Figure:
    scores = np.concatenate([each.scores for each in aggregates])
    # A few games score many times the human's, and would squeeze all the others against the axis.
    low, high = np.percentile(scores, 2, method="lower"), np.percentile(scores, 90, method="higher")
    low, high = min(0, low), scores.max() if scores.max() <= 2 * high else high
    margin = 0.03 * (high - low) or 0.01
    thresholds = np.linspace(low - margin, high + margin, _POINTS)
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.add_subplot()
    lines = [_draw_band(axes, thresholds, each.profile(thresholds), each.method) for each in aggregates]
    axes.set(xlim=(thresholds[0], thresholds[-1]), ylim=(-0.02, 1.02), ylabel="fraction of runs with a score above τ")
    axes.set_xlabel(f"human-normalised score τ, {counted(len(games), 'game')}")
    axes.grid(alpha=0.25)
    add_legend(figure, [(line, one_line(each.method.name)) for line, each in zip(lines, aggregates, strict=True)], 2)
    return figure


def by_game(methods: Sequence[Method], baselines: Baselines, by_time: bool) -> Figure | None:
    envs = environments(methods)
    columns = len(envs) if len(envs) <= 3 else math.ceil(math.sqrt(len(envs)))
    rows = math.ceil(len(envs) / columns)
    figure = Figure(figsize=(max(8, 2.7 * columns), 1 + 2.2 * rows), layout="constrained")
    legend: Legend = {}
    for place, env in enumerate(envs):
        axes, end = figure.add_subplot(rows, columns, place + 1), 0.0
        for method in methods:
            results = [result for result in method.by_env.get(env, ()) if result.run.episodes.counts.any()]
            if curves := [_curve(result, by_time) for result in results]:
                end = max(end, *(curve.x[-1] for curve in curves))
                line = draw_runs(axes, curves, _colour(method))
                line.set(linestyle=_line_style(method))
                legend["ours", method.number] = line, one_line(method.name)
        for number, history in enumerate(baselines.values()):
            if shown := _up_to(comparable(history, [env]), end):
                line = _draw_published(axes, shown, [point.scores[env] for point in shown], number)
                legend["published", number] = line, one_line(shown[0].agent)
        _label(axes, textwrap.fill(one_line(label_text(env)), 28), by_time)
        axes.set_xlabel(("seconds" if by_time else "frames") if place >= len(envs) - columns else "")
        axes.set_ylabel("" if place % columns else "training score")
    if not legend:
        return None
    add_legend(figure, [legend[key] for key in sorted(legend)], columns=max(2, columns - 1))
    return figure


def _curve(result: Result, by_time: bool) -> Curve:
    ends = result.episode_ends(by_time)
    points = np.unique(np.linspace(ends[0], max(ends[-1], result.length(by_time)), _POINTS // 2))
    return Curve(points, result.training_scores(points, by_time))


def _up_to(points: Sequence[Published], frames: float) -> Sequence[Published]:
    """As far as the first at or past our end. A much longer curve would dwarf ours."""
    return points[: sum(point.frames < frames for point in points) + 1]


def _coverage(point: Published, games: Sequence[str]) -> str:
    count = len(point.among(games))
    return f" ({count} of {len(games)} games)" if count < len(games) else ""


def _colour(method: Method) -> str:
    return f"C{method.number % _COLOURS}"


def _line_style(method: Method) -> str:
    return _LINE_STYLES[method.number // _COLOURS % len(_LINE_STYLES)]


def _draw_band(axes: Axes, x: np.ndarray, estimates: Sequence[Estimate], method: Method) -> Line2D:
    values, marker = [each.value for each in estimates], "o" if len(x) == 1 else None
    (line,) = axes.plot(x, values, color=_colour(method), linestyle=_line_style(method), marker=marker)
    if bounds := [each.interval for each in estimates if each.interval]:
        low, high = np.transpose(bounds)
        axes.fill_between(x, low, high, color=_colour(method), alpha=0.2, linewidth=0)
    return line


def _draw_published(axes: Axes, points: Sequence[Published], scores: Sequence[float], number: int) -> Line2D:
    frames, marker = [point.frames for point in points], _MARKERS[number % len(_MARKERS)]
    (line,) = axes.plot(frames, scores, ":", color=_PUBLISHED_COLOUR, linewidth=0.9, marker=marker, fillstyle="none")
    line.set(markersize=5, zorder=1.5)  # behind ours
    return line


def _label(axes: Axes, title: str, by_time: bool) -> None:
    axes.set_title(title)
    axes.set_xlim(left=0)
    axes.grid(alpha=0.25)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if not by_time:
        axes.xaxis.set_major_formatter(FuncFormatter(lambda frames, _: compact(frames)))
