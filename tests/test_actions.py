"""Several choices at once, and masks of legal actions."""

from functools import partial

import numpy as np
import pytest
import torch
from gymnasium import spaces
from helpers import ROOT, by_hand, train, users
from user_envs import Doors, Locked

import async_rl
from async_rl import BadInput, load_config
from async_rl.cli import run_command
from networks.policies import MultiCategorical


def with_actions(space):
    return partial(type("Custom", (Doors,), {"action_space": space, "step": lambda self, _: Doors.step(self, 0)}))


@pytest.mark.parametrize("algorithm", ["a3c", "appo", "n_step_q", "dqn"])
@pytest.mark.parametrize("name", ["Pad", "Switches"])
def test_several_choices_are_learned(name, algorithm):
    keys = {"epsilon_annealing_steps": 2000} if "q" in algorithm else {}
    assert train(users(name), algorithm=algorithm, target_score=1, total_steps=20_000, **keys)["score"] == 1
    agent = async_rl.load("run")
    assert agent.config.joint_actions == ("q" in algorithm)
    assert agent.make_env().action_space.contains(agent.act(np.eye(4, dtype="f")[0]))
    assert run_command(["watch", "run", "--video", "a.gif"]) == 0


def test_independent_choices_add_their_log_probabilities_and_entropies():
    logits, actions = torch.randn(3, 5), torch.tensor([[0, 2], [1, 0], [1, 1]])
    ours, theirs = (
        MultiCategorical(logits, (2, 3)),
        [torch.distributions.Categorical(logits=x) for x in logits.split([2, 3], 1)],
    )
    assert torch.allclose(ours.log_prob(actions), theirs[0].log_prob(actions[:, 0]) + theirs[1].log_prob(actions[:, 1]))
    assert torch.allclose(ours.entropy(), theirs[0].entropy() + theirs[1].entropy())


@pytest.mark.parametrize(
    ("space", "algorithm", "message"),
    [
        (spaces.MultiBinary(40), "dqn", "1,099,511,627,776 combinations.*a3c and appo"),
        (spaces.MultiBinary(2), "sac", "does not suit the discrete actions"),
        (spaces.Box(0, 5, (2,), int), "a3c", "should be MultiDiscrete.*declare them so"),
        (spaces.Dict(a=spaces.Discrete(2)), "a3c", "ActionWrapper under the key wrappers"),
    ],
)
def test_actions_that_cannot_be_learned_are_refused_with_the_remedy(space, algorithm, message):
    with pytest.raises(BadInput, match=message):
        load_config(env=with_actions(space), algorithm=algorithm)


def test_a_reward_of_size_one_is_a_number():
    keys = {"head_units": 16, "batch_size": 8, "min_replay_size": 20, "total_steps": 40}
    assert -2 < train(users("ArrayReward"), algorithm="sac", **keys)["score"] < 0


@pytest.mark.parametrize("algorithm", ["a3c", "appo", "one_step_q", "one_step_sarsa", "n_step_q", "dqn", "c51"])
@pytest.mark.parametrize("name", ["Locked", "LockedByMethod", "LockedPad", "LockedScreen"])
def test_no_illegal_action_is_ever_taken(name, algorithm):
    keys = {"min_replay_size": 50, "batch_size": 8} if algorithm in ("dqn", "c51") else {}
    _, episodes = by_hand(users(name), 200, algorithm=algorithm, envs_per_learner=4, **keys)
    assert len(episodes) >= 20


@pytest.mark.parametrize("algorithm", ["n_step_q", "dqn", "c51"])
def test_targets_go_by_the_best_legal_action(algorithm):
    """A step is worth (0.5 + 1 + 2) / 3, so a state with only the poor doors open is worth 0.5 + 7 / 6, and not 2.5."""
    keys = {"min_replay_size": 100, "n_steps": 1, "double_q": False} if algorithm != "n_step_q" else {"q_lambda": 0}
    keys |= {"discount": 0.5, "target_update_steps": 100, "total_steps": 5000, "learning_rate": 3e-3}
    network = by_hand(users("Locked"), 5000, algorithm=algorithm, envs_per_learner=4, **keys)[0].algorithm.network
    assert network(np.array([[[1, 1, 0, 0, 1]]], "f")).values.item() == pytest.approx(0.5 + 7 / 6, abs=0.25)


def test_the_policys_losses_leave_illegal_actions_out():
    learner, _ = by_hand(users("Locked"), 0, envs_per_learner=1, async_update_step=1)
    learner._collect_rollout()
    (loss,) = learner.algorithm.losses(learner.rollout)
    learner.algorithm.network.gradient(loss.sum())
    legal = learner.rollout.states[0, 0, 0, 1:] == 1
    assert (learner.algorithm.network.head.actions.bias.grad != 0).tolist() == legal.tolist()
    assert learner.meter.read(0)[1]["entropy"] == pytest.approx(np.log(2), abs=1e-3)


def test_an_agent_needs_the_mask_and_takes_it_from_its_own_environment():
    train(users("Locked"), algorithm="n_step_q", total_steps=500)
    agent = async_rl.load("run")
    assert run_command(["watch", "run", "--video", "a.gif"]) == 0
    with pytest.raises(BadInput, match="needs the legal actions"):
        agent.act(0)
    assert agent.act(0, action_mask=[0, 1, 0, 0]) == 1
    env = agent.make_env()
    observation, _ = env.reset(seed=0)
    for _ in range(10):
        observation, _, _, truncated, _ = env.step(agent.act(observation))
    assert truncated


def test_plug_ins_and_loops_of_the_first_release_see_no_mask():
    network = by_hand("Taxi-v4", 8, network=f"{ROOT}/examples/networks.py:Shallow")[0].algorithm.network
    assert (network.module.mask_size, network.module.torso.branches[0][1].layer.in_features) == (6, 500)
    environment = async_rl.make_environment(load_config(env="Taxi-v4", envs_per_learner=1))
    assert next(async_rl.transitions(environment, lambda _: [0])).next_state.shape == (1, 500)
    with pytest.warns(UserWarning, match="its action masks are not used"):
        config = load_config(env="Taxi-v4", algorithm=f"{ROOT}/examples/expected_sarsa.py:ExpectedSarsa")
    assert async_rl.make_environment(config).frame_shape == (500,)


def test_a_wrong_mask_is_refused():
    with pytest.raises(BadInput, match="mask has 3 entries, and should have 4"):
        load_config(env=type("Short", (Locked,), {"shuffle": lambda _: {"action_mask": [1, 1, 1]}}))
    with pytest.raises(BadInput, match="should have 1 for each legal action"):
        load_config(env=type("Added", (Locked,), {"shuffle": lambda _: {"action_mask": [0, -np.inf, 0, 0]}}))
    with pytest.raises(BadInput, match=r"action_masks: .* has neither"):
        load_config(env="CartPole-v1", action_masks=True)
