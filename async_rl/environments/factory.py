"""Makes the environments that a config describes."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np

from async_rl.config.schema import Config
from async_rl.emulator.reference import Setup
from async_rl.environments.atari import Atari
from async_rl.environments.compiled import CheckedDriver, CompiledDriver, Oversight
from async_rl.environments.drivers import AleDriver, Driver
from async_rl.environments.gym import Gym
from async_rl.environments.names import atari_games, chosen_emulator
from async_rl.environments.recipe import Recipe
from learners.environment import Environment


class EnvironmentFactory:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.recipe = None if config.env in atari_games() else Recipe(config)

    def __call__(
        self,
        count: int,
        seed: Sequence[int],
        *,
        render: bool = False,
        oversight: Oversight | None = None,
        warn: Callable[[str], None] = warnings.warn,
    ) -> Environment:
        """With `oversight`, the compiled emulator is checked against ale-py as it plays."""
        config = self._config
        seeds = (np.random.SeedSequence(seed).generate_state(count) >> 1).tolist()  # ale-py's are signed 32-bit
        if self.recipe is not None:
            return Gym(self.recipe, seeds, render, warn)
        return Atari(config, self._driver(seeds, oversight), np.random.default_rng(seeds))

    def _driver(self, seeds: list[int], oversight: Oversight | None) -> Driver:
        config = self._config
        setup = Setup(
            config.env,
            config.sticky_actions,
            config.mode,
            config.difficulty,
            config.skip_frame,
            in_colour=not config.grayscale,
        )
        if chosen_emulator(config.env, config.emulator) == "ale" or (oversight and oversight.has_any_differed()):
            return AleDriver(setup, seeds)
        return CheckedDriver(setup, seeds, oversight) if oversight else CompiledDriver(setup, seeds)
