"""Deep deterministic policy gradients (Lillicrap et al. 2016), and TD3 (Fujimoto et al. 2018)."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from learners.algorithms.base import Loss
from learners.algorithms.off_policy import OffPolicyActorCritic
from learners.env_runner import Step
from learners.exploration import ActionNoise
from learners.replay import Batch
from learners.rollout import Rollout
from networks.policies import Deterministic, normal_like


class DDPG(OffPolicyActorCritic):
    head = "deterministic"
    keys = OffPolicyActorCritic.keys | {"action_noise", "action_noise_std"}

    def setup(self) -> None:
        super().setup()
        self._noise = ActionNoise(self.settings, (len(self.exploration.handlers), self.online.action_size), self.rng)

    def choose(self, preferences: Tensor) -> np.ndarray:
        noisy: np.ndarray = super().choose(preferences) + self._noise.draw()
        return noisy.clip(-1, 1)

    def record(self, rollout: Rollout, t: int, step: Step) -> None:
        super().record(rollout, t, step)
        self._noise.reset_state(step.done)

    def update(self, batch: Batch) -> Iterator[Loss]:
        features = self.network.features(batch.states)
        yield self.critic_loss(batch, features)
        yield from self.update_actor(features.detach())

    def update_actor(self, features: Tensor) -> Iterator[Loss]:
        actions = Deterministic(self.online.actor(features)).best()
        yield Loss(-self.online.q(features, actions, critics=1)[0], "actor")
        self.target.update(self.step)

    def bootstrap(self, states: np.ndarray) -> Tensor:
        features = self.target.network.features(states)
        return self.target_head.q(features, self.target_actions(features)).amin(0)

    def target_actions(self, features: Tensor) -> Tensor:
        return Deterministic(self.target_head.actor(features)).best()


class TD3(DDPG):
    """Delays the actor and smooths the target. Its third change, `twin_critics`, is a matter of the head."""

    keys = DDPG.keys | {"policy_delay", "target_noise_std", "target_noise_clip"}
    _critic_updates = 0

    def update_actor(self, features: Tensor) -> Iterator[Loss]:
        self._critic_updates += 1
        if self._critic_updates % self.settings.policy_delay == 0:
            yield from super().update_actor(features)

    def target_actions(self, features: Tensor) -> Tensor:
        actions, limit = super().target_actions(features), self.settings.target_noise_clip
        noise = self.settings.target_noise_std * normal_like(actions, self.rng)
        return (actions + noise.clamp(-limit, limit)).clamp(-1, 1)
