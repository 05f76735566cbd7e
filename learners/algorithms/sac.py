"""Soft actor-critic with a learned temperature (Haarnoja et al. 2018, arXiv:1812.05905)."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from learners.algorithms.base import Loss
from learners.algorithms.off_policy import OffPolicyActorCritic
from learners.losses import temperature_loss
from learners.replay import Batch
from networks.policies import SquashedGaussian


class SAC(OffPolicyActorCritic):
    head = "squashed_gaussian"
    keys = OffPolicyActorCritic.keys | {"target_entropy"}

    def setup(self) -> None:
        super().setup()
        self._log_temperature = self.online.get_parameter("log_temperature")
        wanted = self.settings.target_entropy
        self._target_entropy = -self.online.action_size if wanted is None else wanted

    @property
    def temperature(self) -> float:
        return self._log_temperature.exp().item()

    def update(self, batch: Batch) -> Iterator[Loss]:
        features = self.network.features(batch.states)
        yield self.critic_loss(batch, features)

        features = features.detach()
        actions, log_probs = self._sample(features)
        self.meter.note(entropy=-log_probs, temperature=self.temperature)
        yield Loss(self.temperature * log_probs - self.online.q(features, actions).amin(0), "actor")
        yield Loss(temperature_loss(self._log_temperature, log_probs, self._target_entropy), "temperature")
        self.target.update(self.step)

    def bootstrap(self, states: np.ndarray) -> Tensor:
        actions, log_probs = self._sample(self.network.features(states))
        return self.target_head.q(self.target.network.features(states), actions).amin(0) - self.temperature * log_probs

    def _sample(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return SquashedGaussian(self.online.actor(features)).sample_with_log_prob(self.rng)
