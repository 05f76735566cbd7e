"""ale-py, which is the reference: loading it, and starting an episode on it."""

import io
import os
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ale_py import Action, ALEInterface, LoggerMode, roms


@dataclass(frozen=True)
class Setup:
    """All that decides how a game answers its actions, but for the seed. `None` is the game's default."""

    game: str
    sticky_actions: float = 0
    mode: int | None = None
    difficulty: int | None = None
    frames_per_step: int = 1
    in_colour: bool = False  # a view then has each colour's rank by brightness, in place of its grey


def rom_path(game: str) -> Path:
    return _rom_path(game, os.environ.get("ALE_ROMS_DIR"))


@cache
def _rom_path(game: str, _folder: str | None) -> Path:
    with redirect_stdout(io.StringIO()):  # ale-py would name the folder there
        return Path(roms.get_rom_path(game) or "")


def load_rom(path: Path, sticky_actions: float = 0, seed: int = 0) -> ALEInterface:
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    ale.setInt("random_seed", seed)
    ale.setFloat("repeat_action_probability", sticky_actions)
    ale.loadROM(str(path))
    return ale


def load_ale(setup: Setup, seed: int = 0) -> ALEInterface:
    """The mode and the difficulty count from the next reset."""
    ale = load_rom(rom_path(setup.game), setup.sticky_actions, seed)
    if setup.mode is not None:
        ale.setMode(setup.mode)
    if setup.difficulty is not None:
        ale.setDifficulty(setup.difficulty)
    return ale


def is_playable(setup: Setup) -> bool:
    """In some modes, such as Demon Attack's 3, ale-py takes the menu for the end of the game."""
    ale = load_ale(setup)
    ale.reset_game()
    return not ale.game_over()


def reset_ale(ale: ALEInterface, noops: int) -> None:
    """A real reset. A saved start would not do: resets depend on what came before, and states leave things out."""
    ale.reset_game()
    for _ in range(noops):
        ale.act(Action.NOOP)
        if ale.game_over():
            ale.reset_game()
