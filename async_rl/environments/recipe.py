"""Makes one Gymnasium environment, with the user's arguments and wrappers."""

import inspect
import re
import warnings
from annotationlib import Format
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import load_env_creator

from async_rl import plugins
from async_rl.environments.names import gymnasium_spec
from async_rl.environments.settings import GymSettings, wrapper_entries
from async_rl.errors import BadInput, about_key

Env = gymnasium.Env[Any, Any]


def reward_as_number(reward: Any) -> float:
    if type(reward) is float:
        return reward
    if np.size(reward) != 1 or np.asarray(reward).dtype.kind not in "biuf":
        raise BadInput(f"its reward should be one number, and is {reward!r}")
    return float(np.asarray(reward).item())


class FrameSkip(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, frames: int) -> None:
        super().__init__(env)
        self._frames = frames

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        total = 0.0
        for _ in range(self._frames):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += reward_as_number(reward)
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info


class Recipe:
    """It looks everything up once, so a copy works in a process where the environment was never registered."""

    def __init__(self, settings: GymSettings) -> None:
        self.settings, self._registration = settings, gymnasium_spec(settings.env)
        with about_key("wrappers"):
            self._wrappers = [(plugins.load(name), keywords) for name, keywords in wrapper_entries(settings.wrappers)]

    def make(self, render: bool = False) -> Env:
        """If it is to `render` but takes no `render_mode`, it is made without."""
        env = self.make_unskipped(render)
        if self.settings.skip_frame > 1:
            env = FrameSkip(env, self.settings.skip_frame)
        steps = self.settings.max_episode_steps
        return gymnasium.wrappers.TimeLimit(env, steps) if steps else env

    def make_unskipped(self, render: bool = False) -> Env:
        keywords = {"disable_env_checker": True, **deepcopy(self.settings.env_kwargs)}  # `checks.py` has had its turn
        registration, creator = self._registration, self._registration.entry_point
        if "max_episode_steps" in keywords and _takes(creator, "max_episode_steps"):  # or `make` would keep it
            registration = replace(
                registration, kwargs={**registration.kwargs, "max_episode_steps": keywords.pop("max_episode_steps")}
            )
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*not in the possible render_modes")
                mode: dict[str, Any] = {"render_mode": "rgb_array"} if render or self.settings.pixels else {}
                env = gymnasium.make(registration, **keywords | mode)
        except TypeError as error:
            if not (mode and re.search("argument 'render_mode'|takes no arg", str(error))):
                raise
            if self.settings.pixels:
                raise BadInput("pixels: true needs it to take the argument render_mode") from error
            env = gymnasium.make(registration, **keywords)
        for wrapper, arguments in self._wrappers:
            with about_key(f"wrappers: {getattr(wrapper, '__name__', wrapper)}"):
                env = wrapper(env, **_with_tuples(arguments))
                if not isinstance(env, gymnasium.Env):
                    raise BadInput(f"should return a gymnasium.Env, and gave {type(env).__name__}")
        return env


def _takes(creator: Any, argument: str) -> bool:
    function = load_env_creator(creator) if isinstance(creator, str) else creator
    # An annotation may name what only a type checker imports.
    return argument in inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def _with_tuples(arguments: dict[str, Any]) -> dict[str, Any]:
    """YAML has only lists, and Gymnasium's wrappers insist that a shape is a tuple."""
    return {key: tuple(value) if isinstance(value, list) else value for key, value in deepcopy(arguments).items()}


def layers_of(env: Env) -> Iterator[Env]:
    """Its wrappers, from the outermost."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def is_frame_stack(env: Env) -> bool:
    return any(isinstance(layer, gymnasium.wrappers.FrameStackObservation) for layer in layers_of(env))
