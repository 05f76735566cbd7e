"""What a write to each of the TIA's registers does. Sound is left out, since no game can hear it."""

from collections.abc import Callable
from functools import partial

from async_rl.emulator.compiler.subset import inline_if_known, out_of_line
from async_rl.emulator.hardware.beam import CLOCKS_PER_CYCLE, CLOCKS_PER_LINE, CYCLES_PER_LINE, HBLANK, WIDTH
from async_rl.emulator.hardware.collisions import skip_to
from async_rl.emulator.hardware.picture import CONTROL_BITS, REFLECT, Slot, next_line, record, show
from async_rl.emulator.hardware.shapes import COPIES, MIRRORED, STRETCH
from async_rl.emulator.hardware.tia import (
    NO_VSYNC,
    SIDES,
    TIA,
    Side,
    place_player,
    reflects_at,
    show_ball,
    show_control,
    show_missile,
    show_player,
)

WSYNC = 0x02
D0, D1, D3, D7 = 0x01, 0x02, 0x08, 0x80
# The clocks before a write shows.
_GRAPHIC_DELAY, _VBLANK_DELAY, _SIZE_DELAY, _MISSILE_RESET_DELAY, _PLAYER_RESET_DELAY = 1, 1, 8, 8, 11
_LAST_EARLY_HMOVE = 20  # the last cycle of a line at which HMOVE blanks its first pixels
_LAST_NEUTRAL_HMOVE = 12  # and at which it moves nothing that has no motion


def _clock(cycle: int) -> int:
    return CLOCKS_PER_CYCLE * cycle


def _wrapped(position: int) -> int:
    return position - WIDTH if position >= WIDTH else position


# The frame


def _vsync(tia: TIA, value: int, cycle: int) -> None:
    if value & D1:
        tia.vsync_cycle = cycle + CYCLES_PER_LINE
    elif cycle >= tia.vsync_cycle:
        tia.vsync_cycle, tia.frame_has_ended = NO_VSYNC, True


def _vblank(tia: TIA, value: int, cycle: int) -> None:
    if tia.grounds_paddles and not value & D7:
        tia.release_cycle = cycle
    tia.grounds_paddles = bool(value & D7)
    show(tia.picture, Slot.VBLANK, value & D1, _clock(cycle) + _VBLANK_DELAY)


def _colour(slot: Slot, tia: TIA, value: int, cycle: int) -> None:
    show(tia.picture, slot, value & 0xFE | (tia.is_pal and tia.colour_loss), _clock(cycle))


def _cxclr(tia: TIA, _value: int, cycle: int) -> None:
    tia.collisions.latches = 0
    skip_to(tia.collisions, tia.picture, max(_clock(cycle), tia.drawn_ahead))


# The playfield. Each register sets some cells of the left half, and their mirror images.


def _set_cells(tia: TIA, mask: int, cells: int, cycle: int) -> None:
    next_cell = _clock(cycle) + 5 & ~3
    show(tia.picture, Slot.PLAYFIELD, tia.picture.slots[Slot.PLAYFIELD] & ~mask | cells, next_cell)


def _pf0(tia: TIA, value: int, cycle: int) -> None:
    _set_cells(tia, 0xF00000000F, value >> 4 | (MIRRORED[value] & 15) << 36, cycle)


def _pf1(tia: TIA, value: int, cycle: int) -> None:
    _set_cells(tia, 0x0FF0000FF0, MIRRORED[value] << 4 | value << 28, cycle)


def _pf2(tia: TIA, value: int, cycle: int) -> None:
    _set_cells(tia, 0x000FFFF000, value << 12 | MIRRORED[value] << 20, cycle)


def _ctrlpf(tia: TIA, value: int, cycle: int) -> None:
    if tia.control != value & 0x37 or tia.picture.slots[Slot.CONTROL] >> CONTROL_BITS:
        _set_control(tia, value & 0x37, _clock(cycle))


@out_of_line
def _set_control(tia: TIA, control: int, clock: int) -> None:
    tia.control = control
    is_in_time = clock % CLOCKS_PER_LINE < HBLANK + WIDTH // 2 - 1  # for this line's right half
    show_control(tia, bool(control & REFLECT) if is_in_time else reflects_at(tia, clock), clock)
    show_ball(tia, clock)


# The looks of the players, the missiles and the ball


def _grp(side: Side, tia: TIA, value: int, cycle: int) -> None:
    player, other, clock = tia.players[side], tia.players[1 - side], _clock(cycle) + _GRAPHIC_DELAY
    if value != player.graphic or other.old_graphic != other.graphic:
        player.graphic, other.old_graphic = value, other.graphic
        show_player(tia, side, clock)
        if other.is_delayed:
            show_player(tia, SIDES[1 - side], clock)
    if side == Side.ONE and tia.ball_was_enabled != tia.ball_is_enabled:
        tia.ball_was_enabled = tia.ball_is_enabled
        show_ball(tia, clock)


def _refp(side: Side, tia: TIA, value: int, cycle: int) -> None:
    if tia.players[side].is_reflected != bool(value & D3):
        tia.players[side].is_reflected = bool(value & D3)
        show_player(tia, side, _clock(cycle) + _GRAPHIC_DELAY)


def _vdelp(side: Side, tia: TIA, value: int, cycle: int) -> None:
    tia.players[side].is_delayed = bool(value & D0)
    show_player(tia, side, _clock(cycle))


def _nusiz(side: Side, tia: TIA, value: int, cycle: int) -> None:
    player = tia.players[side]
    if player.copies | player.missile_size << 4 != value & 0x37 or player.hidden_until:
        _set_sizes(side, tia, value, _clock(cycle) + _SIZE_DELAY)


@out_of_line
def _set_sizes(side: Side, tia: TIA, value: int, clock: int) -> None:
    tia.players[side].copies, tia.players[side].missile_size = value & 7, value >> 4 & 3
    place_player(tia, side, 0, clock)
    show_missile(tia, side, clock)


def _enam(side: Side, tia: TIA, value: int, cycle: int) -> None:
    if tia.players[side].missile_is_enabled != bool(value & D1):
        tia.players[side].missile_is_enabled = bool(value & D1)
        show_missile(tia, side, _clock(cycle))


def _enabl(tia: TIA, value: int, cycle: int) -> None:
    if tia.ball_is_enabled != bool(value & D1):
        tia.ball_is_enabled = bool(value & D1)
        show_ball(tia, _clock(cycle))


def _vdelbl(tia: TIA, value: int, cycle: int) -> None:
    tia.ball_is_delayed = bool(value & D0)
    show_ball(tia, _clock(cycle))


# Their positions


def _reset_position(clock: int, lag: int) -> int:
    x = clock % CLOCKS_PER_LINE - HBLANK
    return lag - 2 if x < 0 else _wrapped(x + lag)


def _where_in_copies(starts: tuple[int, ...], stretch: int, distance: int) -> int:
    if any(0 <= distance - start < 4 for start in starts):
        return _BEFORE_A_COPY
    return _IN_A_COPY if any(0 <= distance - start - 4 < 8 * stretch for start in starts) else _BETWEEN_COPIES


_BETWEEN_COPIES, _BEFORE_A_COPY, _IN_A_COPY = range(3)
_WHERE_IN_COPIES = bytes(_where_in_copies(*each, x) for each in zip(COPIES, STRETCH, strict=True) for x in range(WIDTH))


@out_of_line
def _resp(side: Side, tia: TIA, _value: int, cycle: int) -> None:
    clock = _clock(cycle)
    position = _reset_position(clock, lag=5)
    distance = _wrapped(position + WIDTH - tia.positions[Slot.PLAYER0 + side])
    where = _WHERE_IN_COPIES[tia.players[side].copies * WIDTH + distance]
    if where == _IN_A_COPY:  # that copy runs on for a while, which holds back the next write too
        tia.drawn_ahead = clock = clock + _PLAYER_RESET_DELAY
        record(tia.picture, Slot.PAUSE, 0, clock)
    tia.positions[Slot.PLAYER0 + side] = position
    place_player(
        tia, side, 0 if where == _BEFORE_A_COPY else next_line(tia.picture, max(clock, tia.drawn_ahead)), clock
    )


# ale-py makes exceptions for a few games: (cycles since HMOVE, cycle of the line, the position that a reset gives).
_RESETS_DURING_HMOVE = {
    Slot.MISSILE0: ((20, 23, 8),),
    Slot.MISSILE1: ((3, 6, 3),),
    Slot.BALL: ((3, 6, 3), (6, 9, 5), (7, 10, 6), (18, 20, 10), (18, 23, 10)),
}


def _reset_dot(slot: int, tia: TIA, cycle: int) -> None:
    tia.positions[slot] = _reset_position(_clock(cycle), lag=4)
    for since_hmove, cycle_of_line, position in _RESETS_DURING_HMOVE[Slot(slot)]:
        if cycle - tia.hmove_cycle == since_hmove and cycle % CYCLES_PER_LINE == cycle_of_line:
            tia.positions[slot] = position


@out_of_line
def _resm(side: Side, tia: TIA, _value: int, cycle: int) -> None:
    _reset_dot(Slot.MISSILE0 + side, tia, cycle)
    show_missile(tia, side, _clock(cycle) + _MISSILE_RESET_DELAY)


@out_of_line
def _resbl(tia: TIA, _value: int, cycle: int) -> None:
    _reset_dot(Slot.BALL, tia, cycle)
    show_ball(tia, _clock(cycle))


@out_of_line
def _resmp(side: Side, tia: TIA, value: int, cycle: int) -> None:
    player = tia.players[side]
    if player.missile_is_locked and not value & D1:
        middle = tia.positions[Slot.PLAYER0 + side] + 4 * STRETCH[player.copies]
        tia.positions[Slot.MISSILE0 + side] = _wrapped(middle)
    player.missile_is_locked = bool(value & D1)
    show_missile(tia, side, _clock(cycle))


# Their motion


def _motion_of(tia: TIA, slot: int) -> int:
    return tia.motions >> 4 * slot & 15


def _hm(slot: Slot, tia: TIA, value: int, cycle: int) -> None:
    if slot == Slot.MISSILE0 and cycle - tia.hmove_cycle == 21 and _motion_of(tia, slot) == 7 and value >> 4 == 6:
        tia.is_unsupported = True  # ale-py would start the starfield of Cosmic Ark
    tia.motions = tia.motions & ~(15 << 4 * slot) | value >> 4 << 4 * slot


def _hmclr(tia: TIA, _value: int, _cycle: int) -> None:
    tia.motions = 0


def _hmove_shift(cycle_of_line: int, motion: int) -> int:
    """HMOVE sends an object extra pulses, four clocks apart, and each that falls in the blank moves it a pixel left.

    Early in a line it also lengthens the blank, which is worth 8 to the right. The offsets were fitted to ale-py.
    """
    pulses, clock = motion ^ 8, _clock(-1 if cycle_of_line == CYCLES_PER_LINE - 1 else cycle_of_line)
    if clock <= _clock(_LAST_EARLY_HMOVE):
        return 8 - min(pulses, (70 - clock) // 4)
    return -max(pulses - (222 - clock) // 4, 0)


_HMOVE_SHIFTS = bytes(_hmove_shift(cycle, motion) % WIDTH for cycle in range(CYCLES_PER_LINE) for motion in range(16))


def _hmove(tia: TIA, _value: int, cycle: int) -> None:
    line = cycle // CYCLES_PER_LINE
    cycle_of_line = cycle - line * CYCLES_PER_LINE
    is_for_next_line = cycle_of_line == CYCLES_PER_LINE - 1
    tia.hmove_cycle = cycle
    if tia.hmove_blanks and (cycle_of_line <= _LAST_EARLY_HMOVE or is_for_next_line):
        show(tia.picture, Slot.HMOVE_LINE, max(line + is_for_next_line, tia.picture.first_line), _clock(cycle))
    if tia.motions | tia.players[0].hidden_until | tia.players[1].hidden_until or cycle_of_line > _LAST_NEUTRAL_HMOVE:
        _move_all(tia, cycle_of_line, _clock(cycle))


def _move(tia: TIA, slot: int, cycle_of_line: int) -> int:
    shift = _HMOVE_SHIFTS[cycle_of_line * 16 + _motion_of(tia, slot)]
    if shift:
        tia.positions[slot] = _wrapped(tia.positions[slot] + shift)
    return shift


@out_of_line
def _move_all(tia: TIA, cycle_of_line: int, clock: int) -> None:
    for side in SIDES:
        if _move(tia, Slot.PLAYER0 + side, cycle_of_line) | tia.players[side].hidden_until:
            place_player(tia, side, 0, clock)
        if _move(tia, Slot.MISSILE0 + side, cycle_of_line):
            show_missile(tia, side, clock)
    if _move(tia, Slot.BALL, cycle_of_line):
        show_ball(tia, clock)


def _ignore(_tia: TIA, _value: int, _cycle: int) -> None:
    """RSYNC, the sound's registers, and addresses that have none."""


_REGISTERS: dict[int, Callable[[TIA, int, int], None]] = {
    0x00: _vsync,
    0x01: _vblank,
    0x04: partial(_nusiz, Side.ZERO),
    0x05: partial(_nusiz, Side.ONE),
    0x06: partial(_colour, Slot.PLAYER0_COLOUR),  # COLUP0
    0x07: partial(_colour, Slot.PLAYER1_COLOUR),  # COLUP1
    0x08: partial(_colour, Slot.PLAYFIELD_COLOUR),  # COLUPF
    0x09: partial(_colour, Slot.BACKGROUND_COLOUR),  # COLUBK
    0x0A: _ctrlpf,
    0x0B: partial(_refp, Side.ZERO),
    0x0C: partial(_refp, Side.ONE),
    0x0D: _pf0,
    0x0E: _pf1,
    0x0F: _pf2,
    0x10: partial(_resp, Side.ZERO),
    0x11: partial(_resp, Side.ONE),
    0x12: partial(_resm, Side.ZERO),
    0x13: partial(_resm, Side.ONE),
    0x14: _resbl,
    0x1B: partial(_grp, Side.ZERO),
    0x1C: partial(_grp, Side.ONE),
    0x1D: partial(_enam, Side.ZERO),
    0x1E: partial(_enam, Side.ONE),
    0x1F: _enabl,
    0x20: partial(_hm, Slot.PLAYER0),
    0x21: partial(_hm, Slot.PLAYER1),
    0x22: partial(_hm, Slot.MISSILE0),
    0x23: partial(_hm, Slot.MISSILE1),
    0x24: partial(_hm, Slot.BALL),
    0x25: partial(_vdelp, Side.ZERO),
    0x26: partial(_vdelp, Side.ONE),
    0x27: _vdelbl,
    0x28: partial(_resmp, Side.ZERO),
    0x29: partial(_resmp, Side.ONE),
    0x2A: _hmove,
    0x2B: _hmclr,
    0x2C: _cxclr,
}


@inline_if_known("register")
def write_tia(tia: TIA, register: int, value: int, cycle: int) -> int:
    """Returns the cycle at which the CPU goes on."""
    if tia.may_overrun and cycle >= tia.overrun_cycle:
        tia.frame_has_ended = True
    if register == WSYNC:
        return (cycle + CYCLES_PER_LINE - 1) // CYCLES_PER_LINE * CYCLES_PER_LINE
    _REGISTERS.get(register, _ignore)(tia, value & 255, cycle)
    return cycle
