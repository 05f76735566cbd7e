"""A test for each of DQN's options."""

import numpy as np
import pytest
import torch
from helpers import by_hand, checkpoint, toy, train
from tables import ONLINE, TARGET, on_tables
from torch import nn

import async_rl
from learners.augmentation import shifted_rows
from learners.exploration import Exploration
from learners.losses import histogram_loss
from learners.replay import ReplayBuffer
from learners.settings import LearnerSettings
from networks.heads import CategoricalHead
from networks.noisy import NoisyLinear


def with_two_steps(**keys):
    """From state 0 by action 0 for a reward of 1, and from state 1 by action 0 for 2, to state 2; discount 0.5."""
    dqn = on_tables("dqn", **{"q_loss": "squared", **keys})
    dqn.replay = ReplayBuffer(8, np.zeros((1, 1), np.uint8), np.zeros(1, np.int64), dqn.settings.n_steps, dqn.rng)
    for state in (1, 2):
        dqn.replay.add(0, state, 0.5, state)
    return dqn


def errors(dqn, batch=None):
    """The gradient at the two Q values that were acted on. There is none elsewhere."""
    (loss,) = dqn.update(batch or dqn.replay.sample(2))
    gradient = dqn.network.gradient(loss.sum())
    assert not gradient[[1, 3, 4, 5]].any()
    return gradient[[0, 2]].tolist()


@pytest.mark.parametrize(
    ("keys", "returns"),
    [
        ({}, [11, 22]),
        ({"target_update_steps": None}, [3, 5]),
        ({"target_tau": 0.25}, [1 + 0.5 * 15.75, 2 + 0.5 * 31.25]),
        ({"double_q": True}, [6, 17]),
        ({"n_steps": 2}, [12, 22]),
        ({"n_steps": 2, "double_q": True}, [9.5, 17]),
    ],
)
def test_targets(keys, returns):
    assert errors(with_two_steps(**keys)) == [1 - returns[0], 4 - returns[1]]


@pytest.mark.parametrize(("step", "target"), [(99, TARGET), (100, ONLINE)])
def test_a_hard_target_is_copied_when_its_period_is_up(step, target):
    dqn = with_two_steps(target_update_steps=100)
    dqn.begin_rollout(step)
    errors(dqn)
    assert dqn.target.network.module.torso.values.tolist() == target


def test_the_huber_loss_clips_large_errors_only():
    assert errors(with_two_steps(q_loss="huber")) == [-1, -1]
    dqn = with_two_steps(q_loss="huber")
    assert errors(dqn, dqn.replay.sample(2)._replace(rewards=torch.tensor([-8.75, -19]))) == [-0.25, 1]


def test_priorities_follow_the_errors_and_new_steps_get_the_highest():
    dqn = with_two_steps(prioritised_replay=True, priority_exponent=0.5)
    errors(dqn)
    dqn.replay.add(0, 0, 0.5, 0)
    shares = np.bincount(dqn.replay.sample(10_000).slots) / 10_000
    assert shares == pytest.approx(np.sqrt([10, 18, 18]) / np.sqrt([10, 18, 18]).sum(), abs=1e-3)


def test_without_priorities_replay_stays_uniform():
    dqn = with_two_steps()
    errors(dqn)
    assert np.bincount(dqn.replay.sample(1000).slots).tolist() == [500, 500]


@pytest.mark.parametrize(("step", "weight"), [(0, 16**-0.5), (50, 16**-0.75), (100, 1 / 16)])
def test_importance_weights_anneal_until_they_undo_the_priorities(step, weight):
    dqn = with_two_steps(prioritised_replay=True, importance_exponent=0.5, total_steps=100)
    dqn.begin_rollout(step)
    batch = dqn.replay.sample(2)._replace(priorities=torch.tensor([2.0, 32]))
    assert errors(dqn, batch) == pytest.approx([-10, -18 * weight])


@pytest.mark.parametrize("dueling", [False, True])
def test_dueling_gives_the_head_a_value(dueling):
    head = by_hand(toy("Matching"), 0, algorithm="dqn", dueling=dueling)[0].algorithm.network.module.head
    features = torch.ones(1, 128)
    mean = head.value(features) if dueling else head.actions(features).mean()
    assert (head.value is not None, head(features).logits.mean().item()) == (dueling, pytest.approx(mean.item()))


def histogram_target(value):
    """At uniform logits, the loss's gradient is their probabilities less the target's."""
    logits = torch.zeros(1, 8, requires_grad=True)
    histogram_loss(logits, torch.tensor([value]), torch.arange(9.0)).backward()
    return 1 / 8 - logits.grad[0]


def test_a_histograms_target_is_a_gaussian_of_three_quarters_of_a_bin():
    assert histogram_target(4.0)[2:6].tolist() == pytest.approx([0.0874, 0.4088, 0.4088, 0.0874], abs=1e-4)
    assert histogram_target(3.3) @ (torch.arange(8.0) + 0.5) == pytest.approx(3.3, abs=1e-3)


@pytest.mark.parametrize(("beyond", "end"), [(-1e6, 0.0), (1e6, 8.0)])
def test_a_return_beyond_the_bins_is_learned_as_their_end(beyond, end):
    assert torch.equal(histogram_target(beyond), histogram_target(end))
    assert histogram_target(end).max() == pytest.approx(0.8176, abs=1e-4)


def test_q_values_are_the_means_of_the_histograms():
    head = CategoricalHead(1, 2, torch.tensor([0.0, 4]), dueling=False)
    head.actions.bias.data = torch.tensor([1.0, 1, 1, 3]).log()
    assert [each.tolist() for each in head(torch.zeros(1))] == [pytest.approx([2, 3]), pytest.approx(3)]


def test_histograms_learn_resume_and_export(backend):
    keys = {"q_bins": 16, "q_range": [-1, 3], "prioritised_replay": True, "discount": 0.5, "min_replay_size": 100}
    result = train(toy("Matching"), algorithm="dqn", backend=backend, num_learners=2, target_score=9.8, **keys)
    assert result["status"] == "target_reached"
    assert async_rl.resume("run", target_score=9.99, quiet=True)["status"] == "target_reached"
    with pytest.raises(async_rl.BadInput, match="q_range: the checkpoint was trained with"):
        async_rl.load("run", q_range=[-1, 4])
    agent = async_rl.load("run")
    agent.export("agent.pt2")
    states = torch.ones(3, 1, *checkpoint()["interface"]["frame_shape"])
    exported = torch.export.load("agent.pt2").module()
    assert torch.allclose(exported(states)[0], agent._player.module(states)[0].logits)


def test_a_shift_moves_all_frames_of_a_state_alike():
    states = np.arange(3 * 2 * 4 * 5).reshape(3, 2, 4, 5)
    shifted = shifted_rows(states, np.array([1, 0, -2]))
    for before, after, rows in zip(states, shifted, ([0, 0, 1, 2], [0, 1, 2, 3], [2, 3, 3, 3]), strict=True):
        assert np.array_equal(after, before[:, rows])


@pytest.mark.parametrize("most", [0, 2])
def test_replayed_states_get_every_shift_and_the_next_states_none(most):
    dqn = by_hand("pong", 16, algorithm="dqn", max_row_shift=most, double_q=False)[0].algorithm
    ramps = np.broadcast_to(np.arange(46, dtype=np.uint8)[:, None], (100, 4, 46, 46))
    learned, valued = [], []
    run = dqn.network._backend.run
    dqn.network._backend.run = lambda states: learned.append(states) or run(states)
    dqn.bootstrap = lambda states: valued.append(states) or torch.zeros(100)
    next(dqn.update(dqn.replay.sample(100)._replace(states=ramps, next_states=ramps)))
    assert set(learned[0][:, 0, 20, 0].tolist()) == set(range(20 - most, 21 + most))
    assert np.array_equal(valued[0], ramps)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"q_bins": 0}, "q_bins: should be greater than or equal to 2"),
        ({"q_bins": 8, "q_range": [1, 1]}, "q_range: should be .low, high., with low below high"),
        ({"max_row_shift": 46}, "max_row_shift: should be less than a frame's 46 rows"),
    ],
)
def test_impossible_bins_and_shifts_are_refused(keys, message):
    with pytest.raises(async_rl.BadInput, match=message):
        async_rl.load_config(env="pong", algorithm="dqn", **keys)


def test_a_noisy_layer_equals_one_with_factorised_noise_on_its_weights():
    layer, inputs = NoisyLinear(nn.Linear(4, 3)), torch.arange(4.0)[None]
    assert torch.equal(layer(inputs), nn.functional.linear(inputs, layer.weight, layer.bias))
    layer.rng, twin = np.random.default_rng(0), np.random.default_rng(0)
    by_input, by_output = (torch.from_numpy(twin.standard_normal(size, np.float32)) for size in (4, 3))
    by_input, by_output = (noise.sign() * noise.abs().sqrt() for noise in (by_input, by_output))
    weight, bias = layer.weight + 0.25 * by_output.outer(by_input), layer.bias + 0.25 * by_output
    assert torch.allclose(layer(inputs), inputs @ weight.T + bias, atol=1e-6)


def test_noisy_layers_explore_in_place_of_epsilon_and_learn_their_noise():
    learner, games = by_hand(toy("Mortal"), 160, algorithm="dqn", noisy=True, min_replay_size=100)
    states = np.ones((50, 1, 1), np.float32)
    assert set(learner.algorithm.network(states).logits.argmax(1).tolist()) == {0, 1}
    assert "epsilon" not in games[0]
    assert learner.network.state_dict()["weights"]["head.actions.weight_deviation"].std() > 0


def test_a_noisy_agent_is_evaluated_without_noise():
    train(toy("Mortal"), algorithm="dqn", noisy=True, total_steps=16)
    module = async_rl.load("run")._player.module
    assert torch.equal(*(module(torch.ones(1, 1, 1))[0].logits for _ in range(2)))


@pytest.mark.parametrize(("shape", "gaps"), [("linear", [1, 0.5, 0.25, 0]), ("exponential", [1, 0.0909, 0.0218, 0])])
def test_epsilon_falls_in_a_line_or_exponentially(shape, gaps):
    settings = LearnerSettings(epsilon_annealing_shape=shape, epsilon_annealing_steps=100_000)
    exploration, epsilons = Exploration(settings, [0.2], 2, np.random.default_rng(0)), []
    for step in (0, 50_000, 75_000, 100_000, 10**9):
        exploration.anneal_to(step)
        epsilons.append(exploration.handlers[0].curr_rand_val)
    assert epsilons == pytest.approx([0.2 + 0.8 * gap for gap in [*gaps, 0]], abs=1e-4)


@pytest.mark.parametrize(
    ("min_replay_size", "updates_per_step", "pushes"),
    [(0, 1, 100), (61, 1, 40), (101, 1, 0), (0, 0.125, 12), (0, 2, 200)],
)
def test_learning_waits_for_the_least_replay_and_then_keeps_its_ratio(min_replay_size, updates_per_step, pushes):
    keys = {"min_replay_size": min_replay_size, "updates_per_step": updates_per_step, "batch_size": 2}
    learner, _ = by_hand(toy("Matching"), 100, algorithm="dqn", envs_per_learner=1, async_update_step=4, **keys)
    assert learner.network.pushes.total() == pushes


@pytest.mark.parametrize(
    ("keys", "size"),
    [
        ({"optimizer": "adam", "adam_epsilon": 1}, 2 / (2 + 1)),
        ({"optimizer": "rmsprop", "rmsprop_decay": 0.5, "rmsprop_epsilon": 7}, 2 / 3),
        ({"optimizer": "centred_rmsprop", "rmsprop_decay": 0.5, "rmsprop_epsilon": 15}, 2 / 4),
    ],
)
def test_each_optimizers_first_step(keys, size):
    network = async_rl.make_network(async_rl.load_config(env=toy("Matching"), algorithm="dqn", **keys))
    before = network.arrays["weights"].copy()
    network.push(0, np.full_like(before, 2), lr=1, max_norm=None)
    assert before - network.arrays["weights"] == pytest.approx(size, abs=1e-5)


@pytest.mark.parametrize(
    ("keys", "rates"),
    [
        ({"anneal_learning_rate": False}, [8, 8, 8, 8]),
        ({}, [8, 6, 4, 2]),
        (
            {"anneal_learning_rate": False, "learning_rate_drop_steps": [50, 60], "learning_rate_drop_factor": 0.25},
            [8, 8, 2, 0.5],
        ),
    ],
)
def test_the_rate_is_constant_linear_or_stepped(keys, rates):
    settings = LearnerSettings(learning_rate=8, total_steps=100, **keys)
    assert [settings.learning_rate_at(step) for step in (0, 25, 50, 75)] == rates


def test_the_options_combine_and_resume(backend):
    keys = {"noisy": True, "prioritised_replay": True, "target_tau": 0.05, "q_loss": "squared", "n_steps": 2}
    keys |= {"optimizer": "centred_rmsprop", "rmsprop_epsilon": 1e-4, "learning_rate_drop_steps": [50_000]}
    keys |= {"discount": 0.5, "min_replay_size": 100}
    result = train(toy("Matching"), algorithm="dqn", backend=backend, num_learners=2, target_score=9.8, **keys)
    assert result["status"] == "target_reached"
    assert {"means", "squares", "target"} <= checkpoint()["network"].keys()
    assert async_rl.resume("run", target_score=9.99, quiet=True)["status"] == "target_reached"


def test_the_bins_divide_the_range_evenly():
    head = by_hand(toy("Matching"), 0, algorithm="dqn", q_bins=2, q_range=[-2, 6])[0].algorithm.network.head
    assert head.support.tolist() == [0, 4]


@pytest.mark.parametrize(
    ("reward", "discount", "projected"),
    [
        (0, 1, [0.2, 0.3, 0.5]),
        (0.25, 0, [0, 0.75, 0.25]),
        (0, 0.5, [0.1, 0.65, 0.25]),
        (1, 1, [0, 0.2, 0.8]),
        (-9, 1, [1, 0, 0]),
    ],
)
def test_the_categorical_projection(reward, discount, projected):
    arguments = (torch.tensor([float(reward)]), torch.tensor([float(discount)]), torch.tensor([[0.2, 0.3, 0.5]]))
    assert async_rl.categorical_returns(*arguments, torch.tensor([-1.0, 0, 1]))[0].tolist() == pytest.approx(projected)


class AsDistributions(async_rl.DistributionalHead):
    support = torch.tensor([0.0, 4])

    def __init__(self):
        nn.Module.__init__(self)

    def distributions(self, rows):
        return rows.unflatten(-1, (2, 2))

    def q_values(self, logits):
        return logits.softmax(-1) @ self.support


@pytest.mark.parametrize(("double_q", "upper"), [(False, 0.25 + 0.5 * 0.9), (True, 0.25 + 0.5 * 0.2)])
def test_c51_moves_the_action_taken_towards_the_best_next_distribution(double_q, upper):
    """For a reward of 1, at a discount of 0.5. Only the online network prefers the next state's second action."""
    online, target = (np.log(each).tolist() for each in ([[1, 1, 1, 9], [9, 1, 1, 9]], [[1, 1, 1, 1], [1, 9, 8, 2]]))
    c51 = on_tables("c51", online, AsDistributions(), target, double_q=double_q)
    c51.replay = ReplayBuffer(8, np.zeros((1, 1), np.uint8), np.zeros(1, np.int64), 1, c51.rng)
    c51.replay.add(0, 1, 0.5, 1)
    batch = c51.replay.sample(1)
    (loss,) = c51.update(batch)
    assert c51.network.gradient(loss.sum()).tolist() == pytest.approx([upper - 0.5, 0.5 - upper, *[0] * 6], abs=1e-6)
    divergence = sum(p * np.log(p / 0.5) for p in (upper, 1 - upper))
    assert c51.td_loss(batch, c51.td_targets(batch))[1].item() == pytest.approx(divergence, abs=1e-6)


def test_rainbow_trains_and_plays():
    small = {"replay_size": 1000, "min_replay_size": 20, "batch_size": 4, "total_steps": 40, "max_game_frames": 80}
    async_rl.train("dqn/rainbow", run_dir="run", backend="thread", quiet=True, **small)
    network = checkpoint()["network"]
    assert network["weights"]["head.actions.weight_deviation"].shape == (4 * 51, 512)
    assert network["pushes"] == 6
    assert async_rl.load("run").evaluate(1)["lengths"] == [20]
