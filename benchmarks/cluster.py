"""Pong on two real Ray nodes of one core each, beside two process learners; and a sweep on them. It needs root."""

import argparse
import subprocess
import time
from pathlib import Path

from async_rl.storage.run_folder import RunFolder
from benchmarks.namespaces import ray_address, two_nodes
from benchmarks.program import PROGRAM

PONG = (
    "pong algorithm=appo crop_rows=[34,194] gae_lambda=0.95 learning_rate=8e-4 total_steps=2e6 target_score=18 seed=1"
    " optimizer=adam"
)
SWEEP = "sweep control/cartpole seed=1,2 learning_rate=1e-3,3e-4 total_steps=20000"
SECONDS_BESIDE = 30


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("runs", type=Path, help="a new folder for the runs")
    parser.add_argument("arguments", nargs="*", default=PONG.split(), help=f"default: {PONG}")
    options = parser.parse_args()
    folders = {
        name: RunFolder(options.runs / name) for name in ("process before", "ray", "process after", "ray, killed")
    }

    def training(name: str, *more: str) -> list[str]:
        return [*PROGRAM, *options.arguments, *more, f"run_dir={folders[name].path}"]

    # Ray's own processes take CPU even when they are idle, so the process back end runs without them.
    subprocess.run(training("process before", "num_learners=2", f"max_seconds={SECONDS_BESIDE}"), check=True)
    with two_nodes() as (head, _):
        subprocess.run(head.command(*training("ray", "backend=ray", f"ray_address={ray_address(head)}")), check=True)
    subprocess.run(training("process after", "num_learners=2", f"max_seconds={SECONDS_BESIDE}"), check=True)
    with two_nodes() as (head, second):
        sweep = [*PROGRAM, *SWEEP.split(), f"run_dir={options.runs / 'sweep'}", f"--ray={ray_address(head)}"]
        subprocess.run(head.command(*sweep), check=True)
        seconds = folders["ray"].read_summary()["seconds"]
        killed = training("ray, killed", "backend=ray", f"ray_address={ray_address(head)}", f"max_seconds={seconds}")
        with subprocess.Popen(head.command(*killed)):
            time.sleep(seconds / 2)
            second.kill()

    for name, folder in folders.items():
        summary = folder.read_summary()
        print(
            f"{name}: {summary['status']} with {summary['score']} after {summary['steps']:,} steps and"
            f" {summary['seconds']:.0f} s, at {summary['steps_per_second']:,.0f} steps/s {summary.get('cluster', '')}"
        )


if __name__ == "__main__":
    main()
