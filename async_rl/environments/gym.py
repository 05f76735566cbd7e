"""Any Gymnasium environment, as a learner meets it."""

import math
from collections.abc import Callable
from contextlib import suppress
from numbers import Real
from time import perf_counter
from typing import Any

import numpy as np

from async_rl.environments.actions import Actions, offered_mask
from async_rl.environments.observations import Observations
from async_rl.environments.recipe import Recipe, is_frame_stack, reward_as_number
from async_rl.environments.settings import IMAGE_DEFAULTS, GymSettings
from async_rl.errors import BadInput
from learners.environment import Environment, Outcome
from networks.settings import Configurable


class Gym(Environment, Configurable):
    Settings = GymSettings
    defaults = (
        IMAGE_DEFAULTS.on(skip_frame=1, reward_clip_vals=None, keep_shapes=True)
        .on("vectors", network="mlp", phi_length=1, total_steps=1_000_000)
        .on("vectors", "continuous", network="flat")
        .on("grids", network="grid")
        .on("stacked", phi_length=1)
    )

    def __init__(self, recipe: Recipe, seeds: list[int], render: bool, warn: Callable[[str], None]) -> None:
        self._settings, self._warn = recipe.settings, warn
        self._envs = [recipe.make(render) for _ in seeds]
        self._rng, self._episode_seeds = np.random.default_rng(seeds), list(seeds)
        for env, seed in zip(self._envs, seeds, strict=True):  # it may sample them, as for a random opponent
            for space in (env.unwrapped.action_space, env.unwrapped.observation_space):
                with suppress(Exception):  # a space that a wrapper drops may be of a kind that takes no seed
                    space.seed(seed)
        first = self._envs[0]
        self.actions = actions = Actions(first.action_space, self._settings.joint_actions)
        self.num_envs, self.mask_size = len(seeds), len(actions.names) * self._settings.action_masks
        self.action_names, self.action_bounds, self.action_sizes = actions.names, actions.bounds, actions.sizes
        self.observations = Observations(
            first.observation_space, self._settings, is_frame_stack(first), self.mask_size, warn
        )
        self.frame_shape, self.frame_dtype = self.observations.frame_shape, self.observations.frame_dtype
        self.parts = self.observations.parts
        self._frames: list[np.ndarray] = [np.empty(0)] * len(seeds)
        self._infos: list[dict[str, Any]] = [{}] * len(seeds)
        self._warned: set[str] = set()

    def reset(self, index: int) -> np.ndarray:
        self._episode_seeds[index] = int(self._rng.integers(2**31))
        return self._frame(index, *self._envs[index].reset(seed=self._episode_seeds[index]), is_last=False)

    def step(self, actions: np.ndarray) -> Outcome:
        results = [self._step_one(index, self.actions.to_env(action)) for index, action in enumerate(actions.tolist())]
        return Outcome(*map(np.array, zip(*results, strict=True)))

    def episode_info(self, index: int) -> dict[str, Any]:
        info, values = self._infos[index], {}
        for column, key in self._settings.info_columns.items():
            if key not in info:
                self._warn_once(
                    key, f"info_keys: an episode's last info has no {key}, only {', '.join(info) or 'nothing'}"
                )
                continue
            value = info[key].item() if getattr(info[key], "size", None) == 1 else info[key]
            values[column] = value + 0 if isinstance(value, Real) else str(value)  # True becomes 1
        return values

    def random_actions(self, rng: np.random.Generator) -> np.ndarray:
        if not self.mask_size:
            return super().random_actions(rng)
        draws = rng.random((self.num_envs, self.mask_size)) + np.array(
            [each[-self.mask_size :] for each in self._frames]
        )
        if not self.action_sizes:
            return np.asarray(draws.argmax(1))
        return np.stack([each.argmax(1) for each in np.split(draws, np.cumsum(self.action_sizes)[:-1], axis=1)], axis=1)

    def clone_state(self, index: int) -> bytes:
        return self._episode_seeds[index].to_bytes(4)

    def restore_state(self, index: int, start_state: bytes) -> None:
        self._envs[index].reset(seed=int.from_bytes(start_state))

    def render(self, index: int) -> np.ndarray:
        if self._envs[index].render_mode != "rgb_array" and not self._settings.pixels:
            return self.observations.picture(self._frames[index])
        image: Any = self._envs[index].render()
        if np.ndim(image) not in (2, 3):
            raise BadInput("it draws no image with render_mode='rgb_array'")
        image = np.asarray(
            255 * image if np.asarray(image).dtype.kind == "f" and np.max(image) <= 1 else image, np.uint8
        )
        return np.ascontiguousarray(image[..., :3] if image.ndim == 3 else image)  # without any alpha

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _step_one(self, index: int, action: Any) -> tuple[np.ndarray, float, bool, bool]:
        observation, raw_reward, terminated, truncated, info = self._envs[index].step(action)
        if not math.isfinite(reward := reward_as_number(raw_reward)):
            raise FloatingPointError(f"the environment gave a reward of {reward}, which is not finite")
        done = bool(terminated or truncated)
        return self._frame(index, observation, info, done), reward, bool(terminated), done

    def _frame(self, index: int, observation: Any, info: dict[str, Any], is_last: bool) -> np.ndarray:
        seen, legal = self.render(index) if self._settings.pixels else observation, None
        start = perf_counter()
        if self.mask_size:
            if (mask := offered_mask(self._envs[index], info)) is None and not is_last:
                self._warn_once("", "env: some of its infos have no action_mask; there, every action counts as legal")
            legal = self.actions.legal(mask)
        self._frames[index], self._infos[index] = self.observations.to_frame(seen, legal), info
        self.preprocessing_seconds += perf_counter() - start
        return self._frames[index]

    def _warn_once(self, subject: str, text: str) -> None:
        if subject not in self._warned:
            self._warned.add(subject)
            self._warn(text)
