"""Gives the program absurd sizes, each under a cap on time and memory, and writes limits.csv."""

import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.program import PROGRAM
from benchmarks.results import update

MOST_SECONDS, MOST_BYTES = 10, 1e9
_THOUSAND = ",".join(map(str, range(1, 1001)))
CASES = {  # a command line, and what its refusal must name
    "breakout envs_per_learner=1e6": "envs_per_learner",
    "breakout num_learners=5000": "num_learners",
    "dqn/fast batch_size=1e9": "batch_size",
    "breakout async_update_step=1e8": "async_update_step",
    "breakout frame_size=20000": "frame_size",
    "dqn/fast replay_size=1e12 total_steps=1e12": "replay_size",
    "breakout async_update_step=1e6 envs_per_learner=4000": "rollouts",
    f"sweep breakout seed={_THOUSAND} noop_max={_THOUSAND}": "1,000,000 runs",
    "sweep breakout learning_rate=1e-4..1e-2 --draws 1000000": "--draws",
    "large.yaml": "large.yaml",
    "deep.yaml": "deep.yaml",
    "aliases.yaml": "aliases.yaml",
}


def write_files(folder: Path, megabytes: int) -> None:
    (folder / "large.yaml").write_text(f"env: pong\nactions: [{'1,' * 500_000 * megabytes}]\n")
    (folder / "deep.yaml").write_text(f"env: {'[' * 2000}{']' * 2000}\n")
    levels = (f"  a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 12))
    (folder / "aliases.yaml").write_text(f"env: CartPole-v1\nenv_kwargs:\n  a0: &a0 1\n{''.join(levels)}")


def try_out(command: str, blamed: str, folder: Path) -> dict[str, object]:
    """The memory is the resident size of all its processes together."""
    started, peak = time.monotonic(), 0
    with psutil.Popen([*PROGRAM, *command.split()], cwd=folder, stderr=subprocess.PIPE, text=True) as program:
        while program.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in [program, *program.children(recursive=True)]))
            if peak > MOST_BYTES or time.monotonic() - started > MOST_SECONDS:
                program.kill()
            time.sleep(0.02)
        seconds, is_refused = time.monotonic() - started, program.returncode == 2 and blamed in program.stderr.read()
    return {"case": blamed, "refused": is_refused, "seconds": round(seconds, 1), "megabytes": round(peak / 1e6)}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_files(Path(scratch), megabytes=100)
        rows = [try_out(command, blamed, Path(scratch)) for command, blamed in CASES.items()]
    print(*update(Path(__file__).with_name("limits.csv"), rows, ["case"]), sep="\n")


if __name__ == "__main__":
    main()
