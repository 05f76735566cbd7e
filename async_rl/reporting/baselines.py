"""Published scores, from a CSV file with the columns game, agent, frames and score."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from async_rl.environments.names import parse_atari
from async_rl.errors import BadInput
from async_rl.reporting.methods import Method, normalised
from async_rl.storage.tables import reading

_COLUMNS = ("game", "agent", "frames", "score")


class Published(NamedTuple):
    """An agent's scores after some frames."""

    agent: str
    frames: float
    scores: dict[str, float]

    def among(self, games: Iterable[str]) -> list[str]:
        return [game for game in games if game in self.scores]

    def normalised(self, games: Iterable[str]) -> np.ndarray:
        return np.array([normalised(game, self.scores[game]) for game in self.among(games)])


Baselines = dict[str, list[Published]]  # by agent, in the order of their frames


def read_baselines(path: Path) -> Baselines:
    if not path.exists() or path.is_dir():
        raise BadInput(f"--baselines: {path} is no file")
    scores: dict[str, dict[float, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    with reading(path, _COLUMNS) as rows:
        for row in filter(lambda row: any(row.values()), rows):
            if None in row:
                raise ValueError("it has more cells than the header; is there a comma in a name or a number?")
            if empty := [column for column in _COLUMNS if not (row[column] or "").strip()]:
                raise ValueError(f"{empty[0]} is empty")
            game, agent, frames = _standard_name(row["game"].strip()), row["agent"].strip(), _number(row, "frames")
            if frames < 0:
                raise ValueError(f"frames should be at least 0 (got {row['frames']})")
            if game in scores[agent][frames]:
                raise ValueError(f"{agent} has a second score on {game} at {frames:,.0f} frames; give their mean")
            scores[agent][frames][game] = _number(row, "score")
    if not scores:
        raise BadInput(f"{path} has no scores, only a header")
    return {agent: [Published(agent, *point) for point in sorted(points.items())] for agent, points in scores.items()}


@cache
def _standard_name(game: str) -> str:
    return atari.game if (atari := parse_atari(game)) else game


def _number(row: dict[str, str], column: str) -> float:
    try:
        value = float(row[column])
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{column} should be a number (got {row[column]})")
    return value


def comparable(points: Sequence[Published], games: Collection[str]) -> list[Published]:
    """The points that have the most of these games, and all the same ones."""
    most = max((point.among(games) for point in points), key=len)
    return [point for point in points if most and point.among(games) == most]


def at_our_budgets(baselines: Baselines, methods: Sequence[Method], games: Collection[str]) -> list[Published]:
    """Each agent's point that is nearest, by ratio, to each method's frames. Nothing is interpolated."""
    budgets = [method.frames for method in methods if method.counted]
    chosen = []
    for points in filter(None, (comparable(points, games) for points in baselines.values())):
        distances = abs(np.log1p([point.frames for point in points]) - np.log1p(budgets)[:, None])
        chosen += [points[index] for index in np.unique(distances.argmin(axis=1))]
    return chosen
