"""Games of exploring."""

from ale_py import Action

from async_rl.emulator.compiler.subset import Bytes
from async_rl.emulator.games.judging import (
    decimal,
    lives,
    lives_until_none,
    one_life,
    score,
    signed,
)
from async_rl.emulator.games.rules import Panel, Tally, game
from async_rl.emulator.games.starting import from_one, hold, menu, repeat


def _select_adventure(panel: Panel, mode: int) -> None:
    def press() -> None:
        panel.press_select(2 + panel.random_word() % 256)  # the game scatters its objects by the time that has passed
        panel.act(Action.NOOP)

    repeat(press, until=lambda: panel.ram[0xDD] >> 1 & 3 == mode)
    panel.press_reset()


@game(select_mode=_select_adventure, pal=True)
def adventure(ram: Bytes, tally: Tally) -> None:
    chalice_is_home, eaten = ram[0xB9] == 0x12, ram[0xE0] == 2
    if chalice_is_home:
        tally.reward = 1
    tally.lives, tally.over = 1, chalice_is_home or eaten


@game(opening=hold(Action.NOOP, 486), hmove_blanks=False)
def darkchambers(ram: Bytes, tally: Tally) -> None:
    # The game starts again by itself, which shows as a fall in the level or the score.
    level, points, health = ram[0xD5], 10 * decimal(ram, 0xCF, 0xCC), ram[0xCA] & 0x1F
    restarted = level < tally.level or points < tally.score
    tally.level = max(level, tally.level)
    score(tally, tally.score if restarted else points)
    one_life(tally, over=tally.over or restarted or health == 0)


@game()
def earthworld(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xA7))  # the clues found
    one_life(tally, over=tally.score == 10)


@game(select_mode=menu(0xEA, frames=25, shows=from_one))
def et(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xDF, 0xE0, 0xE1))
    count = signed(ram[0xE5] + 1)
    lives(tally, count, over=count == 0 and ram[0x80] == 8)


@game(select_mode=menu(0xCC))
def haunted_house(ram: Bytes, tally: Tally) -> None:
    matches, escaped = decimal(ram, 0x82), ram[0x99] == 0x44
    tally.reward = 100 * int(escaped) - int(matches != tally.previous)
    tally.previous = matches
    lives(tally, ram[0x96], over=ram[0x96] == 0 or escaped)


@game(select_mode=menu(0x80, frames=1))
def hero(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xB7, 0xB8, 0xB9))
    lives_until_none(tally, ram[0xB3])


@game()
def krull(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x9C, 0x9D, 0x9E))
    lives(tally, (ram[0x9F] & 7) + 1, over=ram[0x9F] == 0 and ram[0xA2] == 3 and ram[0x80] == 0x80)


@game()
def montezuma_revenge(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x93, 0x94, 0x95))
    lives(tally, (ram[0xBA] & 7) + 1, over=ram[0xBA] == 0 and ram[0xFE] == 0x60)


@game(opening=(Action.UP,))
def pitfall(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xD5, 0xD6, 0xD7))
    strokes = ram[0x80] >> 4  # the pixels that show the spare lives
    lives(tally, 3 if strokes == 0b1010 else 2 if strokes == 0b1000 else 1, over=strokes == 0 and ram[0x9E] != 0)


@game(opening=(Action.UP,))
def pitfall2(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xC7, 0xC8, 0xC9))
    one_life(tally, over=tally.score == 199_000)  # a perfect game


@game(select_mode=menu(0x80), opening=(Action.UP,))
def private_eye(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xC8, 0xC9, 0xCA))
    tally.over = ram[0xC2] > 1  # the copyright notice is scrolling


@game()
def superman(ram: Bytes, tally: Tally) -> None:
    as_clark_kent, at_daily_planet = ram[0x9F] & 0x40 != 0, ram[0x81] == 0xF2 and ram[0x80] == 0xAC
    one_life(tally, over=as_clark_kent and at_daily_planet)
    seconds_left = 60 * (99 - decimal(ram, 0xE3)) + 59 - decimal(ram, 0xE2)
    tally.reward = seconds_left if tally.over else 0
