"""Asynchronous advantage actor-critic: Algorithm S3 of Mnih et al. 2016."""

from collections.abc import Iterator
from typing import Annotated, Any

import torch
from torch import Tensor, nn

from learners.algorithms.base import Algorithm, Loss
from learners.environment import EnvSpec
from learners.losses import policy_gradient_loss, value_loss
from learners.returns import lambda_returns
from learners.rollout import Rollout
from learners.settings import LearnerSettings
from networks.continuous_heads import GaussianHead, MLPSpec
from networks.field_types import Count, Fraction, NonNegative, at_most
from networks.heads import Head, MultiPolicyHead, PolicyHead
from networks.settings import Defaults, Fixed, OnlyFor

USUAL_ADVANTAGE_STD = 0.25  # on Atari, with clipped rewards
_FINAL_ENTROPY_SHARE = 0.1


class A3C(Algorithm):
    class Settings(LearnerSettings):
        """Policy gradients"""

        entropy_weight: NonNegative = 0.01
        """The weight of the policy's entropy bonus."""
        adaptive_entropy: bool = False
        """Scale that weight by the spread of each rollout's advantages, and anneal it to a tenth at `total_steps`."""
        value_weight: NonNegative = 1
        """The weight of the critic's loss, which is half the squared error."""
        gae_lambda: Fraction = 1
        """λ of generalised advantage estimation; 1 gives the paper's n-step returns."""
        lstm: Annotated[bool, Fixed] = False
        """Put an LSTM, as wide as the torso's features, between the torso and the head."""
        head_units: Annotated[Count, Fixed, OnlyFor("continuous"), at_most(8_192)] = 256
        """Continuous actions: the width of the two hidden layers that each actor and critic has."""

        def entropy_weight_at(self, step: int, advantage_std: float) -> float:
            """The policy gradient grows with the advantages, so no fixed weight suits both sparse and dense rewards."""
            if not self.adaptive_entropy:
                return self.entropy_weight
            annealed = 1 - (1 - _FINAL_ENTROPY_SHARE) * min(1, step / self.total_steps)
            return self.entropy_weight * annealed * advantage_std / USUAL_ADVANTAGE_STD

    defaults = (
        Defaults(async_update_step=8, learning_rate=1e-3, gae_lambda=0.85)
        .on("images", learning_rate=2e-3)
        .on("atari", optimizer="soap")
        .on("atari", "small_updates", optimizer="adam")
        .on("atari", "soap", soap_blocks=True, envs_per_learner=32, async_update_step=16, gae_lambda=0.88)
        .on("atari", "soap", learning_rate=3e-3, adam_betas=(0.6, 0.99), adam_epsilon=1e-8, max_gradient_norm=5)
        .on("atari", "soap", adaptive_entropy=True, value_weight=3)
        .on("continuous", head_units=64, entropy_weight=0, reward_scale=0.1, gae_lambda=0.9)
        .on("continuous", "vectors", normalise_observations=True)
    )
    action_spaces = ("discrete", "multi_discrete", "continuous")
    _advantage_std = USUAL_ADVANTAGE_STD

    @classmethod
    def make_head(cls, settings: Any, features: int, spec: EnvSpec) -> Head:
        if spec.is_continuous:
            return GaussianHead(MLPSpec(features, spec.num_actions, settings.head_units, settings.layer_norm))
        if spec.action_sizes:
            return MultiPolicyHead(features, spec.action_sizes)
        return PolicyHead(features, spec.num_actions)

    @classmethod
    def make_lstm(cls, settings: Any, features: int) -> nn.LSTMCell | None:
        return nn.LSTMCell(features, features) if settings.lstm else None

    def losses(self, rollout: Rollout) -> Iterator[Tensor | Loss]:
        logits, values = self.network.unroll(rollout.states[:-1], rollout.dones)
        policy = self.network.head.policy(logits)
        returns = self.returns(rollout, values)
        actor_loss = policy_gradient_loss(policy.log_prob(rollout.actions), advantages=returns - values)
        yield self.combine(actor_loss, value_loss(values, returns), policy.entropy())

    @torch.no_grad()
    def returns(self, rollout: Rollout, values: Tensor) -> Tensor:
        next_values = torch.cat([values[1:], self.bootstrap(rollout.states[-1])[None]])
        returns = lambda_returns(rollout.rewards, rollout.discounts, next_values, self.settings.gae_lambda)
        self.meter.note_explained_variance(values, returns)
        self._advantage_std = (returns - values).std(correction=0).item()
        return returns

    def combine(self, actor_loss: Tensor, critic_loss: Tensor, entropy: Tensor) -> Tensor:
        self.meter.note(value_loss=critic_loss, entropy=entropy)
        entropy_weight = self.settings.entropy_weight_at(self.global_step, self._advantage_std)
        loss: Tensor = actor_loss + self.settings.value_weight * critic_loss - entropy_weight * entropy
        return loss
