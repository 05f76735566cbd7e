"""Shooting games."""

from ale_py import Action

from async_rl.emulator.compiler.subset import Bytes
from async_rl.emulator.games.judging import (
    BLANK,
    decimal,
    digit,
    glyphs,
    lives,
    lives_until_none,
    one_life,
    rising_score,
    score,
    score_until_over,
    wrapping_score,
)
from async_rl.emulator.games.rules import Panel, Tally, game
from async_rl.emulator.games.starting import from_one, hold, menu, remember, start_when


@game(select_mode=menu(0xAA, frames=10, wake=20), opening=(Action.FIRE,), pal=True)
def air_raid(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xA8, 0xA9, 0xAA))
    one_life(tally, over=ram[0xA7] == 0xFF)


@game()
def assault(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x80, 0x81, 0x82))
    lives_until_none(tally, ram[0xE5])


@game(select_mode=menu(0x80), hmove_blanks=False)
def asteroids(ram: Bytes, tally: Tally) -> None:
    wrapping_score(tally, 10 * decimal(ram, 0xBD, 0xBE), modulus=100_000)
    lives_until_none(tally, ram[0xBC] >> 4)


@game(select_mode=menu(0x8D))
def atlantis(ram: Bytes, tally: Tally) -> None:
    lives(tally, ram[0xF1], over=ram[0xF1] == 0xFF)
    score_until_over(tally, 100 * decimal(ram, 0xA1, 0xA3, 0xA2))


@game()
def atlantis2(ram: Bytes, tally: Tally) -> None:
    lives(tally, ram[0xF1], over=ram[0xF1] == 0xFF)
    score_until_over(tally, decimal(ram, 0xA3, 0xA2, 0xA1))


@game(select_mode=menu(0xA1), hmove_blanks=False)
def battle_zone(ram: Bytes, tally: Tally) -> None:
    score(tally, 1000 * (100 * digit(ram[0x9E] >> 4) + 10 * digit(ram[0x9E] & 0xF) + digit(ram[0x9D] >> 4)))
    lives_until_none(tally, ram[0xBA] & 0xF)


@game(begin=remember(held_lives=3), opening=(Action.RIGHT,))
def beam_rider(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x8B, 0x8A, 0x89))
    ships, dying = ram[0x85] + 1, ram[0x8C] == 1
    if dying or ships != tally.held_lives - 1:  # the count also dips by one while it blinks
        tally.held_lives = ships
    lives(tally, tally.held_lives, over=ram[0x85] == 0xFF)


@game(first_line=26, height=214)
def carnival(ram: Bytes, tally: Tally) -> None:
    score(tally, 10 * decimal(ram, 0xAD, 0xAE))
    tally.over = ram[0x83] == 0  # out of bullets


@game(select_mode=menu(0xA7))
def centipede(ram: Bytes, tally: Tally) -> None:
    rising_score(tally, decimal(ram, 0xF4, 0xF5, 0xF6))
    lives(tally, (ram[0xED] >> 4 & 7) + 1, over=ram[0xA6] & 0x40 != 0)


@game(select_mode=menu(0xE0))
def chopper_command(ram: Bytes, tally: Tally) -> None:
    score(tally, 100 * decimal(ram, 0xEC, 0xEE))
    tally.started = tally.started or ram[0xC2] & 1 != 0
    helicopters = ram[0xE4] & 0xF
    lives(tally, helicopters, over=tally.started and helicopters == 0)


@game(select_mode=menu(0x8D, shows=from_one))
def crossbow(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x8B, 0x8C, 0x8D))
    one_life(tally, over=ram[0xE7] == 0x82)


@game(select_mode=menu(0x9B))
def defender(ram: Bytes, tally: Tally) -> None:
    score(tally, glyphs(ram, 0xA1, 0xA0, 0x9F, 0x9E, 0x9D, 0x9C))
    lives_until_none(tally, ram[0xC2])


@game(select_mode=menu(0xEA, frames=1))
def demon_attack(ram: Bytes, tally: Tally) -> None:
    uninitialised = ram[0x81] == 0xAB and ram[0x83] == 0xCD and ram[0x85] == 0xEA  # as it is at power-on
    score(tally, 0 if uninitialised else decimal(ram, 0x81, 0x83, 0x85))
    lives(tally, ram[0xF2] + 1, over=ram[0xF2] == 0 and ram[0xF1] == 0xBD)


@game(select_mode=menu(0xB3, frames=1))
def galaxian(ram: Bytes, tally: Tally) -> None:
    wrapping_score(tally, decimal(ram, 0xAC, 0xAD, 0xAE), modulus=1_000_000)
    lives(tally, ram[0xB9] + 1, over=ram[0xBF] & 0x80 != 0)


@game(select_mode=menu(0x80, frames=10), opening=hold(Action.FIRE, 16))
def gravitar(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x87, 0x88, 0x89))
    screen = ram[0x81]
    lives(tally, 6 if screen == 0 else ram[0x84] + 1, over=screen == 1)


def _select_jamesbond(panel: Panel, mode: int) -> None:
    start_when(panel, lambda: panel.ram[0x8C] in (mode, mode + 0x48), frames=20)


@game(select_mode=_select_jamesbond)
def jamesbond(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xDE, 0xDD, 0xDC))
    spare = ram[0x86] & 0xF
    lives(tally, spare + 1, over=spare == 0 and ram[0x8C] == 0x68)


@game(long_reset=True, pal=True)
def laser_gates(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x80, 0x81, 0x82))
    tally.over = ram[0x83] == 0


@game(select_mode=menu(0xDE))
def name_this_game(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xC4, 0xC5, 0xC6))
    lives_until_none(tally, ram[0xC7] & 7)


@game()
def phoenix(ram: Bytes, tally: Tally) -> None:
    score(tally, 100 * decimal(ram, 0xC9, 0xC8) + 10 * (ram[0xC7] >> 4))
    lives(tally, ram[0xCB] & 7, over=ram[0xCC] == 0x80)


@game(select_mode=menu(0xBD, wake=2), first_line=26, height=220)
def pooyan(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x88, 0x89, 0x8A))
    lives(tally, (ram[0x96] & 7) + 1, over=ram[0x96] == 0 and ram[0x98] == 5)


@game()
def riverraid(ram: Bytes, tally: Tally) -> None:
    # The score and the spare jets are kept only as pointers to their glyphs, which are eight bytes long.
    points = 0
    for address in (0xCD, 0xCF, 0xD1, 0xD3, 0xD5, 0xD7):
        pointer = ram[address]
        points = 10 * points + (pointer >> 3 if pointer & 7 == 0 and pointer < 8 * BLANK else 0)
    score(tally, points)
    spare, between_games, last_jet = ram[0xC0], 0x58, 0x59
    jets = 4 if spare == between_games else 1 if spare == last_jet else (spare >> 3) + 1
    lives(tally, jets, over=spare == between_games and tally.previous == last_jet)
    tally.previous = spare


@game()
def robotank(ram: Bytes, tally: Tally) -> None:
    squadrons, tanks = ram[0xB6], ram[0xB5]
    score(tally, 12 * squadrons + tanks)
    lives(tally, (ram[0xA8] & 0xF) + 1, over=ram[0xA8] == 0 and ram[0xB4] == 0xFF)


@game()
def seaquest(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xB8, 0xB9, 0xBA))
    lives(tally, ram[0xBB] + 1, over=ram[0xA3] != 0)


@game()
def solaris(ram: Bytes, tally: Tally) -> None:
    score(tally, 10 * decimal(ram, 0xDE, 0xDD, 0xDC))
    lives(tally, ram[0xD9] & 0xF, over=ram[0xD9] == 0)


@game(select_mode=menu(0xDC))
def space_invaders(ram: Bytes, tally: Tally) -> None:
    wrapping_score(tally, decimal(ram, 0xE6, 0xE8), modulus=10_000)
    lives(tally, ram[0xC9], over=ram[0xC9] == 0 or ram[0x98] & 0x80 != 0)


def _select_space_war(panel: Panel, mode: int) -> None:
    start_when(panel, lambda: decimal(panel.ram, 0xA7) == mode)


@game(select_mode=_select_space_war, pal=True)
def space_war(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xA7))
    one_life(tally, over=tally.score == 10 or ram[0x80] == 0)  # won, or out of time


@game(select_mode=menu(0xF4, frames=15))
def star_gunner(ram: Bytes, tally: Tally) -> None:
    score(tally, 100 * glyphs(ram, 0x86, 0x85, 0x84, 0x83))
    ships = ram[0x87]
    tally.started = tally.started or ships == 5
    lives(tally, ships & 0xF if tally.started else 5, over=ships == 0)


@game(begin=remember(held_lives=5))
def time_pilot(ram: Bytes, tally: Tally) -> None:
    score(tally, 100 * decimal(ram, 0x8F, 0x8D))
    if ram[0x80] & 0xF == 2:  # in flight
        tally.held_lives = (ram[0x8B] & 7) + 1
    lives(tally, tally.held_lives, over=ram[0xA0] != 0)


@game()
def trondead(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xBD, 0xBE, 0xBF))
    hits_taken = ram[0xC8]
    lives_until_none(tally, 5 - hits_taken)


@game(select_mode=menu(0xEA), opening=(Action.FIRE,))
def turmoil(ram: Bytes, tally: Tally) -> None:
    score(tally, 10 * (decimal(ram, 0x8A, 0x89) + ram[0xD3]))
    lives(tally, ram[0xB9], over=ram[0xB9] == 0 and ram[0xC5] == 1)


@game(select_mode=menu(0xE3, frames=1, wake=2), opening=(Action.FIRE,))
def yars_revenge(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xE0, 0xE1, 0xE2))
    lives_until_none(tally, ram[0x9E] >> 4)


@game(select_mode=menu(0x82, frames=10))
def zaxxon(ram: Bytes, tally: Tally) -> None:
    score(tally, 100 * decimal(ram, 0xE8, 0xE9))
    lives_until_none(tally, ram[0xEA] & 7)
