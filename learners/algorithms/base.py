"""What the learner loop needs of an algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from learners.env_runner import Step
from learners.exploration import Exploration
from learners.meter import Meter
from learners.rollout import Rollout
from learners.settings import LearnerSettings
from networks.local import LocalNetwork
from networks.network import MAIN
from networks.shared import SharedNetwork


class Loss(NamedTuple):
    each: Tensor  # a number for each step
    group: str = MAIN  # the parameters that learn from it; see `Network.groups`


class Algorithm(ABC):
    head: ClassVar[Literal["policy", "q", "deterministic", "squashed_gaussian"]]
    action_spaces: ClassVar[tuple[Literal["discrete", "continuous"], ...]] = ("discrete",)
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
        self.network = LocalNetwork(shared, len(exploration.handlers), rng=rng, device=settings.device)
        self.setup()

    def setup(self) -> None:  # noqa: B027
        """Called once, to make any state of the algorithm's own."""

    def prepare(self, step: int) -> None:  # noqa: B027
        """Called before each rollout, with the global counter."""

    def act(self, rollout: Rollout, t: int) -> np.ndarray:
        """An action for each environment, in `rollout.states[t]`."""
        return self.choose(self.network.act(rollout.states[t], t).preferences)

    def choose(self, preferences: Tensor) -> np.ndarray:
        return self.exploration.explore(self.network.module.head.policy(preferences).sample(self.rng).numpy())

    def record(self, rollout: Rollout, t: int, step: Step) -> None:
        """Called when step t is in the rollout."""
        if step.final_states is not None and any(episode.truncated for episode in step.finished):
            # A time limit is no death: the episode would have gone on, so its last state keeps its value.
            is_cut = torch.from_numpy(step.done & ~step.terminal)
            with torch.no_grad():
                rollout.rewards[t] += self.settings.discount * self.bootstrap(step.final_states) * is_cut

    def bootstrap(self, states: np.ndarray) -> Tensor:
        """The return to expect from each environment's state, where a rollout or a time limit stops short."""
        return self.network(states).values

    @abstractmethod
    def losses(self, rollout: Rollout) -> Iterator[Tensor | Loss]:
        """Yields any number of losses. After each, the loop pushes its gradient and pulls anew."""
