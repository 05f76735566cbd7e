"""Deals random faults to small runs and sweeps, and adds the counts to faults.csv.

After each, the same command line must go on with every run, with no fall in its best score, with every row up to its
last checkpoint, and with no process or shared memory left. Linux only. The runs lie on a small disk in memory, which
is mounted in a namespace of this script's own.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from signal import SIGHUP, SIGKILL, SIGTERM, Signals

import psutil

from async_rl.training.interrupts import INTERRUPTED
from benchmarks import poisonable
from benchmarks.results import update
from benchmarks.victims import SECONDS_TO_IMPORT, Broken, Victim, require, wait_until

FAILED, REFUSED = 1, 2
FAULTS_A_VICTIM = 25
SETTINGS = [
    *(f"algorithm={poisonable.__file__}:Poisonable", "total_steps=1e9", "max_restarts=1000", "envs_per_learner=2"),
    *("checkpoint_every_seconds=0.2", "async_update_step=20"),
]
VICTIMS = {  # a command, and the names of its runs
    "processes": ("train breakout --resume env=CartPole-v1 num_learners=2", [""]),
    "threads": ("train breakout --resume env=CartPole-v1 num_learners=2 backend=thread", [""]),
    "breakout": ("train breakout --resume max_game_frames=800 num_learners=2", [""]),
    "sweep": ("sweep breakout env=CartPole-v1 seed=1,2 num_learners=1 backend=thread", ["seed=1", "seed=2"]),
}
TURNS = ("threads", "processes", "sweep", "threads", "breakout", "processes", "threads", "sweep")

Fault = Callable[[Victim, random.Random], None]


def signal_launcher(number: Signals, whole_group: bool, victim: Victim, rng: random.Random) -> None:
    """While it trains, while it writes a checkpoint, or while it starts."""
    send, moment = os.killpg if whole_group else os.kill, rng.choices(["training", "writing", "starting"], [6, 3, 1])[0]
    statuses: tuple[int, ...] = (-SIGKILL,) if number == SIGKILL else (INTERRUPTED,)
    if moment == "writing":
        wait_until(victim.is_writing, "a checkpoint write", pause=0)
    if moment == "starting":
        stop(victim)
        victim.launch, statuses = victim.start(from_scratch=True), (*statuses, -number)  # before it has a handler
        time.sleep(rng.uniform(0, 4))
    send(victim.launch.pid, number)
    victim.launch.await_end(statuses, SECONDS_TO_IMPORT * (moment == "starting"))
    if number != SIGKILL and moment != "starting":
        for run, step in zip(victim.runs, victim.check(), strict=True):
            summary = run.read_summary()
            require((summary.get("status"), summary.get("steps")) == ("interrupted", step), f"not saved: {summary}")
    go_on(victim)


def signal_learner(number: Signals, victim: Victim, rng: random.Random) -> None:
    """In a sweep, it is the process of one run."""
    with suppress(psutil.NoSuchProcess):
        rng.choice(victim.launch.workers()).send_signal(number)
    victim.await_progress()


def fill_disk(victim: Victim, rng: random.Random) -> None:
    ballast = victim.folder.parent / "ballast"
    with ballast.open("wb", buffering=0) as file:
        while victim.launch.status is None:  # again and again, since a failed write frees what it took
            with suppress(OSError):
                file.write(bytes(1 << 20))
                continue
            time.sleep(rng.uniform(0, 0.1))
    victim.launch.await_end((FAILED, REFUSED))
    ballast.unlink()
    go_on(victim)


def poison(victim: Victim, _: random.Random) -> None:
    trigger = Path(os.environ[poisonable.TRIGGER])
    trigger.touch()
    victim.launch.await_end((FAILED,), patience=SECONDS_TO_IMPORT)
    trigger.unlink()
    go_on(victim)


def move_folder(victim: Victim, rng: random.Random) -> None:
    old, victim.folder = victim.folder, victim.folder.rename(victim.folder.with_name(f"moved {rng.random()}"))
    old.mkdir()
    victim.await_progress()
    require(not any(old.iterdir()), "it wrote to a folder that is not its own")
    old.rmdir()


def resume_twice(victim: Victim, rng: random.Random) -> None:
    """Two at once: beside the running one, while it ends, or after that."""
    moment = rng.choice(["running", "ending", "ended"])
    if moment == "ended":
        stop(victim)
    rivals = [victim.start(), victim.start()]
    if moment == "running":
        rivals.append(victim.launch)
    if moment == "ending":
        time.sleep(rng.uniform(0, 0.5))
        stop(victim)
    wait_until(lambda: sum(each.status is None for each in rivals) <= 1, "all but one to be refused")
    for each in rivals:
        if each.status is None:
            victim.launch = each
        else:
            each.await_end((REFUSED,))
    if moment == "ending" and victim.launch.status is not None:  # both came too early
        go_on(victim)


def stop(victim: Victim) -> None:
    os.kill(victim.launch.pid, SIGTERM)
    victim.launch.await_end((INTERRUPTED,))


def go_on(victim: Victim) -> None:
    victim.check()
    victim.launch = victim.start()


def faults(has_workers: bool) -> dict[str, Fault]:
    table: dict[str, Fault] = {}
    for number in (SIGKILL, SIGTERM, SIGHUP):
        table[f"{number.name} to the launcher"] = partial(signal_launcher, number, False)
        table[f"{number.name} to the group"] = partial(signal_launcher, number, True)
        if has_workers:
            table[f"{number.name} to a learner"] = partial(signal_learner, number)
    return table | {"a full disk": fill_disk, "a NaN": poison, "a move": move_folder, "a second resume": resume_twice}


def torment(kind: str, count: int, disk: Path, log: Path, rng: random.Random) -> Counter[str]:
    (command, runs), table, dealt = VICTIMS[kind], faults(has_workers=kind != "threads"), Counter[str]()
    victim = Victim([*command.split(), *SETTINGS], runs, disk / "victim", log)
    victim.await_progress()
    for name in rng.choices(list(table), k=count):
        print(f"{kind}: {name}", flush=True)
        time.sleep(rng.uniform(0, 0.2))
        table[name](victim, rng)
        victim.await_progress()
        dealt[name] += 1
    stop(victim)
    victim.check()
    require(b"Traceback" not in log.read_bytes(), "there was a traceback")
    require(not any(Path("/dev/shm").iterdir()), "shared memory is left")
    shutil.rmtree(victim.folder)
    return dealt


def deal(count: int, seed: int, scratch: Path) -> None:
    disk, log, dealt = scratch / "disk", scratch / "output", Counter[tuple[str, str]]()
    disk.mkdir()
    for place, size in ((disk, "48m"), (Path("/dev/shm"), "1g")):
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", place], check=True)
    os.environ[poisonable.TRIGGER] = str(scratch / "poison")
    for number, first in enumerate(range(0, count, FAULTS_A_VICTIM)):
        kind, rng = TURNS[(seed + number) % len(TURNS)], random.Random(f"{seed} {number}")
        try:
            counts = torment(kind, min(FAULTS_A_VICTIM, count - first), disk, log, rng)
        except Broken as error:
            print(f"{log.read_text()[-3000:]}\nFAILED: {error}", flush=True)
            os._exit(1)  # an orderly exit would wait for the victim
        dealt.update({(kind, name): each for name, each in counts.items()})
    rows = [{"seed": seed, "victim": kind, "fault": name, "survived": each} for (kind, name), each in dealt.items()]
    update(Path(__file__).with_name("faults.csv"), rows, ["seed", "victim", "fault"])
    print(f"Survived {dealt.total()} faults")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--faults", type=int, default=1000, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)  # given once inside the namespace
    options = parser.parse_args()
    if options.scratch:
        return deal(options.faults, options.seed, options.scratch)
    with tempfile.TemporaryDirectory() as scratch:
        again = [sys.executable, "-m", "benchmarks.faults", *sys.argv[1:], "--scratch", scratch]
        namespaces = ["--mount", "--map-root-user", "--pid", "--mount-proc", "--kill-child"]  # no victim outlives them
        sys.exit(subprocess.run(["unshare", *namespaces, *again]).returncode)


if __name__ == "__main__":
    main()
