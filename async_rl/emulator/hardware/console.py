"""One whole console, and turning it on."""

from typing import Annotated

from async_rl.emulator.compiler.subset import Struct, Words, struct
from async_rl.emulator.games.rules import Tally
from async_rl.emulator.hardware.beam import MOST_LINES_SHOWN
from async_rl.emulator.hardware.bus import Board
from async_rl.emulator.hardware.cartridge import RAM_SIZE
from async_rl.emulator.hardware.cpu import CPU, reset_cpu
from async_rl.emulator.hardware.drawing import Television, clear_screens
from async_rl.emulator.hardware.inputs import NOOP, centre_paddles
from async_rl.emulator.hardware.riot import reset_riot
from async_rl.emulator.hardware.tia import reset_tia
from async_rl.emulator.hardware.twister import Twister, draw_32_bits

LANDINGS_KEPT = 1024


@struct
class Console(Struct):
    cpu: CPU
    tally: Tally
    height: int  # of the screen
    stickiness: int  # an action sticks if 32 random bits come to less
    last_action: int
    steps: int  # in the episode
    view_is_stale: bool  # it may differ from the screens even where nothing was painted
    landing_count: int
    board: Board
    television: Television
    line_digests: Annotated[Words, MOST_LINES_SHOWN]
    sticky_chance: Twister
    power_on_noise: Twister
    landings: Annotated[Words, LANDINGS_KEPT]  # the last few places that reading the ROM would not have led to


def power_on(console: Console) -> None:
    """As in ale-py, the RIOT's RAM keeps what the last episode left in it."""
    board = console.board
    reset_riot(board.riot, draw_32_bits(console.power_on_noise))
    for address in range(RAM_SIZE if board.cartridge.has_ram else 0):
        board.ram[address] = draw_32_bits(console.power_on_noise)
    board.cartridge.bank = board.cartridge.first_bank
    reset_tia(board.tia)
    reset_cpu(console.cpu, board)
    centre_paddles(board.inputs)
    clear_screens(console.television)
    console.last_action, console.steps = NOOP, 0
