"""The report's tables, as plain text, and its CSV files."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import Any

import numpy as np

from async_rl.evaluation.statistics import atari_57, human_normalised
from async_rl.reporting.baselines import Published
from async_rl.reporting.estimates import RESAMPLES, Estimate
from async_rl.reporting.markup import Table, compact, counted
from async_rl.reporting.methods import Aggregate, Method, environments
from async_rl.reporting.results import Result
from async_rl.storage.tables import as_cell
from async_rl.training.display import number


def of_methods(methods: Sequence[Method]) -> Table:
    rows = [
        [
            method.name if method.name == method.label else f"{method.name}: {method.label}",
            f"{len(method.counted)} of {len(method.results)}",
            str(len(method.by_env)),
            _span(map(len, method.by_env.values())),
            _span(result.frames for result in method.counted),
            _span(result.seconds for result in method.counted),
        ]
        for method in methods
    ]
    header = ["Method", "Runs counted", "Environments", "Runs on each", "Frames a run", "Seconds a run"]
    return Table("Methods", "A method's runs differ in seed and environment.", header, rows)


def of_aggregates(aggregates: Sequence[Aggregate], games: Sequence[str], source: str) -> Table:
    caption = f"Human-normalised scores on {counted(len(games), 'game')}: 0 is random play and 1 the human tester."
    if any(max(each.runs_by_game) > 1 for each in aggregates):
        caption += f" In brackets, 95% stratified bootstrap intervals from {RESAMPLES:,} resamples."
    caption += f" IQM is the interquartile mean. A lower optimality gap is better. {source}"
    rows = [[each.method.name, *map(with_interval, each.estimates.values())] for each in aggregates]
    return Table("Aggregate scores", caption, ["Method", *aggregates[0].estimates], rows)


def by_game(methods: Sequence[Method], source: str) -> Table:
    rows = [
        [env, *map(number, atari_57().get(env, (None, None))), *(_over_runs(each.by_env.get(env)) for each in methods)]
        for env in environments(methods)
    ]
    caption = f"Raw scores: the mean ± the standard deviation over runs, and their count. {source}"
    return Table("Scores by game", caption, ["Game", "Random", "Human", *(method.name for method in methods)], rows)


def against_published(published: Sequence[Published], aggregates: Sequence[Aggregate], games: Sequence[str]) -> Table:
    ours: dict[tuple[str, ...], list[str]] = {}
    rows = []
    for point in published:
        if both := tuple(point.among(games)):
            if both not in ours:
                ours[both] = [with_interval(Aggregate(each.method, both).median) for each in aggregates]
            theirs = f"{np.median(point.normalised(both)):.3f}"
            rows.append([point.agent, compact(point.frames), f"{len(both)} of {len(games)}", theirs, *ours[both]])
    caption = (
        "Median human-normalised scores. In each row, all are over the games that both we and that agent have."
        " Published scores are those nearest to our frames, and their protocols may differ from ours."
    )
    header = ["Agent", "Frames", "Games", "Published", *(each.method.name for each in aggregates)]
    return Table("Against published scores", caption, header, rows)


def published_by_game(published: Sequence[Published], envs: Sequence[str]) -> Table:
    header = ["Game", *(f"{point.agent} at {compact(point.frames)}" for point in published)]
    rows = [[env, *(number(point.scores.get(env)) for point in published)] for env in envs]
    return Table("Published scores by game", "Raw published scores, at the frames nearest to ours.", header, rows)


def with_interval(estimate: Estimate) -> str:
    return f"{estimate.value:.3f}" + (" ({:.3f}, {:.3f})".format(*estimate.interval) if estimate.interval else "")


def _over_runs(results: Sequence[Result] | None) -> str:
    if not results:
        return "-"
    scores = [result.score for result in results]
    return f"{number(fmean(scores))}{f' ± {number(stdev(scores))}' if len(scores) > 1 else ''} ({len(scores)})"


def _span(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(map(compact, ordered[:1] + ordered[-1:]))) or "-"


def scores_csv(methods: Sequence[Method]) -> str:
    """A row for each run, those that are left out too."""
    return _csv([_row(method, result) for method in methods for result in method.results])


def _row(method: Method, result: Result) -> dict[str, Any]:
    score = result.score if not result.left_out and math.isfinite(result.score) else None
    return {
        "method": method.label,
        "game": result.env,
        "seed": result.run.config.seed,
        "score": score,
        "human_normalised": None if score is None else human_normalised(result.env, score),
        "episodes": None if score is None else result.episodes,
        "source": result.source,
        "steps": round(result.steps),
        "frames": round(result.frames),
        "seconds": result.seconds,
        "status": result.status,
        "left_out": result.left_out,
        "run": str(result.run.folder.path),
    }


def aggregates_csv(aggregates: Sequence[Aggregate]) -> str:
    rows = [
        {"method": each.method.label, "statistic": name, "estimate": value}
        | dict(zip(("low", "high"), interval or (None, None), strict=True))
        | {"games": len(each.runs_by_game), "runs": sum(each.runs_by_game)}
        for each in aggregates
        for name, (value, interval) in each.estimates.items()
    ]
    return _csv(rows)


def _csv(rows: Sequence[dict[str, Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([rows[0], *(map(as_cell, row.values()) for row in rows)])
    return text.getvalue()
