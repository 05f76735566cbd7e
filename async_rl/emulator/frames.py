"""Runs a console for whole frames."""

from async_rl.emulator.compiler.subset import Bytes, out_of_line
from async_rl.emulator.games.rules import Tally
from async_rl.emulator.hardware.console import Console
from async_rl.emulator.hardware.drawing import draw_before_it_is_lost
from async_rl.emulator.hardware.inputs import press
from async_rl.emulator.hardware.tia import begin_frame, pause_frame
from async_rl.emulator.hardware.twister import draw_32_bits
from async_rl.emulator.interpreter import interpret, is_running, note_landing

# These two are particular to a game, and are linked in from its own object file.


def run_translation(console: Console) -> None:
    """Runs for as long as the translation can. Doing nothing leaves it all to the interpreter."""


def judge(ram: Bytes, tally: Tally) -> None:
    """The game's `Game.judge`."""


@out_of_line
def _run_frame(console: Console, action: int, switches: int) -> None:
    cpu, board = console.cpu, console.board
    press(board.inputs, action, switches)
    if board.tia.frame_has_ended:
        elapsed = begin_frame(board.tia, cpu.cycle)
        cpu.cycle -= elapsed
        board.riot.set_cycle -= elapsed
        board.riot.late_cycle -= elapsed
    cpu.instructions = 0
    note_landing(console)
    while is_running(console):
        run_translation(console)
        interpret(console)
    pause_frame(board.tia, cpu.cycle)
    if board.tia.frame_has_ended:
        draw_before_it_is_lost(console.television, board.tia.picture)


def hold(console: Console, action: int, switches: int, frames: int, is_judged: int) -> None:
    """Frames in which nothing sticks, and which go on even if the game is over."""
    for _ in range(frames):
        _run_frame(console, action, switches)
        if is_judged:
            judge(console.board.ram, console.tally)


def act(console: Console, action: int) -> int:
    """One frame as an agent plays it. Returns the reward."""
    if draw_32_bits(console.sticky_chance) >= console.stickiness:
        console.last_action = action
    draw_32_bits(console.sticky_chance)  # ale-py draws for a second player too
    if console.tally.over:
        return 0
    hold(console, console.last_action, 0, frames=1, is_judged=True)
    return console.tally.reward


def act_until_over(console: Console, action: int, frames: int) -> int:
    """Returns the frames that were left when the game ended."""
    for played in range(1, frames + 1):
        act(console, action)
        if console.tally.over:
            return frames - played
    return 0


def random_word(console: Console) -> int:
    return draw_32_bits(console.sticky_chance)
