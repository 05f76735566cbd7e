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

from joblib import cpu_count

from async_rl.storage.progress import SCORE_WINDOW
from async_rl.storage.run_folder import RunFolder
from async_rl.visualization.curves import Run
from async_rl.visualization.plot import plot
from benchmarks.emulation import bare_steps_per_second
from benchmarks.experiments import EXPERIMENTS, PUBLISHED, Experiment
from benchmarks.program import PROGRAM
from benchmarks.results import update

SECONDS_BETWEEN_STOPS = 8  # short enough that all stops come before the goal
SECONDS_OF_EMULATION = 6


def emulation_speeds(folder: RunFolder, game: str | None = None) -> list[float]:
    """The speeds of bare emulation that are kept beside a run. With a game, one more is measured first."""
    path = folder.path.with_suffix(".emulation.json")
    speeds: list[float] = json.loads(path.read_text()) if path.exists() else []
    if game:
        speeds.append(bare_steps_per_second(game, cpu_count(), SECONDS_OF_EMULATION))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(speeds))
    return speeds


def trained(folder: RunFolder, experiment: Experiment, seed: int) -> RunFolder:
    if folder.is_finished:
        return folder
    emulation_speeds(folder, experiment.beside_emulation)
    start = [*experiment.arguments.split(), f"seed={seed}", f"run_dir={folder.path}"]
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
    emulation_speeds(folder, experiment.beside_emulation)
    return folder


def result(name: str, seed: int, folder: RunFolder) -> dict[str, Any]:
    """`steps` and `seconds` say when the goal was first reached, and are empty if it never was."""
    experiment, run, summary = EXPERIMENTS[name], Run(folder.path), folder.read_summary()
    (steps, scores), (seconds, _) = run.curve("score", by_time=False), run.curve("score", by_time=True)
    hit = next((index for index in range(SCORE_WINDOW - 1, len(scores)) if scores[index] >= experiment.score), None)
    speeds = emulation_speeds(folder)
    return {
        "experiment": name,
        "seed": seed,
        "goal": experiment.score,
        "steps": "" if hit is None else round(steps[hit]),
        "seconds": "" if hit is None else round(seconds[hit]),
        "last_score": round(summary["score"], 2),
        "last_step": summary["steps"],
        "steps_per_second": round(summary["steps_per_second"]),
        "bare_steps_per_second": round(fmean(speeds)) if speeds else "",
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.learning", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS), metavar="NAME")
    parser.add_argument("--runs", type=Path, default=Path("runs/results"), help="default: %(default)s")
    parser.add_argument("--figures", type=Path, default=Path("docs"), help="default: %(default)s")
    options = parser.parse_args()
    figures: dict[str, list[Path]] = {}
    for name in options.only:
        experiment = EXPERIMENTS[name]
        for seed in experiment.seeds:
            folder = trained(RunFolder(options.runs / f"{name}-{seed}"), experiment, seed)
            print(row := result(name, seed, folder), flush=True)
            update(Path(__file__).with_name("learning.csv"), [row], ["experiment", "seed"])
            if experiment.figure:
                figures.setdefault(experiment.figure, []).append(folder.path)
    for figure, runs in figures.items():
        plot(runs, options.figures / f"{figure}.png", marks=PUBLISHED)


if __name__ == "__main__":
    main()
