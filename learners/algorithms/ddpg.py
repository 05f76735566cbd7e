"""Deep deterministic policy gradients (Lillicrap et al. 2016), and TD3 (Fujimoto et al. 2018)."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from torch import Tensor

from learners.algorithms.actor_critic import OffPolicyActorCritic
from learners.algorithms.base import Loss
from learners.environment import EnvSpec
from learners.replay import Batch
from networks.continuous_heads import DeterministicHead
from networks.field_types import ANY_CASE, Count, NonNegative
from networks.heads import Head
from networks.policies import Deterministic, normal_like
from networks.settings import Defaults

_THETA = 0.15  # how fast Ornstein–Uhlenbeck noise returns to zero


class ActionNoise:
    """[environments, size]. Each draw keeps a share of the one before, if it is Ornstein–Uhlenbeck noise."""

    def __init__(self, kind: str, std: float, shape: tuple[int, ...], rng: np.random.Generator) -> None:
        self._std, self._rng, self._kept = std, rng, 1 - _THETA if kind == "ornstein_uhlenbeck" else 0
        self._noise = np.zeros(shape, np.float32)

    def draw(self) -> np.ndarray:
        self._noise = self._kept * self._noise + self._std * self._rng.standard_normal(self._noise.shape, "f")
        return self._noise

    def reset(self, environment: int) -> None:
        self._noise[environment] = 0


class DDPG(OffPolicyActorCritic):
    class Settings(OffPolicyActorCritic.Settings):
        """Action noise"""

        action_noise: Annotated[Literal["gaussian", "ornstein_uhlenbeck"], ANY_CASE] = "gaussian"
        """The noise that explores: `gaussian`, or `ornstein_uhlenbeck`, which keeps 0.85 of itself each step."""
        action_noise_std: NonNegative = 0.1
        """The standard deviation of each step's new noise. An action's bounds are −1 and 1 here."""

    defaults = Defaults(twin_critics=False)

    @classmethod
    def make_head(cls, settings: Any, features: int, spec: EnvSpec) -> Head:
        return DeterministicHead(cls.mlp_spec(settings, features, spec), critics=1 + settings.twin_critics)

    @cached_property
    def _noise(self) -> ActionNoise:
        shape = (self.num_envs, self.network.head.action_size)
        return ActionNoise(self.settings.action_noise, self.settings.action_noise_std, shape, self.rng)

    def choose(self, logits: Tensor) -> np.ndarray:
        actions = super().choose(logits)
        return np.clip(actions + self._noise.draw(), -1, 1) if self.training else actions

    def reset_state(self, environment: int) -> None:
        super().reset_state(environment)
        self._noise.reset(environment)

    def update(self, batch: Batch) -> Iterator[Tensor | Loss]:
        features = self.network.features(batch.states)
        yield self.critic_loss(batch, features)
        yield from self.update_actor(features.detach())

    def update_actor(self, features: Tensor) -> Iterator[Loss]:
        actions = Deterministic(self.network.head.actor(features)).mode()
        yield Loss(-self.network.head.q(features, actions, critics=1)[0], "actor")
        self.target.update(self.global_step)

    def bootstrap(self, states: np.ndarray) -> Tensor:
        features = self.target.network.features(states)
        q: Tensor = self.target.network.head.q(features, self.target_actions(features))
        return q.amin(0)

    def target_actions(self, features: Tensor) -> Tensor:
        return Deterministic(self.target.network.head.actor(features)).mode()


class TD3(DDPG):
    class Settings(DDPG.Settings):
        """TD3"""

        policy_delay: Count = 2
        """Updates of the critics for each of the actor and the target network."""
        target_noise_std: NonNegative = 0.2
        """The standard deviation of the noise that smooths the target's action."""
        target_noise_clip: NonNegative = 0.5
        """The largest such noise."""

    defaults = Defaults(twin_critics=True)
    _critic_updates = 0

    def update_actor(self, features: Tensor) -> Iterator[Loss]:
        self._critic_updates += 1
        if self._critic_updates % self.settings.policy_delay == 0:
            yield from super().update_actor(features)

    def target_actions(self, features: Tensor) -> Tensor:
        actions, limit = super().target_actions(features), self.settings.target_noise_clip
        noise: Tensor = self.settings.target_noise_std * normal_like(actions, self.rng)
        return (actions + noise.clamp(-limit, limit)).clamp(-1, 1)
