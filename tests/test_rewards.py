import numpy as np
import pytest
from helpers import by_hand, checkpoint, train

import async_rl
from async_rl.config.unused import UnusedKeyWarning
from learners.rewards import RewardTransform
from learners.settings import LearnerSettings


def compressor(state=None, **keys):
    return RewardTransform(LearnerSettings(compress_rewards=True, reward_clip_vals=None, **keys), state)


def test_compressed_rewards_are_signed_roots_over_their_mean_so_far():
    compress = compressor(reward_scale=2)
    assert compress(np.zeros(2, np.float32)).tolist() == [0, 0]
    assert compress(np.array([100, 0, -900], np.float32)).tolist() == pytest.approx([1, 0, -3])
    assert compress(np.array([6400], np.float32)).tolist() == pytest.approx([4])


@pytest.mark.parametrize("unit", [0.001, 1, 1000])
def test_compression_does_not_depend_on_the_unit_of_a_score(unit):
    assert compressor()(np.array([1, 9], np.float32) * unit).tolist() == pytest.approx([0.5, 1.5])


def test_on_atari_a_learner_learns_from_compressed_rewards():
    """Q*bert's least reward is 25, for a cube, and it is the first."""
    keys = {"emulator": "ale", "envs_per_learner": 2, "async_update_step": 400, "reward_scale": 3}
    learner, _ = by_hand("qbert", 0, compress_rewards=True, **keys)
    learner._collect_rollout()
    rewards = learner.rollout.rewards[learner.rollout.rewards != 0]
    assert rewards[0] == pytest.approx(3)
    sum_of_roots, count = learner.state_dict()["reward_roots"]
    assert count == len(rewards)
    assert sum_of_roots / count >= 5


def test_the_mean_goes_on_after_a_resume():
    train("CartPole-v1", compress_rewards=True, num_learners=1, total_steps=200)
    async_rl.resume("run", total_steps=600, quiet=True)
    state = checkpoint()["progress"]["learners"][0]
    assert state["reward_roots"] == [state["steps"], state["steps"]]
    assert state["steps"] >= 600
    assert compressor(state)(np.array([100], np.float32)).item() > 9.8


@pytest.mark.parametrize("name", ["breakout", "breakout_q", "dqn/fast"])
def test_compression_takes_the_place_of_the_default_clipping(name):
    config = async_rl.load_config(name, compress_rewards=True)
    assert (config.compress_rewards, config.reward_clip_vals) == (True, None)


def test_clipping_that_is_asked_for_wins_with_a_warning():
    with pytest.warns(UnusedKeyWarning, match="compress_rewards: has no effect beside reward_clip_vals"):
        config = async_rl.load_config("fast/atari", reward_clip_vals=[-5, 5])
    assert (config.compress_rewards, config.reward_clip_vals) == (False, (-5, 5))


def test_a_run_that_clipped_is_told_how_to_go_on_with_compression():
    train("CartPole-v1", reward_clip_vals=[-1, 1], num_learners=1, total_steps=200)
    with pytest.warns(UnusedKeyWarning, match="compress_rewards: has no effect beside reward_clip_vals"):
        async_rl.resume("run", total_steps=400, compress_rewards=True, quiet=True)
    async_rl.resume("run", total_steps=600, compress_rewards=True, reward_clip_vals=None, quiet=True)
    assert checkpoint()["progress"]["learners"][0]["reward_roots"][1] > 0
