"""Categorical DQN (Bellemare et al. 2017). With all of DQN's options on, it is Rainbow (Hessel et al. 2018)."""

from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from learners.algorithms.dqn import DQN, Range
from learners.environment import EnvSpec
from learners.losses import cross_entropy_loss
from learners.replay import Batch
from learners.returns import categorical_returns
from networks.field_types import Whole, at_most
from networks.heads import CategoricalHead, Head
from networks.settings import Fixed


class C51(DQN):
    class Settings(DQN.Settings):
        """C51"""

        atoms: Annotated[Whole, Field(ge=2), Fixed, at_most(10_000)] = 51
        """How many returns, evenly spaced over `q_range`, each action's distribution is over."""
        q_range: Annotated[Range, Fixed] = (-10, 10)

    ignores = ("q_bins", "q_loss")

    @classmethod
    def make_head(cls, settings: Any, features: int, spec: EnvSpec) -> Head:
        low, high = settings.q_range
        return CategoricalHead(features, spec.num_actions, torch.linspace(low, high, settings.atoms), settings.dueling)

    def td_targets(self, batch: Batch) -> Tensor:
        next_probabilities = self.target.best_distribution(batch.next_states, self.settings.double_q).softmax(-1)
        return categorical_returns(batch.rewards, batch.discounts, next_probabilities, self.network.head.support)

    def td_loss(self, batch: Batch, targets: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.distributions_taken(batch)
        self.meter.note(q_value=self.network.head.q_values(logits.detach()))
        loss = cross_entropy_loss(logits, targets)
        return loss, loss + torch.xlogy(targets, targets).sum(-1)  # Rainbow's priority is the KL divergence
