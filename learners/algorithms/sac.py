"""Soft actor-critic with a learned temperature (Haarnoja et al. 2018, arXiv:1812.05905)."""

from collections.abc import Iterator, Mapping
from typing import Any

from torch import Tensor

from learners.algorithms.actor_critic import OffPolicyActorCritic
from learners.algorithms.base import Loss
from learners.environment import EnvSpec
from learners.losses import temperature_loss
from learners.replay import Batch
from learners.returns import one_step_returns
from networks.continuous_heads import SquashedGaussianHead
from networks.field_types import Real
from networks.heads import Head
from networks.policies import SquashedGaussian


class SAC(OffPolicyActorCritic):
    class Settings(OffPolicyActorCritic.Settings):
        """SAC"""

        target_entropy: Real | None = None
        """The entropy that the temperature steers towards, or `null` for minus the number of action dimensions."""

    groups = {"head.actor": "actor", "head.log_temperature": "temperature"}  # noqa: RUF012

    @classmethod
    def make_head(cls, settings: Any, features: int, spec: EnvSpec) -> Head:
        return SquashedGaussianHead(cls.mlp_spec(settings, features, spec), critics=1 + settings.twin_critics)

    @property
    def temperature(self) -> float:
        return float(self.network.head.log_temperature.exp().item())

    def update(self, batch: Batch) -> Iterator[Tensor | Loss]:
        head, features = self.network.head, self.network.features(batch.states)
        yield self.critic_loss(batch, features)

        features = features.detach()
        actions, log_probs = self.policy(features, batch.extras).sample_with_log_prob(self.rng)
        self.meter.note(entropy=-log_probs, temperature=self.temperature)
        yield Loss(self.temperature * log_probs - head.q(features, actions).amin(0), "actor")

        target_entropy = -head.action_size if self.settings.target_entropy is None else self.settings.target_entropy
        yield Loss(temperature_loss(head.log_temperature, log_probs, target_entropy), "temperature")
        self.target.update(self.global_step)

    def td_targets(self, batch: Batch) -> Tensor:
        policy = self.policy(self.network.features(batch.next_states), batch.next_extras)
        actions, log_probs = policy.sample_with_log_prob(self.rng)
        q = self.target.network.head.q(self.target.network.features(batch.next_states), actions).amin(0)
        return one_step_returns(batch.rewards, batch.discounts, q - self.temperature * log_probs)

    def policy(self, features: Tensor, extras: Mapping[str, Tensor]) -> SquashedGaussian:
        """In some replayed states, with the extras that were stored for them."""
        return SquashedGaussian(self.network.head.actor(features))
