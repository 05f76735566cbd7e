"""An agent in a loop of the user's own, and as an ONNX file."""

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from helpers import toy, train, users

import async_rl
from async_rl.cli import run_command


def play(env, act, seed=0):
    (observation, _), score, done = env.reset(seed=seed), 0, False
    while not done:
        observation, reward, terminated, truncated, _ = env.step(act(observation))
        score, done = score + reward, terminated or truncated
    return score


def test_a_loop_on_make_env_and_an_onnx_file_play_the_very_episode_of_eval(capsys):
    agent = async_rl.load("breakout", max_game_frames=2400, noop_max=0, sticky_actions=0)
    (score,) = agent.evaluate(1, greedy=True)["scores"]
    assert score > 15
    assert play(agent.make_env(), lambda observation: agent.act(observation, greedy=True)) == score
    assert run_command(["export", "breakout", "--out", "agent.onnx"]) == 0
    assert capsys.readouterr().out == "Wrote agent.onnx, in the ONNX format\n"
    session = onnxruntime.InferenceSession("agent.onnx")
    assert (
        play(agent.make_env(preprocessed=True), lambda state: session.run(None, {"states": state[None]})[0].argmax())
        == score
    )


@pytest.mark.filterwarnings("ignore:.*(infinity|alternative render modes)")
@pytest.mark.parametrize("preprocessed", [False, True])
def test_make_env_passes_gymnasiums_checker(preprocessed):
    check_env(async_rl.load("pong").make_env("rgb_array", preprocessed))


def test_make_env_has_the_runs_crop_actions_and_colour():
    keys = {"crop_rows": [34, 194], "actions": ["RIGHT", "LEFT"], "grayscale": False, "max_game_frames": 200}
    train("pong", total_steps=1, envs_per_learner=1, **keys)
    agent = async_rl.load("run")
    env, actions = agent.make_env(), []
    play(env, lambda observation: actions.append(agent.act(observation)) or actions[-1])
    assert (env.observation_space.shape, set(actions), len(actions)) == ((3, 46, 46), {2, 3}, 50)
    assert agent.act(gymnasium.make("ale_py:ALE/Pong-v5").reset()[0]) in (2, 3)


@pytest.mark.parametrize(
    "keys", [{"skip_frame": 2, "max_game_frames": 6}, {"pixels": True, "max_game_frames": 3}], ids=str
)
def test_make_env_has_a_gymnasium_runs_rules(keys):
    train(toy("Mortal"), total_steps=1, **keys)
    agent = async_rl.load("run")
    assert play(agent.make_env(), agent.act) == agent.evaluate(1)["mean"]


def test_an_image_of_floats_is_rescaled():
    agent, screen = async_rl.load("pong"), gymnasium.make("ale_py:ALE/Pong-v5").reset()[0]
    frames = [agent._adapter[0](image, None) for image in (screen, screen / 255, screen.astype("f"))]
    assert np.array_equal(frames[1], frames[0])
    assert np.array_equal(frames[2], frames[0])
    with pytest.raises(async_rl.BadInput, match="should span 0 to 1"):
        agent.act(screen / 127.5 - 1)


@pytest.mark.parametrize(
    ("env", "keys", "outputs"),
    [
        (users("ScreenAndGoal"), {"lstm": True}, ["logits", "values", "next_recurrent_state"]),
        (users("Locked"), {"algorithm": "c51"}, ["logits", "values"]),
        (
            "Pendulum-v1",
            {"algorithm": "option_sac", "switching_steps": 100},
            ["actions", "values", "next_recurrent_state"],
        ),
    ],
    ids=["parts and an LSTM", "a mask", "options"],
)
def test_onnx_gives_what_the_network_does(env, keys, outputs):
    train(env, total_steps=1, **keys)
    agent = async_rl.load("run")
    agent.export("agent.ONNX")
    session, module = onnxruntime.InferenceSession("agent.ONNX"), agent._player.module
    inputs = {"states": agent.make_env(preprocessed=True).reset(seed=0)[0][None]}
    inputs |= {"recurrent_state": np.zeros((1, module.state_size), "f")} if module.state_size else {}
    assert [each.name for each in session.get_outputs()] == outputs
    assert session.run(None, inputs)[1].item() == pytest.approx(
        module(torch.from_numpy(inputs["states"]))[0].values.item(), abs=1e-4
    )


def test_any_other_suffix_names_its_format(matching_run, capsys):
    assert run_command(["export", str(matching_run), "--out", "agent.pt"]) == 0
    assert capsys.readouterr().out == "Wrote agent.pt, in the torch.export format\n"
