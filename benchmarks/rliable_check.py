"""Compares the report's estimates and intervals with rliable's on the same scores, and writes rliable.csv."""

import argparse
import csv
import json
import subprocess
from pathlib import Path

import numpy as np

from async_rl.reporting.estimates import RESAMPLES, Bootstrap
from benchmarks.peers.virtualenvs import PEERS, peer_python

SHAPES = ((10, 1), (2, 5), (3, 5), (5, 57))  # runs, games
THRESHOLDS = (0.25, 1.0)


def example_scores(runs: int, games: int) -> np.ndarray:
    """Lopsided, as human-normalised scores are, and some below random play."""
    rng = np.random.default_rng(0)
    return np.round(rng.lognormal(-0.5, 1.2, games) * rng.lognormal(0, 0.5, (runs, games)) - 0.05, 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", type=Path, help="an interpreter that has rliable; by default one is set up")
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("rliable.csv"))
    options = parser.parse_args()
    scores = {f"{runs}x{games}": example_scores(runs, games) for runs, games in SHAPES}
    matrices = {name: each.tolist() for name, each in scores.items()}
    task = json.dumps({"scores": matrices, "thresholds": THRESHOLDS, "resamples": RESAMPLES})
    command = [options.python or peer_python("rliable"), PEERS / "rliable_estimates.py"]
    theirs = json.loads(subprocess.run(command, input=task, stdout=subprocess.PIPE, text=True, check=True).stdout)

    rows, worst_estimate, worst_bound = [], 0.0, 0.0
    for name, matrix in scores.items():
        runs, games = matrix.shape
        bootstrap, flat = Bootstrap([runs] * games), matrix.T.ravel()
        ours = bootstrap.aggregates(flat) | {f"Above {t}": bootstrap.fraction_above(flat, t) for t in THRESHOLDS}
        for (statistic, (value, interval)), (expected, low, high) in zip(ours.items(), theirs[name], strict=True):
            assert interval
            worst_estimate = max(worst_estimate, abs(value - expected))
            worst_bound = max(worst_bound, max(abs(interval[0] - low), abs(interval[1] - high)) / (high - low or 1))
            rows.append([runs, games, statistic, *(f"{x:.6f}" for x in (value, *interval, expected, low, high))])
    columns = ["estimate", "low", "high"]
    with options.out.open("w", newline="") as file:
        header = ["runs", "games", "statistic", *columns, *(f"rliable_{column}" for column in columns)]
        csv.writer(file, lineterminator="\n").writerows([header, *rows])
    print(f"Estimates differ by at most {worst_estimate:.1e}, and bounds by {worst_bound:.1%} of the interval's width")


if __name__ == "__main__":
    main()
