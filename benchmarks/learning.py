"""Trains the runs behind the learning results in docs/results.md, updates learning.csv, and draws their curves.

A run that is already in the folder is not repeated, and one that was broken off is resumed.
"""

import argparse
import json
import signal
import subprocess
from pathlib import Path
from statistics import fmean
from typing import Any

from async_rl.machine import cpu_name
from async_rl.reporting.results import Result
from async_rl.storage.progress import SCORE_WINDOW
from async_rl.storage.run_folder import RunFolder
from async_rl.visualization.curves import Run
from async_rl.visualization.plot import plot
from benchmarks.emulation import yardstick
from benchmarks.experiments import EXPERIMENTS, Experiment
from benchmarks.program import PROGRAM
from benchmarks.results import update

SECONDS_BETWEEN_STOPS = 8  # short enough that all stops come before the goal
SECONDS_OF_EMULATION = 6


def emulation_speeds(folder: RunFolder) -> list[float]:
    """The speeds of bare emulation that were measured before and after a run."""
    path = folder.path.with_suffix(".emulation.json")
    return json.loads(path.read_text()) if path.exists() else []


def measure_emulation(folder: RunFolder) -> None:
    speeds = [*emulation_speeds(folder), yardstick(SECONDS_OF_EMULATION)]
    folder.path.with_suffix(".emulation.json").write_text(json.dumps(speeds))


def trained(folder: RunFolder, experiment: Experiment, seed: int) -> RunFolder:
    start = [*experiment.arguments.split(), f"seed={seed}", f"run_dir={folder.path}"]
    folder.write_config_name(start[0])
    if folder.is_finished:
        return folder
    measure_emulation(folder)
    for seconds in [*[SECONDS_BETWEEN_STOPS] * experiment.stops, None]:
        if not folder.is_finished:
            with subprocess.Popen(
                [*PROGRAM, *(["resume", str(folder.path)] if folder.latest.exists() else start)]
            ) as run:
                try:
                    run.wait(seconds)
                except subprocess.TimeoutExpired:
                    run.send_signal(signal.SIGINT)
    if not folder.is_finished:
        raise SystemExit(f"{folder.path} did not finish")
    measure_emulation(folder)
    return folder


def result(name: str, seed: int, folder: RunFolder) -> dict[str, Any]:
    """`steps`, `seconds` and `cost` are until the goal, or the end if there is none; and empty if it was missed."""
    goal, run, summary = EXPERIMENTS[name].goal, Run(folder.path), folder.read_summary()
    reached = first_reached(run, goal) if goal is not None else (summary["steps"], summary["seconds"])
    bare_steps_per_second = fmean(emulation_speeds(folder))
    return {
        "experiment": name,
        "seed": seed,
        "goal": "" if goal is None else goal,
        "steps": round(reached[0]) if reached else "",
        "seconds": round(reached[1]) if reached else "",
        "cost": round(reached[1] * bare_steps_per_second) if reached else "",
        "last_score": round(summary["score"] if goal is not None else Result.of_training(run).score, 2),
        "last_step": summary["steps"],
        "steps_per_second": round(summary["steps_per_second"]),
        "bare_steps_per_second": round(bare_steps_per_second),
        "cpu": cpu_name(),
    }


def first_reached(run: Run, goal: float) -> tuple[float, float] | None:
    """The step and the second."""
    (steps, scores), (seconds, _) = run.curve("score", by_time=False), run.curve("score", by_time=True)
    hits = (index for index in range(SCORE_WINDOW - 1, len(scores)) if scores[index] >= goal)
    return next(((steps[index], seconds[index]) for index in hits), None)


def draw(figure: str, runs: Path, figures: Path) -> None:
    """Only once all its runs are there, since a part of them would replace the whole."""
    folders = [
        RunFolder(runs / f"{name}-{seed}")
        for name, experiment in EXPERIMENTS.items()
        if figure in experiment.figures
        for seed in experiment.seeds
    ]
    if missing := [folder.path.name for folder in folders if not folder.is_finished]:
        print(f"{figure}.png is not drawn: it needs {', '.join(missing)}")
    else:
        plot([folder.path for folder in folders], figures / f"{figure}.png")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.learning", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS), metavar="NAME")
    parser.add_argument("--runs", type=Path, default=Path("runs/results"), help="default: %(default)s")
    parser.add_argument("--figures", type=Path, default=Path("docs"), help="default: %(default)s")
    options = parser.parse_args()
    for name in options.only:
        experiment = EXPERIMENTS[name]
        for seed in experiment.seeds:
            folder = trained(RunFolder(options.runs / f"{name}-{seed}"), experiment, seed)
            print(row := result(name, seed, folder), flush=True)
            update(Path(__file__).with_name("learning.csv"), [row], ["experiment", "seed"])
    for figure in {figure for name in options.only for figure in EXPERIMENTS[name].figures}:
        draw(figure, options.runs, options.figures)


if __name__ == "__main__":
    main()
