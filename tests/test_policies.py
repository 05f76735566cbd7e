"""Each policy against torch's distribution of the same name."""

from math import log

import numpy as np
import pytest
import torch
from torch import distributions

from networks.policies import Categorical, Gaussian, SquashedGaussian

MEANS, DEVIATIONS = torch.tensor([0.5, -1.0]), torch.tensor([0.3, 1.5])
PREFERENCES = torch.cat([MEANS, DEVIATIONS.log()])


def test_a_categorical_policy_is_sampled_by_its_probabilities():
    choices = Categorical(torch.tensor([[0.1, 0.2, 0.7]] * 20_000).log()).sample(np.random.default_rng(0))
    assert np.bincount(choices) / len(choices) == pytest.approx([0.1, 0.2, 0.7], abs=0.01)


def test_categorical_entropy_and_its_gradient():
    logits = torch.tensor([[0.0, 0], [log(0.25), log(0.75)], [0, -200]], requires_grad=True)
    entropies = Categorical(logits).entropy()
    entropies.sum().backward()
    assert entropies.tolist() == pytest.approx([log(2), 0.562335, 0], abs=1e-6)
    assert logits.grad[:, 0].tolist() == pytest.approx([0, 0.25 * 0.75 * log(3), 0], abs=1e-6)


def test_a_gaussian_policy():
    policy, twin = Gaussian(PREFERENCES.expand(20_000, 4)), distributions.Normal(MEANS, DEVIATIONS)
    actions = policy.sample(np.random.default_rng(0))
    assert torch.allclose(actions.mean(0), MEANS, atol=0.03)
    assert torch.allclose(actions.std(0), DEVIATIONS, atol=0.03)
    assert torch.allclose(policy.log_prob(actions), twin.log_prob(actions).sum(-1), atol=1e-5)
    assert torch.allclose(policy.entropy(), twin.entropy().sum())


def test_a_squashed_gaussian_allows_for_the_squashing():
    actions, log_probs = SquashedGaussian(PREFERENCES.expand(50, 4)).sample_with_log_prob(np.random.default_rng(0))
    twin = distributions.TransformedDistribution(distributions.Normal(MEANS, DEVIATIONS), distributions.TanhTransform())
    assert torch.allclose(log_probs, twin.log_prob(actions).sum(-1), atol=1e-2)


def test_a_saturated_action_has_a_finite_log_chance():
    actions, log_probs = SquashedGaussian(torch.tensor([50.0, 0])).sample_with_log_prob(np.random.default_rng(0))
    assert (actions.item(), log_probs.isfinite().item()) == (1, True)


def test_a_look_without_a_gradient_does_not_take_it_from_the_loss():
    policy = Categorical(torch.zeros(1, 3, requires_grad=True))
    with torch.no_grad():
        policy.entropy()
    assert policy.log_prob(torch.tensor([1])).requires_grad
