"""What a learner needs of its environments."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from networks.settings import Kind

Bounds = tuple[tuple[float, float], ...]  # the lowest and highest of each of an action's numbers


@dataclass(frozen=True)
class EnvSpec:
    """What a network must fit: an environment's frames and actions."""

    frame_shape: tuple[int, ...]
    frame_dtype: str
    action_names: tuple[str, ...]
    action_bounds: Bounds | None = None  # only for continuous actions

    @property
    def num_actions(self) -> int:
        """Or if they are continuous, the numbers in one."""
        return len(self.action_names)

    @property
    def is_continuous(self) -> bool:
        return self.action_bounds is not None

    @property
    def action_size(self) -> int | None:
        """The numbers in a continuous action, or None for an index."""
        return self.num_actions if self.is_continuous else None

    @property
    def kind(self) -> Kind:
        frames = "images" if self.frame_dtype == "uint8" else "vectors"
        return frozenset({frames, "continuous" if self.is_continuous else "discrete"})


class Outcome(NamedTuple):
    """One step of every environment. The arrays may be overwritten by the next."""

    frames: np.ndarray  # what the step led to; for an episode that ended, its last frame
    rewards: np.ndarray  # raw
    terminal: np.ndarray  # nothing later counts towards the return: the episode terminated, or perhaps a life was lost
    done: np.ndarray  # the environment must be reset; if not also `terminal`, the episode was truncated

    @property
    def game_over(self) -> np.ndarray:
        """Another name for `done`."""
        return self.done


class Environment(ABC):
    """A vector of copies of one environment. It never resets one by itself, so no reset can pass for a step."""

    num_envs: int
    frame_shape: tuple[int, ...]
    frame_dtype: np.dtype
    action_names: list[str]  # of the actions or, if those are continuous, of an action's numbers
    action_bounds: Bounds | None = None
    preprocessing_seconds = 0.0  # the part of all steps so far that was not spent in the environment itself

    @property
    def spec(self) -> EnvSpec:
        shape = tuple(map(int, self.frame_shape))
        return EnvSpec(shape, self.frame_dtype.name, tuple(self.action_names), self.action_bounds)

    @abstractmethod
    def reset(self, index: int) -> np.ndarray:
        """Starts a new episode in one environment, and returns its first frame."""

    def restart(self, index: int) -> np.ndarray:
        """Another name for `reset`."""
        return self.reset(index)

    @abstractmethod
    def step(self, actions: np.ndarray) -> Outcome:
        """Takes an action in each environment: an index, or a vector in which [-1, 1] spans `action_bounds`."""

    @abstractmethod
    def clone_state(self, index: int) -> bytes:
        """Called right after `reset`: what `restore_state` needs to replay this episode."""

    @abstractmethod
    def restore_state(self, index: int, start_state: bytes) -> None:
        """Called right after `reset`: goes to the start of a recorded episode."""

    @abstractmethod
    def render(self, index: int) -> np.ndarray:
        """What a person would see: [height, width, RGB], uint8."""

    @abstractmethod
    def close(self) -> None: ...

    def random_actions(self, rng: np.random.Generator) -> np.ndarray:
        if self.action_bounds is None:
            return rng.integers(len(self.action_names), size=self.num_envs)
        return rng.uniform(-1, 1, (self.num_envs, len(self.action_names))).astype(np.float32)
