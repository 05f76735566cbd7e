import pytest
import torch
from helpers import by_hand, toy

import async_rl
from async_rl import BadInput
from learners.losses import prediction_loss


def test_only_the_direction_from_the_mean_is_predicted():
    features = torch.tensor([[[11.0, 5]], [[9, 5]]], requires_grad=True)
    predictions = torch.tensor([[[3.0, 0]], [[0, 2]]], requires_grad=True)
    losses = prediction_loss(predictions, features)
    assert losses.tolist() == [[0], [1]]
    assert prediction_loss(-predictions, features).tolist() == [[2], [1]]
    losses.sum().backward()
    assert features.grad is None


def test_nothing_is_predicted_across_the_end_of_an_episode_or_of_the_rollout():
    """Each episode has three steps."""
    keys = {"envs_per_learner": 1, "async_update_step": 8, "prediction_steps": 2}
    learner, _ = by_hand(toy("Counting"), 8, algorithm="predictive_a3c", **keys)
    features = learner.algorithm.network.rollout_features(learner.rollout.states[:-1])
    errors = learner.algorithm.prediction_errors(learner.rollout, features, num_actions=2)
    assert errors[:, 0].nonzero().flatten().tolist() == [0, 3]


@pytest.mark.parametrize("algorithm", ["predictive_a3c", "a3c"])
def test_on_atari_a_rollouts_features_are_the_torsos(algorithm):
    """The head of a3c runs compiled, so what its `act` keeps is not the features."""
    learner, _ = by_hand("breakout", 0, algorithm=algorithm, emulator="ale", envs_per_learner=2, async_update_step=6)
    learner._collect_rollout()
    network, states = learner.algorithm.network, learner.rollout.states[:-1]
    expected = network.module.torso(torch.from_numpy(states).flatten(0, 1)).unflatten(0, (6, 2))
    torch.testing.assert_close(network.rollout_features(states), expected, atol=1e-4, rtol=1e-4)


def test_on_atari_the_prediction_trains_the_torso_and_improves():
    keys = {"emulator": "ale", "envs_per_learner": 2, "optimizer": "adam", "async_update_step": 16}
    learner, _ = by_hand("pong", 0, algorithm="predictive_a3c", **keys)
    learner._collect_rollout()
    algorithm, rollout, errors = learner.algorithm, learner.rollout, []
    for _ in range(10):
        features = algorithm.network.rollout_features(rollout.states[:-1])
        errors.append(algorithm.prediction_errors(rollout, features, num_actions=6)[:-4].mean())
        gradient = algorithm.network.gradient(errors[-1])
        assert learner.network.by_name(gradient)["torso.convolutions.layers.0.weight"].any()
        learner.network.push(0, gradient, 1e-3, None)
        algorithm.network.pull()
    assert errors[-1] < 0.8 * errors[0]


def test_it_does_not_predict_beyond_its_rollout():
    assert async_rl.load_config("fast/atari", async_update_step=4).prediction_steps == 3
    with pytest.raises(BadInput, match="prediction_steps: should be less than async_update_step"):
        async_rl.load_config("fast/atari", async_update_step=4, prediction_steps=4)


def test_with_rollouts_of_one_step_it_learns_without_predicting():
    learner, _ = by_hand(toy("Counting"), 0, algorithm="predictive_a3c", async_update_step=1)
    learner._collect_rollout()
    (loss,) = learner.algorithm.losses(learner.rollout)
    gradient = learner.network.by_name(learner.algorithm.network.gradient(loss.mean()))
    trained = {name.split(".")[0] for name, each in gradient.items() if each.any()}
    assert "head" in trained
    assert trained <= {"torso", "head"}
