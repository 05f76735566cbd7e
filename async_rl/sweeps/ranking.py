"""What a sweep found: a table of its settings, a CSV of its runs, and a plot of the best."""

import csv
import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

from async_rl.evaluation.statistics import human_normalised, interquartile_mean
from async_rl.storage.atomic import write_atomically
from async_rl.storage.tables import as_cell
from async_rl.sweeps.plan import Trial
from async_rl.training.display import number
from async_rl.visualization.plot import plot

_RESULTS = ("status", "score", "best_score", "human_normalised", "steps", "seconds", "error")
_MOST_PLOTTED = 10  # as many as there are colours


class Result(NamedTuple):
    trial: Trial
    summary: dict[str, Any]

    @staticmethod
    def of(trial: Trial, errors: Mapping[str, str]) -> Result:
        summary = trial.folder.read_summary()
        if not trial.folder.is_finished:
            summary |= {
                "status": "failed",
                "score": None,
                "error": errors.get(trial.folder.path.name, "it was interrupted"),
            }
        score = summary["score"]
        return Result(
            trial, summary | {"human_normalised": None if score is None else human_normalised(trial.config.env, score)}
        )


class Setting(NamedTuple):
    """Runs that differ only in their seed and, over a suite, their game."""

    values: dict[str, str]
    results: list[Result]
    merit: tuple[float, ...]
    columns: dict[str, str]


def ranked(results: Sequence[Result]) -> list[Setting]:
    games = {result.trial.config.env for result in results}
    over_games = len(games) > 1 and all(human_normalised(game, 0) is not None for game in games)
    groups = defaultdict(list)
    for result in results:
        values = {key: text for key, text in result.trial.point.items() if key not in ("seed", "env" * over_games)}
        groups[tuple(values.items())].append(result)
    settings = [Setting(dict(values), group, *_judge(group, over_games)) for values, group in groups.items()]
    return sorted(settings, key=lambda setting: setting.merit, reverse=True)


def _judge(results: list[Result], over_games: bool) -> tuple[tuple[float, ...], dict[str, str]]:
    scored = [result for result in results if result.summary["score"] is not None]
    columns = {"runs": str(len(results)) if scored == results else f"{len(scored)} of {len(results)}"}
    # It counts first, or a learning rate that mostly diverges could win by one lucky run.
    share = len(scored) / len(results)
    if not scored:
        return (share,), columns
    if over_games:
        by_game = defaultdict(list)
        for trial, summary in scored:
            by_game[trial.config.env].append(summary["human_normalised"])
        middle = interquartile_mean([share for shares in by_game.values() for share in shares])
        columns |= {"human-normalised median": f"{median(map(fmean, by_game.values())):.1%}"}
        return (share, middle), columns | {"interquartile mean": f"{middle:.1%}"}
    scores = [summary["score"] for _, summary in scored]
    columns |= {"score": number(fmean(scores)), "lowest": number(min(scores)), "highest": number(max(scores))}
    # Runs that stop at a target all score about the same, and the steps that they took tell them apart.
    steps = [summary["steps"] for _, summary in scored if summary["status"] == "target_reached"]
    if steps:
        columns |= {"reached target": str(len(steps)), "at step": f"{fmean(steps):,.0f}"}
    return (share, len(steps) / len(results), -fmean(steps) if steps else fmean(scores)), columns


def table(settings: Sequence[Setting]) -> str:
    rows = [{"rank": str(rank)} | each.values | each.columns for rank, each in enumerate(settings, 1)]
    widths = {name: max(len(name), *(len(row.get(name, "")) for row in rows)) for each in rows for name in each}
    lines = [{name: name for name in widths}, *rows]
    return "\n".join("  ".join(line.get(name, "-").rjust(width) for name, width in widths.items()) for line in lines)


def write_csv(settings: Sequence[Setting], path: Path) -> None:
    text = io.StringIO()
    swept = settings[0].results[0].trial.point
    writer = csv.DictWriter(text, ["rank", "run", *swept, *_RESULTS], extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for rank, setting in enumerate(settings, 1):
        for trial, summary in setting.results:
            row = summary | trial.point | {"rank": rank, "run": trial.folder.path.name}
            writer.writerow({name: as_cell(value) for name, value in row.items()})
    write_atomically(path, text.getvalue().encode())


def write_plot(settings: Sequence[Setting], path: Path) -> bool:
    """False if no run has a score."""
    best = [result for setting in settings[:_MOST_PLOTTED] for result in setting.results]
    runs = [trial.folder.path for trial, summary in best if summary["score"] is not None]
    if runs:
        plot(runs, path)
    return bool(runs)
