"""What the learner loop needs of an algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, Literal

import numpy as np
from torch import Tensor

from learners.exploration import Exploration, sample_by_argmax
from learners.meter import Meter
from learners.rollout import Rollout
from learners.settings import LearnerSettings
from networks.local import LocalNetwork
from networks.shared import SharedNetwork


class Algorithm(ABC):
    head: ClassVar[Literal["policy", "q"]]
    keys: ClassVar[frozenset[str]] = frozenset()  # the config keys that it reads and some other algorithm does not

    def __init__(
        self,
        shared: SharedNetwork,
        settings: LearnerSettings,
        exploration: Exploration,
        meter: Meter,
        rng: np.random.Generator,
    ) -> None:
        self.shared, self.settings, self.exploration, self.meter, self.rng = shared, settings, exploration, meter, rng
        self.network = LocalNetwork(shared, num_envs=len(exploration.handlers))
        self.setup()

    def setup(self) -> None:  # noqa: B027
        """Called once, to make any state of the algorithm's own."""

    def prepare(self, step: int) -> None:  # noqa: B027
        """Called before each rollout, with the global counter."""

    def act(self, rollout: Rollout, t: int) -> np.ndarray:
        """An action index for each environment, in `rollout.states[t]`."""
        return self.choose(self.network.act(rollout.states[t], t).preferences)

    def choose(self, preferences: Tensor) -> np.ndarray:
        values = preferences.numpy()
        return self.exploration.choose(sample_by_argmax(values, self.rng) if self.head == "policy" else values)

    def bootstrap(self, states: np.ndarray) -> Tensor:
        """The return to expect from each environment's state, where a rollout or a time limit stops short."""
        return self.network(states).values

    @abstractmethod
    def losses(self, rollout: Rollout) -> Iterator[Tensor]:
        """Yields losses, with a number for each step. After each, the loop pushes its gradient and pulls anew."""
