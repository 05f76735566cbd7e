"""Atari games as an agent meets them. Everything here is the same on both emulators."""

import sys
import warnings
from time import perf_counter
from typing import Annotated, Any, Literal

import numpy as np
from ale_py import Action
from pydantic import AfterValidator, Field, StringConstraints

from async_rl.emulator.palette import brightness_ranks
from async_rl.environments.drivers import ENDED, PLAYING, Driver, action_set, palette_of
from async_rl.environments.rollover import without_rollover
from async_rl.environments.screens import ChangingFrames, ColourFrames
from async_rl.environments.settings import IMAGE_DEFAULTS, EnvironmentSettings
from learners.environment import Environment, Outcome
from networks.field_types import ANY_CASE, Fraction, Whole
from networks.settings import Configurable, Fixed, Rule

ActionName = Annotated[str, StringConstraints(strip_whitespace=True, to_upper=True)]

_FIRE = Action.FIRE.value
_STICKY_PROTOCOL = {  # Machado et al. 2018, with the frame cap of Dopamine (Castro et al. 2018)
    "sticky_actions": 0.25,
    "life_loss_ends_return": False,
    "press_fire": False,
    "noop_max": 0,
    "max_game_frames": 108_000,
}


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(names)) < len(names):
        raise ValueError("names an action twice")
    return names


class AtariSettings(EnvironmentSettings):
    """Atari"""

    protocol: Annotated[Literal["sticky"] | None, ANY_CASE] = None
    """`sticky` gives the defaults of [the standard training protocol](commands.md#the-standard-protocol)."""
    emulator: Annotated[Literal["auto", "compiled", "ale"], ANY_CASE] = "auto"
    """Our `compiled` emulator, or `ale`-py. `auto` takes ours wherever it is known to give the same frames."""
    mode: Annotated[Whole | None, Rule] = None
    """The game's variation, as ale-py numbers them; `null` for its default."""
    difficulty: Annotated[Whole | None, Rule] = None
    """The difficulty switches, as ale-py numbers them; `null` for the default."""
    sticky_actions: Annotated[Fraction, Rule] = 0
    """The probability that a frame repeats the last frame's action. A `-v5` or `-v0` id makes the default 0.25."""
    full_action_space: Annotated[bool, Fixed] = False
    """All the legal actions, which are 18 in most games and 9 in Skiing; or only those that the game uses."""
    actions: Annotated[
        Annotated[tuple[ActionName, ...], Field(min_length=1), AfterValidator(_distinct)] | None, Fixed
    ] = Field(None, examples=[("NOOP", "FIRE")])
    """The only actions that the agent may choose, as in `[NOOP, LEFT, RIGHT]`. `press_fire` still works."""
    noop_max: Annotated[Whole, Rule] = 30
    """Each episode starts with up to this many frames of doing nothing."""
    press_fire: Annotated[bool, Rule] = True
    """The first step of each life is FIRE, if the game has that action."""
    life_loss_ends_return: bool = True
    """Learn as if a lost life were terminal. The episode, and its score, go on."""
    reward_ends_return: bool = False
    """Learn as if every reward were terminal. It suits games of separate points, like Pong."""

    def implied_defaults(self) -> dict[str, Any]:
        return _STICKY_PROTOCOL if self.protocol else {}

    def check(self, config: Any) -> None:
        if others := [key for key, value in self.implied_defaults().items() if getattr(self, key) != value]:
            warnings.warn(f"protocol: the config departs from sticky in {', '.join(others)}", stacklevel=2)


class Atari(Environment, Configurable):
    Settings = AtariSettings
    defaults = IMAGE_DEFAULTS.on(max_game_frames=108_000)

    def __init__(self, settings: AtariSettings, driver: Driver, rng: np.random.Generator) -> None:
        self.num_envs, self.frame_shape, self.frame_dtype = len(driver.views), settings.frame_size, np.dtype(np.uint8)
        known = action_set(driver.ale, settings.full_action_space)
        names = [action.name for action in known]
        self.action_names = list(settings.actions or names)
        self.game_actions = np.array([names.index(name) for name in self.action_names])  # as the game numbers them
        self._ale_actions = np.array([known[index].value for index in self.game_actions])
        self._settings, self._driver, self._rng = settings, driver, rng
        self._max_steps = settings.max_episode_steps or sys.maxsize
        self._presses_fire = settings.press_fire and Action.FIRE.name in names
        screens = driver.views, driver.changed, settings.crop_rows, settings.frame_size
        if settings.grayscale:
            self._shrunk: ChangingFrames | ColourFrames = ChangingFrames(*screens)
        else:
            palette = palette_of(settings.env)
            self._shrunk = ColourFrames(*screens, palette[brightness_ranks(palette).argsort(), :3])
            self.frame_shape = (3, *settings.frame_size)
        self._resize_seconds = 0.0
        self._lives, self._steps = np.zeros((2, self.num_envs), np.int64)
        self._new_life = np.zeros(self.num_envs, bool)

    def reset(self, index: int) -> np.ndarray:
        self._driver.reset(index, int(self._rng.integers(self._settings.noop_max + 1)))
        return self._begin(index)

    def step(self, actions: np.ndarray) -> Outcome:
        driver, actions = self._driver, self._ale_actions[actions]
        if self._presses_fire:  # some games, like Breakout, wait for it before each life
            actions[self._new_life] = _FIRE
        driver.step(actions)
        start = perf_counter()
        frames = self._shrunk.update()
        self._resize_seconds += perf_counter() - start
        self.preprocessing_seconds = self._resize_seconds + driver.grey_seconds
        rewards, ended = without_rollover(self._settings.env, driver.rewards.copy()), driver.over == ENDED
        self._new_life, self._lives = driver.lives < self._lives, driver.lives.copy()
        self._steps += 1
        terminal = ended | self._new_life if self._settings.life_loss_ends_return else ended
        terminal = terminal | (rewards != 0) if self._settings.reward_ends_return else terminal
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
