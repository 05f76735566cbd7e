"""Trains the runs behind the learning results in docs/results.md, and prints their table and draws their curves.

A run that is already in the folder is not repeated, and one that was broken off is resumed.
"""

import argparse
import json
import signal
import subprocess
from pathlib import Path
from typing import NamedTuple

from async_rl.showing.curves import Run
from async_rl.showing.plot import plot
from async_rl.storage.progress import SCORE_WINDOW
from async_rl.storage.run_folder import RunFolder
from benchmarks.program import PROGRAM


class Experiment(NamedTuple):
    arguments: str
    score: float  # the table says when this was first reached
    seeds: tuple[int, ...]
    figure: str | None = None
    stops: int = 0  # times that the run gets a Ctrl-C and is resumed


SECONDS_BETWEEN_STOPS = 45
EXPERIMENTS = {
    "breakout": Experiment("breakout target_score=150", 150, (1, 2), "breakout"),
    "breakout_q": Experiment("breakout_q target_score=75", 75, (1,)),
    "breakout_16": Experiment("breakout num_learners=16 target_score=100", 100, (1,)),
    "pong": Experiment("pong target_score=18", 18, (1,), "pong"),
    "pong_resumed": Experiment("pong target_score=18", 18, (1,), stops=5),
    "pong_n_step_q": Experiment("pong algorithm=n_step_q target_score=18", 18, (1,), "pong"),
    "pong_one_step_q": Experiment("pong algorithm=one_step_q target_score=0.05", 0.05, (1,), "pong"),
    "pong_sarsa": Experiment("pong algorithm=one_step_sarsa target_score=0.05", 0.05, (1,), "pong"),
}


def is_over(folder: RunFolder) -> bool:
    return folder.summary.exists() and json.loads(folder.summary.read_text())["status"] not in ("interrupted", "failed")


def trained(folder: RunFolder, experiment: Experiment, seed: int) -> RunFolder:
    start = [*experiment.arguments.split(), f"seed={seed}", f"run_dir={folder.path}"]
    for seconds in [*[SECONDS_BETWEEN_STOPS] * experiment.stops, None]:
        if not is_over(folder):
            with subprocess.Popen(
                [*PROGRAM, *(["resume", str(folder.path)] if folder.latest.exists() else start)]
            ) as run:
                try:
                    run.wait(seconds)
                except subprocess.TimeoutExpired:
                    run.send_signal(signal.SIGINT)
    if not is_over(folder):
        raise SystemExit(f"{folder.path} did not finish")
    return folder


def table_row(experiment: Experiment, seed: int, folder: RunFolder) -> str:
    run, summary = Run(folder.path), json.loads(folder.summary.read_text())
    (steps, scores), (seconds, _) = run.curve("score", by_time=False), run.curve("score", by_time=True)
    hits = [game for game in range(SCORE_WINDOW - 1, len(scores)) if scores[game] >= experiment.score]
    reached = f"{steps[hits[0]] / 1e6:.2f}M, {seconds[hits[0]]:.0f} s" if hits else "not reached"
    ending = f"{summary['score']:.1f} at {summary['steps'] / 1e6:.2f}M"
    stops = f", stopped and resumed {experiment.stops} times" if experiment.stops else ""
    return f"| `{experiment.arguments}`{stops} | {seed} | {experiment.score:g} | {reached} | {ending} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.learning", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS), metavar="NAME")
    parser.add_argument("--runs", type=Path, default=Path("runs/results"), help="default: %(default)s")
    parser.add_argument("--figures", type=Path, default=Path("docs"), help="default: %(default)s")
    options = parser.parse_args()
    lines = ["| Command | Seed | Goal | First reached | At the end |", "|---|---:|---:|---:|---:|"]
    figures: dict[str, list[Path]] = {}
    for name in options.only:
        experiment = EXPERIMENTS[name]
        for seed in experiment.seeds:
            folder = trained(RunFolder(options.runs / f"{name}-{seed}"), experiment, seed)
            lines.append(table_row(experiment, seed, folder))
            if experiment.figure:
                figures.setdefault(experiment.figure, []).append(folder.path)
    for figure, runs in figures.items():
        plot(runs, options.figures / f"{figure}.png")
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
