"""What a learner needs of its environments."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from networks.parts import Part
from networks.settings import Kind

Bounds = tuple[tuple[float, float], ...]  # the lowest and highest of each of an action's numbers


@dataclass(frozen=True)
class EnvSpec:
    """What a network must fit: an environment's frames and actions."""

    frame_shape: tuple[int, ...]
    frame_dtype: str
    action_names: tuple[str, ...]
    action_bounds: Bounds | None = None  # only for continuous actions
    action_sizes: tuple[int, ...] = ()  # only for several choices at once: how many values each has
    parts: tuple[Part, ...] = ()  # what lies in a flat frame, unless it is just one vector
    mask_size: int = 0  # a flat frame ends in so many ones and zeros, for the actions that are legal and not

    @property
    def num_actions(self) -> int:
        """Or the numbers in a continuous action, or the values of all the choices in a multi-discrete one."""
        return len(self.action_names)

    @property
    def is_continuous(self) -> bool:
        return self.action_bounds is not None

    @property
    def action_size(self) -> int | None:
        """The numbers in one action, or None for an index."""
        return self.num_actions if self.is_continuous else len(self.action_sizes) or None

    @property
    def kind(self) -> Kind:
        actions = "continuous" if self.is_continuous else "multi_discrete" if self.action_sizes else "discrete"
        held = {part.kind for part in self.parts}
        if self.frame_dtype == "uint8" or "image" in held:
            return frozenset({actions, "images", *["parts"] * bool(held)})
        return frozenset({actions, "vectors", *["grids"] * ("grid" in held)})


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
    action_sizes: tuple[int, ...] = ()
    parts: tuple[Part, ...] = ()
    mask_size = 0
    preprocessing_seconds = 0.0  # the part of all steps so far that was not spent in the environment itself

    @property
    def spec(self) -> EnvSpec:
        actions = tuple(self.action_names), self.action_bounds, self.action_sizes
        return EnvSpec(tuple(map(int, self.frame_shape)), self.frame_dtype.name, *actions, self.parts, self.mask_size)

    @abstractmethod
    def reset(self, index: int) -> np.ndarray:
        """Starts a new episode in one environment, and returns its first frame."""

    def restart(self, index: int) -> np.ndarray:
        """Another name for `reset`."""
        return self.reset(index)

    @abstractmethod
    def step(self, actions: np.ndarray) -> Outcome:
        """Takes an action in each environment: an index, a vector of them, or one in which [-1, 1] spans the bounds."""

    def episode_info(self, index: int) -> dict[str, Any]:
        """What to log about the episode that has just ended."""
        return {}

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
        if self.action_sizes:
            return rng.integers(self.action_sizes, size=(self.num_envs, len(self.action_sizes)))
        if self.action_bounds is None:
            return rng.integers(len(self.action_names), size=self.num_envs)
        return rng.uniform(-1, 1, (self.num_envs, len(self.action_names))).astype(np.float32)
