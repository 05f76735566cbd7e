"""Any Gymnasium environment with Discrete or Box actions."""

import math
import operator
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Annotated, Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec as Registration

from async_rl.environments.screens import cropped
from async_rl.environments.settings import IMAGE_DEFAULTS, EnvironmentSettings
from async_rl.errors import BadInput
from learners.environment import Bounds, Environment, Outcome
from networks.settings import Configurable, Fixed


def is_image(space: spaces.Space[Any]) -> bool:
    """Whether observations are [height, width] or [height, width, 1 or 3] bytes, and too large to be a grid."""
    shape = space.shape or ()
    is_bytes = isinstance(space, spaces.Box) and space.dtype == np.uint8
    return is_bytes and len(shape) >= 2 and shape[2:] in ((), (1,), (3,)) and min(shape[:2]) >= 32


def action_bounds(space: spaces.Space[Any]) -> Bounds | None:
    """None for discrete actions."""
    if isinstance(space, spaces.Discrete):
        return None
    if not (isinstance(space, spaces.Box) and space.is_bounded() and np.issubdtype(space.dtype, np.floating)):
        raise BadInput(f"its actions are {space}, and should be Discrete, or a Box of floats with finite bounds")
    return tuple(zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True))


def scaled_to(bounds: Any, actions: Any) -> Any:
    """Clips actions to [-1, 1] and stretches that to the bounds, [size, 2]. Both are arrays, or both tensors."""
    low, high = bounds[:, 0], bounds[:, 1]
    return (low + (actions + 1) / 2 * (high - low)).clip(low, high)


def grey_frame(image: Any, size: tuple[int, ...], rows: tuple[int, int] | None) -> np.ndarray:
    import cv2  # only here: it is slow to import, and Atari training does without it

    image = np.asarray(image, np.uint8)
    if image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise BadInput(f"an image is needed, such as env.render() gives, not an array of shape {image.shape}")
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.shape[2:] >= (3,) else image
    return np.asarray(cv2.resize(cropped(grey, rows), size[::-1], interpolation=cv2.INTER_AREA))


def _flat_frame(space: spaces.Space[Any], observation: Any) -> np.ndarray:
    """A vector, with the discrete parts one-hot."""
    return np.asarray(spaces.flatten(space, observation), np.float32)


def _box_action(space: spaces.Space[Any], bounds: np.ndarray, action: Any) -> Any:
    return spaces.unflatten(space, scaled_to(bounds, np.asarray(action)))


class GymSettings(EnvironmentSettings):
    """Gymnasium"""

    pixels: Annotated[bool, Fixed] = False
    """Learn from the images that the environment renders, in place of its observations."""


class Gym(Environment, Configurable):
    Settings = GymSettings
    defaults = (
        IMAGE_DEFAULTS.on(skip_frame=1, reward_clip_vals=None)
        .on("vectors", network="mlp", phi_length=1, total_steps=1_000_000)
        .on("vectors", "continuous", network="flat")
    )

    def __init__(self, settings: GymSettings, registered: Registration, seeds: list[int], render: bool) -> None:
        pixels, frame_size, crop_rows = settings.pixels, settings.frame_size, settings.crop_rows
        options: dict[str, Any] = {"render_mode": "rgb_array"} if pixels or render else {}
        self._envs = [gymnasium.make(registered, **options) for _ in seeds]
        self._rng, self._episode_seeds = np.random.default_rng(seeds), list(seeds)
        self._skip_frame, self._max_steps = settings.skip_frame, settings.max_episode_steps or math.inf
        self._pixels = pixels
        self._steps = [0] * len(seeds)
        space, actions = self._envs[0].observation_space, self._envs[0].action_space
        self.num_envs, self.action_bounds = len(seeds), action_bounds(actions)
        if isinstance(actions, spaces.Discrete):
            self.action_names = [str(actions.start + index) for index in range(actions.n)]
            self.to_action: Callable[[Any], Any] = partial(operator.add, int(actions.start))
        else:
            self.action_names = [f"action[{index}]" for index in range(spaces.flatdim(actions))]
            self.to_action = partial(_box_action, actions, np.array(self.action_bounds))
        images = pixels or is_image(space)
        self.to_frame = partial(grey_frame, size=frame_size, rows=crop_rows) if images else partial(_flat_frame, space)
        self.frame_shape = frame_size if images else (spaces.flatdim(space),)
        self.frame_dtype = np.dtype(np.uint8 if images else np.float32)

    def reset(self, index: int) -> np.ndarray:
        self._episode_seeds[index], self._steps[index] = int(self._rng.integers(2**31)), 0
        return self._frame(index, self._envs[index].reset(seed=self._episode_seeds[index])[0])

    def step(self, actions: np.ndarray) -> Outcome:
        results = [self._step_one(index, self.to_action(action)) for index, action in enumerate(actions.tolist())]
        return Outcome(*map(np.array, zip(*results, strict=True)))

    def clone_state(self, index: int) -> bytes:
        return self._episode_seeds[index].to_bytes(4)

    def restore_state(self, index: int, start_state: bytes) -> None:
        self._envs[index].reset(seed=int.from_bytes(start_state))

    def render(self, index: int) -> np.ndarray:
        image: Any = self._envs[index].render()
        if np.ndim(image) not in (2, 3):
            raise BadInput("it draws no image with render_mode='rgb_array'")
        image = np.asarray(image, np.uint8)
        return np.ascontiguousarray(image[..., :3] if image.ndim == 3 else image)  # without any alpha

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _step_one(self, index: int, action: Any) -> tuple[np.ndarray, float, bool, bool]:
        total = 0.0
        for _ in range(self._skip_frame):
            observation, reward, terminated, truncated, _ = self._envs[index].step(action)
            total += float(reward)
            if terminated or truncated:
                break
        if not math.isfinite(total):
            raise FloatingPointError(f"the environment gave a reward of {total}, which is not finite")
        self._steps[index] += 1
        done = terminated or truncated or self._steps[index] >= self._max_steps
        return self._frame(index, observation), total, bool(terminated), bool(done)

    def _frame(self, index: int, observation: Any) -> np.ndarray:
        seen = self.render(index) if self._pixels else observation
        start = perf_counter()
        frame = self.to_frame(seen)
        self.preprocessing_seconds += perf_counter() - start
        return frame
