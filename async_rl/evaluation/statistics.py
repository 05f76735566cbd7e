"""Putting scores in context."""

import csv
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

# Random and human scores on Atari-57 with up to 30 no-ops, as tabulated in DeepMind's dqn_zoo.
_HUMAN_SCORES = Path(__file__).with_name("human_scores.csv")
_RESAMPLES = 2000
ATARI_5 = ("battle_zone", "double_dunk", "name_this_game", "phoenix", "qbert")  # Aitchison et al. 2023


def confidence_interval(scores: Sequence[float]) -> list[float] | None:
    """The 95% bootstrap interval of the mean. Scores are too lopsided for a normal one."""
    if len(scores) < 2:
        return None
    rng, values = np.random.default_rng(0), np.array(scores)
    means = [rng.choice(values, len(values)).mean() for _ in range(_RESAMPLES)]
    return [float(bound) for bound in np.percentile(means, [2.5, 97.5])]


def interquartile_mean(values: Sequence[float]) -> float:
    """The mean without the lowest and the highest quarter (Agarwal et al. 2021)."""
    quarter = len(values) // 4
    return float(np.mean(sorted(values)[quarter : len(values) - quarter]))


@cache
def atari_57() -> dict[str, tuple[float, float]]:
    """Each game's random and human score."""
    rows = csv.DictReader(_HUMAN_SCORES.read_text(encoding="utf-8").splitlines())
    return {row["game"]: (float(row["random"]), float(row["human"])) for row in rows}


def human_normalised(game: str, score: float) -> float | None:
    """0 for random play and 1 for the human tester, or None for a game outside Atari-57."""
    if game not in atari_57():
        return None
    random, human = atari_57()[game]
    return (score - random) / (human - random)
