"""Each algorithm's loss on a rollout of two steps, with tables for networks, so that it can be worked out by hand."""

from math import log

import numpy as np
import pytest
import torch
from tables import ONLINE, on_tables

from async_rl import FrameBuffer
from learners.exploration import draw_final_epsilons
from learners.rollout import Rollout
from learners.settings import LearnerSettings
from networks.heads import QHead


def after_a_rollout(name, table=ONLINE, **keys):
    """From state 0 by action 0 for a reward of 1, and from state 1 by action 0 for 2, to state 2; discount 0.5."""
    algorithm = on_tables(name, table, **keys)
    rollout = Rollout(2, FrameBuffer([1, 1]))
    rollout.states[:, 0, 0] = [0, 1, 2]
    for t in range(2):
        algorithm.act(rollout, t)
        rollout.record(t, 0, t + 1, 0.5, False)
    return algorithm, rollout


@pytest.mark.parametrize(
    ("name", "keys", "returns"),
    [
        ("one_step_q", {}, [11, 22]),
        ("one_step_q", {"double_q": True}, [6, 17]),
        ("one_step_q", {"target_update_steps": None}, [3, 5]),
        ("one_step_sarsa", {}, [6, 17]),
        ("n_step_q", {}, [12, 22]),
        ("n_step_q", {"double_q": True}, [9.5, 17]),
        ("n_step_q", {"q_lambda": 0.5}, [11.5, 22]),
        ("n_step_q", {"q_lambda": 0.5, "target_update_steps": None}, [3.25, 5]),
    ],
)
def test_q_methods_move_only_the_actions_taken_towards_their_returns(name, keys, returns):
    algorithm, rollout = after_a_rollout(name, **keys)
    (loss,) = algorithm.losses(rollout)
    gradient = algorithm.network.gradient(loss.sum())
    assert gradient.tolist() == [1 - returns[0], 0, 4 - returns[1], 0, 0, 0]


def test_sarsa_values_the_action_that_was_taken_even_if_it_was_not_the_best():
    algorithm, rollout = after_a_rollout("one_step_sarsa")
    rollout.actions[1] = 1
    (loss,) = algorithm.losses(rollout)
    assert algorithm.network.gradient(loss.sum())[0] == 1 - (1 + 0.5 * 20)


def test_sarsa_opens_the_next_rollout_with_the_action_that_it_valued():
    algorithm, rollout = after_a_rollout("one_step_sarsa")
    list(algorithm.losses(rollout))
    rollout.states[0] = 1  # where action 0 would be best
    assert algorithm.act(rollout, 0).tolist() == [1]


POLICY = [[0.0, 0, 1], [0, 0, 4], [0, 0, 8]]  # two logits and a value


@pytest.mark.parametrize(("gae_lambda", "advantages"), [(1, [3, 2]), (0, [2, 2])])
def test_a3c(gae_lambda, advantages):
    algorithm, rollout = after_a_rollout("a3c", POLICY, gae_lambda=gae_lambda, value_weight=0.5, entropy_weight=0.1)
    (loss,) = algorithm.losses(rollout)
    assert loss[:, 0].tolist() == pytest.approx([a * log(2) + 0.25 * a**2 - 0.1 * log(2) for a in advantages])
    expected = [[-a / 2, a / 2, -a / 2] for a in advantages] + [[0, 0, 0]]
    assert algorithm.network.gradient(loss.sum()).tolist() == pytest.approx(np.ravel(expected))


@pytest.mark.parametrize(("step", "share"), [(0, 1), (500, 0.55), (1000, 0.1), (2000, 0.1)])
def test_an_adaptive_entropy_bonus_follows_the_advantages_and_anneals(step, share):
    """The advantages are 3 and 2, so their standard deviation is twice the usual."""
    keys = {"gae_lambda": 1, "value_weight": 0, "entropy_weight": 0.1, "adaptive_entropy": True, "total_steps": 1000}
    algorithm, rollout = after_a_rollout("a3c", POLICY, **keys)
    algorithm.begin_rollout(step)
    (loss,) = algorithm.losses(rollout)
    assert loss[:, 0].tolist() == pytest.approx([(a - 0.2 * share) * log(2) for a in (3, 2)])


@pytest.mark.parametrize(("normalise", "expected"), [(True, [-1, 1]), (False, [-3, -2])])
def test_appo_uses_every_step_once_in_each_epoch(normalise, expected):
    keys = {"value_weight": 0, "entropy_weight": 0, "normalise_advantages": normalise}
    algorithm, rollout = after_a_rollout("appo", POLICY, epochs=3, minibatches=2, **keys)
    losses = [round(loss.item(), 4) for loss in algorithm.losses(rollout)]
    assert [sorted(losses[start : start + 2]) for start in range(0, len(losses), 2)] == [expected] * 3


@pytest.mark.parametrize(
    ("clip_range", "expected", "has_gradient"), [(0.2, [-3.6, 3.2], False), (0.9, [-4.5, 2], True)]
)
def test_appo_clips_ratios_that_have_moved_too_far(clip_range, expected, has_gradient):
    """The advantages are 3 and -4. Since acting, the ratios have become 1.5 and 0.5."""
    keys = {"value_weight": 0, "entropy_weight": 0, "normalise_advantages": False, "clip_range": clip_range}
    algorithm, rollout = after_a_rollout("appo", POLICY, epochs=1, minibatches=1, **keys)
    rollout.extras["values"][1] = 10
    algorithm.network.module.torso.values.data[:2, 0] = torch.tensor([log(3), -log(3)])
    (loss,) = algorithm.losses(rollout)
    assert sorted(loss.tolist()) == pytest.approx(expected)
    assert algorithm.network.gradient(loss.sum()).any() == has_gradient


def test_dueling_q_values_are_a_value_plus_centred_advantages():
    head, features = QHead(3, 4, dueling=True), torch.randn(5, 3)
    q = head(features).logits
    assert torch.allclose(q.mean(-1), head.value(features)[:, 0], atol=1e-6)
    assert torch.allclose(q.diff(), head.actions(features).diff(), atol=1e-6)


def test_floors_are_drawn_by_their_probabilities_and_one_is_always_the_lowest():
    floors = draw_final_epsilons(LearnerSettings(), 5000, np.random.default_rng(0), first_learner=False)
    assert [floors.count(floor) / 5000 for floor in (0.1, 0.01, 0.5)] == pytest.approx([0.4, 0.3, 0.3], abs=0.02)
    assert {draw_final_epsilons(LearnerSettings(), 1, np.random.default_rng(seed), True)[0] for seed in range(20)} == {
        0.01
    }
