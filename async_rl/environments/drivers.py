"""What `Atari` needs of an emulator, and ale-py in that form."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from time import perf_counter

import numpy as np
from ale_py import Action, ALEInterface, ALEState

from async_rl.emulator.games.catalogue import GAMES
from async_rl.emulator.palette import brightness_ranks, read_palette
from async_rl.emulator.reference import Setup, load_ale, reset_ale
from async_rl.environments.screens import UNKNOWN_COLOUR, brighten, to_grey

PLAYING, ENDED, ABANDONED = range(3)
_BEFORE_A_RESET = b"reset"  # format 1's, which are states after a reset, do not start so
_FRAMES_TO_UNSTICK = 20


def pack_start(state: bytes, noops: int) -> bytes:
    """From ale-py's state before the reset. A state from after it would leave out some of what the reset did."""
    return _BEFORE_A_RESET + noops.to_bytes(8, "little") + state


def unpack_start(start_state: bytes) -> tuple[bytes, int | None]:
    """The state and the no-ops; or for format 1, the state and None."""
    rest = start_state.removeprefix(_BEFORE_A_RESET)
    return (start_state, None) if rest == start_state else (rest[8:], int.from_bytes(rest[:8], "little"))


@cache
def palette_of(game: str) -> np.ndarray:
    return read_palette(GAMES[game].pal)


def action_set(ale: ALEInterface, full: bool) -> list[Action]:
    return ale.getLegalActionSet() if full else ale.getMinimalActionSet()


class Driver(ABC):
    """A batch of consoles. Each call brings its arrays up to date in place; they have a row for each console."""

    ale: ALEInterface  # to ask about the game
    views: np.ndarray  # the brighter of a step's last two screens: greys, or in colour their `brightness_ranks`
    changed: np.ndarray  # which lines of those a step may have changed; after a restart, the next step says all
    rewards: np.ndarray
    lives: np.ndarray
    over: np.ndarray  # PLAYING; ENDED by the game; or ABANDONED by the emulator
    grey_seconds = 0.0

    @abstractmethod
    def reset(self, index: int, noops: int) -> None:
        """Resets one console, and lets so many frames pass."""

    @abstractmethod
    def step(self, actions: np.ndarray) -> None:
        """Takes ale-py's numbers for actions."""

    @abstractmethod
    def clone_state(self, index: int) -> bytes: ...

    @abstractmethod
    def restore_state(self, index: int, start_state: bytes) -> None: ...

    @abstractmethod
    def render(self, index: int) -> np.ndarray: ...


class AleDriver(Driver):
    """The reference. It holds the GIL while it emulates."""

    def __init__(self, setup: Setup, seeds: list[int]) -> None:
        self._frames_per_step = setup.frames_per_step
        self.consoles = [load_ale(setup, seed) for seed in seeds]
        self.ale = self.consoles[0]
        shape = self.ale.getScreenDims()
        self.views, self.changed = np.zeros((len(seeds), *shape), np.uint8), np.ones((len(seeds), shape[0]), np.uint8)
        self.rewards, self.lives, self.over = np.zeros((3, len(seeds)), np.int64)
        self._earlier_colours, self._colours = np.zeros((2, *shape), np.uint8)
        self._palette = np.full(256, UNKNOWN_COLOUR, np.int16)
        self._in_colour = setup.in_colour
        if setup.in_colour:
            self._palette[:] = brightness_ranks(palette_of(setup.game))
        self._starts: dict[int, tuple[ALEState, int]] = {}

    def reset(self, index: int, noops: int) -> None:
        console = self.consoles[index]
        self._starts[index] = (console.cloneState(include_rng=True), noops)
        reset_ale(console, noops)
        self.views[index] = self._palette[console.getScreen()] if self._in_colour else console.getScreenGrayscale()
        self.lives[index] = console.lives()

    def step(self, actions: np.ndarray) -> None:
        for index, (console, action) in enumerate(zip(self.consoles, actions.tolist(), strict=True)):
            reward = sum(console.act(action) for _ in range(max(1, self._frames_per_step - 1)))
            self._grab(index, to_grey, self._earlier_colours)
            if self._frames_per_step > 1:
                reward += console.act(action)
                self._grab(index, brighten, self._colours, self._earlier_colours)
            self.rewards[index], self.lives[index], self.over[index] = reward, console.lives(), console.game_over()

    def clone_state(self, index: int) -> bytes:
        state, noops = self._starts[index]
        return pack_start(state.serialize(), noops)

    def restore_state(self, index: int, start_state: bytes) -> None:
        console, (state, noops) = self.consoles[index], unpack_start(start_state)
        if noops is not None:
            console.restoreState(ALEState(state))
            self.reset(index, noops)
            return
        # A state leaves out the last action, which sticky actions may repeat: make sure that it is NOOP.
        console.reset_game()
        for _ in range(_FRAMES_TO_UNSTICK):
            console.act(Action.NOOP)
        console.restoreState(ALEState(state))
        self.lives[index] = console.lives()

    def render(self, index: int) -> np.ndarray:
        return self.consoles[index].getScreenRGB()

    def _grab(self, index: int, convert: Callable[..., bool], colours: np.ndarray, *earlier: np.ndarray) -> None:
        start, console = perf_counter(), self.consoles[index]
        console.getScreen(colours)
        while not convert(colours, *earlier, self._palette, self.views[index]):
            # ale-py does not give out its palette, so each colour is learned when it first appears.
            self._palette[colours] = console.getScreenGrayscale()
        self.grey_seconds += perf_counter() - start
