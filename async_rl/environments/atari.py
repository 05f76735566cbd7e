"""Atari games as an agent meets them. Everything here is the same on both emulators."""

import sys
from collections.abc import Sequence
from time import perf_counter

import numpy as np
from ale_py import Action

from async_rl.environments.drivers import ENDED, PLAYING, Driver, action_set
from async_rl.environments.rollover import without_rollover
from async_rl.environments.screens import ChangingFrames
from learners.environment import Environment, Outcome


class Atari(Environment):
    def __init__(
        self,
        game: str,
        driver: Driver,
        rng: np.random.Generator,
        *,
        frame_size: tuple[int, int],
        crop_rows: tuple[int, int] | None,
        max_steps: int | None,
        noop_max: int,
        full_action_space: bool,
        actions: Sequence[str] | None,
        press_fire: bool,
        life_loss_ends_return: bool,
        reward_ends_return: bool,
    ) -> None:
        self.num_envs, self.frame_shape, self.frame_dtype = len(driver.views), frame_size, np.dtype(np.uint8)
        known = action_set(driver.ale, full_action_space)
        names = [action.name for action in known]
        self.action_names = list(actions or names)
        self.game_actions = np.array([names.index(name) for name in self.action_names])  # as the game numbers them
        self._ale_actions = np.array([known[index].value for index in self.game_actions])
        self._game, self._driver, self._rng = game, driver, rng
        self._max_steps, self._noop_max = max_steps or sys.maxsize, noop_max
        self._life_loss_ends_return, self._reward_ends_return = life_loss_ends_return, reward_ends_return
        self._presses_fire = press_fire and Action.FIRE.name in names
        self._shrunk = ChangingFrames(driver.views, driver.changed, crop_rows, frame_size)
        self._resize_seconds = 0.0
        self._lives, self._steps = np.zeros((2, self.num_envs), np.int64)
        self._new_life = np.zeros(self.num_envs, bool)

    def reset(self, index: int) -> np.ndarray:
        self._driver.reset(index, int(self._rng.integers(self._noop_max + 1)))
        return self._begin(index)

    def step(self, actions: np.ndarray) -> Outcome:
        driver, actions = self._driver, self._ale_actions[actions]
        if self._presses_fire:  # some games, like Breakout, wait for it before each life
            actions[self._new_life] = Action.FIRE.value
        driver.step(actions)
        start = perf_counter()
        frames = self._shrunk.update()
        self._resize_seconds += perf_counter() - start
        self.preprocessing_seconds = self._resize_seconds + driver.grey_seconds
        rewards, ended = without_rollover(self._game, driver.rewards.copy()), driver.over == ENDED
        self._new_life, self._lives = driver.lives < self._lives, driver.lives.copy()
        self._steps += 1
        terminal = ended | self._new_life if self._life_loss_ends_return else ended
        terminal = terminal | (rewards != 0) if self._reward_ends_return else terminal
        done = (driver.over != PLAYING) | (self._steps >= self._max_steps)
        return Outcome(frames, rewards, terminal, done)

    def clone_state(self, index: int) -> bytes:
        return self._driver.clone_state(index)

    def restore_state(self, index: int, start_state: bytes) -> None:
        self._driver.restore_state(index, start_state)
        self._begin(index)

    def render(self, index: int) -> np.ndarray:
        return self._driver.render(index)

    def close(self) -> None:
        """The emulators hold nothing but memory."""

    def _begin(self, index: int) -> np.ndarray:
        self._lives[index], self._steps[index], self._new_life[index] = self._driver.lives[index], 0, True
        return self._shrunk.afresh(index)
