"""Convolutions without biases that visit only the inputs that are not zero.

Without its background, a fiftieth of a Breakout screen is left, and ReLU keeps the later layers nearly as empty. A zero
adds nothing to the output or to the weights' gradient, and its own gradient would meet a ReLU that is off.

A *cell* is up to 16 channels of one pixel, and a pass lists the cells that are not all zero. Each kernel is two strides
wide, so a cell adds to a square of two by two output pixels, whose sums stay in registers meanwhile. A margin around
the output takes what falls over the edge. The sums of all layers lie in one flat array.
"""

from typing import Any

import numpy as np
from torch import nn

from networks.compiled.base import CompiledConvolutions, Tape, uninitialised
from networks.compiled.lanes import (
    WIDTH,
    WORD,
    get,
    load,
    lowest_bit,
    multiply,
    multiply_add,
    nonzero_mask,
    put,
    repeat,
    store,
    total,
    unequal_mask,
    unless_off,
)
from networks.jit import njit
from networks.layout import FlatParameters, aligned_zeros
from networks.torsos import Convolutions

# A row of the table of cells: where the cell's own sums are; and the last pixel of its square, among the next layer's
# sums and among the first channel's weights. For a cell of the last layer, `_SQUARE` is its place in the output.
_OWN, _SQUARE, _TAP, _COLUMNS = 0, 1, 2, 3

_FLAT, _MATRIX = "float32[::1]", "float32[:, ::1]"
_TAPE = f"Tuple((int64[:, ::1], uint32[:, ::1], {_MATRIX}, {_MATRIX}))"
_PLAN = f"int64[:, ::1], int32[:, ::1], {_FLAT}, {_FLAT}"
_BACKGROUND = f"Tuple(({_FLAT}, uint8[::1], int64[::1], int64[::1], float32))"


@njit(inline="always")
def _cell(cells: np.ndarray, listed: np.ndarray, i: int) -> tuple[np.int64, ...]:
    """The row of the `i`th cell in a list, and a bit for each of its channels that is not zero."""
    at = np.int64(get(listed, 2 * i)) * _COLUMNS
    own, square, tap = get(cells, at + _OWN), get(cells, at + _SQUARE), get(cells, at + _TAP)
    return np.int64(own), np.int64(square), np.int64(tap), np.int64(get(listed, 2 * i + 1))


@njit(f"int64(uint8[:, ::1], {_BACKGROUND}, uint32[::1], {_FLAT})", nogil=True, cache=True)
def _list_foreground(frames: np.ndarray, background: tuple[Any, ...], listed: np.ndarray, values: np.ndarray) -> int:
    """`(frames - background) * scale`, for one state. Returns the number of cells."""
    (levels, shades, fractional, covered, scale), (channels, pixels), count = background, frames.shape, 0
    step = pixels * (len(levels) > pixels)  # to the next channel's background, unless they all have one
    for word in range(len(covered)):
        start, mask = min(word * WORD, pixels - WORD), fractional[word]  # the last word overlaps the one before
        for channel in range(channels):
            mask |= unequal_mask(frames, channel * pixels + start, shades, channel * step + start)
        mask &= covered[word]
        while mask:
            pixel = start + lowest_bit(mask)
            for channel in range(channels):
                level = np.float32(get(frames, channel * pixels + pixel))
                put(values, count * WIDTH + channel, (level - get(levels, channel * step + pixel)) * scale)
            put(listed, 2 * count, pixel)
            put(listed, 2 * count + 1, (1 << channels) - 1)
            count, mask = count + 1, mask & (mask - 1)
    return count


@njit(f"void(uint8[:, :, ::1], {_BACKGROUND}, {_TAPE}, int64, {_PLAN})", nogil=True, cache=True)
def _forward(
    frames: np.ndarray,
    background: tuple[Any, ...],
    tape: Tape,
    first: int,
    layers: np.ndarray,
    cells: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`sums` comes as zeros, and is left so, but for the margins."""
    ends, lists, all_values, outputs = tape
    for row in range(first, first + len(frames)):
        ends[row, 0] = 0
        ends[row, 1] = _list_foreground(frames[row - first], background, lists[row], all_values[row])
    for depth in range(len(layers)):
        filters, down, tap_across, tap_down, tap_deeper, first_cell, end_cell = layers[depth]
        for row in range(first, first + len(frames)):
            listed, values, count = lists[row], all_values[row], ends[row, depth + 1]
            for run in range(0, filters, WIDTH):
                for i in range(ends[row, depth], count):
                    _, square, taps, mask = _cell(cells, listed, i)
                    at, above = square + run, square + run - down
                    a, b = load(sums, at), load(sums, at - filters)
                    c, d = load(sums, above), load(sums, above - filters)
                    while mask:
                        channel = lowest_bit(mask)
                        value, tap = repeat(get(values, i * WIDTH + channel)), taps + run + channel * tap_deeper
                        a = multiply_add(value, load(weights, tap), a)
                        b = multiply_add(value, load(weights, tap + tap_across), b)
                        c = multiply_add(value, load(weights, tap + tap_down), c)
                        d = multiply_add(value, load(weights, tap + tap_down + tap_across), d)
                        mask &= mask - 1
                    store(sums, at, a)
                    store(sums, at - filters, b)
                    store(sums, above, c)
                    store(sums, above - filters, d)
            for cell in range(first_cell, end_cell):
                own = get(cells, cell * _COLUMNS + _OWN)
                lanes = load(sums, own)
                if nonzero_mask(lanes):
                    lanes = unless_off(lanes, lanes)
                    store(sums, own, repeat(0))
                    store(values, count * WIDTH, lanes)
                    put(listed, 2 * count, cell)
                    put(listed, 2 * count + 1, nonzero_mask(lanes))
                    count += nonzero_mask(lanes) != 0
            ends[row, depth + 2] = count
    for row in range(first, first + len(frames)):
        listed, values, output = lists[row], all_values[row], outputs[row]
        for i in range(len(output)):
            output[i] = 0
        for i in range(ends[row, -2], ends[row, -1]):
            store(output, _cell(cells, listed, i)[_SQUARE], load(values, i * WIDTH))


@njit(f"void({_TAPE}, {_MATRIX}, {_FLAT}, {_PLAN})", nogil=True, cache=True)
def _backward(
    tape: Tape,
    d_outputs: np.ndarray,
    gradient: np.ndarray,
    layers: np.ndarray,
    cells: np.ndarray,
    weights: np.ndarray,
    d_sums: np.ndarray,
) -> None:
    """`d_sums` comes as zeros, and is left so."""
    ends, lists, all_values, _ = tape
    for row in range(len(d_outputs)):
        listed, values, d_output = lists[row], all_values[row], d_outputs[row]
        for i in range(ends[row, -2], ends[row, -1]):
            own, place, _, _ = _cell(cells, listed, i)
            store(d_sums, own, unless_off(load(d_output, place), load(values, i * WIDTH)))
        for depth in range(len(layers) - 1, -1, -1):
            filters, down, tap_across, tap_down, tap_deeper, _, _ = layers[depth]
            for run in range(0, filters, WIDTH):
                for i in range(ends[row, depth], ends[row, depth + 1]):
                    own, square, taps, mask = _cell(cells, listed, i)
                    at, above = square + run, square + run - down
                    a, b = load(d_sums, at), load(d_sums, at - filters)
                    c, d = load(d_sums, above), load(d_sums, above - filters)
                    while mask:
                        channel = lowest_bit(mask)
                        value, tap = repeat(get(values, i * WIDTH + channel)), taps + run + channel * tap_deeper
                        right, below = tap + tap_across, tap + tap_down
                        if depth:
                            dot = multiply_add(b, load(weights, right), multiply(a, load(weights, tap)))
                            dot = multiply_add(c, load(weights, below), dot)
                            dot = multiply_add(d, load(weights, below + tap_across), dot)
                            put(d_sums, own + channel, get(d_sums, own + channel) + total(dot))
                        store(gradient, tap, multiply_add(value, a, load(gradient, tap)))
                        store(gradient, right, multiply_add(value, b, load(gradient, right)))
                        store(gradient, below, multiply_add(value, c, load(gradient, below)))
                        store(gradient, below + tap_across, multiply_add(value, d, load(gradient, below + tap_across)))
                        mask &= mask - 1
            for i in range(ends[row, depth + 1], ends[row, depth + 2]):
                store(d_sums, _cell(cells, listed, i)[_OWN], repeat(0))


def _as_words(bits: np.ndarray) -> np.ndarray:
    """A mask for each word of `_list_foreground`."""
    starts = np.minimum(np.arange(0, len(bits), WORD), len(bits) - WORD)
    words = bits[starts[:, None] + np.arange(WORD)]
    words[-1, : -len(bits) % WORD] = False
    return np.packbits(words, bitorder="little").view("<i8").astype(np.int64)


def _link(layer: nn.Conv2d, places: np.ndarray, origin: int, down: int, weights: int) -> np.ndarray:
    """The table's rows for a layer's input cells, [height, width, cells in a pixel]. Its sums start at `origin`."""
    filters, stride, kernel = layer.out_channels, layer.stride[0], layer.kernel_size[0]
    y, x, run = np.indices(places.shape)
    squares = origin + y // stride * down + x // stride * filters
    taps = weights + ((run * WIDTH * kernel + y % stride) * kernel + x % stride) * filters
    return np.stack([places, squares, taps], axis=-1)


class SparseConvolutions(CompiledConvolutions):
    """Its tape has where each layer's list ends, the cells and masks of those lists, their values, and the outputs."""

    @staticmethod
    def suits(convolutions: Convolutions) -> bool:
        layers, background = convolutions.conv_layers, convolutions.background
        fits = all(layer.bias is None and layer.kernel_size[0] == 2 * layer.stride[0] for layer in layers)
        return (
            fits and convolutions.shape[0] <= WIDTH and background.shape[-2:].numel() >= WORD and bool(background.any())
        )

    def __init__(self, convolutions: Convolutions, flat: FlatParameters) -> None:
        places, end = np.zeros((*convolutions.shape[1:], 1), np.int64), 0
        tables: list[np.ndarray] = []
        layers = []
        for layer in convolutions.conv_layers:
            filters, stride, kernel = layer.out_channels, layer.stride[0], layer.kernel_size[0]
            height, width = (size // stride - 1 for size in places.shape[:2])
            down = (width + 1) * filters  # one margin serves a row's end and the next one's start
            origin, end = end + down + filters, end + (height + 2) * down + filters
            table = _link(layer, places, origin, down, flat.start(layer.weight))
            covered = np.zeros(places.shape, bool)  # by some patch
            covered[: (height + 1) * stride, : (width + 1) * stride] = True
            if tables:
                # Cells that share weights come together, to find them in the cache.
                table = table[covered][np.argsort(table[covered][:, _TAP], kind="stable")]
            else:
                covered_pixels = covered.ravel()
            tables.append(table.reshape(-1, _COLUMNS))
            layers.append((filters, down, stride * filters, stride * kernel * filters, kernel**2 * filters))
            y, x, run = np.indices((height, width, filters // WIDTH))
            places = origin + y * down + x * filters + run * WIDTH
        tables.append(np.column_stack([places.ravel(), np.arange(places.size) * WIDTH, np.zeros(places.size, int)]))

        ends = np.cumsum([len(table) for table in tables])
        self._plan = (
            np.column_stack([layers, ends[:-1], ends[1:]]),
            np.concatenate(tables, dtype=np.int32),
            flat.weights,
        )
        self._sums, self._d_sums, self._size = aligned_zeros(end), aligned_zeros(end), places.size * WIDTH
        background = convolutions.background
        levels = (background.expand(convolutions.state_shape) if background.ndim > 2 else background).flatten().numpy()
        shades = levels.clip(0, 255).astype(np.uint8)
        masks = (_as_words((shades != levels).reshape(-1, len(covered_pixels)).any(0)), _as_words(covered_pixels))
        self._background = (levels, shades, *masks, np.float32(convolutions.scale))

    def new_tape(self, rows: int) -> Tape:
        layers, cells, _ = self._plan
        return (
            uninitialised(np.int64, rows, len(layers) + 2),
            uninitialised(np.uint32, rows, 2 * len(cells)),
            uninitialised(np.float32, rows, WIDTH * len(cells)),
            uninitialised(np.float32, rows, self._size),
        )

    def forward(self, frames: np.ndarray, tape: Tape, first: int, follows: bool) -> None:
        _forward(frames, self._background, tape, first, *self._plan, self._sums)

    def backward(self, tape: Tape, d_outputs: np.ndarray, batch: int, gradient: np.ndarray) -> None:
        _backward(tape, d_outputs, gradient, *self._plan, self._d_sums)
