"""Any Gymnasium environment with discrete actions."""

import math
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


class Gym(Environment):
    """Pictures become grey frames of `frame_size`; all else becomes a flat vector, with discrete parts one-hot."""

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
        self._seeds: list[int | None] = list(seeds)
        self._skip_frame, self._max_steps, self._pixels = skip_frame, max_steps or math.inf, pixels
        self._steps = [0] * len(seeds)
        self._space, actions = self._envs[0].observation_space, self._envs[0].action_space
        if not isinstance(actions, spaces.Discrete):
            raise BadInput(f"its actions are {actions}, and every algorithm here needs Discrete ones")
        self._first_action = int(actions.start)
        self.num_envs = len(seeds)
        self.action_names = [str(self._first_action + index) for index in range(actions.n)]
        self._pictures = pixels or is_picture(self._space)
        self.frame_shape = frame_size if self._pictures else (spaces.flatdim(self._space),)
        self.frame_dtype = np.dtype(np.uint8 if self._pictures else np.float32)

    def restart(self, index: int) -> np.ndarray:
        observation, _ = self._envs[index].reset(seed=self._seeds[index])
        self._seeds[index], self._steps[index] = None, 0  # later games go on from the first one's seed
        return self._frame(index, observation)

    def step(self, actions: np.ndarray) -> Outcome:
        results = [self._step_one(index, action) for index, action in enumerate(actions.tolist())]
        return Outcome(*map(np.array, zip(*results, strict=True)))

    def render(self, index: int) -> np.ndarray:
        return np.asarray(self._envs[index].render())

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
        if not self._pictures:
            return np.asarray(spaces.flatten(self._space, observation), np.float32)
        import cv2  # only here: it is slow to import, and Atari runs do without it

        picture = self.render(index) if self._pixels else np.asarray(observation)
        start = perf_counter()
        if picture.shape[2:] == (3,):
            picture = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        frame = cv2.resize(picture, self.frame_shape[::-1], interpolation=cv2.INTER_AREA)
        self.preprocessing_seconds += perf_counter() - start
        return frame
