import inspect
import os
import re
import signal
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, rows, summary, toy, train

import async_rl

EXAMPLES = ROOT / "examples"


def first_transitions(env, count, **options):
    environment = async_rl.make_environment(async_rl.load_config(env=toy(env), envs_per_learner=1))
    steps = async_rl.transitions(environment, lambda states: [0], discount=0.5, **options)
    return [(t.state.item(), t.reward, t.discount, t.next_state.item()) for t in islice(steps, count)]


def test_transitions_are_discounted_and_stay_inside_their_game():
    game = [(0, 1 + 2 / 2, 0.25, 2), (1, 2 + 3 / 2, 0, 3), (2, 3, 0, 3)]
    assert first_transitions("Counting", 6, n_steps=2) == game * 2


def test_transitions_bootstrap_at_a_time_limit():
    assert first_transitions("CountingToALimit", 3, n_steps=2)[1:] == [(1, 3.5, 0.25, 3), (2, 3, 0.5, 3)]


def test_transitions_come_from_every_environment():
    environment, scores = async_rl.make_environment(async_rl.load_config(env=toy("Counting"), envs_per_learner=4)), []
    steps = list(islice(async_rl.transitions(environment, lambda _: np.arange(4) % 2, on_game=scores.append), 12))
    assert [step.action for step in steps] == [0, 1] * 6
    assert scores == [6] * 4


def test_the_callback_gets_every_game():
    games = []
    train(toy("Matching"), total_steps=500, on_game=games.append)
    assert [game["score"] for game in games] == [float(row["score"]) for row in rows()] != []


def test_ctrl_c_in_a_script_saves_and_then_raises():
    with pytest.raises(KeyboardInterrupt):
        train(toy("Matching"), on_game=lambda _: os.kill(os.getpid(), signal.SIGINT))
    assert summary()["status"] == "interrupted"


def test_a_script_needs_no_main_guard_and_may_register_its_own_environment():
    Path("script.py").write_text(f"""
import gymnasium, async_rl
{Path(toy("Matching").rpartition(":")[0]).read_text()}
gymnasium.register("Mine-v0", Matching)
print(async_rl.train(env="Mine-v0", total_steps=500, quiet=True)["status"])
""")
    result = subprocess.run(
        [sys.executable, "script.py"], env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True
    )
    assert (result.stdout, result.stderr) == (b"finished\n", b"")


def test_the_example_environment_is_learned(backend):
    assert async_rl.train(EXAMPLES / "catch.yaml", backend=backend, quiet=True)["status"] == "target_reached"


@pytest.mark.parametrize(
    "plugin", [{"network": "networks.py:Shallow"}, {"algorithm": "expected_sarsa.py:ExpectedSarsa"}], ids=str
)
def test_the_example_network_and_algorithm_learn_and_load_from_anywhere(plugin, backend, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.chdir(EXAMPLES)
        result = train(toy("Matching"), backend=backend, target_score=9, run_dir=tmp_path / "run", **plugin)
    assert result["status"] == "target_reached"
    assert async_rl.load("run").evaluate(2, greedy=True, workers=2)["mean"] == 10


def test_the_public_api_keeps_every_released_name():
    released = "train resume load transitions ActionHandler ActionPolicy FrameBuffer Learner Algorithm"
    released += " BadInput RunFailed load_config make_environment make_network"
    assert all(callable(getattr(async_rl, name)) for name in released.split())


def test_every_export_is_in_the_manual():
    manual = "".join((ROOT / "docs" / page).read_text(encoding="utf-8") for page in ("api.md", "extending.md"))
    assert [name for name in async_rl.__all__ if not re.search(rf"`(async_rl\.)?{name}\b", manual)] == []
    assert all(getattr(async_rl, name) for name in async_rl.__all__)


def test_exported_functions_show_their_signatures():
    exported = (getattr(async_rl, name) for name in async_rl.__all__)
    signatures = {each.__name__: inspect.signature(each) for each in exported if inspect.isfunction(each)}
    assert "on_game" in signatures["train"].parameters
