"""The picture, as a log of changes.

What the beam draws depends on a few numbers, the *slots*. A write to the TIA draws nothing: if it changes a slot, that
goes into the frame's log. `collisions.py` reads the log when the game asks, and `drawing.py` when the agent does.
"""

from enum import IntEnum
from typing import Annotated

from async_rl.emulator.compiler.subset import Struct, Words, struct
from async_rl.emulator.hardware.beam import CLOCKS_PER_LINE
from async_rl.emulator.hardware.shapes import WITHOUT_FIRST_COPY


class Slot(IntEnum):
    PLAYER0 = 0  # its shape, and above that the first line on which its first copy shows
    PLAYER1 = 1
    MISSILE0 = 2  # its shape
    MISSILE1 = 3
    BALL = 4
    PLAYFIELD = 5  # a bit for each of the 20 cells on the left, and then their mirror image
    VBLANK = 6
    CONTROL = 7  # see below
    PLAYER0_COLOUR = 8
    PLAYER1_COLOUR = 9
    PLAYFIELD_COLOUR = 10
    BACKGROUND_COLOUR = 11
    HMOVE_LINE = 12  # the line whose first pixels HMOVE has blanked
    END = 13  # nothing more is drawn in this frame
    PAUSE = 15  # no change; it only moves a reader's clock on


SLOTS = 16
SHAPE_BITS = 24
# CONTROL has these bits, and above them the line from which REFLECT_LATER takes the place of REFLECT.
REFLECT, SCORE_MODE, PLAYFIELD_PRIORITY, REFLECT_LATER, CONTROL_BITS = 1, 2, 4, 8, 8

# From its highest bits down, an entry is a clock, a slot and a value. So the earlier of two is the smaller.
_CLOCK_SHIFT, _SLOT_SHIFT = 44, 40
NEVER = 0x7FFFF << _CLOCK_SHIFT
LOGGED_FRAMES = 8
# A frame has time for 8,700 writes before it overruns, and none logs more than six entries.
_LOG_LENGTH = 53_000
EMPTY_LOG = LOGGED_FRAMES * _LOG_LENGTH


@struct
class Picture(Struct):
    first_line: int  # that is shown
    last_clock: int  # at which showing stops
    frame: int  # a count, which picks one of the logs
    end: int  # of this frame's log
    slots: Annotated[Words, SLOTS]
    finishes: Annotated[Words, LOGGED_FRAMES]  # the clock up to which each logged frame was drawn
    log: Annotated[Words, EMPTY_LOG + 1]


def entry(clock: int, slot: int, value: int) -> int:
    return clock << _CLOCK_SHIFT | slot << _SLOT_SHIFT | value


def clock_of(entry: int) -> int:
    return entry >> _CLOCK_SHIFT


def slot_of(entry: int) -> int:
    return entry >> _SLOT_SHIFT & SLOTS - 1


def value_of(entry: int) -> int:
    return entry & (1 << _SLOT_SHIFT) - 1


def log_start(frame: int) -> int:
    return frame % LOGGED_FRAMES * _LOG_LENGTH


def record(picture: Picture, slot: int, value: int, clock: int) -> None:
    end = picture.end
    picture.slots[slot], picture.end = value, end + 1
    picture.log[end] = entry(min(clock, picture.last_clock), slot, value)


def show(picture: Picture, slot: int, value: int, clock: int) -> None:
    if picture.slots[slot] != value:
        record(picture, slot, value, clock)


def open_log(picture: Picture) -> None:
    """Starts this frame's log afresh, with the value of every slot."""
    picture.end = log_start(picture.frame)
    for slot in range(Slot.END):
        record(picture, slot, picture.slots[slot], 0)


def close_log(picture: Picture, finish: int) -> None:
    """Makes the log ready to be drawn. A frame that goes on writes over these marks."""
    picture.finishes[picture.frame % LOGGED_FRAMES] = finish
    picture.log[picture.end], picture.log[picture.end + 1] = entry(finish, Slot.END, 1), NEVER


def next_line(picture: Picture, clock: int) -> int:
    """The line at which a change that waits for the end of a line applies. Lines that are not shown never end."""
    lines = (min(clock, picture.last_clock + 1) + CLOCKS_PER_LINE - 1) // CLOCKS_PER_LINE
    return max(lines, picture.first_line + 1)


def player_on_line(value: int, line: int) -> int:
    """The shape that a player's slot means on this line."""
    return (value & (1 << SHAPE_BITS) - 1) + (WITHOUT_FIRST_COPY if line < value >> SHAPE_BITS else 0)


def is_reflected(control: int, line: int) -> bool:
    return bool(control & (REFLECT_LATER if line >= control >> CONTROL_BITS else REFLECT))


def playfield_on_line(slots: Words, line: int) -> int:
    """The line's 40 cells."""
    cells = slots[Slot.PLAYFIELD]
    left = cells & 0xFFFFF
    return cells if is_reflected(slots[Slot.CONTROL], line) else left | left << 20
