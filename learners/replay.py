"""A learner's past steps, with each frame stored once."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor

from learners.sum_tree import SumTree

_BYTES_BESIDE_A_FRAME = 52  # an index, a reward, a discount, a depth, and at most four nodes of the tree
_NEXT = "next_"


class Batch(NamedTuple):
    """The value of each state and action is `rewards + discounts * value(next_states)`, over up to n steps.

    `extras` has what the algorithm stored with each step. An extra that it named `next_x` describes the state that a
    step led to, so it comes from the last of the n steps, as `next_extras["x"]`.
    """

    states: np.ndarray
    actions: Tensor
    rewards: Tensor
    discounts: Tensor
    next_states: np.ndarray
    slots: np.ndarray
    priorities: Tensor
    extras: dict[str, Tensor]
    next_extras: dict[str, Tensor]


def replay_bytes(steps: int, frame_shape: tuple[int, ...], frame_dtype: DTypeLike, action_size: int) -> int:
    """`action_size` is the length of a continuous action, or 0."""
    return steps * (math.prod(frame_shape) * np.dtype(frame_dtype).itemsize + 4 * action_size + _BYTES_BESIDE_A_FRAME)


class ReplayBuffer:
    """Each environment has a ring of slots. A slot holds a state's newest frame, and the step taken from that state.

    A slot with no step to offer has a priority of zero, so it is never drawn, and a return stops at it. Those are
    an episode's last frame, the newest frame of all, and the oldest few, whose earlier frames are overwritten.
    Uniform replay is the case in which nobody calls `prioritise`.
    """

    def __init__(
        self, size: int, states: np.ndarray, actions: np.ndarray, n_steps: int, rng: np.random.Generator
    ) -> None:
        """Starts from `states`, [environments, phi_length, ...]. `actions` shows what a step's actions are like."""
        environments, self._phi_length, *frame_shape = states.shape
        self._ring = max(size // environments, self._phi_length + n_steps + 2)
        slots = environments * self._ring
        self._frames = np.zeros((slots, *frame_shape), states.dtype)
        self._actions = np.zeros((slots, *actions.shape[1:]), actions.dtype)
        self._rewards, self._discounts = np.zeros((2, slots), np.float32)
        self._depths = np.zeros(slots, np.int32)  # how many earlier frames of its episode a slot's state has
        self._extras: dict[str, np.ndarray] | None = None
        self._tree, self._top_priority = SumTree(slots), 1.0
        self._n_steps, self._rng, self._added = n_steps, rng, 0
        self._newest = np.arange(environments) * self._ring
        self._frames[self._newest] = states[:, -1]

    def add(
        self,
        actions: np.ndarray,
        rewards: np.ndarray,
        discounts: np.ndarray,
        frames: np.ndarray,
        extras: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        """A step of each environment, and the frame that it led to."""
        slots = self._newest
        self._add_extras(slots, extras or {})
        self._added += len(slots)
        self._actions[slots], self._rewards[slots], self._discounts[slots] = actions, rewards, discounts
        self._tree.set(slots, self._top_priority)  # so that it is replayed soon
        self._newest = self._append(slots, frames, np.minimum(self._depths[slots] + 1, self._phi_length - 1))

    def start_episodes(self, which: np.ndarray, frames: np.ndarray) -> None:
        """The environments that are true in `which` begin new episodes with their `frames`."""
        self._newest[which] = self._append(self._newest[which], frames[which], 0)

    def sample(self, count: int) -> Batch:
        """Draws by priority, one step from each of `count` equal shares of the total."""
        slots = self._tree.find((np.arange(count) + self._rng.random(count)) * (self._tree.total / count))
        path = self._shifted(slots[:, None], np.arange(self._n_steps))
        is_step = np.logical_and.accumulate(self._tree.priorities[path] > 0, axis=1)
        discounts = np.where(is_step, self._discounts[path], 1).cumprod(axis=1)
        rewards = np.where(is_step, self._rewards[path], 0)
        rewards[:, 1:] *= discounts[:, :-1]
        last_steps, extras = self._shifted(slots, is_step.sum(axis=1) - 1), (self._extras or {}).items()
        return Batch(
            self._states(slots),
            torch.from_numpy(self._actions[slots]),
            torch.from_numpy(rewards.sum(axis=1)),
            torch.from_numpy(discounts[:, -1]),
            self._states(self._shifted(last_steps, 1)),
            slots,
            torch.from_numpy(self._tree.priorities[slots].astype(np.float32)),
            {name: torch.from_numpy(each[slots]) for name, each in extras if not name.startswith(_NEXT)},
            {name[len(_NEXT) :]: torch.from_numpy(each[last_steps]) for name, each in extras if name.startswith(_NEXT)},
        )

    def prioritise(self, slots: np.ndarray, priorities: np.ndarray) -> None:
        """Gives positive priorities to a batch's slots. Call it before the next `add`."""
        self._tree.set(slots, priorities)
        self._top_priority = max(self._top_priority, float(priorities.max()))

    def state_dict(self) -> dict[str, np.ndarray]:
        """Views, by [environment, slot], of the slots that have been used."""
        used = self._ring if self._added >= len(self._rewards) // 2 else int((self._newest % self._ring).max()) + 1
        columns = {name: self._by_ring(each)[:, :used] for name, each in self._columns().items()}
        return columns | {"newest": self._newest % self._ring, "added": np.array(self._added)}

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        """Into a buffer of any size, which keeps the newest steps. `start_episodes` must follow."""
        extras = {name.removeprefix("extra_"): each[:, 0] for name, each in state.items() if name.startswith("extra_")}
        self._add_extras(self._newest, extras)
        length = state["rewards"].shape[1]
        kept, priorities = min(length, self._ring), np.zeros(len(self._rewards))
        for name, column in (self._columns() | {"priorities": priorities}).items():
            for ring, theirs, newest in zip(self._by_ring(column), state[name], state["newest"], strict=True):
                ring[:kept] = theirs.take(np.arange(newest + 1 - kept, newest + 1), axis=0, mode="wrap")
        self._by_ring(priorities)[self._by_ring(self._depths) > np.arange(self._ring)] = 0  # earlier frames are gone
        self._tree.set(np.arange(len(priorities)), priorities)
        self._top_priority, self._added = max(1.0, priorities.max()), int(state["added"])
        self._newest = self._newest - self._newest % self._ring + kept - 1

    def _columns(self) -> dict[str, np.ndarray]:
        columns = {"frames": self._frames, "actions": self._actions, "rewards": self._rewards}
        columns |= {"discounts": self._discounts, "depths": self._depths, "priorities": self._tree.priorities}
        return columns | {f"extra_{name}": each for name, each in (self._extras or {}).items()}

    def _by_ring(self, column: np.ndarray) -> np.ndarray:
        return column.reshape(-1, self._ring, *column.shape[1:])

    def _add_extras(self, slots: np.ndarray, extras: Mapping[str, np.ndarray]) -> None:
        if self._extras is None:
            size = len(self._rewards)
            self._extras = {name: np.zeros((size, *each.shape[1:]), each.dtype) for name, each in extras.items()}
        if extras.keys() != self._extras.keys():
            raise ValueError(f"every step needs the same extras; the first had {[*self._extras]}, and this {[*extras]}")
        for name, values in extras.items():
            self._extras[name][slots] = values

    def _append(self, newest: np.ndarray, frames: np.ndarray, depths: np.ndarray | int) -> np.ndarray:
        slots = self._shifted(newest, 1)
        self._frames[slots], self._depths[slots] = frames, depths
        self._tree.set(self._shifted(slots, self._phi_length - 1), 0)  # its state began with the frame now overwritten
        return slots

    def _states(self, slots: np.ndarray) -> np.ndarray:
        """As in a FrameBuffer, an episode's first frame stands in for any before it."""
        back = np.minimum(np.arange(self._phi_length)[::-1], self._depths[slots, None])
        return self._frames.take(self._shifted(slots[:, None], -back), axis=0)

    def _shifted(self, slots: np.ndarray, by: np.ndarray | int) -> np.ndarray:
        """The slots that many later, each in its own ring."""
        shifted: np.ndarray = slots - slots % self._ring + (slots + by) % self._ring
        return shifted
