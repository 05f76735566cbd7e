"""What values are trained towards, as pure functions of tensors indexed by [time, environment].

`rewards[t]` follows step t, and `next_values[t]` is the value of the state that it led to. A return ends where
`discounts[t]` is zero. No gradient flows through any of these.
"""

import numpy as np
import torch
from torch import Tensor


def taken(per_action: Tensor, actions: Tensor) -> Tensor:
    """From [..., actions], the entry of each action taken."""
    return per_action.gather(-1, actions.unsqueeze(-1)).squeeze(-1)


def greedy_values(q: Tensor, chooser: Tensor) -> Tensor:
    """The value in `q` of the action that is best in `chooser`.

    With `q` as the chooser this is max Q; with another network's values, double Q-learning (van Hasselt et al. 2016).
    """
    return taken(q, chooser.argmax(-1))


@torch.no_grad()
def one_step_returns(rewards: Tensor, discounts: Tensor, next_values: Tensor) -> Tensor:
    """y = r + γ v(s')"""
    return rewards + discounts * next_values


def n_step_returns(rewards: Tensor, discounts: Tensor, last_values: Tensor) -> Tensor:
    """R ← r + γ R, backwards from the value of the state after the last step (Algorithms S2 and S3)."""
    return _backwards(*_arrays(rewards, discounts, last_values))


def lambda_returns(rewards: Tensor, discounts: Tensor, next_values: Tensor, lambda_: float) -> Tensor:
    """R ← r + γ ((1 − λ) v(s') + λ R): one-step returns at λ = 0, and n-step returns at λ = 1.

    Less the values, these are the generalised advantage estimates of Schulman et al. 2016.
    """
    r, gamma, v = _arrays(rewards, discounts, next_values)
    return _backwards(r + gamma * (1 - lambda_) * v, gamma * lambda_, v[-1])


def _backwards(rewards: np.ndarray, discounts: np.ndarray, last_values: np.ndarray) -> Tensor:
    returns = [last_values]
    for t in reversed(range(len(rewards))):
        returns.append(rewards[t] + discounts[t] * returns[-1])
    return torch.from_numpy(np.array(returns[:0:-1]))


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    """On rows this short, NumPy costs a fraction of what torch does."""
    return [tensor.numpy(force=True) for tensor in tensors]
