"""The target network, which returns bootstrap from."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from learners.algorithms.base import Algorithm
from learners.returns import greedy_values
from learners.settings import LearnerSettings
from networks.field_types import Count, Positive
from networks.local import LocalNetwork
from networks.settings import Unless


class TargetNetwork:
    """A learner's copy of the shared target network, hard or soft. Where there is none, the learner's own network.

    An algorithm that has one derives its `Settings` from these.
    """

    class Settings(LearnerSettings):
        """The target network"""

        target_update_steps: Annotated[Count | None, Unless("target_tau")] = 10_000
        """Steps between copies to the shared target network, or `null` for no target network."""
        target_tau: Annotated[Positive, Field(le=1)] | None = None
        """A Polyak update in place of copies: each update moves the target this share of the way to the weights."""

        @property
        def has_target_network(self) -> bool:
            return bool(self.target_tau or self.target_update_steps)

    def __init__(self, algorithm: Algorithm) -> None:
        self._shared, self._settings, self._online = algorithm.shared, algorithm.settings, algorithm.network
        if not hasattr(self._settings, "target_tau"):
            raise TypeError("an algorithm with a target network needs Settings that derive from TargetNetwork.Settings")
        self.network, self._copies_seen, self.is_ever_updated = self._online, self._shared.target_copies, False
        if self._settings.has_target_network and algorithm.training:
            if "target" not in self._shared.arrays:
                raise ValueError("the shared network has no target network; make it from this algorithm's config")
            rng, device = algorithm.rng, self._settings.device
            self.network = LocalNetwork(self._shared, algorithm.num_envs, "target", rng, device)

    def update(self, step: int) -> None:
        """Call this once for each update, with the global counter."""
        self.is_ever_updated = True
        if self.network is self._online:
            return
        if self._settings.target_tau:
            self._shared.polyak_update(self._settings.target_tau)
            self.network.pull()
        else:
            self._shared.sync_target(step, self._settings.target_update_steps)
            if (copies := self._shared.target_copies) != self._copies_seen:
                self._copies_seen = copies
                self.network.pull()

    def best_q(self, states: np.ndarray, double_q: bool = False) -> Tensor:
        """The value of each state's best action; with `double_q`, of the one that the online network thinks best."""
        q = self.network(states).q_values
        return greedy_values(q, self._online(states).q_values if double_q else q)

    def best_distribution(self, states: np.ndarray, double_q: bool = False) -> Tensor:
        """The same for a DistributionalHead: [batch, size]."""
        distributions = self.network.head.distributions(self.network.features(states))
        q = self._online(states).q_values if double_q else self.network.head.q_values(distributions)
        q = self.network.module.masked_logits(q, torch.from_numpy(states))
        best: Tensor = distributions[torch.arange(len(states)), q.argmax(-1)]
        return best
