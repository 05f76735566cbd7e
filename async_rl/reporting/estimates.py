"""Aggregate scores and performance profiles, with stratified bootstrap intervals (Agarwal et al. 2021)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

RESAMPLES = 10_000


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # 95%, by percentiles


class Bootstrap:
    """Draws each game's runs with replacement. Scores are given as one array, game after game.

    A resample is a row of weights on the runs, so one set serves every statistic and every point of a curve. Each game
    has the same total weight, however many runs it has. The first row is the sample itself.
    """

    def __init__(self, runs_by_game: Sequence[int], resamples: int = RESAMPLES) -> None:
        rng = np.random.default_rng(0)
        resamples = resamples if max(runs_by_game) > 1 else 0
        draws = [np.vstack([np.ones(n), rng.multinomial(n, np.full(n, 1 / n), resamples)]) / n for n in runs_by_game]
        self._weights = np.hstack(draws) / len(runs_by_game)
        self._starts = np.cumsum([0, *runs_by_game[:-1]])

    def median(self, scores: np.ndarray) -> Estimate:
        """Of the games' means."""
        means = np.add.reduceat(self._weights * scores, self._starts, axis=1) * len(self._starts)
        return _estimate(np.median(means, axis=1))

    def interquartile_mean(self, scores: np.ndarray) -> Estimate:
        """Of all runs, without a quarter of them, rounded down, at each end."""
        order, trimmed = np.argsort(scores), len(scores) // 4 / len(scores)
        quantiles = np.cumsum(self._weights[:, order], axis=1).clip(trimmed, 1 - trimmed)
        return _estimate(np.diff(quantiles, axis=1, prepend=trimmed) @ scores[order] / (1 - 2 * trimmed))

    def mean(self, scores: np.ndarray) -> Estimate:
        return _estimate(self._weights @ scores)

    def optimality_gap(self, scores: np.ndarray) -> Estimate:
        """The mean shortfall from a score of 1."""
        return self.mean(np.maximum(1 - scores, 0))

    def fraction_above(self, scores: np.ndarray, threshold: float) -> Estimate:
        """A point of the performance profile."""
        return self.mean((scores > threshold).astype(float))

    def aggregates(self, scores: np.ndarray) -> dict[str, Estimate]:
        return {
            "Median": self.median(scores),
            "IQM": self.interquartile_mean(scores),
            "Mean": self.mean(scores),
            "Optimality gap": self.optimality_gap(scores),
        }


def _estimate(values: np.ndarray) -> Estimate:
    if len(values) == 1:
        return Estimate(float(values[0]), None)
    low, high = np.percentile(values[1:], [2.5, 97.5])
    return Estimate(float(values[0]), (float(low), float(high)))
