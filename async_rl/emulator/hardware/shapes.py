"""Every row of pixels that a player, a missile or the ball can draw, ready-made, with a bit for each pixel.

An object on a line is then one number, its *shape*: the bit of `ROWS` that falls on the screen's left edge. Each row
is there twice, end to end, so an object wraps round the edge. The shape 0 is empty.
"""

import numpy as np

from async_rl.emulator.compiler.subset import word_at
from async_rl.emulator.hardware.beam import WIDTH

# By the low three bits of NUSIZ: where the copies start, and the pixels in each bit of a player.
COPIES = ((0,), (0, 16), (0, 32), (0, 16, 32), (0, 64), (0,), (0, 32, 64), (0,))
STRETCH = (1, 1, 1, 1, 1, 2, 1, 4)

WINDOW = 56  # the pixels that one load of 8 bytes gives, wherever in a byte it starts
_ROW_BITS = 2 * WIDTH + 64
_DOT_ROWS, _PLAYER_ROWS, _PLAYER_ROW_COUNT = 1, 64, len(COPIES) * 256
WITHOUT_FIRST_COPY = _PLAYER_ROW_COUNT * _ROW_BITS  # added to a player's shape


def _rows() -> bytes:
    graphics = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
    rows = np.zeros((_PLAYER_ROWS + 2 * _PLAYER_ROW_COUNT, _ROW_BITS), np.uint8)
    whole, without_first_copy = rows[_PLAYER_ROWS:].reshape(2, len(COPIES), 256, _ROW_BITS)
    for copies, (starts, stretch) in enumerate(zip(COPIES, STRETCH, strict=True)):
        for start in starts:
            for size in range(4):
                rows[_DOT_ROWS + 4 * copies + size, start : start + 2**size] = 1
            left = start + (stretch > 1)  # a stretched player starts a pixel late
            for players in (whole, without_first_copy) if start else (whole,):
                players[copies, :, left : left + 8 * stretch] = graphics.repeat(stretch, axis=1)
    rows[:, WIDTH : 2 * WIDTH] = rows[:, :WIDTH]
    return np.packbits(rows, axis=1, bitorder="little").tobytes()


ROWS = _rows()
MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_WIDENED = tuple(sum(15 << 4 * bit for bit in range(8) if byte >> bit & 1) for byte in range(256))


def player_shape(copies: int, position: int) -> int:
    """That of a blank graphic."""
    return (_PLAYER_ROWS + 256 * copies) * _ROW_BITS + WIDTH - position


def with_graphic(shape: int, graphic: int) -> int:
    return shape + graphic * _ROW_BITS


def dot_shape(copies: int, size: int, position: int) -> int:
    """A missile or the ball, `2 ** size` pixels wide."""
    return (_DOT_ROWS + 4 * copies + size) * _ROW_BITS + WIDTH - position


def object_window(shape: int, x: int) -> int:
    """An object's pixels from x on, the leftmost in the lowest bit. Only `WINDOW` of them count."""
    return word_at(ROWS, shape + x >> 3) >> (shape + x & 7)


def playfield_window(cells: int, x: int) -> int:
    """The same for the playfield's 40 cells, of four pixels each."""
    cells >>= x >> 2
    return (_WIDENED[cells & 255] | _WIDENED[cells >> 8 & 255] << 32) >> (x & 3)


def leftmost(pixels: int) -> int:
    """A window in which only so many pixels are set."""
    return (1 << min(pixels, WINDOW)) - 1
