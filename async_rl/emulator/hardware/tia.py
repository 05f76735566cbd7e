"""The TIA's state, how it becomes the picture's slots, and where a frame begins and ends."""

from enum import IntEnum
from typing import Annotated

from async_rl.emulator.compiler.subset import Array, Byte, Bytes, Struct, struct
from async_rl.emulator.hardware.beam import CLOCKS_PER_CYCLE, CLOCKS_PER_LINE, CYCLES_PER_LINE, HBLANK
from async_rl.emulator.hardware.collisions import Collisions, catch_up, skip_to
from async_rl.emulator.hardware.picture import (
    CONTROL_BITS,
    PLAYFIELD_PRIORITY,
    REFLECT,
    REFLECT_LATER,
    SCORE_MODE,
    SHAPE_BITS,
    SLOTS,
    Picture,
    Slot,
    clock_of,
    close_log,
    is_reflected,
    next_line,
    open_log,
    show,
)
from async_rl.emulator.hardware.shapes import MIRRORED, dot_shape, player_shape, with_graphic

NO_VSYNC = 1 << 60
MOVABLE = tuple(Slot)[: Slot.BALL + 1]
COLOURS = tuple(Slot)[Slot.PLAYER0_COLOUR : Slot.BACKGROUND_COLOUR + 1]
_AS_WRITTEN_THEN_MIRRORED = bytes(range(256)) + MIRRORED


class Side(IntEnum):
    """Which player, and which missile."""

    ZERO = 0
    ONE = 1


SIDES = tuple(Side)


@struct
class Player(Struct):
    graphic: Byte  # GRP
    old_graphic: Byte  # GRP as it was when the other player's was last written
    is_delayed: bool  # VDELP: the old graphic shows
    is_reflected: bool  # REFP
    copies: Byte  # NUSIZ, low bits
    missile_size: Byte  # NUSIZ, high bits
    missile_is_enabled: bool  # ENAM
    missile_is_locked: bool  # RESMP
    hidden_until: int  # the line before which the first copy does not show, after RESP
    shape: int  # its slot, but for the graphic


@struct
class TIA(Struct):
    is_pal: bool
    hmove_blanks: bool
    overrun_cycle: int
    may_overrun: bool  # always, but the translator assumes otherwise and stops in good time

    frame_has_ended: bool
    is_unsupported: bool  # the game did something that this console lacks
    players: Annotated[Array[Player], 2]
    ball_is_enabled: bool  # ENABL
    ball_was_enabled: bool  # ENABL as it was when GRP1 was last written
    ball_is_delayed: bool  # VDELBL
    control: Byte  # CTRLPF
    positions: Annotated[Bytes, len(MOVABLE)]
    motions: int  # HMP0 to HMBL, four bits each
    colour_loss: bool  # PAL: the last frame had an odd number of lines, which sets the lowest bit of every colour
    grounds_paddles: bool  # VBLANK's D7

    vsync_cycle: int  # from which the end of VSYNC ends the frame
    hmove_cycle: int
    release_cycle: int  # at which the paddles were last let charge
    first_cycle: int  # of the frame
    drawn_ahead: int  # the clock to which a RESP has let the beam run on
    collisions: Collisions
    picture: Picture


def show_player(tia: TIA, side: Side, clock: int) -> None:
    player = tia.players[side]
    graphic = player.old_graphic if player.is_delayed else player.graphic
    shape = with_graphic(player.shape, _AS_WRITTEN_THEN_MIRRORED[player.is_reflected << 8 | graphic])
    show(tia.picture, Slot.PLAYER0 + side, shape if graphic else 0, clock)


def place_player(tia: TIA, side: Side, hidden_until: int, clock: int) -> None:
    player = tia.players[side]
    player.hidden_until = hidden_until
    player.shape = player_shape(player.copies, tia.positions[Slot.PLAYER0 + side]) + (hidden_until << SHAPE_BITS)
    show_player(tia, side, clock)


def show_missile(tia: TIA, side: Side, clock: int) -> None:
    player, slot = tia.players[side], Slot.MISSILE0 + side
    is_on = player.missile_is_enabled > player.missile_is_locked
    show(tia.picture, slot, dot_shape(player.copies, player.missile_size, tia.positions[slot]) if is_on else 0, clock)


def show_ball(tia: TIA, clock: int) -> None:
    is_on = tia.ball_was_enabled if tia.ball_is_delayed else tia.ball_is_enabled
    show(tia.picture, Slot.BALL, dot_shape(0, tia.control >> 4, tia.positions[Slot.BALL]) if is_on else 0, clock)


def show_control(tia: TIA, reflects_now: bool, clock: int) -> None:
    """CTRLPF's own reflection waits for the next line, unless it is the same."""
    reflects_later = tia.control & REFLECT
    value = tia.control & (SCORE_MODE | PLAYFIELD_PRIORITY) | reflects_now * REFLECT | reflects_later * REFLECT_LATER
    if reflects_later != reflects_now:
        value |= next_line(tia.picture, clock) << CONTROL_BITS
    show(tia.picture, Slot.CONTROL, value, clock)


def reflects_at(tia: TIA, clock: int) -> bool:
    line = max(min(clock, tia.picture.last_clock) - 1, 0) // CLOCKS_PER_LINE
    return is_reflected(tia.picture.slots[Slot.CONTROL], line)


def reset_tia(tia: TIA) -> None:
    for side in SIDES:
        player = tia.players[side]
        player.graphic = player.old_graphic = player.copies = player.missile_size = player.hidden_until = 0
        player.is_delayed = player.is_reflected = player.missile_is_enabled = player.missile_is_locked = False
    for movable in MOVABLE:
        tia.positions[movable] = 0
    for slot in range(SLOTS):
        tia.picture.slots[slot] = 0
    tia.ball_is_enabled = tia.ball_was_enabled = tia.ball_is_delayed = False
    tia.colour_loss = tia.grounds_paddles = tia.is_unsupported = False
    tia.control = tia.motions = tia.hmove_cycle = tia.release_cycle = tia.drawn_ahead = 0
    tia.picture.frame = tia.collisions.latches = tia.collisions.missed = 0
    tia.vsync_cycle, tia.frame_has_ended, tia.may_overrun = NO_VSYNC, True, True


def begin_frame(tia: TIA, cycle: int) -> int:
    """Returns the cycles by which the clock goes back. Changes that still wait for a shown line go on waiting."""
    picture, slots = tia.picture, tia.picture.slots
    reached = min(max(CLOCKS_PER_CYCLE * cycle, tia.drawn_ahead), picture.last_clock)
    tia.first_cycle = cycle % CYCLES_PER_LINE
    elapsed = cycle - tia.first_cycle
    tia.vsync_cycle -= elapsed
    tia.hmove_cycle -= elapsed
    tia.release_cycle -= elapsed
    tia.frame_has_ended, tia.drawn_ahead = False, 0
    picture.frame += 1
    open_log(picture)  # for now, so that the last frame's is left alone
    for side in SIDES:
        hidden_until = tia.players[side].hidden_until
        still_hidden = hidden_until and hidden_until * CLOCKS_PER_LINE >= reached
        place_player(tia, side, picture.first_line + 1 if still_hidden else 0, 0)
    show_control(tia, reflects_at(tia, reached), 0)
    bar_is_due = slots[Slot.HMOVE_LINE] and slots[Slot.HMOVE_LINE] * CLOCKS_PER_LINE + HBLANK + 8 > reached
    slots[Slot.HMOVE_LINE] = picture.first_line if bar_is_due else 0
    for colour in COLOURS:
        slots[colour] = slots[colour] & 0xFE | tia.colour_loss
    open_log(picture)
    skip_to(tia.collisions, picture, 0)
    return elapsed


def pause_frame(tia: TIA, cycle: int) -> None:
    """The CPU has stopped: at the frame's end, or in the middle of a very long one."""
    picture = tia.picture
    finish = clock_of(picture.log[picture.end - 1])
    if tia.frame_has_ended:
        finish = min(CLOCKS_PER_CYCLE * cycle, picture.last_clock)
        catch_up(tia.collisions, picture, finish)
        tia.colour_loss = tia.is_pal and cycle // CYCLES_PER_LINE % 2 == 1
    close_log(picture, finish)
