"""Board games, card games and puzzles."""

from ale_py import Action

from async_rl.emulator.compiler.subset import Bytes
from async_rl.emulator.games.judging import (
    decimal,
    one_life,
    rising_score,
    score,
    signed,
    timer_wrapped,
)
from async_rl.emulator.games.rules import Controls, Panel, Tally, game
from async_rl.emulator.games.starting import from_one, hold, in_decimal, menu, repeat, start_when


def _decide(tally: Tally, won: bool) -> None:
    tally.reward, tally.over = 1 if won else -1, True


@game(select_mode=menu(0xDC, frames=1, shows=lambda _: 3), controls=Controls.PADDLE, paddle_max=1_000_000)
def backgammon(ram: Bytes, tally: Tally) -> None:
    # Each point holds a signed count, in which our pieces are negative.
    ours_off, theirs_off = signed(-ram[0x80]), signed(ram[0x8E])
    ours = theirs = 0
    for first in (0x81, 0x8F):
        for address in range(first, first + 13):
            pieces = signed(ram[address])
            ours, theirs = ours + max(-pieces, 0), theirs + max(pieces, 0)
    settled = signed(ours) + ours_off == 15 and signed(theirs) + theirs_off == 15  # no move is being tried out
    if settled and (ours_off == 15 or theirs_off == 15):
        _decide(tally, won=ours_off == 15)
    one_life(tally, tally.over)


@game(select_mode=menu(0xC5))
def basic_math(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x84))
    one_life(tally, over=ram[0x86] != 0)


@game(controls=Controls.PADDLE, paddle_max=795_000)
def blackjack(ram: Bytes, tally: Tally) -> None:
    broke = ram[0x86] == 0x0B and ram[0x89] == 0xBB
    score(tally, 0 if broke else decimal(ram, 0x86, 0x89))
    one_life(tally, over=broke or tally.score >= 1000)


@game(select_mode=menu(0xD4), opening=hold(Action.NOOP, 60) + hold(Action.FIRE, 2), controls=Controls.PADDLE)
def casino(ram: Bytes, tally: Tally) -> None:
    chips, bet = decimal(ram, 0x8C, 0x95), ram[0x9E]
    solitaire, locked_out = ram[0xD4] == 3, ram[0xD3] & 0x80 != 0
    if solitaire or not locked_out:  # otherwise the last reward stands
        score(tally, chips)
    tally.score = chips
    if solitaire:
        one_life(tally, over=chips > 0 and bet == 0xAA)  # the hands have been paid
    else:
        one_life(tally, over=chips == 0 or (locked_out and bet > 0))


@game(select_mode=menu(0xD6))
def flag_capture(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xEA))
    one_life(tally, over=ram[0xEB] == 0)  # out of time


@game(select_mode=menu(0xEE))
def hangman(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xEB) - decimal(ram, 0xEC))
    timed_out = timer_wrapped(tally, ram[0xF1])
    one_life(tally, over=timed_out or tally.reward != 0)  # one word is an episode


@game(select_mode=menu(0x6A), opening=(Action.FIRE, Action.NOOP), pal=True)
def klax(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0x36, 0x35, 0x34))
    tiles = 0
    for address in range(0xB3, 0xB3 + 25):
        tiles += int(ram[address] not in (0, 2, 6, 10, 14))
    bin_is_full = ram[0xA8] == 4 and tiles == 25
    drops, drops_allowed, wave = ram[0x6E], ram[0x69], ram[0x1D]
    one_life(tally, over=bin_is_full or 0 < drops == drops_allowed or wave == 0x99)


@game(select_mode=menu(0xDE, shows=from_one))
def othello(ram: Bytes, tally: Tally) -> None:
    score(tally, decimal(ram, 0xCE) - decimal(ram, 0xD0))
    tally.idle_frames = tally.idle_frames + 1 if ram[0xC0] == 0 else 0  # it is nobody's turn
    one_life(tally, over=tally.idle_frames > 50)


@game()
def tetris(ram: Bytes, tally: Tally) -> None:
    rising_score(tally, decimal(ram, 0xF2, 0xF1))
    tally.over = ram[0xF3] & 0x80 != 0
    if tally.over:
        tally.score = 0


@game(select_mode=menu(0x88))
def tic_tac_toe_3d(ram: Bytes, tally: Tally) -> None:
    tally.reward = 0
    if ram[0xFF] == 0xF3 and ram[0xFE] == 0x10:  # the stack returns to the code that shows a winning line
        _decide(tally, won=ram[0xE1] == 8)
    empty = 0
    for address in range(0x9A, 0x9A + 64):
        empty += int(ram[address] == 0)
    one_life(tally, over=tally.over or empty == 0)


@game(select_mode=menu(0xF6, frames=1, shows=in_decimal))
def video_checkers(ram: Bytes, tally: Tally) -> None:
    ours = theirs = 0
    for first in (0x80, 0x89, 0x92, 0x9B):
        for address in range(first, first + 8):
            ours += int(ram[address] in (0x10, 0x20))  # a man or a king
            theirs += int(ram[address] in (0x90, 0xA0))
    if ours == 0 or theirs == 0:
        giveaway = tally.mode > 10
        _decide(tally, won=(ours == 0) == giveaway)
    one_life(tally, tally.over)


@game(select_mode=menu(0xEA, frames=1))
def video_chess(ram: Bytes, tally: Tally) -> None:
    tally.reward = 0
    our_turn, outcome = ram[0xE1] == 0x82, ram[0xEE]  # on its own turn, the computer tries moves out in RAM
    if our_turn and outcome <= 1:
        _decide(tally, won=outcome == 0)
    one_life(tally, tally.over)


def _select_video_cube(panel: Panel, mode: int) -> None:
    """The mode's hundreds choose the cube, and its units the variation."""
    cube, variation = max(mode // 100, 1), (0, 2, 8)[mode % 100]
    start_when(panel, lambda: panel.ram[0xFB] & 0x1F == variation)
    repeat(lambda: panel.act(Action.RIGHT), until=lambda: decimal(panel.ram, 0x9F) == cube)


@game(select_mode=_select_video_cube, opening=(*hold(Action.NOOP, 61), Action.FIRE, *hold(Action.NOOP, 2)))
def video_cube(ram: Bytes, tally: Tally) -> None:
    solved_faces = 0
    for face in range(6):
        first, alike = 0xA0 + 9 * face, 0
        for address in range(first, first + 9):
            alike += int(ram[address] == ram[first])
        solved_faces += int(alike == 9)
    score(tally, solved_faces)
    timed_out = timer_wrapped(tally, ram[0xDB])
    if timed_out:
        tally.reward = -1
    one_life(tally, over=timed_out or solved_faces == 6)


@game(select_mode=menu(0xDB), opening=(*hold(Action.NOOP, 486), Action.FIRE, *hold(Action.NOOP, 2)))
def word_zapper(ram: Bytes, tally: Tally) -> None:
    if ram[0xCF] != 0:  # otherwise the last reward stands
        score(tally, 2 - signed(ram[0xDC]))  # the rounds won
        tally.over = tally.score == 3 or ram[0xDE] == 0  # or out of time
    one_life(tally, tally.over)
