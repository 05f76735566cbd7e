import numpy as np
import pytest
from helpers import by_hand, checkpoint, train

import async_rl
from async_rl.config.unused import UnusedKeyWarning
from learners.rewards import RewardTransform
from learners.settings import LearnerSettings


def compressor(state=None, **keys):
    return RewardTransform(LearnerSettings(compress_rewards=True, **keys), state)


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


def test_clipping_is_not_dropped_in_silence():
    with pytest.warns(UnusedKeyWarning, match="reward_clip_vals: has no effect beside compress_rewards"):
        async_rl.load_config("breakout", compress_rewards=True, reward_clip_vals=[-5, 5])


@pytest.mark.parametrize("clip", [(-5, 5), (-1, 1), None])
def test_an_override_of_the_clipping_turns_off_a_recipes_compression(clip):
    config = async_rl.load_config("fast/atari", reward_clip_vals=clip)
    assert (config.compress_rewards, config.reward_clip_vals) == (False, clip)


def test_a_whole_config_clips_again_once_compression_is_off():
    config = async_rl.load_config(async_rl.load_config("fast/atari"), compress_rewards=False)
    assert (config.compress_rewards, config.reward_clip_vals) == (False, (-1, 1))


def test_a_resume_can_change_from_one_to_the_other():
    train("CartPole-v1", compress_rewards=True, num_learners=1, total_steps=200)
    async_rl.resume("run", total_steps=400, reward_clip_vals=[-1, 1], quiet=True)
    assert not checkpoint()["config"]["compress_rewards"]
    async_rl.resume("run", total_steps=600, compress_rewards=True, quiet=True)
    assert checkpoint()["config"]["compress_rewards"]
    async_rl.resume("run", total_steps=800, compress_rewards=False, quiet=True)
    config = checkpoint()["config"]
    assert (config["compress_rewards"], tuple(config["reward_clip_vals"])) == (False, (-1, 1))


def test_a_learner_that_joins_on_a_resume_starts_from_the_first_ones_mean():
    train("CartPole-v1", compress_rewards=True, num_learners=1, total_steps=200)
    before = checkpoint()["progress"]["learners"][0]["steps"]
    async_rl.resume("run", total_steps=before + 400, num_learners=2, backend="thread", quiet=True)
    joined = checkpoint()["progress"]["learners"][1]
    assert joined["reward_roots"][1] == before + joined["steps"]
