"""Sports and races. Most have no lives, and report none."""

from ale_py import Action

from async_rl.emulator.compiler.subset import Bytes
from async_rl.emulator.games.judging import (
    decimal,
    one_life,
    score,
)
from async_rl.emulator.games.rules import Controls, Panel, Tally, game
from async_rl.emulator.games.starting import from_one, hold, menu, repeat, start_when


@game(select_mode=menu(0x82))
def bowling(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xA6, 0xA1))
    tally.over = ram[0xA4] > 0x10  # past the tenth frame


def _punches(ram: Bytes, address: int) -> int:
    return 100 if ram[address] == 0xC0 else decimal(ram, address)  # 0xC0 shows as "KO"


@game()
def boxing(ram: Bytes, tally: Tally) -> None:
    ours, theirs = _punches(ram, 0x92), _punches(ram, 0x93)
    score(tally, ours - theirs)
    tally.over = ours == 100 or theirs == 100 or (ram[0x90] >> 4 == 0 and ram[0x91] == 0)


def _select_double_dunk(panel: Panel, mode: int) -> None:
    """The mode's four bits switch four rules on, in a menu that the joystick works."""

    def tap(action: Action) -> None:
        panel.act(action)
        panel.act(Action.NOOP)

    def next_row() -> None:
        row = panel.ram[0xB0]
        repeat(lambda: tap(Action.DOWN), until=lambda: panel.ram[0xB0] != row)

    def switch(rule: int, on: bool) -> None:
        repeat(lambda: tap(Action.RIGHT if on else Action.LEFT), until=lambda: bool(panel.ram[0x80] & rule) == on)

    panel.press_select()
    next_row()
    for bit, rule in enumerate((0x08, 0x10, 0x04, 0x20)):
        next_row()
        switch(rule, on=bool(mode >> bit & 1))
    panel.press_reset()
    tap(Action.UPFIRE)


@game(select_mode=_select_double_dunk, opening=(Action.UPFIRE,))
def double_dunk(ram: Bytes, tally: Tally) -> None:
    ours, theirs = decimal(ram, 0xF6), decimal(ram, 0xF7)
    score(tally, ours - theirs)
    tally.over = max(ours, theirs) >= 24 and ram[0xFE] == 0xE7


@game(opening=(Action.FIRE,))
def enduro(ram: Bytes, tally: Tally) -> None:
    day, cars_to_pass = ram[0xAD], decimal(ram, 0xAC, 0xAB)
    score(tally, 200 + 300 * (day - 1) - cars_to_pass if day else 0)  # 200 cars on the first day, then 300 a day
    tally.over = ram[0xAF] == 0xFF


@game()
def fishing_derby(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xBD) - decimal(ram, 0xBE))
    tally.over = ram[0xBD] == 0x99 or ram[0xBE] == 0x99


def _select_human_cannonball(panel: Panel, mode: int) -> None:
    start_when(panel, lambda: panel.ram[0xB6] == mode + 1 and panel.ram[0xB7] == 1)  # for one player


@game(select_mode=_select_human_cannonball)
def human_cannonball(ram: Bytes, tally: Tally) -> None:
    landings, misses = decimal(ram, 0xB6), decimal(ram, 0xB7)
    score(tally, landings)
    one_life(tally, over=landings == 7 or misses == 7)


@game(select_mode=menu(0x80))
def ice_hockey(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x8A) - decimal(ram, 0x8B))
    tally.reward = min(tally.reward, 1)
    tally.over = ram[0x87] == 0 and ram[0x86] == 0  # out of time


@game()
def miniature_golf(ram: Bytes, tally: Tally) -> None:
    """Each hole pays its par less its strokes, as the next begins."""
    hole, counter, par = decimal(ram, 0xAF), decimal(ram, 0x87), decimal(ram, 0x88)
    new_hole = hole != tally.level
    tally.reward = tally.par - tally.strokes if new_hole and tally.strokes > 0 else 0
    one_life(tally, over=tally.over or (new_hole and hole == 0))
    if new_hole:
        tally.level, tally.strokes = hole, 0
    if par:  # while the par is shown, the hole's number takes the counter's place
        tally.par = par
    else:
        tally.strokes += counter if counter < tally.previous else counter - tally.previous  # it rolls over at 100
        tally.previous = counter


@game(select_mode=menu(0x96), controls=Controls.SECOND_PADDLE)
def pong(ram: Bytes, tally: Tally) -> None:
    ours, theirs = ram[0x8E], ram[0x8D]
    score(tally, ours - theirs)
    tally.over = ours == 21 or theirs == 21


@game(opening=hold(Action.DOWN, 16))
def skiing(ram: Bytes, tally: Tally) -> None:
    centiseconds = 6000 * ram[0xE8] + decimal(ram, 0xE9, 0xEA)
    score(tally, -centiseconds)
    tally.over = ram[0x91] == 0xFF


@game(select_mode=menu(0xF9, shows=from_one), controls=Controls.JOYSTICK_ON_THE_RIGHT)
def surround(ram: Bytes, tally: Tally) -> None:
    ours, theirs = decimal(ram, 0xF7), decimal(ram, 0xF6)
    score(tally, ours - theirs)
    one_life(tally, over=ours == 10 or theirs == 10)


@game(select_mode=menu(0x80))
def tennis(ram: Bytes, tally: Tally) -> None:
    our_games, their_games = ram[0xC7], ram[0xC8]
    lead = our_games - their_games
    score(tally, ram[0xC5] - ram[0xC6])
    if lead != tally.previous:  # the point that wins a game also clears the points
        tally.reward = lead - tally.previous
    tally.previous = lead
    tally.over = (max(our_games, their_games) >= 6 and abs(lead) >= 2) or our_games == 7 or their_games == 7
