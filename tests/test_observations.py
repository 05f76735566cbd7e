"""Whatever an environment shows is learned from in its own shape, or refused with the cause."""

from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from helpers import ROOT, by_hand, checkpoint, train, users
from user_envs import Doors, Misdeclared

import async_rl
from async_rl import BadInput, load_config, make_environment
from async_rl.cli import run_command


def first_frame(env, **keys):
    return make_environment(load_config(env=env, envs_per_learner=1, **keys)).reset(0)


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("ChannelsLast", {}),
        ("ChannelsFirst", {}),
        ("RedOrGreen", {"grayscale": False}),
        ("ScreenAndGoal", {}),
        ("Board", {}),
        ("BoardAndGoal", {}),
    ],
)
def test_images_grids_and_parts_are_learned_watched_and_exported(name, keys):
    assert train(users(name), discount=0.1, total_steps=40_000, target_score=19.5, **keys)["score"] >= 19.5
    assert run_command(["watch", "run", "--video", "a.gif", "--max-steps", "2"]) == 0
    agent = async_rl.load("run")
    agent.export("agent.pt2")
    network, env, score = torch.export.load("agent.pt2").module(), agent.make_env(preprocessed=True), 0
    state, _ = env.reset(seed=1)
    for _ in range(20):
        state, reward, *_ = env.step(network(torch.from_numpy(state).expand(2, *state.shape))[0][0].argmax().item())
        score += reward
    assert score >= 18


@pytest.mark.parametrize(
    ("name", "keys"), [("RedOrGreen", {"grayscale": False, "max_row_shift": 1}), ("ScreenAndGoal", {}), ("Board", {})]
)
def test_they_go_through_replay(name, keys):
    learner, _ = by_hand(
        users(name), 16, algorithm="dqn", envs_per_learner=1, async_update_step=16, min_replay_size=1, n_steps=1, **keys
    )
    assert np.array_equal(learner.algorithm.replay.sample(16).states, learner.rollout.states[:-1, 0])
    assert learner.network.pushes.total() > 0


@pytest.mark.parametrize(
    ("layout", "planes", "phi_length"),
    [
        ("floats", 1, 4),
        ("signed first", 1, 4),
        ("stacked last", 4, 1),
        ("stacked first", 4, 1),
        ("stacked colour", 2, 1),
    ],
)
def test_any_layout_and_type_gives_the_same_frame(layout, planes, phi_length):
    keys = {"env_kwargs": {"layout": layout}}
    frame = first_frame(users("Reshaped"), **keys)
    assert np.array_equal(frame, np.squeeze([first_frame(users("ChannelsLast"))] * planes))
    assert load_config(env=users("Reshaped"), **keys).phi_length == phi_length


def test_a_stack_of_three_grey_images_is_not_taken_for_colour():
    wrappers = [
        "gymnasium.wrappers:GrayscaleObservation",
        {"gymnasium.wrappers:FrameStackObservation": {"stack_size": 3}},
    ]
    assert first_frame(users("ChannelsLast"), wrappers=wrappers).shape == (3, 46, 46)


def test_gymnasiums_own_atari_stack_goes_through_convolutions(capsys):
    def make():
        env = gymnasium.wrappers.AtariPreprocessing(gymnasium.make("ale_py:ALE/Pong-v5", frameskip=1))
        return gymnasium.wrappers.FrameStackObservation(env, 4)

    async_rl.train(env=make, backend="thread", num_learners=1, envs_per_learner=1, total_steps=1)
    assert "Input: uint8 [1, 4, 46, 46]. Network: small, 159," in capsys.readouterr().out


@pytest.mark.parametrize("channels_first", [False, True])
def test_a_grids_planes_become_channels(channels_first):
    train(users("Board"), env_kwargs={"size": 30, "channels_first": channels_first}, total_steps=1)
    assert checkpoint()["network"]["weights"]["torso.branches.0.1.convolutions.0.weight"].shape == (16, 2, 3, 3)


@pytest.mark.parametrize(
    "plugin",
    [
        {"network": f"{ROOT}/examples/networks.py:Shallow"},
        {"algorithm": f"{ROOT}/tests/released/manual-1/examples/expected_sarsa.py:ExpectedSarsa"},
    ],
    ids=["network", "algorithm"],
)
@pytest.mark.parametrize(
    ("name", "shape"), [("ChannelsFirst", (3 * 84 * 84,)), ("ChannelsLast", (46, 46)), ("Board", (98,))]
)
def test_a_plug_in_gets_the_shapes_that_the_first_release_documented(plugin, name, shape):
    assert first_frame(users(name), **plugin).shape == shape


def test_a_run_from_before_shapes_were_kept_keeps_its_network():
    train(users("ScreenAndGoal"), network="mlp", total_steps=1)
    contents = checkpoint()
    for key in ("keep_shapes", "grayscale", "action_masks", "joint_actions", "env_kwargs", "wrappers", "info_keys"):
        del contents["config"][key]
    contents["interface"] = {key: contents["interface"][key] for key in ("frame_shape", "frame_dtype", "action_names")}
    torch.save(contents, "old.pt")
    assert async_rl.resume("old.pt", run_dir="more", total_steps=200, quiet=True)["status"] == "finished"
    assert checkpoint("more")["interface"]["frame_shape"] == (84 * 84 * 3 + 2,)


IMAGE = spaces.Box(0, 255, (40, 50, 3), np.uint8)


@pytest.mark.parametrize(
    ("space", "observation", "message"),
    [
        (
            Doors.observation_space,
            np.zeros(5, "f"),
            r"declared as float32 of shape \(4,\).* is float32 of shape \(5,\)",
        ),
        (Doors.observation_space, 0.5, r"shape \(4,\).* is a float"),
        (Doors.observation_space, np.full(4, np.nan, "f"), "not finite"),
        (Doors.observation_space, {"a": 1}, "is a dict of a"),
        (IMAGE, np.zeros((3, 40, 50), np.uint8), r"uint8 of shape \(40, 50, 3\).* is uint8 of shape \(3, 40, 50\)"),
        (IMAGE, np.full((40, 50, 3), 0.5), "is float64 of shape .* rounded away"),
        (spaces.Box(0, 1, (40, 50, 3)), np.full((40, 50, 3), 200, "f"), "values up to 200"),
        (spaces.Box(0, 255, (40, 50)), np.full((40, 50), 0.5, "f"), "rounded away"),
        (spaces.Discrete(3), -1, r"Discrete\(3\), and is a int, with the value -1"),
        (spaces.Dict(a=spaces.Discrete(2)), {"b": 0}, "part a is declared, but missing from a dict of b"),
        (spaces.Dict(a=spaces.Discrete(2), mission=spaces.Space()), None, "part mission is a Space.*FilterObservation"),
    ],
)
def test_an_observation_that_cannot_be_learned_from_is_refused_before_the_start(space, observation, message):
    with pytest.raises(BadInput, match=f"env: .*{message}"):
        train(partial(Misdeclared, space, observation))
    assert not Path("run").exists()


@pytest.mark.parametrize("after", [0, 300], ids=["at once", "later"])
@pytest.mark.parametrize(
    ("observation", "words"),
    [
        (np.zeros(4), "and is float64 of shape (4,); it is converted"),
        ([0, 0, 0, 1], "and is a list of length 4; it is converted"),
        (np.zeros((1, 4), "f"), "and is float32 of shape (1, 4); it is converted"),
        (np.full(4, 9, "f"), "with values beyond those bounds"),
    ],
)
def test_one_that_can_gets_one_warning(observation, words, after, capsys):
    env = partial(Misdeclared, Doors.observation_space, observation, after)
    assert train(env, total_steps=400, envs_per_learner=1)["status"] == "finished"
    (line,) = capsys.readouterr().err.splitlines()
    assert "declared as float32 of shape (4,), from 0 to 1" in line
    assert line.endswith(words)


@pytest.mark.filterwarnings("ignore:env")
@pytest.mark.parametrize(
    ("space", "observation"),
    [
        (spaces.Dict(x=Doors.observation_space), {"x": np.ones(4, "f")}),
        (spaces.Dict(x=IMAGE), {"x": np.full((40, 50, 3), 9, np.uint8)}),
        (spaces.Box(0, 3, (40, 40), np.uint8), np.full((40, 40), 2)),
    ],
)
def test_act_sees_what_training_saw(space, observation):
    env = partial(Misdeclared, space, observation)
    train(env, total_steps=1)
    assert np.array_equal(async_rl.load("run")._adapter[0](observation, None), first_frame(env))


def test_a_misfit_that_comes_later_ends_the_run_with_the_same_message():
    with pytest.raises(async_rl.RunFailed, match=r"declared as float32 of shape \(4,\).* is float32 of shape \(1,\)$"):
        train(partial(Misdeclared, Doors.observation_space, np.zeros(1, "f"), 50), envs_per_learner=1)
