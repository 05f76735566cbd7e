"""How a network's actions become a Gymnasium environment's, and which of them are legal."""

import math
from functools import reduce
from itertools import product
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from async_rl.errors import BadInput
from learners.environment import Bounds

MOST_JOINT_ACTIONS = 512


def scaled_to(bounds: Any, actions: Any) -> Any:
    """Clips actions to [-1, 1] and stretches that to the bounds, [size, 2]. Both are arrays, or both tensors."""
    low, high = bounds[:, 0], bounds[:, 1]
    return (low + (actions + 1) / 2 * (high - low)).clip(low, high)


def has_several_choices(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary)


def offered_mask(env: gymnasium.Env[Any, Any], info: Any) -> Any:
    """By Gymnasium's convention, or by that of sb3-contrib. None if there is none."""
    if "action_mask" in info:
        return info["action_mask"]
    masks = env.get_wrapper_attr("action_masks") if env.has_wrapper_attr("action_masks") else None
    return masks() if callable(masks) else masks


class Actions:
    """Several choices at once are a vector of indices, with a logit for each value; or if `joint`, one index."""

    def __init__(self, space: spaces.Space[Any], joint: bool) -> None:
        self._space = space
        self.bounds: Bounds | None = None
        self.sizes: tuple[int, ...] = ()
        if isinstance(space, spaces.Box) and space.is_bounded() and np.issubdtype(space.dtype, np.floating):
            self.bounds = tuple(zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True))
            self.names, self._bounds = [f"action[{index}]" for index in range(len(self.bounds))], np.array(self.bounds)
            return
        self._values = _values_of_each_choice(space)
        self._counts, self._starts = [len(each) for each in self._values], np.array([each[0] for each in self._values])
        if has_several_choices(space) and not joint:
            self.sizes = tuple(self._counts)
            self.names = [f"action[{index}]={value}" for index, each in enumerate(self._values) for value in each]
        elif (count := math.prod(self._counts)) > MOST_JOINT_ACTIONS and has_several_choices(space):
            raise BadInput(
                f"its actions have {count:,} combinations, and one output for each is limited to {MOST_JOINT_ACTIONS};"
                " a3c and appo can make each choice on its own, with joint_actions=false"
            )
        else:
            self.names = [",".join(map(str, each)) for each in product(*self._values)]

    def to_env(self, action: Any) -> Any:
        if self.bounds:
            return spaces.unflatten(self._space, scaled_to(self._bounds, np.asarray(action)))
        if isinstance(self._space, spaces.Discrete):
            return self._values[0][action]
        indices = action if self.sizes else np.unravel_index(action, self._counts)
        return (self._starts + indices).astype(self._space.dtype).reshape(self._space.shape)

    def legal(self, mask: Any) -> np.ndarray:
        """A truth for each of `names`. A choice with no legal value, as at an episode's end, may take any."""
        if mask is None:
            return np.ones(len(self.names), bool)
        is_split = isinstance(mask, list | tuple) and len(mask) == len(self._counts) and np.ndim(mask[0])
        flat = np.concatenate([np.ravel(each) for each in mask]) if is_split else np.ravel(mask)
        if flat.dtype != bool and (flat.dtype.kind not in "iuf" or ((flat != 0) & (flat != 1)).any()):
            raise BadInput(f"its action mask should have 1 for each legal action and 0 for each other, and is {mask}")
        if len(flat) != sum(self._counts):
            raise BadInput(
                f"its action mask has {len(flat)} entries, and should have {sum(self._counts)}, one for each value"
            )
        pieces = np.split(flat != 0, np.cumsum(self._counts)[:-1]) if len(self._counts) > 1 else [flat != 0]
        pieces = [piece if piece.any() else ~piece for piece in pieces]
        return np.concatenate(pieces) if self.sizes else np.asarray(reduce(np.logical_and.outer, pieces)).ravel()


def _values_of_each_choice(space: spaces.Space[Any]) -> list[range]:
    if isinstance(space, spaces.Discrete):
        return [range(int(space.start), int(space.start + space.n))]
    if isinstance(space, spaces.MultiDiscrete):
        return [
            range(start, start + n)
            for start, n in zip(space.start.ravel().tolist(), space.nvec.ravel().tolist(), strict=True)
        ]
    if isinstance(space, spaces.MultiBinary):
        return [range(2)] * math.prod(space.shape)
    remedy = (
        "declare them so"
        if isinstance(space, spaces.Box)
        else "convert them with an ActionWrapper under the key wrappers"
    )
    raise BadInput(
        f"its actions are {space}, and should be MultiDiscrete, MultiBinary, Discrete, or a Box of floats with finite"
        f" bounds; {remedy}"
    )
