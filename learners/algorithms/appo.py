"""Asynchronous PPO: the clipped surrogate of Schulman et al. 2017, with each minibatch pushed without a lock."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from learners.algorithms.a3c import A3C
from learners.losses import clipped_surrogate_loss, entropy, value_loss
from learners.returns import taken
from learners.rollout import Rollout
from networks.heads import Outputs


class APPO(A3C):
    keys = A3C.keys - {"lstm"} | {"epochs", "minibatches", "clip_range"}

    def setup(self) -> None:
        self._acted: list[Outputs] = []

    def act(self, rollout: Rollout, t: int) -> np.ndarray:
        self._acted[t:] = [self.network.act(rollout.states[t])]
        return self.choose(self._acted[t].preferences)

    def losses(self, rollout: Rollout) -> Iterator[Tensor]:
        old_logits, old_values = map(torch.stack, zip(*self._acted, strict=True))
        old_log_chances = taken(old_logits.log_softmax(-1), rollout.actions).flatten()
        returns = self.returns(rollout, old_values).flatten()
        advantages = returns - old_values.flatten()
        advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)
        states, actions = rollout.states.reshape(-1, *rollout.states.shape[2:]), rollout.actions.flatten()

        for _ in range(self.settings.epochs):
            for batch in np.array_split(self.rng.permutation(len(actions)), self.settings.minibatches):
                rows = torch.from_numpy(batch)
                logits, values = self.network(states[batch])
                log_policy = logits.log_softmax(-1)
                log_ratios = taken(log_policy, actions[rows]) - old_log_chances[rows]
                actor_loss = clipped_surrogate_loss(log_ratios, advantages[rows], self.settings.clip_range)
                yield self.combine(actor_loss, value_loss(values, returns[rows]), entropy(log_policy))
