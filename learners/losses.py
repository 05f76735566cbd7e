"""Losses, as pure functions of tensors. Each gives one number for each step; targets get no gradient."""

import torch
from torch import Tensor

from learners.returns import taken


def value_loss(values: Tensor, returns: Tensor) -> Tensor:
    """½ (R − v)², for state values and Q values alike."""
    return 0.5 * (returns.detach() - values).square()


def policy_gradient_loss(log_policy: Tensor, actions: Tensor, advantages: Tensor) -> Tensor:
    """−log π(a|s) A"""
    return -taken(log_policy, actions) * advantages.detach()


def clipped_surrogate_loss(log_ratios: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """−min(ρ A, clip(ρ, 1 − ε, 1 + ε) A), where ρ = π(a|s) / π_old(a|s) (Schulman et al. 2017)."""
    ratios, advantages = log_ratios.exp(), advantages.detach()
    return -torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages)


def entropy(log_policy: Tensor) -> Tensor:
    """−Σ π log π"""
    return -(log_policy.exp() * log_policy).sum(-1)
