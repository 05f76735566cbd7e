"""Atari games as an agent meets them. Everything here is the same for both drivers."""

from collections.abc import Sequence
from time import perf_counter

import numpy as np
from ale_py import Action, ALEInterface, ALEState

from async_rl.environments.drivers import Driver
from async_rl.environments.screens import AreaResize, cropped
from learners.environment import Environment, Outcome

_FRAMES_TO_UNSTICK = 20


class Atari(Environment):
    def __init__(
        self,
        driver: Driver,
        num_envs: int,
        *,
        frame_size: tuple[int, int],
        crop_rows: tuple[int, int] | None,
        max_steps: int | None,
        actions: Sequence[str] | None,
        press_fire: bool,
        life_loss_ends_return: bool,
        reward_ends_return: bool,
    ) -> None:
        self.num_envs, self.frame_shape, self.frame_dtype = num_envs, frame_size, np.dtype(np.uint8)
        names = [action.name for action in driver.actions]
        self.action_names = list(actions or names)
        self.game_actions = np.array([names.index(name) for name in self.action_names])  # as the game numbers them
        self._driver, self._max_steps = driver, max_steps
        self._life_loss_ends_return, self._reward_ends_return = life_loss_ends_return, reward_ends_return
        self._fire = driver.actions.index(Action.FIRE) if press_fire and Action.FIRE in driver.actions else None
        self._rows = crop_rows
        self._resize = AreaResize(cropped(np.empty(driver.screen_shape), crop_rows).shape, frame_size)
        self._resize_seconds = 0.0
        self._frames = np.zeros((num_envs, *frame_size), np.uint8)
        self._lives, self._steps = np.zeros((2, num_envs), np.int64)
        self._new_life = np.zeros(num_envs, bool)

    def restart(self, index: int) -> np.ndarray:
        screen, self._lives[index] = self._driver.restart(index)
        self._steps[index], self._new_life[index] = 0, True
        frame = np.empty(self.frame_shape, np.uint8)
        self._resize(cropped(screen, self._rows), frame)
        return frame

    def step(self, actions: np.ndarray) -> Outcome:
        actions = self.game_actions[actions]
        if self._fire is not None:  # some games, like Breakout, wait for it before each life
            actions = np.where(self._new_life, self._fire, actions)
        results = []
        for frame, (screen, *result) in zip(self._frames, self._driver.step(actions.tolist()), strict=True):
            start = perf_counter()
            self._resize(cropped(screen, self._rows), frame)
            self._resize_seconds += perf_counter() - start
            results.append(result)
        rewards, lives, ended = map(np.array, zip(*results, strict=True))
        self._new_life, self._lives = lives < self._lives, lives
        self._steps += 1
        self.preprocessing_seconds = self._resize_seconds + self._driver.grey_seconds
        terminal = ended | self._new_life if self._life_loss_ends_return else ended
        terminal = terminal | (rewards != 0) if self._reward_ends_return else terminal
        game_over = ended if self._max_steps is None else ended | (self._steps >= self._max_steps)
        return Outcome(self._frames, rewards, terminal, game_over)

    def bookmark(self, index: int) -> bytes:
        console = self._driver.console(index)
        if console is None:
            return b""
        bookmark = console.cloneState(include_rng=True).serialize()
        self.rewind(index, bookmark)  # so that the game starts exactly as its replay will
        return bookmark

    def rewind(self, index: int, bookmark: bytes) -> None:
        console = self._console(index)
        # A saved state leaves out the last action, which sticky actions may repeat: make sure that it is NOOP.
        console.reset_game()
        for _ in range(_FRAMES_TO_UNSTICK):
            console.act(Action.NOOP)
        console.restoreState(ALEState(bookmark))
        self._lives[index] = console.lives()

    def render(self, index: int) -> np.ndarray:
        return self._console(index).getScreenRGB()

    def close(self) -> None:
        """The emulators hold nothing but memory."""

    def _console(self, index: int) -> ALEInterface:
        console = self._driver.console(index)
        if console is None:
            raise RuntimeError("environments made for the thread back end can be neither shown nor rewound")
        return console
