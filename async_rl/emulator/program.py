"""A game's machine code, and the consoles that run it."""

import ctypes
import mmap
from dataclasses import dataclass
from typing import Any

import numpy as np

from async_rl.emulator import frames, steps
from async_rl.emulator.compiler.machine_code import Library
from async_rl.emulator.games.rules import Controls, Game
from async_rl.emulator.hardware.beam import CLOCKS_PER_LINE, CYCLES_PER_LINE, NTSC_OVERRUN_LINE, PAL_OVERRUN_LINE
from async_rl.emulator.hardware.cartridge import KINDS, insert
from async_rl.emulator.hardware.console import Console, power_on

ENTRY_POINTS = (power_on, frames.hold, frames.act_until_over, frames.random_word, steps.look, steps.step)
_NTSC_HEIGHT, _PAL_HEIGHT = 210, 250


@dataclass(frozen=True)
class Machine:
    """A console with one game in it."""

    game: Game
    rom: bytes
    cartridge_kind: str

    @property
    def height(self) -> int:
        return self.game.height or (_PAL_HEIGHT if self.game.pal else _NTSC_HEIGHT)

    def new_consoles(self, count: int) -> Any:
        """An array of them, still off."""
        # Most of a console is room for logs that never fill, and pages that are never touched take no memory.
        memory = mmap.mmap(-1, count * ctypes.sizeof(Console), mmap.MAP_PRIVATE)
        consoles, game = (Console * count).from_buffer(memory), self.game
        for console in consoles:
            tia, inputs = console.board.tia, console.board.inputs
            console.height, tia.picture.first_line = self.height, game.first_line
            tia.picture.last_clock = (game.first_line + self.height) * CLOCKS_PER_LINE
            tia.is_pal, tia.hmove_blanks = game.pal, game.hmove_blanks
            tia.overrun_cycle = (PAL_OVERRUN_LINE if game.pal else NTSC_OVERRUN_LINE) * CYCLES_PER_LINE
            inputs.has_paddles = game.controls in (Controls.PADDLE, Controls.SECOND_PADDLE)
            inputs.is_second = game.controls in (Controls.JOYSTICK_ON_THE_RIGHT, Controls.SECOND_PADDLE)
            inputs.most_ohms = game.paddle_max
            insert(console.board.cartridge, KINDS[self.cartridge_kind], self.rom)
        return consoles


class Program:
    """`palette` has red, green, blue and grey for each colour."""

    def __init__(self, machine: Machine, core: bytes, translation: bytes, palette: np.ndarray) -> None:
        self.machine, self.palette = machine, palette
        self._library = Library(core, translation)
        self.compiled = {function: self._library.function(function) for function in ENTRY_POINTS}
