"""The steps that a learner takes between updates."""

import numpy as np
import torch
from torch import Tensor

from learners.environment import EnvSpec
from learners.frame_buffer import FrameBuffer


class Rollout:
    """Indexed by [time, environment], allocated once and overwritten.

    In `states[t]` the agent took `actions[t]`, got `rewards[t]`, and came to `states[t + 1]`, whose value counts
    by `discounts[t]`. Where a return ends, the discount is zero. Where the episode was truncated, `Algorithm.record`
    adds the discounted value of its last state to the reward. `dones[t]` is true wherever an episode ended.

    `states` is a NumPy array, which is what networks take; the rest are tensors, for the losses.
    """

    def __init__(self, length: int, frames: FrameBuffer, spec: EnvSpec | None = None) -> None:
        self.length = length
        shape = (length, frames.shape[0])
        self.states = np.zeros((length + 1, *frames.shape), frames.dtype)
        action_shape = (*shape, spec.action_size) if spec and spec.action_size else shape
        self.actions = torch.zeros(action_shape, dtype=torch.float32 if spec and spec.is_continuous else torch.int64)
        self.rewards = torch.zeros(shape)
        self.discounts = torch.zeros(shape)
        self.dones = torch.zeros(shape, dtype=torch.bool)
        self.extras: dict[str, Tensor] = {}
        self._columns = [column.numpy() for column in (self.actions, self.rewards, self.discounts, self.dones)]

    @property
    def game_over(self) -> Tensor:
        """Another name for `dones`."""
        return self.dones

    def record(
        self, t: int, actions: np.ndarray, rewards: np.ndarray, discounts: np.ndarray, dones: np.ndarray
    ) -> None:
        for column, row in zip(self._columns, (actions, rewards, discounts, dones), strict=True):
            column[t] = row

    def store(self, t: int, **extras: Tensor | np.ndarray) -> None:
        """Keeps an algorithm's own values for step t, each [environments, ...], as `extras[name][t]`."""
        for name, values in extras.items():
            row = values.detach() if isinstance(values, Tensor) else torch.as_tensor(values)
            if name not in self.extras:
                self.extras[name] = row.new_zeros(*self.rewards.shape, *row.shape[1:])
            if row.shape != self.extras[name].shape[1:]:
                raise ValueError(f"the extra {name} should be {[*self.extras[name].shape[1:]]}, not {[*row.shape]}")
            self.extras[name][t] = row
