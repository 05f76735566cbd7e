"""Asynchronous PPO: the clipped surrogate of Schulman et al. 2017, with each minibatch pushed without a lock."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from learners.algorithms.a3c import A3C
from learners.losses import clipped_surrogate_loss, value_loss
from learners.rollout import Rollout
from networks.heads import Outputs


class APPO(A3C):
    keys = A3C.keys - {"lstm"} | {"epochs", "minibatches", "normalise_advantages", "clip_range"}

    def setup(self) -> None:
        self._acted: list[Outputs] = []

    def act(self, rollout: Rollout, t: int) -> np.ndarray:
        self._acted[t:] = [self.network.act(rollout.states[t])]
        return self.choose(self._acted[t].preferences)

    def losses(self, rollout: Rollout) -> Iterator[Tensor]:
        old_preferences, old_values = map(torch.stack, zip(*self._acted, strict=True))
        old_log_probs = self.policy(old_preferences).log_prob(rollout.actions).flatten()
        returns = self.returns(rollout, old_values).flatten()
        advantages = returns - old_values.flatten()
        if self.settings.normalise_advantages:
            advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)
        states, actions = rollout.states.reshape(-1, *rollout.states.shape[2:]), rollout.actions.flatten(0, 1)

        for _ in range(self.settings.epochs):
            for batch in np.array_split(self.rng.permutation(len(actions)), self.settings.minibatches):
                rows = torch.from_numpy(batch)
                preferences, values = self.network(states[batch])
                policy = self.policy(preferences)
                log_ratios = policy.log_prob(actions[rows]) - old_log_probs[rows]
                actor_loss = clipped_surrogate_loss(log_ratios, advantages[rows], self.settings.clip_range)
                yield self.combine(actor_loss, value_loss(values, returns[rows]), policy.entropy())
