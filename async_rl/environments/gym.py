"""Any Gymnasium environment with discrete actions."""

import math
from functools import partial
from time import perf_counter
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from async_rl.errors import BadInput
from learners.environment import Environment, Outcome


def is_picture(space: spaces.Space[Any]) -> bool:
    """Whether observations are [height, width] or [height, width, 1 or 3] bytes, and too large to be a grid."""
    shape = space.shape or ()
    is_bytes = isinstance(space, spaces.Box) and space.dtype == np.uint8
    return is_bytes and len(shape) >= 2 and shape[2:] in ((), (1,), (3,)) and min(shape[:2]) >= 32


def grey_frame(picture: Any, size: tuple[int, ...]) -> np.ndarray:
    import cv2  # only here: it is slow to import, and Atari training does without it

    picture = np.asarray(picture, np.uint8)
    if picture.ndim < 2 or picture.shape[2:] not in ((), (1,), (3,), (4,)):
        raise BadInput(f"a picture is needed, such as env.render() gives, not an array of shape {picture.shape}")
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) if picture.shape[2:] >= (3,) else picture
    return np.asarray(cv2.resize(grey, size[::-1], interpolation=cv2.INTER_AREA))


def _flat_frame(space: spaces.Space[Any], observation: Any) -> np.ndarray:
    """A vector, with the discrete parts one-hot."""
    return np.asarray(spaces.flatten(space, observation), np.float32)


class Gym(Environment):
    def __init__(
        self,
        spec: EnvSpec,
        seeds: list[int],
        *,
        skip_frame: int,
        frame_size: tuple[int, int],
        max_steps: int | None,
        pixels: bool,
        render: bool,
    ) -> None:
        options: dict[str, Any] = {"render_mode": "rgb_array"} if pixels or render else {}
        self._envs = [gymnasium.make(spec, **options) for _ in seeds]
        self._rng, self._game_seeds = np.random.default_rng(seeds), list(seeds)
        self._skip_frame, self._max_steps, self._pixels = skip_frame, max_steps or math.inf, pixels
        self._steps = [0] * len(seeds)
        space, actions = self._envs[0].observation_space, self._envs[0].action_space
        if not isinstance(actions, spaces.Discrete):
            raise BadInput(f"its actions are {actions}, and every algorithm here needs Discrete ones")
        self._first_action = int(actions.start)
        self.num_envs = len(seeds)
        self.action_names = [str(self._first_action + index) for index in range(actions.n)]
        pictures = pixels or is_picture(space)
        self.to_frame = partial(grey_frame, size=frame_size) if pictures else partial(_flat_frame, space)
        self.frame_shape = frame_size if pictures else (spaces.flatdim(space),)
        self.frame_dtype = np.dtype(np.uint8 if pictures else np.float32)

    def restart(self, index: int) -> np.ndarray:
        self._game_seeds[index], self._steps[index] = int(self._rng.integers(2**31)), 0
        return self._frame(index, self._envs[index].reset(seed=self._game_seeds[index])[0])

    def step(self, actions: np.ndarray) -> Outcome:
        results = [self._step_one(index, action) for index, action in enumerate(actions.tolist())]
        return Outcome(*map(np.array, zip(*results, strict=True)))

    def bookmark(self, index: int) -> bytes:
        return self._game_seeds[index].to_bytes(4)

    def rewind(self, index: int, bookmark: bytes) -> None:
        self._envs[index].reset(seed=int.from_bytes(bookmark))

    def render(self, index: int) -> np.ndarray:
        picture: Any = self._envs[index].render()
        if np.ndim(picture) not in (2, 3):
            raise BadInput("it draws no picture with render_mode='rgb_array'")
        picture = np.asarray(picture, np.uint8)
        return np.ascontiguousarray(picture[..., :3] if picture.ndim == 3 else picture)  # without any alpha

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _step_one(self, index: int, action: int) -> tuple[np.ndarray, float, bool, bool]:
        total = 0.0
        for _ in range(self._skip_frame):
            observation, reward, terminated, truncated, _ = self._envs[index].step(self._first_action + action)
            total += float(reward)
            if terminated or truncated:
                break
        if not math.isfinite(total):
            raise FloatingPointError(f"the environment gave a reward of {total}, which is not finite")
        self._steps[index] += 1
        game_over = terminated or truncated or self._steps[index] >= self._max_steps
        return self._frame(index, observation), total, bool(terminated), bool(game_over)

    def _frame(self, index: int, observation: Any) -> np.ndarray:
        seen = self.render(index) if self._pixels else observation
        start = perf_counter()
        frame = self.to_frame(seen)
        self.preprocessing_seconds += perf_counter() - start
        return frame
