"""The TIA's collision latches, worked out from the picture's log.

Looking for all fifteen would cost more than the rest of the console, so only those that the game reads are *watched*.
"""

from typing import Annotated

from async_rl.emulator.compiler.subset import Struct, Words, out_of_line, struct
from async_rl.emulator.hardware.beam import CLOCKS_PER_LINE, HBLANK, WIDTH
from async_rl.emulator.hardware.picture import (
    SLOTS,
    Picture,
    Slot,
    clock_of,
    entry,
    player_on_line,
    playfield_on_line,
    slot_of,
    value_of,
)
from async_rl.emulator.hardware.shapes import WINDOW, leftmost, object_window, playfield_window

_P0, _P1, _M0, _M1, _BL, _PF = tuple(Slot)[:6]
# For each register, the pairs behind its bits D6 and D7. Register r has the latches 2r and 2r + 1.
_REGISTERS = (
    ((_M0, _P0), (_M0, _P1)),  # CXM0P
    ((_M1, _P1), (_M1, _P0)),  # CXM1P
    ((_P0, _BL), (_P0, _PF)),  # CXP0FB
    ((_P1, _BL), (_P1, _PF)),  # CXP1FB
    ((_M0, _BL), (_M0, _PF)),  # CXM0FB
    ((_M1, _BL), (_M1, _PF)),  # CXM1FB
    (None, (_BL, _PF)),  # CXBLPF
    ((_M0, _M1), (_P0, _P1)),  # CXPPMM
)
_LATCHES = tuple(
    (1 << 2 * register + bit, *pair)
    for register, pairs in enumerate(_REGISTERS)
    for bit, pair in enumerate(pairs)
    if pair
)
# Given a bit for each object that is on, and one for VBLANK: the latches that could be set.
_POSSIBLE = tuple(
    0 if on >> Slot.VBLANK else sum(latch for latch, one, other in _LATCHES if on >> one & on >> other & 1)
    for on in range(2 << Slot.VBLANK)
)
_SLOTS_THAT_MATTER = tuple(Slot)[: Slot.CONTROL + 1]


@struct
class Collisions(Struct):
    latches: int
    watched: int
    missed: int  # latches that were read but not watched: what followed may be wrong
    clock: int  # up to which the latches are set
    cursor: int  # in the log, at that clock
    slots: Annotated[Words, SLOTS]  # at that clock


def skip_to(collisions: Collisions, picture: Picture, clock: int) -> None:
    """Leaves unread all that is logged so far."""
    for slot in _SLOTS_THAT_MATTER:
        collisions.slots[slot] = picture.slots[slot]
    collisions.cursor, collisions.clock = picture.end, max(clock, picture.first_line * CLOCKS_PER_LINE)


def read_latches(collisions: Collisions, picture: Picture, register: int, clock: int) -> int:
    """D7 and D6 of a collision register."""
    unset = 3 << 2 * register & _POSSIBLE[(1 << Slot.VBLANK) - 1] & ~collisions.latches
    if unset:
        collisions.missed |= unset & ~collisions.watched
        if clock > collisions.clock:
            _catch_up_for_a_read(collisions, picture, clock)
    return (collisions.latches >> 2 * register & 3) << 6


@out_of_line
def _catch_up_for_a_read(collisions: Collisions, picture: Picture, clock: int) -> None:
    """A call to another object file must save every register, and this spares the reads that make none."""
    catch_up(collisions, picture, clock)


@out_of_line
def catch_up(collisions: Collisions, picture: Picture, clock: int) -> None:
    """Sets the watched latches up to this clock."""
    wanted, now, slots = collisions.watched & ~collisions.latches, collisions.clock, collisions.slots
    if not wanted or now >= picture.last_clock:
        return
    on = 0
    for slot in _SLOTS_THAT_MATTER:
        on |= (slots[slot] != 0) << slot
    picture.log[picture.end] = entry(min(clock, picture.last_clock), Slot.PAUSE, 0)
    for cursor in range(collisions.cursor, picture.end + 1):
        change = picture.log[cursor]
        if clock_of(change) > now:
            if _POSSIBLE[on & len(_POSSIBLE) - 1] & wanted:
                collisions.latches |= _latches_between(slots, now, clock_of(change))
                wanted &= ~collisions.latches
            now = clock_of(change)
        changed = slot_of(change)
        slots[changed] = value_of(change)
        on = on & ~(1 << changed) | (value_of(change) != 0) << changed
    collisions.cursor, collisions.clock = picture.end, now


def _latches_between(slots: Words, start: int, end: int) -> int:
    latches, first_line = 0, start // CLOCKS_PER_LINE
    for line in range(first_line, first_line + 2):  # later lines are like the second
        left_edge = line * CLOCKS_PER_LINE + HBLANK
        right = min(end - left_edge, WIDTH)
        cells = playfield_on_line(slots, line)
        player0, player1 = player_on_line(slots[_P0], line), player_on_line(slots[_P1], line)
        for x in range(max(start - left_edge, 0), right, WINDOW):
            inside = leftmost(right - x)
            p0, p1 = object_window(player0, x) & inside, object_window(player1, x) & inside
            m0, m1 = object_window(slots[_M0], x) & inside, object_window(slots[_M1], x) & inside
            ball, field = object_window(slots[_BL], x) & inside, playfield_window(cells, x)
            if p0 & p1 | m0 & m1 | ball & field | (p0 | p1) & (m0 | m1) | (p0 | p1 | m0 | m1) & (ball | field):
                pixels = (p0, p1, m0, m1, ball, field)
                for latch, one, other in _LATCHES:
                    latches |= latch if pixels[one] & pixels[other] else 0
    return latches
