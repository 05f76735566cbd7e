"""Kills the launcher or a learner at random moments, some inside a checkpoint write, and checks that the run survives.

Linux only: it looks in /dev/shm for leftovers.
"""

import argparse
import csv
import random
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from async_rl.storage.checkpoint import Checkpoint
from async_rl.storage.run_folder import RunFolder
from benchmarks.program import PROGRAM

SETTINGS = "breakout num_learners=2 envs_per_learner=4 checkpoint_every_seconds=0.3 max_restarts=1000 total_steps=1e9"
SECONDS_TO_VANISH = 5


def require(condition: bool, complaint: str) -> None:
    if not condition:
        raise SystemExit(f"FAILED: {complaint}")


def wait_until(condition: Callable[[], bool], what: str, seconds: float = 120, pause: float = 0.05) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        require(time.monotonic() < deadline, f"waited {seconds} s for {what}")
        time.sleep(pause)


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


class Victim:
    """A run, over all its launches."""

    def __init__(self, path: Path) -> None:
        self.folder, self._shared_memory = RunFolder(path), set(Path("/dev/shm").iterdir())
        self.launcher = psutil.Popen([*PROGRAM, *SETTINGS.split(), f"run_dir={path}"], stdout=subprocess.DEVNULL)
        wait_until(self.folder.latest.exists, "the first checkpoint")

    def saved_step(self) -> int:
        checkpoint = Checkpoint.load(self.folder.latest)
        require(checkpoint.is_finite(), "the checkpoint is not finite")
        return checkpoint.progress.steps

    def learners(self) -> list[psutil.Process]:
        return [each for child in self.launcher.children() for each in child.children() if is_alive(each)]

    def is_writing(self) -> bool:
        return any(self.folder.latest.parent.glob(".*.partial"))

    def await_progress(self) -> None:
        step = self.saved_step()
        wait_until(lambda: self.saved_step() > step and len(self.learners()) == 2, "the run to go on")
        require(self.launcher.poll() is None, "the launcher has exited")

    def kill_launcher(self) -> bool:
        """True if that cut a checkpoint write short."""
        self.launcher.suspend()  # at once, since listing the family takes longer than a write
        family = self.launcher.children(recursive=True)
        self.launcher.kill()
        self.launcher.wait()
        wait_until(lambda: not any(map(is_alive, family)), "its processes to end", SECONDS_TO_VANISH)
        require(set(Path("/dev/shm").iterdir()) <= self._shared_memory, "shared memory is left")
        return self.is_writing()

    def resume(self) -> None:
        self.launcher = psutil.Popen([*PROGRAM, "resume", str(self.folder.path)], stdout=subprocess.DEVNULL)

    def check_files(self) -> None:
        Checkpoint.load(self.folder.best)
        with self.folder.episodes.open() as log:
            steps = [int(row["step"]) for row in csv.DictReader(log) if None not in row.values()]
        require(steps == sorted(steps), "a step is logged out of order")


def strike(victim: Victim, rng: random.Random) -> str:
    kind = rng.choice(["a learner", "the launcher", "the launcher, while it writes", "the launcher, while it starts"])
    if kind.endswith("starts"):
        victim.kill_launcher()
        victim.resume()
        time.sleep(rng.uniform(0, 3))
    elif kind.endswith("writes"):
        wait_until(victim.is_writing, "a checkpoint write", pause=0)
    else:
        time.sleep(rng.uniform(0, 1.5))
    if kind == "a learner":
        rng.choice(victim.learners()).kill()
        return kind
    torn = victim.kill_launcher()
    victim.check_files()
    victim.resume()
    return "the launcher, inside a write" if torn else kind.removesuffix(", while it writes")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kills", description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, stats, step = random.Random(options.seed), Counter[str](), 0
    with tempfile.TemporaryDirectory() as scratch:
        victim = Victim(Path(scratch, "run"))
        try:
            victim.await_progress()
            for number in range(1, options.kills + 1):
                stats[kind := strike(victim, rng)] += 1
                victim.await_progress()
                victim.check_files()
                require(step < (step := victim.saved_step()), "the run lost a checkpoint")
                print(f"{number}: killed {kind}; going on at step {step:,}", flush=True)
        finally:
            if victim.launcher.poll() is None:
                victim.kill_launcher()
    print(f"Survived {options.kills} kills: {'; '.join(f'{count} of {kind}' for kind, count in stats.items())}")


if __name__ == "__main__":
    main()
