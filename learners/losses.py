"""Losses, as pure functions of tensors. Each gives one number for each step; targets get no gradient."""

import torch
from torch import Tensor

from learners.shapes import one_more_axis, same_shape

_BLUR_IN_BINS = 0.75


def value_loss(values: Tensor, returns: Tensor) -> Tensor:
    """½ (R − v)², for state values and Q values alike."""
    same_shape(values=values, returns=returns)
    return 0.5 * (returns.detach() - values).square()


def huber_loss(values: Tensor, returns: Tensor) -> Tensor:
    """½ (R − v)² up to an error of 1, and straight beyond: the clipped TD error of Mnih et al. 2015."""
    same_shape(values=values, returns=returns)
    return torch.nn.functional.huber_loss(values, returns.detach(), reduction="none")


def cross_entropy_loss(logits: Tensor, target_probabilities: Tensor) -> Tensor:
    """−Σ p log softmax(logits), over the last axis."""
    same_shape(logits=logits, target_probabilities=target_probabilities)
    return -(target_probabilities.detach() * logits.log_softmax(-1)).sum(-1)


def histogram_loss(logits: Tensor, returns: Tensor, edges: Tensor) -> Tensor:
    """The cross-entropy from a narrow Gaussian at R, split into bins at `edges`: HL-Gauss (Imani and White 2018)."""
    one_more_axis(logits=logits, returns=returns)
    std = _BLUR_IN_BINS * (edges[1] - edges[0])
    returns = returns.detach().clamp(edges[0], edges[-1]).unsqueeze(-1)
    masses: Tensor = torch.special.ndtr((edges - returns) / std).diff()
    return cross_entropy_loss(logits, masses / masses.sum(-1, keepdim=True))


def policy_gradient_loss(log_probs: Tensor, advantages: Tensor) -> Tensor:
    """−log π(a|s) A"""
    same_shape(log_probs=log_probs, advantages=advantages)
    return -log_probs * advantages.detach()


def clipped_surrogate_loss(log_ratios: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """−min(ρ A, clip(ρ, 1 − ε, 1 + ε) A), where ρ = π(a|s) / π_old(a|s) (Schulman et al. 2017)."""
    same_shape(log_ratios=log_ratios, advantages=advantages)
    ratios, advantages = log_ratios.exp(), advantages.detach()
    return -torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages)


def temperature_loss(log_temperature: Tensor, log_probs: Tensor, target_entropy: float) -> Tensor:
    """log α (−log π(a|s) − H): α falls while the entropy is above the target H (Haarnoja et al. 2018)."""
    return log_temperature * (-log_probs.detach() - target_entropy)
