"""Reads matrices of runs by games as JSON, and prints rliable's estimates and intervals for them."""

import json
import sys
from importlib import import_module
from typing import Any

import numpy as np

# By name, since only this script's own environment has them.
library, metrics = import_module("rliable.library"), import_module("rliable.metrics")
STATISTICS = (metrics.aggregate_median, metrics.aggregate_iqm, metrics.aggregate_mean, metrics.aggregate_optimality_gap)


def aggregates(scores: Any) -> Any:
    return np.array([statistic(scores) for statistic in STATISTICS])


def main() -> None:
    task = json.load(sys.stdin)
    scores = {name: np.array(matrix) for name, matrix in task["scores"].items()}
    np.random.seed(0)  # rliable draws from the global generator
    values, bounds = library.get_interval_estimates(scores, aggregates, reps=task["resamples"])
    shares, share_bounds = library.create_performance_profile(scores, task["thresholds"], reps=task["resamples"])
    rows = {
        name: np.vstack([np.r_[values[name], shares[name]], np.hstack([bounds[name], share_bounds[name]])]).T.tolist()
        for name in scores
    }
    json.dump(rows, sys.stdout)


if __name__ == "__main__":
    main()
