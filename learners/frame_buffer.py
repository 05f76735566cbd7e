"""The last few frames of each environment, which together are its state."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike


class FrameBuffer:
    """Holds the newest frames, oldest first. `shape` is [environments, phi_length, *state_shape].

    The frames lie in a ring, so adding one moves no other.
    """

    def __init__(self, shape: Sequence[int], dtype: DTypeLike = np.uint8) -> None:
        self._ring = np.zeros(shape, dtype)
        self.shape, self.dtype = self._ring.shape, self._ring.dtype
        if len(self.shape) < 2 or self.shape[1] < 1:
            raise ValueError("a FrameBuffer's shape is [environments, phi_length, *state_shape]")
        self._oldest = 0

    def add_state_to_buffer(self, state: ArrayLike) -> None:
        """Shifts in a frame for each environment, or one frame for them all."""
        self._ring[:, self._oldest] = state
        self._oldest = (self._oldest + 1) % self.shape[1]

    def get_buffer(self, out: np.ndarray | None = None) -> np.ndarray:
        """The frames in order: a new array, or `out`, filled."""
        return np.concatenate([self._ring[:, self._oldest :], self._ring[:, : self._oldest]], axis=1, out=out)

    def get_buffer_with(self, state: ArrayLike) -> np.ndarray:
        """What `get_buffer` would give if `state` were added."""
        frames = np.roll(self._ring, -self._oldest - 1, axis=1)
        frames[:, -1] = state
        return frames

    def fill(self, environment: int, state: ArrayLike) -> None:
        """Starts an episode: all of one environment's frames become this one."""
        self._ring[environment] = state

    def reset(self) -> None:
        self._ring.fill(0)
