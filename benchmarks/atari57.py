"""Sweeps `fast/atari` over Atari-57, and writes each game's score and cost to atari57.csv as its run ends.

After Ctrl-C, the same command goes on. With a new folder the tables start afresh, unless `--games` is given.
Run it on a quiet machine: a run's cost is its seconds times bare ale-py's speed, which is measured before and after.
"""

import argparse
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from statistics import fmean, median
from typing import Any

from async_rl.emulator.build import load_program
from async_rl.environments.compiled import program_folder
from async_rl.evaluation.agent import load
from async_rl.evaluation.statistics import atari_57, human_normalised
from async_rl.machine import cpu_name
from async_rl.reporting.results import Result
from async_rl.storage.run_folder import RunFolder
from async_rl.visualization.curves import Run
from benchmarks.emulation import yardstick
from benchmarks.experiments import TUNING_GAMES
from benchmarks.program import PROGRAM
from benchmarks.results import read, update

SWEEP = "sweep fast/atari protocol=sticky num_learners=2 seed=1901"
ALL_GAMES = "atari57"
NOT_IN_DOPAMINE = ("defender", "surround")
CHECKED_GAMES = ("amidar", "kung_fu_master", "montezuma_revenge", "road_runner", "zaxxon")
CHECKED_EPISODES = 30
SCORES, CHECKS = (Path(__file__).with_name(name) for name in ("atari57.csv", "atari57_on_ale.csv"))
SECONDS_OF_EMULATION, SECONDS_BETWEEN_LOOKS = 20, 30


def finished(runs: Path) -> set[Path]:
    return {path for path in runs.glob("*/") if RunFolder(path).is_finished}


def row(path: Path, bare_steps_per_second: float) -> dict[str, Any]:
    result = Result.of_training(Run(path))
    if (normalised := human_normalised(result.env, result.score)) is None:
        raise SystemExit(f"{result.env} is not in Atari-57")
    return {
        "game": result.env,
        "score": round(result.score, 2),
        "human_normalised": round(normalised, 4),
        "episodes": result.episodes,
        "steps": result.steps,
        "seconds": round(result.seconds),
        "bare_steps_per_second": round(bare_steps_per_second),
        "cost": round(result.seconds * bare_steps_per_second),
        "emulator": result.run.folder.read_summary()["emulator"],
        "cpu": cpu_name(),
    }


def record(paths: set[Path], bare_steps_per_second: float) -> None:
    if paths:
        update(SCORES, [row(path, bare_steps_per_second) for path in paths], ["game"])


def train(games: str, runs: Path) -> int:
    """Returns the sweep's exit status."""
    for game in atari_57():  # a cost is from a warm cache
        load_program(game, program_folder())
    if games == ALL_GAMES and not finished(runs):
        for table in (SCORES, CHECKS):
            table.unlink(missing_ok=True)
    listed = {each["game"] for each in read(SCORES)}
    earlier = {path for path in finished(runs) if Run(path).config.env in listed}
    before = yardstick(SECONDS_OF_EMULATION)
    command = [*PROGRAM, *SWEEP.split(), f"env={games}", f"run_dir={runs}"]
    with subprocess.Popen(command, start_new_session=True) as sweep:
        try:
            recorded = earlier
            while sweep.poll() is None:
                with suppress(subprocess.TimeoutExpired):
                    sweep.wait(SECONDS_BETWEEN_LOOKS)
                new = finished(runs) - recorded  # reading the others again would slow the run that is being timed
                record(new, before)
                recorded = recorded | new
        except KeyboardInterrupt:
            sweep.send_signal(signal.SIGINT)
            sweep.wait()
    record(finished(runs) - earlier, fmean([before, yardstick(SECONDS_OF_EMULATION)]))
    return sweep.returncode


def check_on_ale(runs: Path) -> None:
    """Plays some of the last checkpoints on the reference emulator."""
    checked = {(each["game"], float(each["training"])) for each in read(CHECKS)}  # a new run needs a new check
    for run in map(Run, sorted(finished(runs))):
        game, score = run.config.env, Result.of_training(run).score
        if game in CHECKED_GAMES and (game, round(score, 1)) not in checked:
            evaluation = load(run.folder.latest, emulator="ale").evaluate(CHECKED_EPISODES, protocol="sticky")
            low, high = evaluation["confidence_interval"]
            scores = {"training": score, "on_ale": evaluation["mean"], "low": low, "high": high}
            update(CHECKS, [{"game": game} | {name: round(each, 1) for name, each in scores.items()}], ["game"])


def print_medians() -> None:
    rows = read(SCORES)
    left_out = {"all": (), "Dopamine's": NOT_IN_DOPAMINE, "Dopamine's, untuned": (*NOT_IN_DOPAMINE, *TUNING_GAMES)}
    for name, games in left_out.items():
        if chosen := [each for each in rows if each["game"] not in games]:
            score = median(float(each["human_normalised"]) for each in chosen)
            cost = fmean(float(each["cost"]) for each in chosen)
            print(f"{name}: {len(chosen)} games, a median of {score:.3f}, at a mean cost of {cost:,.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.atari57", description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs/atari57"), help="default: %(default)s")
    parser.add_argument("--games", default=ALL_GAMES, help="as for a sweep's env (default: %(default)s)")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # or the sweep would go on alone
    if status := train(options.games, options.runs):
        raise SystemExit(f"The sweep ended with status {status}, after {len(read(SCORES))} games")
    check_on_ale(options.runs)
    print_medians()


if __name__ == "__main__":
    main()
