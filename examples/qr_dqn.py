"""An algorithm with a head and a key of its own: QR-DQN (Dabney et al. 2018, arXiv:1710.10044).

python run.py configs/dqn/fast.yaml algorithm=examples/qr_dqn.py:QRDQN quantiles=32 total_steps=2e6
"""

from typing import Annotated, Any

import torch
from torch import Tensor

import async_rl


class QuantileHead(async_rl.DistributionalHead):
    def q_values(self, distributions: Tensor) -> Tensor:
        return distributions.mean(-1)


def quantile_huber_loss(quantiles: Tensor, targets: Tensor) -> Tensor:
    """Equation 10 at κ = 1, for [batch, quantiles] of each. It sums over the quantiles, and averages over targets."""
    count = quantiles.shape[-1]
    taus = (torch.arange(count) + 0.5) / count
    quantiles, targets = torch.broadcast_tensors(quantiles[:, None, :], targets[:, :, None])
    weights = torch.where(targets < quantiles, 1 - taus, taus)
    return (weights * async_rl.huber_loss(quantiles, targets)).sum(-1).mean(-1)


class QRDQN(async_rl.DQN):
    class Settings(async_rl.DQN.Settings):
        quantiles: Annotated[async_rl.Count, async_rl.Fixed] = 32
        """How many quantiles describe each action's return."""

    ignores = ("q_bins", "q_range", "q_loss")

    @classmethod
    def make_head(cls, settings: Any, features: int, spec: async_rl.EnvSpec) -> async_rl.Head:
        return QuantileHead(features, spec.num_actions, settings.quantiles, settings.dueling)

    def td_targets(self, batch: async_rl.Batch) -> Tensor:
        next_quantiles = self.target.best_distribution(batch.next_states, self.settings.double_q)
        return batch.rewards[:, None] + batch.discounts[:, None] * next_quantiles

    def td_loss(self, batch: async_rl.Batch, targets: Tensor) -> tuple[Tensor, Tensor]:
        quantiles = self.distributions_taken(batch)
        self.meter.note(q_value=quantiles)
        return quantile_huber_loss(quantiles, targets), targets.mean(-1) - quantiles.mean(-1)
