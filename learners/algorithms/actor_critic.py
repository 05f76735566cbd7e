"""What DDPG, TD3 and SAC share."""

from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor

from learners.algorithms.off_policy import OffPolicyAlgorithm
from learners.environment import EnvSpec
from learners.losses import value_loss
from learners.replay import Batch
from learners.rollout import Rollout
from networks.continuous_heads import MLPSpec
from networks.field_types import Count, at_most
from networks.settings import Defaults, Fixed


class OffPolicyActorCritic(OffPolicyAlgorithm):
    """For continuous actions. Only the critics' loss trains the torso, which the actor reads too."""

    class Settings(OffPolicyAlgorithm.Settings):
        """Actors and Q critics"""

        head_units: Annotated[Count, Fixed, at_most(8_192)] = 256
        actor_units: Annotated[Count | None, Fixed, at_most(8_192)] = None
        """The width of an actor's hidden layers, if not `head_units`."""
        twin_critics: Annotated[bool, Fixed] = True
        """Train two critics, and go by the lower: clipped double Q-learning."""

    defaults = (
        Defaults(envs_per_learner=1, async_update_step=4, learning_rate=1e-3, max_gradient_norm=None, layer_norm=False)
        .on(target_tau=0.005, target_update_steps=None)
        .on(min_replay_size=1000, batch_size=128, updates_per_step=1)
    )
    action_spaces = ("continuous",)
    groups = {"head.actor": "actor"}  # noqa: RUF012

    @classmethod
    def mlp_spec(cls, settings: Any, features: int, spec: EnvSpec) -> MLPSpec:
        return MLPSpec(features, spec.num_actions, settings.head_units, settings.layer_norm, settings.actor_units)

    @torch.no_grad()
    def act(self, rollout: Rollout, t: int) -> np.ndarray:
        if self.is_warming_up:
            return self.random_actions()
        return self.choose(self.network.head.actor(self.network.features(rollout.states[t])))

    @property
    def is_warming_up(self) -> bool:
        """The run's first steps are random, since an untrained actor would hardly move."""
        return self.training and self.global_step < self.settings.min_replay_size

    def random_actions(self) -> np.ndarray:
        return self.rng.uniform(-1, 1, (self.num_envs, self.network.head.action_size)).astype(np.float32)

    def critic_loss(self, batch: Batch, features: Tensor) -> Tensor:
        q = self.network.head.q(features, batch.actions)
        self.meter.note(q_value=q)
        with torch.no_grad():
            targets = self.td_targets(batch)
        return value_loss(q, targets.expand_as(q)).sum(0)
