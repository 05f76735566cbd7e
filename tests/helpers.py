import csv
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import torch

import async_rl
from async_rl.emulator.build import load_program
from async_rl.environments.compiled import program_folder

ROOT = Path(__file__).parents[1]
PATIENCE = 120  # seconds; it only ends a test that has already failed


def toy(name):
    return f"{ROOT / 'tests/toys.py'}:{name}"


def train(env, **keys):
    """Trains quietly; by default with one thread, which repeats exactly."""
    keys = {"backend": "thread", "num_learners": 1, "run_dir": "run", **keys}
    return async_rl.train(env=env, quiet=True, **keys)


def interpreted(game):
    """The compiled emulator without a translation, which is ready at once."""
    return load_program(game, program_folder(), translated=False)


def by_hand(env, steps, **keys):
    """Runs a Learner on a plain dict. Returns it, and the games that it reported."""
    config = async_rl.load_config(env=env, num_learners=1, **keys)
    games = []

    class Budget(dict):
        def __getitem__(self, key):
            return self["counter"] >= steps if key == "done" else super().__getitem__(key)

    global_dict = Budget(counter=0, add_reward=lambda score, **details: games.append({"score": score, **details}))
    environment, network = async_rl.make_environment(config), async_rl.make_network(config)
    learner = async_rl.Learner(
        environment, network, global_dict, algorithm=config.algorithm, **config.learner_keywords()
    )
    learner.run()
    return learner, games


def rows(run="run", name="episodes.csv"):
    path = Path(run, name)
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def summary(run="run"):
    return json.loads(Path(run, "summary.json").read_text())


def checkpoint(run="run", name="latest"):
    return torch.load(Path(run, f"checkpoints/{name}.pt"), weights_only=True)


def same_tensors(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@contextmanager
def program(*arguments, **options):
    """`python run.py …` in a process group of its own, as a shell would start it."""
    command = [sys.executable, ROOT / "run.py", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with psutil.Popen(command, text=True, start_new_session=True, **pipes | options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, 9)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def users(name):
    return f"{ROOT / 'tests/user_envs.py'}:{name}"
