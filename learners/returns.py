"""What values are trained towards, as pure functions of tensors indexed by [time, environment].

`rewards[t]` follows step t, and `next_values[t]` is the value of the state that it led to. A return ends where
`discounts[t]` is zero. No gradient flows through a return.
"""

import numpy as np
import torch
from torch import Tensor

from learners.shapes import are_indices, one_more_axis, same_shape


def taken(per_action: Tensor, actions: Tensor) -> Tensor:
    """From [..., actions], the entry of each action taken."""
    one_more_axis(per_action=per_action, actions=actions)
    are_indices(actions)
    return per_action.gather(-1, actions.unsqueeze(-1)).squeeze(-1)


def greedy_values(q: Tensor, chooser: Tensor) -> Tensor:
    """The value in `q` of the action that is best in `chooser`.

    With `q` as the chooser this is max Q; with another network's values, double Q-learning (van Hasselt et al. 2016).
    """
    same_shape(q=q, chooser=chooser)
    return taken(q, chooser.argmax(-1))


@torch.no_grad()
def one_step_returns(rewards: Tensor, discounts: Tensor, next_values: Tensor) -> Tensor:
    """y = r + γ v(s')"""
    same_shape(rewards=rewards, discounts=discounts, next_values=next_values)
    return rewards + discounts * next_values


def n_step_returns(rewards: Tensor, discounts: Tensor, last_values: Tensor) -> Tensor:
    """R ← r + γ R, backwards from the value of the state after the last step (Algorithms S2 and S3)."""
    same_shape(rewards=rewards, discounts=discounts)
    same_shape(last_rewards=rewards[-1], last_values=last_values)
    return _backwards(*_arrays(rewards, discounts, last_values))


def lambda_returns(rewards: Tensor, discounts: Tensor, next_values: Tensor, lambda_: float) -> Tensor:
    """R ← r + γ ((1 − λ) v(s') + λ R): one-step returns at λ = 0, and n-step returns at λ = 1.

    Less the values, these are the generalised advantage estimates of Schulman et al. 2016.
    """
    same_shape(rewards=rewards, discounts=discounts, next_values=next_values)
    r, gamma, v = _arrays(rewards, discounts, next_values)
    return _backwards(r + gamma * (1 - lambda_) * v, gamma * lambda_, v[-1])


@torch.no_grad()
def categorical_returns(rewards: Tensor, discounts: Tensor, next_probabilities: Tensor, support: Tensor) -> Tensor:
    """The distribution of r + γ Z(s'), projected onto an evenly spaced `support` (Bellemare et al. 2017)."""
    same_shape(rewards=rewards, discounts=discounts)
    one_more_axis(next_probabilities=next_probabilities, rewards=rewards)
    same_shape(each_distribution=next_probabilities.flatten()[: next_probabilities.shape[-1]], support=support)
    returns = rewards[..., None] + discounts[..., None] * support
    positions = ((returns - support[0]) / (support[1] - support[0])).clamp(0, len(support) - 1)
    below = positions.floor().clamp(max=len(support) - 2)
    to_above = next_probabilities * (positions - below)
    projected = torch.zeros_like(next_probabilities).scatter_add_(-1, below.long(), next_probabilities - to_above)
    return projected.scatter_add_(-1, below.long() + 1, to_above)


def _backwards(rewards: np.ndarray, discounts: np.ndarray, last_values: np.ndarray) -> Tensor:
    returns = [last_values]
    for t in reversed(range(len(rewards))):
        returns.append(rewards[t] + discounts[t] * returns[-1])
    return torch.from_numpy(np.array(returns[:0:-1]))


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    """On rows this short, NumPy costs a fraction of what torch does."""
    return [tensor.numpy(force=True) for tensor in tensors]
