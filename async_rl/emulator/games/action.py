"""Games of climbing, dodging, catching and bouncing."""

from ale_py import Action

from async_rl.emulator.compiler.subset import Bytes
from async_rl.emulator.games.judging import (
    decimal,
    glyphs,
    lives,
    lives_until_none,
    one_life,
    rising_score,
    score,
)
from async_rl.emulator.games.rules import Controls, Panel, Tally, game
from async_rl.emulator.games.starting import hold, menu, start_when


@game(opening=(Action.FIRE,))
def asterix(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xDE, 0xDF, 0xE0))
    count = ram[0xD3] & 0xF
    lives(tally, count, over=count == 1 and ram[0xC7] == 1)


@game(select_mode=menu(0xB2, frames=1), controls=Controls.PADDLE)
def breakout(ram: Bytes, tally: Tally) -> None:
    score(tally, 100 * (ram[0xCC] & 0xF) + decimal(ram, 0xCD))
    balls = ram[0xB9]
    tally.started = tally.started or balls == 5
    lives(tally, balls, over=tally.started and balls == 0)


@game(select_mode=menu(0x80))
def crazy_climber(ram: Bytes, tally: Tally) -> None:
    rising_score(tally, 100 * (1000 * ram[0x85] + 100 * ram[0x84] + 10 * ram[0x83] + ram[0x82]))
    lives_until_none(tally, ram[0xAA])


@game()
def donkey_kong(ram: Bytes, tally: Tally) -> None:
    score(tally, 100 * decimal(ram, 0x87, 0x88))
    lives(tally, ram[0xA3], over=ram[0xA3] == 0 and ram[0x8F] == 3 and ram[0x8B] == 0x1F)


@game(opening=hold(Action.FIRE, 16))
def elevator_action(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x87, 0x88, 0x89))
    on_title_screen = ram[0x81] == 0
    lives(tally, ram[0x83], over=ram[0x83] == 0 and not on_title_screen)


@game(select_mode=menu(0x80, frames=1))
def freeway(ram: Bytes, tally: Tally) -> None:
    rising_score(tally, decimal(ram, 0xE7))
    tally.reward = min(tally.reward, 1)
    tally.over = ram[0x96] == 1


@game(select_mode=menu(0xDD, shows=lambda mode: 2 * mode + 1))
def frogger(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xCC, 0xCE))
    lives(tally, ram[0xD0], over=ram[0xD0] == 0xFF)


@game(select_mode=menu(0x80, frames=1))
def frostbite(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xC8, 0xC9, 0xCA))
    spare = ram[0xCC] & 0xF
    lives(tally, spare + 1, over=spare == 0 and ram[0xF1] & 0x80 != 0)


def _select_gopher(panel: Panel, mode: int) -> None:
    panel.press_reset()
    start_when(panel, lambda: panel.ram[0xD3] == mode, frames=5)


@game(select_mode=_select_gopher, opening=(Action.FIRE,))
def gopher(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xB0, 0xB1, 0xB2))
    carrots = ram[0xB4]  # a bit for each
    lives_until_none(tally, (carrots & 1) + (carrots >> 1 & 1) + (carrots >> 2 & 1))


@game(opening=(Action.FIRE,), height=230)
def journey_escape(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x90, 0x91, 0x92))
    if tally.reward == 50_000:  # the cash that the band starts with
        tally.reward = 0
    tally.over = ram[0x95] == 0 and ram[0x96] == 0  # out of time


@game(opening=(Action.FIRE,), controls=Controls.PADDLE)
def kaboom(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xA3, 0xA4, 0xA5))
    one_life(tally, over=ram[0xA1] == 0 or tally.score == 999_999)


def _select_kangaroo(panel: Panel, mode: int) -> None:
    start_when(panel, lambda: panel.ram[0xBA] & 0x7F == mode)


@game(select_mode=_select_kangaroo)
def kangaroo(ram: Bytes, tally: Tally) -> None:
    score(tally, 100 * decimal(ram, 0xA7, 0xA8))
    lives(tally, (ram[0xAD] & 7) + 1, over=ram[0xAD] == 0xFF)


@game(long_reset=True, pal=True)
def keystone_kapers(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x9B, 0x9C))
    lives(tally, ram[0x96], over=ram[0x96] == 0 and ram[0x88] == 0)


@game(select_mode=menu(0xEC, shows=lambda mode: 2 * mode), pal=True)
def king_kong(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x82, 0x83))
    lives_until_none(tally, ram[0xEE])


@game()
def koolaid(ram: Bytes, tally: Tally) -> None:
    score(tally, 100 * decimal(ram, 0x80, 0x81))
    tally.over = ram[0xD1] == 0x80


@game()
def kung_fu_master(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x98, 0x99, 0x9A))
    lives(tally, (ram[0x9D] & 7) + 1, over=ram[0x9D] == 0xFF)


@game(select_mode=menu(0x94, shows=lambda mode: 3 * mode + 1), opening=(Action.FIRE,))
def lost_luggage(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x94, 0x95, 0x96))
    lives(tally, ram[0xCA], over=ram[0xCA] == 0 and ram[0xC8] == 0x0A and ram[0xA5] == 0 and ram[0xA9] == 0)


@game(select_mode=menu(0x80, frames=5), opening=hold(Action.NOOP, 10) + hold(Action.FIRE, 7))
def mario_bros(ram: Bytes, tally: Tally) -> None:
    score(tally, 100 * decimal(ram, 0x89, 0x8A))
    lives_until_none(tally, ram[0x87])


@game()
def road_runner(ram: Bytes, tally: Tally) -> None:
    score(tally, 100 * glyphs(ram, 0xCC, 0xCB, 0xCA, 0xC9))
    spare, knocked_away = ram[0xC4] & 7, ram[0xB9] != 0 or ram[0xBD] != 0
    lives(tally, spare + 1, over=spare == 0 and knocked_away)


@game(long_reset=True, opening=(Action.LEFT,), pal=True)
def sir_lancelot(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x9E, 0x9F, 0xA0))
    lives(tally, ram[0xA9], over=ram[0xA9] == 0 and ram[0xA7] == 0xA0)


@game(opening=(Action.FIRE,), first_line=30)
def up_n_down(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x80, 0x81, 0x82))
    spare = ram[0x86] & 0xF
    lives(tally, spare + 1, over=spare == 0 and ram[0x94] > 0x40)


@game(select_mode=menu(0xC1))
def video_pinball(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xB4, 0xB2, 0xB0))
    ball, extra_ball = ram[0x99] & 7, ram[0xA8] & 1
    lives(tally, 4 - ball + extra_ball, over=ram[0xAF] & 1 != 0)
