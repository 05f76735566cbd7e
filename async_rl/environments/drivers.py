"""Two thin ways to run a batch of emulators. Both give grey screens, the brighter of a step's last two frames."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import perf_counter

import numpy as np
from ale_py import Action, ALEInterface, ALEState, AtariVectorEnv, LoggerMode, roms

from async_rl.environments.screens import UNKNOWN_COLOUR, brighten, to_grey

Result = tuple[np.ndarray, int, int, bool]  # the screen, the reward, the lives left, and whether the game is over


@dataclass(frozen=True)
class Rules:
    game: str
    skip_frame: int
    sticky_actions: float
    full_action_space: bool
    noop_max: int


def load_console(game: str, sticky_actions: float, seed: int) -> ALEInterface:
    ALEInterface.setLoggerMode(LoggerMode.Error)
    console = ALEInterface()
    console.setInt("random_seed", seed)
    console.setFloat("repeat_action_probability", sticky_actions)
    console.loadROM(str(roms.get_rom_path(game)))
    return console


def action_set(console: ALEInterface, full: bool) -> list[Action]:
    return console.getLegalActionSet() if full else console.getMinimalActionSet()


class Driver(ABC):
    actions: list[Action]
    screen_shape: tuple[int, int]
    grey_seconds = 0.0

    @abstractmethod
    def restart(self, index: int) -> tuple[np.ndarray, int]:
        """The screen and the lives in a new game, after up to `noop_max` frames of doing nothing."""

    @abstractmethod
    def step(self, actions: list[int]) -> Iterator[Result]:
        """Each emulator's result in turn. Use its screen before taking the next."""

    def console(self, index: int) -> ALEInterface | None:
        """The emulator itself, where it can be reached."""
        return None


class ConsoleDriver(Driver):
    """The faster driver. It holds the GIL while it emulates, so it serves processes."""

    def __init__(self, rules: Rules, seeds: list[int]) -> None:
        self._rules, self._rng = rules, np.random.default_rng(seeds)
        self._consoles = [load_console(rules.game, rules.sticky_actions, seed) for seed in seeds]
        first = self._consoles[0]
        self.actions = action_set(first, rules.full_action_space)
        self.screen_shape = first.getScreenDims()
        self._earlier_colours, self._colours, self._screen = np.zeros((3, *self.screen_shape), np.uint8)
        self._palette = np.full(256, UNKNOWN_COLOUR, np.int16)
        self._resets_repeat = _resets_repeat(first)
        self._starts: dict[int, tuple[ALEState, np.ndarray]] = {}  # by the number of no-ops

    def restart(self, index: int) -> tuple[np.ndarray, int]:
        console = self._consoles[index]
        noops = int(self._rng.integers(self._rules.noop_max + 1))
        if noops in self._starts:  # a hundred times faster than a reset
            state, screen = self._starts[noops]
            console.restoreState(state)
            return screen, console.lives()
        console.reset_game()
        for _ in range(noops):
            console.act(Action.NOOP)
            if console.game_over():
                console.reset_game()
        screen = console.getScreenGrayscale()
        if self._resets_repeat:
            self._starts[noops] = (console.cloneState(), screen)
        return screen, console.lives()

    def step(self, actions: list[int]) -> Iterator[Result]:
        for console, index in zip(self._consoles, actions, strict=True):
            action, reward = self.actions[index], 0
            for _ in range(max(1, self._rules.skip_frame - 1)):
                reward += console.act(action)
            self._grab(console, to_grey, self._earlier_colours)
            if self._rules.skip_frame > 1:
                reward += console.act(action)
                self._grab(console, brighten, self._colours, self._earlier_colours)
            yield self._screen, reward, console.lives(), console.game_over()

    def console(self, index: int) -> ALEInterface:
        return self._consoles[index]

    def _grab(
        self, console: ALEInterface, convert: Callable[..., bool], colours: np.ndarray, *earlier: np.ndarray
    ) -> None:
        start = perf_counter()
        console.getScreen(colours)
        while not convert(colours, *earlier, self._palette, self._screen):
            # ale-py does not give out its palette, so each colour is learned when it first appears.
            self._palette[colours] = console.getScreenGrayscale()
        self.grey_seconds += perf_counter() - start


def _resets_repeat(console: ALEInterface) -> bool:
    """Whether every reset gives the same memory. Where it does not, restoring a start would lose that variety."""
    memories = set()
    for _ in range(4):
        console.reset_game()
        memories.add(console.getRAM().tobytes())
        console.act(Action.FIRE)
    return len(memories) == 1


class VectorDriver(Driver):
    """Emulates without the GIL, so it serves threads. ale-py's own resizing, stacking and clipping are off."""

    def __init__(self, rules: Rules, seeds: list[int]) -> None:
        self.screen_shape = load_console(rules.game, 0, 0).getScreenDims()
        self._vector = AtariVectorEnv(
            rules.game,
            len(seeds),
            num_threads=1,
            frameskip=rules.skip_frame,
            repeat_action_probability=rules.sticky_actions,
            full_action_space=rules.full_action_space,
            noop_max=rules.noop_max + 1,  # its bound is exclusive
            img_height=self.screen_shape[0],
            img_width=self.screen_shape[1],
            stack_num=1,
            max_num_frames_per_episode=2**30,
            reward_clipping=False,
            use_fire_reset=False,
        )
        self.actions = self._vector.ale.get_action_set()
        self._vector.reset(seed=np.array(seeds))

    def restart(self, index: int) -> tuple[np.ndarray, int]:
        screens, info = self._vector.reset(options={"reset_mask": np.arange(self._vector.num_envs) == index})
        return screens[index, 0], int(info["lives"][index])

    def step(self, actions: list[int]) -> Iterator[Result]:
        if not all(0 <= action < len(self.actions) for action in actions):  # ale-py would hang
            raise IndexError(f"no such action among {actions}")
        screens, rewards, over, _, info = self._vector.step(np.array(actions))
        return zip(screens[:, 0], rewards.tolist(), info["lives"].tolist(), over.tolist(), strict=True)
