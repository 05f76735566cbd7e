from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from helpers import by_hand, checkpoint, toy, train

import async_rl
from async_rl import plugins
from async_rl.cli import run_command
from async_rl.visualization.curves import Run

SMALL = {"algorithm": "option_sac", "head_units": 16, "batch_size": 16, "min_replay_size": 50, "switching_steps": 200}


def switching_model(run):
    return {name: each for name, each in checkpoint(run)["network"]["weights"].items() if "switching_model" in name}


@pytest.fixture(scope="module")
def pendulum_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("options") / "run"
    train("Pendulum-v1", run_dir=folder, total_steps=100, options=3, **SMALL)
    return folder


@pytest.mark.parametrize("env", ["SwitchesByPlace", "SwitchesAtRandom"])
def test_the_options_are_the_regimes_of_a_switching_linear_system(env):
    train(toy(env), total_steps=1, **SMALL | {"options": 3, "switching_steps": 1000})
    agent, system, counts = async_rl.load("run"), plugins.load(toy(env))(), np.zeros((3, 3))
    for seed in range(10):
        observation, _ = system.reset(seed=seed)
        agent.reset(seed)
        for _ in range(system.length):
            action = agent.act(observation)
            counts[agent._player._rollout.extras["option"].item(), system.regime] += 1
            observation, *_ = system.step(action)
    assert sorted(counts.argmax(1)) == [0, 1, 2]
    assert counts.max(1).sum() / counts.sum() >= 0.9


def test_replay_keeps_the_option_that_acted_and_each_trains_only_its_own_actor():
    learner, _ = by_hand(toy("SwitchesByPlace"), 48, envs_per_learner=1, options=3, **SMALL)
    algorithm = learner.algorithm
    batch = algorithm.replay.sample(48)
    assert batch.extras["option"][1:].tolist() == batch.next_extras["option"][:-1].tolist()
    assert len(set(batch.extras["option"].tolist())) > 1
    losses = algorithm.update(batch._replace(extras={"option": torch.ones(48, dtype=torch.int64)}))
    next(losses)
    loss, group = next(losses)
    algorithm.network.gradient(loss.sum(), group)
    assert [bool(actor[-1].bias.grad.any()) for actor in algorithm.network.head.actor] == [False, True, False]


def test_the_model_is_saved_and_can_be_taken_from_another_run(pendulum_run):
    keys = {key: value for key, value in SMALL.items() if key != "switching_steps"}
    train("Pendulum-v1", total_steps=60, seed=1, options=3, switching_model=pendulum_run, backend="process", **keys)
    async_rl.resume("run", total_steps=130, quiet=True)
    torch.testing.assert_close(switching_model("run"), switching_model(pendulum_run), rtol=0, atol=0)
    with pytest.raises(async_rl.BadInput, match=r"switching_model: .* has none for 5 options"):
        train("Pendulum-v1", run_dir="other", switching_model=pendulum_run, **keys)


def test_an_export_keeps_track_of_the_option_as_the_agent_does(pendulum_run):
    agent, env = async_rl.load(pendulum_run), gymnasium.make("Pendulum-v1")
    agent.export("agent.pt2")
    exported, state = torch.export.load("agent.pt2").module(), torch.zeros(2, 3 + 3 + 1 + 1)
    observation, options = env.reset(seed=0)[0], set()
    for _ in range(100):
        actions, _, state = exported(torch.from_numpy(observation).repeat(2, 1, 1), state)
        action = agent.act(observation, greedy=True)
        assert actions[0].item() == pytest.approx(action.item(), abs=1e-5)
        options.add(state[0, :3].argmax().item())
        observation, *_ = env.step(action)
    assert len(options) > 1


def test_watch_and_tensorboard_show_the_option(pendulum_run, monkeypatch):
    written = []
    monkeypatch.setattr("async_rl.visualization.rendering._write", lambda _, text, *__, **___: written.append(text))
    assert run_command(["watch", str(pendulum_run), "--video", "a.gif", "--max-steps", "3"]) == 0
    assert sum(text in ("option 0", "option 1", "option 2") for text in written) == 3
    shares = [Run(pendulum_run).curve(f"option_{option}_share", by_time=False).y[-1] for option in range(3)]
    assert sum(shares) == pytest.approx(1)


@pytest.mark.parametrize(
    ("keys", "message"), [({"network": "mlp"}, "network: .*needs flat"), ({"switching_steps": 3}, "needs more steps")]
)
def test_what_cannot_be_modelled_is_refused(keys, message):
    with pytest.raises(async_rl.BadInput, match=message):
        train("Pendulum-v1", **SMALL | keys)
    assert not Path("run").exists()
