"""Asynchronous PPO: the clipped surrogate of Schulman et al. 2017, with each minibatch pushed without a lock.

It is not RLlib's or Sample Factory's APPO: each learner trains on its own fresh rollout, so there is no V-trace.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from learners.algorithms.a3c import A3C, USUAL_ADVANTAGE_STD
from learners.algorithms.base import Loss
from learners.losses import clipped_surrogate_loss, value_loss
from learners.rollout import Rollout
from networks.field_types import Count, Positive
from networks.heads import Outputs
from networks.settings import Defaults

Index = tuple[Any, Any]  # into [time, environment]


class APPO(A3C):
    class Settings(A3C.Settings):
        """PPO"""

        epochs: Count = 2
        """Passes over each rollout."""
        minibatches: Count = 4
        """Updates in each pass. With `lstm`, each has whole rollouts, so there is at most one for each environment."""
        normalise_advantages: bool = True
        """Standardise each rollout's advantages."""
        clip_range: Positive = 0.2
        """How far the ratio of new to old probabilities may move from 1 and still earn a gradient."""

        def check(self, config: Any) -> None:
            super().check(config)
            if self.minibatches > (steps := self.async_update_step * config.envs_per_learner):
                raise ValueError(f"minibatches: is more than the {steps} steps in a rollout")

        def steps_per_update(self, envs: int) -> int:
            return super().steps_per_update(envs) // self.minibatches

    defaults = (
        Defaults(async_update_step=32)
        .on("images", learning_rate=1.5e-3, normalise_advantages=False)
        .on("atari", "soap", minibatches=2, learning_rate=2e-3)
        .on("continuous", epochs=4)
    )

    def act(self, rollout: Rollout, t: int) -> np.ndarray:
        logits, values = self.network.act(rollout.states[t], t if self.settings.lstm else None)
        rollout.store(t, logits=logits, values=values)
        return self.choose(logits)

    def losses(self, rollout: Rollout) -> Iterator[Tensor | Loss]:
        old_log_probs = self.network.head.policy(rollout.extras["logits"]).log_prob(rollout.actions)
        returns = self.returns(rollout, rollout.extras["values"])
        advantages = returns - rollout.extras["values"]
        if self.settings.normalise_advantages:
            advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)
            self._advantage_std = USUAL_ADVANTAGE_STD  # their spread no longer varies

        for _ in range(self.settings.epochs):
            for batch, (logits, values) in self.minibatches(rollout):
                policy = self.network.head.policy(logits)
                log_ratios = policy.log_prob(rollout.actions[batch]) - old_log_probs[batch]
                actor_loss = clipped_surrogate_loss(log_ratios, advantages[batch], self.settings.clip_range)
                yield self.combine(actor_loss, value_loss(values, returns[batch]), policy.entropy())

    def minibatches(self, rollout: Rollout) -> Iterator[tuple[Index, Outputs]]:
        """One epoch: which steps each minibatch has, and the present weights' outputs for them."""
        states, count = rollout.states[:-1], self.settings.minibatches
        if self.settings.lstm:
            for envs in np.array_split(self.rng.permutation(self.num_envs), min(count, self.num_envs)):
                outputs = self.network.unroll(states[:, envs], rollout.dones[:, envs], self.network.initial_state[envs])
                yield (slice(None), envs), outputs
        else:
            for steps in np.array_split(self.rng.permutation(rollout.rewards.numel()), count):
                t, envs = np.divmod(steps, self.num_envs)
                yield (torch.from_numpy(t), torch.from_numpy(envs)), self.network(states[t, envs])
