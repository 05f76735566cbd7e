"""What judges are made of. All of it is compiled, so it keeps to `compiler/subset.py`.

Addresses are listed as a number is read, with the most significant first.
"""

from async_rl.emulator.compiler.subset import Bytes
from async_rl.emulator.games.rules import Tally

BLANK = 10  # the glyph after 9, which many games show for a leading zero


def decimal(ram: Bytes, *addresses: int) -> int:
    """A binary-coded decimal number, two digits to a byte. A nibble above 9 counts at its face value."""
    number = 0
    for address in addresses:
        number = 100 * number + 10 * (ram[address] >> 4) + (ram[address] & 0xF)
    return number


def digit(glyph: int) -> int:
    return 0 if glyph == BLANK else glyph


def glyphs(ram: Bytes, *addresses: int) -> int:
    """A number with one digit, or a blank, in the low nibble of each byte."""
    number = 0
    for address in addresses:
        number = 10 * number + digit(ram[address] & 0xF)
    return number


def signed(number: int) -> int:
    """The low byte, in two's complement."""
    return ((number + 128) & 0xFF) - 128


def score(tally: Tally, points: int) -> None:
    """The reward is the change in the score."""
    tally.reward = points - tally.score
    tally.score = points


def wrapping_score(tally: Tally, points: int, modulus: int) -> None:
    """A fall in the score is taken for the counter rolling over."""
    score(tally, points)
    if tally.reward < 0:
        tally.reward += modulus


def rising_score(tally: Tally, points: int) -> None:
    """A fall in the score costs nothing."""
    score(tally, points)
    tally.reward = max(tally.reward, 0)


def score_until_over(tally: Tally, points: int) -> None:
    """For games that put something else in the score's place at the end. `tally.over` must be up to date."""
    score(tally, tally.score if tally.over else points)


def lives(tally: Tally, count: int, over: bool) -> None:
    tally.lives = 0 if over else count
    tally.over = over


def lives_until_none(tally: Tally, count: int) -> None:
    lives(tally, count, over=count == 0)


def one_life(tally: Tally, over: bool) -> None:
    lives(tally, 1, over)


def timer_wrapped(tally: Tally, timer: int) -> bool:
    """Whether a byte that counts up has just gone from 255 to 0."""
    wrapped = tally.previous == 0xFF and timer == 0
    tally.previous = timer
    return wrapped
