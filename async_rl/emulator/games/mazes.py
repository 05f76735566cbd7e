"""Maze and chase games."""

from ale_py import Action

from async_rl.emulator.compiler.subset import Bytes
from async_rl.emulator.games.judging import (
    decimal,
    lives,
    lives_until_none,
    one_life,
    score,
    score_until_over,
    signed,
)
from async_rl.emulator.games.rules import Controls, Panel, Tally, game
from async_rl.emulator.games.starting import hold, menu, remember, start_when


@game(select_mode=menu(0x81, frames=1))
def alien(ram: Bytes, tally: Tally) -> None:
    # The score is kept only as pointers to its glyphs, which are eight bytes long.
    points, blank = 0, 0x80
    for address in (0x83, 0x85, 0x87, 0x89, 0x8B):
        points = 10 * points + (0 if ram[address] == blank else ram[address] >> 3)
    score(tally, 10 * points)
    lives_until_none(tally, ram[0xC0] & 0xF)


@game()
def amidar(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xDB, 0xDA, 0xD9))
    lives(tally, ram[0xD6] & 0xF, over=ram[0xD6] == 0x80)


@game(select_mode=menu(0x80, frames=1))
def bank_heist(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xD8, 0xD9, 0xDA))
    lives(tally, ram[0xD5], over=ram[0xD5] == 0 and ram[0xCE] == 1)


def _select_berzerk(panel: Panel, mode: int) -> None:
    for _ in range(20):
        panel.act(Action.NOOP)
    start_when(panel, lambda: panel.ram[0x80] == mode)


@game(select_mode=_select_berzerk)
def berzerk(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xDD, 0xDE, 0xDF))
    lives(tally, ram[0xDA] + 1, over=ram[0xDA] == 0xFF)


@game(opening=(Action.FIRE, *hold(Action.NOOP, 5)))
def entombed(ram: Bytes, tally: Tally) -> None:
    score(tally, ram[0xE3])
    one_life(tally, over=ram[0xC7] & 3 == 0)


@game(select_mode=menu(0x80, frames=5), opening=(Action.FIRE,), pal=True)
def mr_do(ram: Bytes, tally: Tally) -> None:
    score(tally, 10 * decimal(ram, 0x83, 0x82))
    lives(tally, ram[0xDB], over=ram[0xDA] == 0x40)


def _select_ms_pacman(panel: Panel, mode: int) -> None:
    """Mode 0 is the full game, and the others are numbered by their ghosts."""
    wanted = (mode, 0) if mode else (1, 1)
    start_when(panel, lambda: (panel.ram[0x99], panel.ram[0xA1]) == wanted, frames=10)


@game(select_mode=_select_ms_pacman, hmove_blanks=False)
def ms_pacman(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xFA, 0xF9, 0xF8))
    spare = ram[0xFB] & 0xF
    lives(tally, (spare & 7) + 1, over=spare == 0 and ram[0xA7] == 0x53)


def _select_pacman(panel: Panel, mode: int) -> None:
    start_when(panel, lambda: panel.ram[0xCC] == mode + 1 and panel.ram[0xE6] == 0)  # for one player


@game(select_mode=_select_pacman, pal=True)
def pacman(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xD0, 0xCE, 0xCC))
    lives(tally, ram[0x98] + 1, over=ram[0x98] == 0 and ram[0xE4] == 0x3F)


@game(begin=remember(held_lives=4, previous=2), first_line=40)
def qbert(ram: Bytes, tally: Tally) -> None:
    counter = signed(ram[0x88])  # it falls from 2, and extra lives are not reported
    if counter == tally.previous - 1:
        tally.held_lives -= 1
    lives(tally, tally.held_lives, over=counter == -2 or (counter == 2 and tally.previous == -1))
    tally.previous = counter
    score_until_over(tally, decimal(ram, 0xD9, 0xDA, 0xDB))


@game(select_mode=menu(0xAB))
def tutankham(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x9A, 0x9C))
    lives(tally, ram[0x9E] & 3, over=ram[0x9E] == 0 and ram[0x81] != 0x84)


@game()
def venture(ram: Bytes, tally: Tally) -> None:
    score(tally, 100 * decimal(ram, 0xC7, 0xC8))
    lives(tally, (ram[0xC6] & 7) + 1, over=ram[0xC6] == 0 and ram[0xCD] == 0xFF and ram[0xBF] & 0x80 != 0)


@game(begin=remember(held_lives=3), controls=Controls.JOYSTICK_ON_THE_RIGHT)
def wizard_of_wor(ram: Bytes, tally: Tally) -> None:
    hundreds = decimal(ram, 0x88, 0x86)
    score(tally, 100 * (hundreds - 8000 if hundreds >= 8000 else hundreds))  # the top bit is not a digit's
    warriors = ram[0x8D] & 0xF
    if ram[0xD7] & 1 == 0:  # waiting to enter the maze
        tally.held_lives = warriors
    lives(tally, tally.held_lives, over=warriors == 0 and ram[0xF4] == 0xF8)
