"""What a learner needs of its environments."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

Bounds = tuple[tuple[float, float], ...]  # the lowest and highest of each of an action's numbers


class Outcome(NamedTuple):
    """One step of every environment. The arrays may be overwritten by the next."""

    frames: np.ndarray  # what the step led to; for a game that ended, its last frame
    rewards: np.ndarray  # raw
    terminal: np.ndarray  # nothing later counts towards the return: the game was won or lost, or perhaps a life
    game_over: np.ndarray  # the game must be restarted; if not also `terminal`, a time limit cut it


class Environment(ABC):
    """A batch of copies of one game. It never restarts a game by itself, so no reset can pass for a step."""

    num_envs: int
    frame_shape: tuple[int, ...]
    frame_dtype: np.dtype
    action_names: list[str]  # of the actions or, if those are continuous, of an action's numbers
    action_bounds: Bounds | None = None  # only for continuous actions
    preprocessing_seconds = 0.0  # the part of all steps so far that was not spent in the game itself

    @abstractmethod
    def restart(self, index: int) -> np.ndarray:
        """Starts a new game in one environment, and returns its first frame."""

    @abstractmethod
    def step(self, actions: np.ndarray) -> Outcome:
        """Takes an action in each environment: an index, or a vector in which [-1, 1] spans `action_bounds`."""

    @abstractmethod
    def bookmark(self, index: int) -> bytes:
        """Called right after `restart`: what `rewind` needs to replay this game. Empty where that cannot be done."""

    @abstractmethod
    def rewind(self, index: int, bookmark: bytes) -> None:
        """Called right after `restart`: goes to the start of a bookmarked game."""

    @abstractmethod
    def render(self, index: int) -> np.ndarray:
        """What a person would see: [height, width, RGB], uint8."""

    @abstractmethod
    def close(self) -> None: ...

    def random_actions(self, rng: np.random.Generator) -> np.ndarray:
        if self.action_bounds is None:
            return rng.integers(len(self.action_names), size=self.num_envs)
        return rng.uniform(-1, 1, (self.num_envs, len(self.action_names))).astype(np.float32)
