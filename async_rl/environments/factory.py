"""Makes the environments that a config describes."""

import math
from collections.abc import Sequence

import numpy as np

from async_rl.config.schema import Config
from async_rl.environments.atari import Atari
from async_rl.environments.drivers import ConsoleDriver, Rules, VectorDriver
from async_rl.environments.gym import Gym
from async_rl.environments.names import atari_games, gymnasium_spec
from learners.environment import Environment


class EnvironmentFactory:
    """It looks the environment up once, so a copy works in a process where that was never registered."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._spec = None if config.env in atari_games() else gymnasium_spec(config.env)

    def __call__(self, count: int, seed: Sequence[int], *, threaded: bool = False, render: bool = False) -> Environment:
        config = self._config
        seeds = (np.random.SeedSequence(seed).generate_state(count) >> 1).tolist()  # ale-py's are signed 32-bit
        max_steps = config.max_game_frames and math.ceil(config.max_game_frames / config.skip_frame)
        if self._spec is not None:
            return Gym(
                self._spec,
                seeds,
                skip_frame=config.skip_frame,
                frame_size=config.frame_size,
                crop_rows=config.crop_rows,
                max_steps=max_steps,
                pixels=config.pixels,
                render=render,
            )
        rules = Rules(config.env, config.skip_frame, config.sticky_actions, config.full_action_space, config.noop_max)
        return Atari(
            VectorDriver(rules, seeds) if threaded else ConsoleDriver(rules, seeds),
            count,
            frame_size=config.frame_size,
            crop_rows=config.crop_rows,
            max_steps=max_steps,
            actions=config.actions,
            press_fire=config.press_fire,
            life_loss_ends_return=config.life_loss_ends_return,
            reward_ends_return=config.reward_ends_return,
        )
