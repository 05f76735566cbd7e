"""Turns a frame's log into pixels, and only where they differ from those that are there already.

Like ale-py, the console has two screens, and frames take turns on them.
"""

from typing import Annotated

from async_rl.emulator.compiler.subset import Array, Bytes, Struct, Words, intrinsic, out_of_line, struct
from async_rl.emulator.hardware.beam import CLOCKS_PER_LINE, HBLANK, MOST_LINES_SHOWN, WIDTH
from async_rl.emulator.hardware.picture import (
    EMPTY_LOG,
    LOGGED_FRAMES,
    NEVER,
    PLAYFIELD_PRIORITY,
    SCORE_MODE,
    SLOTS,
    Picture,
    Slot,
    clock_of,
    log_start,
    player_on_line,
    playfield_on_line,
    slot_of,
    value_of,
)
from async_rl.emulator.hardware.shapes import WINDOW, leftmost, object_window, playfield_window

_BLEND_WIDTH = 64
_HMOVE_BAR = 8  # pixels
NO_FRAME = -LOGGED_FRAMES


@struct
class Screen(Struct):
    frame: int  # whose log the pixels agree with
    pixels: Annotated[Bytes, MOST_LINES_SHOWN * WIDTH + _BLEND_WIDTH]


@struct
class Television(Struct):
    inks: Annotated[Bytes, 256]  # the pixel for each of the TIA's colours: the colour itself, or its grey
    painted: Annotated[Bytes, MOST_LINES_SHOWN]  # the lines that may have changed, on either screen
    slots: Annotated[Words, SLOTS]
    differences: Annotated[Words, SLOTS]  # the slots of the new frame, exclusive-or those of the old
    screens: Annotated[Array[Screen], 2]
    spare: Annotated[Bytes, MOST_LINES_SHOWN * WIDTH]  # room to keep a screen that is about to change


def screen_of(television: Television, frame: int) -> Screen:
    return television.screens[frame & 1]


def clear_screens(television: Television) -> None:
    for screen in (television.screens[0], television.screens[1]):
        screen.frame, black = NO_FRAME, television.inks[0]
        for pixel in range(MOST_LINES_SHOWN * WIDTH):
            screen.pixels[pixel] = black


@out_of_line
def draw(television: Television, picture: Picture, is_complete: bool) -> None:
    """Brings the present frame's screen up to date."""
    screen, first = screen_of(television, picture.frame), picture.frame
    if screen.frame == picture.frame:
        return
    # A frame that ends early lets the screen's last one show through, so that must be drawn after all.
    earliest = max(screen.frame, picture.frame - LOGGED_FRAMES, 0)
    while picture.finishes[first % LOGGED_FRAMES] < picture.last_clock and first - 2 > earliest:
        first -= 2
    for frame in range(first, picture.frame + 1, 2):
        _draw_differences(television, picture, screen, frame)
    if not is_complete:
        screen.frame = NO_FRAME


def draw_before_it_is_lost(television: Television, picture: Picture) -> None:
    """Call this after each whole frame. What shows through a run of short ones is soon too old to be in the logs."""
    is_short = picture.finishes[picture.frame % LOGGED_FRAMES] < picture.last_clock
    if is_short and picture.frame - screen_of(television, picture.frame).frame >= LOGGED_FRAMES - 2:
        draw(television, picture, is_complete=True)


def _draw_differences(television: Television, picture: Picture, screen: Screen, frame: int) -> None:
    """Walks this frame's log beside that of the frame on the screen, and paints wherever their slots differ."""
    log, slots, differences = picture.log, television.slots, television.differences
    for slot in range(SLOTS):
        slots[slot] = differences[slot] = 0
    new, old, differing = log_start(frame), EMPTY_LOG, 1 << SLOTS  # a bit for each slot, and one for all
    log[EMPTY_LOG] = NEVER
    if picture.frame - screen.frame < LOGGED_FRAMES:
        old, differing = log_start(screen.frame), 0
    now, finish = picture.first_line * CLOCKS_PER_LINE, picture.finishes[frame % LOGGED_FRAMES]
    while now < finish:
        while not differing and log[new] == log[old] and clock_of(log[new]) < finish:
            slots[slot_of(log[new])], now = value_of(log[new]), max(now, clock_of(log[new]))
            new, old = new + 1, old + 1
        change = min(log[new], log[old])
        is_new, is_old = log[new] == change, log[old] == change
        clock, slot = min(clock_of(change), finish), slot_of(change)
        if differing and clock > now:
            _paint(television, picture, screen, now, clock)
        new_value = value_of(change) if is_new else slots[slot]
        old_value = value_of(change) if is_old else slots[slot] ^ differences[slot]
        slots[slot], differences[slot] = new_value, new_value ^ old_value
        differing = differing & ~(1 << slot) | (new_value != old_value) << slot
        now, new, old = max(now, clock), new + is_new, old + is_old
    screen.frame = frame


def _paint(television: Television, picture: Picture, screen: Screen, start: int, end: int) -> None:
    slots, inks = television.slots, television.inks
    line = start // CLOCKS_PER_LINE
    while line * CLOCKS_PER_LINE + HBLANK < end:
        left_edge, row = line * CLOCKS_PER_LINE + HBLANK, line - picture.first_line
        right = min(end - left_edge, WIDTH)
        television.painted[row] = True
        for x in range(max(start - left_edge, 0), right, WINDOW):
            first, second, ground = _layers(slots, line, x)
            black = -1 if slots[Slot.VBLANK] else 0
            if line == slots[Slot.HMOVE_LINE]:
                black |= leftmost(max(_HMOVE_BAR - x, 0))
            back = inks[0 if slots[Slot.VBLANK] else slots[Slot.BACKGROUND_COLOUR]]
            at, inside = row * WIDTH + x, leftmost(right - x)
            _blend(
                screen.pixels,
                at,
                inside,
                back,
                ground & ~black,
                inks[slots[Slot.PLAYFIELD_COLOUR]],
                second & ~black,
                inks[slots[Slot.PLAYER1_COLOUR]],
                first & ~black,
                inks[slots[Slot.PLAYER0_COLOUR]],
            )
            if black > 0:
                _blend(screen.pixels, at, inside & black, inks[0], 0, 0, 0, 0, 0, 0)
        line += 1


def _layers(slots: Words, line: int, x: int) -> tuple[int, int, int]:
    """From the top down, a window of the pixels in the colours of player 0, of player 1 and of the playfield."""
    player0, player1 = player_on_line(slots[Slot.PLAYER0], line), player_on_line(slots[Slot.PLAYER1], line)
    missile0, missile1, ball = slots[Slot.MISSILE0], slots[Slot.MISSILE1], slots[Slot.BALL]
    first = object_window(player0, x) | object_window(missile0, x)
    second = object_window(player1, x) | object_window(missile1, x)
    field = playfield_window(playfield_on_line(slots, line), x)
    ground, control = field | object_window(ball, x), slots[Slot.CONTROL]
    # With both bits set, ale-py takes the score's colours only while every object is off.
    if control & PLAYFIELD_PRIORITY and (not control & SCORE_MODE or player0 | player1 | missile0 | missile1 | ball):
        return first & ~ground, second & ~ground, ground
    if control & SCORE_MODE:
        left_half = leftmost(max(WIDTH // 2 - x, 0))
        return first | field & left_half, second | field & ~left_half, ground
    return first, second, ground


def _layer_ir(name: str, mask: str, ink: str, below: str) -> str:
    return f"""
    %{name}_mask = bitcast i64 {mask} to <64 x i1>
    %{name}_byte = trunc i64 {ink} to i8
    %{name}_one = insertelement <64 x i8> poison, i8 %{name}_byte, i32 0
    %{name}_all = shufflevector <64 x i8> %{name}_one, <64 x i8> poison, <64 x i32> zeroinitializer
    %{name} = select <64 x i1> %{name}_mask, <64 x i8> %{name}_all, <64 x i8> {below}"""


@intrinsic(
    _layer_ir("layer0", "-1", "%back", "poison")
    + _layer_ir("layer1", "%mask1", "%ink1", "%layer0")
    + _layer_ir("layer2", "%mask2", "%ink2", "%layer1")
    + _layer_ir("layer3", "%mask3", "%ink3", "%layer2")
    + """
    %target = getelementptr i8, ptr %pixels, i64 %at
    %before = load <64 x i8>, ptr %target, align 1
    %chosen = bitcast i64 %where to <64 x i1>
    %after = select <64 x i1> %chosen, <64 x i8> %layer3, <64 x i8> %before
    store <64 x i8> %after, ptr %target, align 1"""
)
def _blend(
    pixels: Bytes, at: int, where: int, back: int, mask1: int, ink1: int, mask2: int, ink2: int, mask3: int, ink3: int
) -> None:
    """Paints three layers over a background, on those of 64 pixels that `where` picks."""
    for x in range(_BLEND_WIDTH):
        if where >> x & 1:
            pixels[at + x] = ink3 if mask3 >> x & 1 else ink2 if mask2 >> x & 1 else ink1 if mask1 >> x & 1 else back
