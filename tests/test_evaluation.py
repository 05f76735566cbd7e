import json
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from helpers import checkpoint, toy, train

import async_rl
from async_rl import BadInput, plugins
from async_rl.cli import run_command
from async_rl.evaluation.statistics import confidence_interval, human_normalised


def test_eval_prints_json(matching_run, capsys):
    assert run_command(["eval", str(matching_run), "--episodes", "4", "--greedy", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["scores"], report["mean"], report["cut"]) == ([10] * 4, 10, 0)
    assert report["discounted_return"] == pytest.approx((1 - 0.99**10) / 0.01)


def test_scores_do_not_depend_on_the_workers(breakout_run):
    agent = async_rl.load(breakout_run)
    alone = agent.evaluate(3, protocol="sticky", workers=1)
    assert agent.evaluate(3, protocol="sticky", workers=2) == alone
    assert len(set(alone["lengths"])) > 1


def test_a_policy_that_never_fires_finishes_and_its_cut_games_are_counted(breakout_run, capsys):
    contents = checkpoint(breakout_run)
    contents["network"]["weights"]["head.actions.bias"][0] = 1000
    torch.save(contents, "idle.pt")
    assert run_command(["eval", "idle.pt", "press_fire=false", "max_game_frames=800", "--episodes", "1"]) == 0
    assert "truncated          1 of 1 episodes" in capsys.readouterr().out


def test_an_environment_without_a_limit_gets_one(monkeypatch):
    monkeypatch.setattr("async_rl.evaluation.player.FRAME_CAP", 50)
    train(toy("Endless"), total_steps=1)
    assert async_rl.load("run").evaluate(1)["lengths"] == [50]


def test_atari_protocols_are_refused_elsewhere(matching_run):
    with pytest.raises(BadInput, match="protocol"):
        async_rl.load(matching_run).evaluate(protocol="sticky")


def test_scores_in_context():
    assert human_normalised("breakout", 30.5) == pytest.approx(1)
    assert human_normalised("pong", -20.7) == pytest.approx(0)
    assert human_normalised("CartPole-v1", 500) is None
    assert confidence_interval([-1, 1] * 50) == pytest.approx([-0.196, 0.196], abs=0.03)
    assert confidence_interval([3]) is None


@pytest.mark.parametrize("game", ["pong", "breakout"])
def test_the_shipped_agents_play_well(game):
    agent = async_rl.load(game, max_game_frames=16_000, emulator="compiled")
    assert agent.evaluate(2, workers=1)["mean"] > {"pong": 8, "breakout": 120}[game]


def test_an_agent_acts_in_the_users_own_loop():
    train(toy("MatchingFromThree"), target_score=9.5)
    agent, env = async_rl.load("run"), plugins.load(toy("MatchingFromThree"))()
    cue, _ = env.reset(seed=0)
    for _ in range(10):
        cue, reward, *_ = env.step(agent.act(cue, greedy=True))
        assert reward == 1


def test_an_atari_agent_takes_gymnasiums_own_screens(breakout_run):
    screen, _ = gymnasium.make("ale_py:ALE/Breakout-v5").reset()
    agent = async_rl.load(breakout_run)
    assert {agent.act(screen) for _ in range(100)} == {0, 1, 2, 3}


def test_an_export_runs_in_plain_torch(breakout_run):
    assert run_command(["export", str(breakout_run)]) == 0
    agent = async_rl.load(breakout_run)
    states = torch.randint(256, (3, 4, *agent.config.frame_size), dtype=torch.uint8)
    torch.save((states, tuple(agent._player.module(states)[0])), "expected.pt")
    script = """
import sys, torch
sys.modules.update(async_rl=None, learners=None, networks=None)
states, expected = torch.load("expected.pt")
torch.testing.assert_close(torch.export.load("agent.pt2").module()(states), expected)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_run_keeps_its_best_games(breakout_run):
    kept = sorted(np.load(path)["rewards"].sum() for path in (breakout_run / "games").iterdir())
    assert kept == sorted(checkpoint(breakout_run)["progress"]["recent_scores"])[-2:]


def test_an_evaluation_keeps_all_its_games_with_observations_on_request(matching_run):
    report = async_rl.load(matching_run, record_observations=True).evaluate(2, record="games")
    for path, score in zip(sorted(Path("games").iterdir()), report["scores"], strict=True):
        game = np.load(path)
        assert (game["rewards"].sum(), game["actions"].shape, game["observations"].shape) == (score, (10,), (11, 2))
    with pytest.raises(BadInput, match="already holds"):
        async_rl.load(matching_run).evaluate(2, record="games")


def test_pictures_may_have_an_alpha_channel_and_a_vector_is_no_picture():
    train(toy("Transparent"), pixels=True, total_steps=100)
    assert run_command(["watch", "run", "--video", "a.gif", "--max-steps", "2"]) == 0
    agent = async_rl.load("run")
    assert agent.act(np.zeros((40, 60, 4))) in (0, 1)
    with pytest.raises(async_rl.BadInput, match="an image is needed"):
        agent.act(np.zeros(4))


def test_a_vector_of_the_wrong_length_is_refused():
    train("CartPole-v1", total_steps=1)
    with pytest.raises(async_rl.BadInput, match="takes 4 numbers"):
        async_rl.load("run").act(np.zeros(1))
