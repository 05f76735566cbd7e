"""Works one console's switches: a reset, press for press as ale-py does it."""

import ctypes
from collections.abc import Callable
from itertools import groupby
from typing import Any

from ale_py import Action

from async_rl.emulator import frames
from async_rl.emulator.ale_state import Start
from async_rl.emulator.games.rules import Tally
from async_rl.emulator.hardware.bus import RAM_START
from async_rl.emulator.hardware.console import Console, power_on
from async_rl.emulator.hardware.inputs import NOOP, RESET_SWITCH, SELECT_SWITCH
from async_rl.emulator.hardware.twister import Twister
from async_rl.emulator.program import Program

_WARM_UP_FRAMES, _RESET_FRAMES = 60, 4


class FrontPanel:
    def __init__(self, program: Program, console: Console, mode: int) -> None:
        self._program, self._console, self._mode = program, console, mode
        self._address = ctypes.addressof(console)
        self.ram: Any = console.board.ram
        self.tally = console.tally

    def save(self) -> Start:
        console = self._console
        return Start(bytes(self.ram)[RAM_START:], bytes(console.power_on_noise), bytes(console.sticky_chance))

    def restore(self, start: Start) -> None:
        self.ram[RAM_START:] = start.ram
        self._console.power_on_noise = Twister.from_buffer_copy(start.power_on_noise)
        self._console.sticky_chance = Twister.from_buffer_copy(start.sticky_chance)

    def reset(self, noops: int) -> None:
        """As `reference.reset_ale`."""
        self._reset_game()
        while noops:
            noops = self._run(frames.act_until_over, NOOP, noops)
            if self.tally.over:
                self._reset_game()

    def press_select(self, frames: int = 1) -> None:
        self._hold(NOOP, SELECT_SWITCH, frames, is_judged=False)
        self._hold(NOOP, 0, 1)

    def press_reset(self) -> None:
        self._hold(NOOP, RESET_SWITCH, _RESET_FRAMES)
        self._console.last_action = NOOP

    def act(self, action: Action) -> None:
        self._run(frames.act_until_over, action.value, 1)

    def random_word(self) -> int:
        return self._run(frames.random_word)

    def _reset_game(self) -> None:
        game = self._program.machine.game
        self._run(power_on)
        self._hold(NOOP, 0, _WARM_UP_FRAMES)
        self.press_reset()
        self._console.tally = Tally(mode=self._mode)
        if game.begin:
            game.begin(self.tally)
        if game.select_mode:
            game.select_mode(self, self._mode)
        self.press_reset()
        if game.long_reset:
            self._hold(NOOP, RESET_SWITCH, 1)
        for action, run in groupby(game.opening):
            self._hold(action.value, 0, len(list(run)))

    def _hold(self, action: int, switches: int, count: int, is_judged: bool = True) -> None:
        self._run(frames.hold, action, switches, count, is_judged)

    def _run(self, function: Callable[..., Any], *arguments: int) -> int:
        return self._program.compiled[function](self._address, *arguments)
