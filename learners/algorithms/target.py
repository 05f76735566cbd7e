"""The network that returns bootstrap from."""

import numpy as np
from torch import Tensor

from learners.algorithms.base import Algorithm
from learners.returns import greedy_values
from networks.local import LocalNetwork


class Target:
    """A learner's copy of the shared target network, hard or soft. Where there is none, the learner's own network."""

    keys = frozenset({"target_update_steps", "target_tau"})

    def __init__(self, algorithm: Algorithm) -> None:
        self._shared, self._settings, self._online = algorithm.shared, algorithm.settings, algorithm.network
        self.network, self._copies_seen = self._online, self._shared.target_copies
        if self._settings.wants_target_network:
            environments = len(algorithm.exploration.handlers)
            self.network = LocalNetwork(self._shared, environments, "target", algorithm.rng, self._settings.device)

    def update(self, step: int) -> None:
        """Call this once for each update, with the global counter."""
        if self._settings.target_tau:
            self._shared.polyak_update(self._settings.target_tau)
            self.network.pull()
        elif self._settings.target_update_steps:
            self._shared.sync_target(step, self._settings.target_update_steps)
            if (copies := self._shared.target_copies) != self._copies_seen:
                self._copies_seen = copies
                self.network.pull()

    def best_q(self, states: np.ndarray) -> Tensor:
        """The value of each state's best action; with `double_q`, of the one that the learner thinks best."""
        q = self.network(states).preferences
        return greedy_values(q, self._online(states).preferences if self._settings.double_q else q)
