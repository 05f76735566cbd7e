"""Groups runs into methods, and aggregates each method's human-normalised scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from async_rl.evaluation.statistics import atari_57
from async_rl.reporting.estimates import Bootstrap, Estimate
from async_rl.reporting.results import Result
from async_rl.visualization.curves import grouped

STOPPING_KEYS = ("max_seconds", "target_score")  # they leave a curve as it is, but change where it ends
_LONGEST_NAME = 48
_CURVE_POINTS, _CURVE_RESAMPLES = 40, 2000


@dataclass(eq=False)
class Method:
    number: int
    name: str  # its label, unless the labels are too long to head a column
    label: str
    results: list[Result]

    @cached_property
    def counted(self) -> list[Result]:
        return [result for result in self.results if not result.left_out]

    @cached_property
    def by_env(self) -> dict[str, list[Result]]:
        envs = sorted({result.env for result in self.counted})
        return {env: [result for result in self.counted if result.env == env] for env in envs}

    @property
    def frames(self) -> float:
        """Of its median run."""
        return float(np.median([result.frames for result in self.counted]))

    @property
    def games(self) -> set[str]:
        """Those with human scores."""
        return self.by_env.keys() & atari_57().keys()


def methods_of(results: Sequence[Result]) -> list[Method]:
    by_run = {result.run: result for result in results}
    groups = grouped(list(by_run), also=STOPPING_KEYS)
    are_short = max(map(len, groups)) <= _LONGEST_NAME
    return [
        Method(number, label if are_short else f"method {number + 1}", label, [by_run[run] for run in runs])
        for number, (label, runs) in enumerate(groups.items())
    ]


def shared_games(methods: Sequence[Method]) -> list[str]:
    """Aggregates over different games cannot be compared, so all are over the games that every Atari method has."""
    games = [method.games for method in methods if method.games]
    return sorted(set.intersection(*games)) if games else []


def environments(methods: Sequence[Method]) -> list[str]:
    """Those with human scores first."""
    envs = {result.env for method in methods for result in method.results}
    return sorted(envs, key=lambda env: (env not in atari_57(), env))


def normalised(game: str, scores: float | np.ndarray) -> np.ndarray:
    random, human = atari_57()[game]
    return np.asarray((scores - random) / (human - random))


class Aggregate:
    """A method on a set of games."""

    def __init__(self, method: Method, games: Sequence[str]) -> None:
        self.method = method
        self.runs_by_game = [len(method.by_env[game]) for game in games]
        self._results = [result for game in games for result in method.by_env[game]]
        self.scores = np.array([normalised(result.env, result.score) for result in self._results])

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return Bootstrap(self.runs_by_game).aggregates(self.scores)

    @cached_property
    def median(self) -> Estimate:
        return Bootstrap(self.runs_by_game).median(self.scores)

    def profile(self, thresholds: np.ndarray) -> list[Estimate]:
        bootstrap = Bootstrap(self.runs_by_game, _CURVE_RESAMPLES)
        return [bootstrap.fraction_above(self.scores, threshold) for threshold in thresholds]

    def curve_points(self, by_time: bool) -> np.ndarray:
        """From when every run has ended an episode until the first run ends, so that each point has all the runs."""
        start = max(result.episode_ends(by_time).min(initial=np.inf) for result in self._results)
        end = min(result.length(by_time) for result in self._results)
        return np.unique(np.linspace(start, end, _CURVE_POINTS)) if start <= end else np.empty(0)

    def curves(self, points: np.ndarray, by_time: bool) -> dict[str, list[Estimate]]:
        bootstrap = Bootstrap(self.runs_by_game, _CURVE_RESAMPLES)
        scores = np.array([normalised(each.env, each.training_scores(points, by_time)) for each in self._results]).T
        return {"IQM": [*map(bootstrap.interquartile_mean, scores)], "Median": [*map(bootstrap.median, scores)]}
