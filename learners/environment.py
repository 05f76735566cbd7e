"""What a learner needs of its environments."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

Bounds = tuple[tuple[float, float], ...]  # the lowest and highest of each of an action's numbers


class Outcome(NamedTuple):
    """One step of every environment. The arrays may be overwritten by the next."""

    frames: np.ndarray  # what the step led to; for an episode that ended, its last frame
    rewards: np.ndarray  # raw
    terminal: np.ndarray  # nothing later counts towards the return: the episode was won or lost, or perhaps a life
    done: np.ndarray  # the episode must be restarted; if not also `terminal`, a time limit cut it


class Environment(ABC):
    """A batch of copies of one episode. It never restarts an episode by itself, so no reset can pass for a step."""

    num_envs: int
    frame_shape: tuple[int, ...]
    frame_dtype: np.dtype
    action_names: list[str]  # of the actions or, if those are continuous, of an action's numbers
    action_bounds: Bounds | None = None  # only for continuous actions
    preprocessing_seconds = 0.0  # the part of all steps so far that was not spent in the episode itself

    @abstractmethod
    def reset(self, index: int) -> np.ndarray:
        """Starts a new episode in one environment, and returns its first frame."""

    @abstractmethod
    def step(self, actions: np.ndarray) -> Outcome:
        """Takes an action in each environment: an index, or a vector in which [-1, 1] spans `action_bounds`."""

    @abstractmethod
    def clone_state(self, index: int) -> bytes:
        """Called right after `reset`: what `restore_state` needs to replay this episode."""

    @abstractmethod
    def restore_state(self, index: int, start_state: bytes) -> None:
        """Called right after `reset`: goes to the start of a bookmarked episode."""

    @abstractmethod
    def render(self, index: int) -> np.ndarray:
        """What a person would see: [height, width, RGB], uint8."""

    @abstractmethod
    def close(self) -> None: ...

    def random_actions(self, rng: np.random.Generator) -> np.ndarray:
        if self.action_bounds is None:
            return rng.integers(len(self.action_names), size=self.num_envs)
        return rng.uniform(-1, 1, (self.num_envs, len(self.action_names))).astype(np.float32)
