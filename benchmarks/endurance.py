"""Trains, and prints each learner's memory and the run's speed at intervals, to show whether they stay flat."""

import argparse
import subprocess
import sys

import psutil

from async_rl.storage.checkpoint import Checkpoint
from async_rl.storage.progress import Progress
from async_rl.storage.run_folder import RunFolder
from benchmarks.program import PROGRAM

MEGABYTE = 1e6


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.endurance", description=__doc__)
    parser.add_argument("run_dir")
    parser.add_argument("arguments", nargs="+", metavar="CONFIG [KEY=VALUE]")
    parser.add_argument("--minutes", type=float, default=3, help="between lines (default: %(default)g)")
    options = parser.parse_args()
    command = [*PROGRAM, *options.arguments, f"run_dir={options.run_dir}"]
    launcher, before = psutil.Popen(command, stdout=subprocess.DEVNULL), Progress()
    print("minutes  steps/s  launcher MB  learner MB, resident  learner MB, its own")
    while True:
        try:
            return int(launcher.wait(options.minutes * 60))
        except psutil.TimeoutExpired:
            now = Checkpoint.load(RunFolder(options.run_dir).latest).progress
        speed = (now.timed_steps - before.timed_steps) / max(now.timed_seconds - before.timed_seconds, 1e-9)
        learners = [each for child in launcher.children() for each in child.children()] or [launcher]
        memories, before = [learner.memory_full_info() for learner in learners], now
        print(
            f"{now.seconds / 60:7.0f}  {speed:7,.0f}  {launcher.memory_info().rss / MEGABYTE:11.0f}"
            f"  {max(each.rss for each in memories) / MEGABYTE:20.0f}"
            f"  {max(each.uss for each in memories) / MEGABYTE:19.0f}",
            flush=True,
        )


if __name__ == "__main__":
    sys.exit(main())
