"""The two passes of the sparse convolutions.

A *cell* is up to 16 channels of one pixel, and a pass lists the cells that are not all zero. Each kernel is two strides
wide, so a cell adds to a square of two by two output pixels, whose sums stay in registers meanwhile. A margin around
the output takes what falls over the edge. The sums of all layers lie in one flat array.
"""

from typing import Any

import numpy as np

from networks.compiled.base import Tape
from networks.compiled.lanes import (
    WIDE,
    WIDTH,
    WORD,
    get,
    load,
    load_wide,
    lowest_bit,
    multiply,
    multiply_add,
    nonzero_mask,
    put,
    repeat,
    repeat_wide,
    store,
    total,
    unequal_mask,
    unless_off,
)
from networks.jit import njit

# A row of the table of cells: where the cell's own sums are; and the last pixel of its square, among the next layer's
# sums and among the first channel's weights. For a cell of the last layer, `SQUARE` is its place in the output.
OWN, SQUARE, TAP, COLUMNS = 0, 1, 2, 3

_USUAL_CHANNELS = 4  # these get their own copy of the code, in which the loops over channels are unrolled
_State = tuple[np.ndarray, np.ndarray, np.ndarray]  # the table of cells, and one state's list and values

_FLAT, _MATRIX = "float32[::1]", "float32[:, ::1]"
_TAPE = f"Tuple((int64[:, ::1], uint32[:, ::1], {_MATRIX}, {_MATRIX}))"
_PLAN = f"int64[:, ::1], int32[:, ::1], {_FLAT}, {_FLAT}"
_BACKGROUND = f"Tuple(({_FLAT}, uint8[::1], int64[::1], int64[::1], float32))"


@njit(inline="always")
def _cell(cells: np.ndarray, listed: np.ndarray, i: int) -> tuple[np.int64, ...]:
    """The row of the `i`th cell in a list, and past the first layer a bit for each channel that is not zero."""
    at = np.int64(get(listed, 2 * i)) * COLUMNS
    own, square, tap = get(cells, at + OWN), get(cells, at + SQUARE), get(cells, at + TAP)
    return np.int64(own), np.int64(square), np.int64(tap), np.int64(get(listed, 2 * i + 1))


@njit(inline="always")
def _list_foreground(
    frames: np.ndarray, channels: int, background: tuple[Any, ...], listed: np.ndarray, values: np.ndarray
) -> int:
    """`(frames - background) * scale`, for one state, with no gaps between the cells' values. Returns their number."""
    (levels, shades, fractional, covered, scale), pixels, count = background, frames.shape[1], 0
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
                put(values, count * channels + channel, (level - get(levels, channel * step + pixel)) * scale)
            put(listed, 2 * count, pixel)
            count, mask = count + 1, mask & (mask - 1)
    return count


@njit(inline="always")
def _add_pixels(state: _State, count: int, channels: int, layer: np.ndarray, weights: Any, sums: Any) -> None:
    """The first layer, whose cells have few channels, all of which count."""
    (cells, listed, values), (filters, down, tap_across, tap_down, tap_deeper, _, _) = state, layer
    for run in range(0, filters, WIDTH):
        for i in range(count):
            _, square, taps, _ = _cell(cells, listed, i)
            at, above = square + run, square + run - down
            a, b = load(sums, at), load(sums, at - filters)
            c, d = load(sums, above), load(sums, above - filters)
            for channel in range(channels):
                value, tap = repeat(get(values, i * channels + channel)), taps + run + channel * tap_deeper
                a = multiply_add(value, load(weights, tap), a)
                b = multiply_add(value, load(weights, tap + tap_across), b)
                c = multiply_add(value, load(weights, tap + tap_down), c)
                d = multiply_add(value, load(weights, tap + tap_down + tap_across), d)
            _store_square(sums, at, filters, down, a, b, c, d)


@njit(inline="always")
def _add_cells(state: _State, start: int, end: int, layer: np.ndarray, weights: Any, sums: Any) -> None:
    """A later layer. About half of a cell's channels are off."""
    (cells, listed, values), (filters, down, tap_across, tap_down, tap_deeper, _, _) = state, layer
    for run in range(0, filters, WIDE):
        for i in range(start, end):
            _, square, taps, mask = _cell(cells, listed, i)
            at, above = square + run, square + run - down
            a, b = load_wide(sums, at), load_wide(sums, at - filters)
            c, d = load_wide(sums, above), load_wide(sums, above - filters)
            while mask:
                channel = lowest_bit(mask)
                value, tap = repeat_wide(get(values, i * WIDTH + channel)), taps + run + channel * tap_deeper
                a = multiply_add(value, load_wide(weights, tap), a)
                b = multiply_add(value, load_wide(weights, tap + tap_across), b)
                c = multiply_add(value, load_wide(weights, tap + tap_down), c)
                d = multiply_add(value, load_wide(weights, tap + tap_down + tap_across), d)
                mask &= mask - 1
            _store_square(sums, at, filters, down, a, b, c, d)


@njit(inline="always")
def _store_square(sums: np.ndarray, at: int, across: int, down: int, a: Any, b: Any, c: Any, d: Any) -> None:
    store(sums, at, a)
    store(sums, at - across, b)
    store(sums, at - down, c)
    store(sums, at - down - across, d)


@njit(inline="always")
def _list_active(state: _State, count: int, layer: np.ndarray, sums: np.ndarray) -> int:
    """Moves a layer's sums, through the ReLU, to the end of the list. Returns its new length."""
    cells, listed, values = state
    for cell in range(layer[-2], layer[-1]):
        own = get(cells, cell * COLUMNS + OWN)
        lanes = load(sums, own)
        if nonzero_mask(lanes):
            lanes = unless_off(lanes, lanes)
            store(sums, own, repeat(0))
            store(values, count * WIDTH, lanes)
            put(listed, 2 * count, cell)
            put(listed, 2 * count + 1, nonzero_mask(lanes))
            count += nonzero_mask(lanes) != 0
    return count


@njit(f"void(uint8[:, :, ::1], {_BACKGROUND}, {_TAPE}, int64, {_PLAN})", nogil=True, cache=True)
def forward(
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
    (ends, lists, all_values, outputs), (batch, channels, _) = tape, frames.shape
    for row in range(first, first + batch):
        listed, values = lists[row], all_values[row]
        if channels == _USUAL_CHANNELS:
            count = _list_foreground(frames[row - first], _USUAL_CHANNELS, background, listed, values)
            _add_pixels((cells, listed, values), count, _USUAL_CHANNELS, layers[0], weights, sums)
        else:
            count = _list_foreground(frames[row - first], channels, background, listed, values)
            _add_pixels((cells, listed, values), count, channels, layers[0], weights, sums)
        ends[row, 0], ends[row, 1] = 0, count
        ends[row, 2] = _list_active((cells, listed, values), count, layers[0], sums)
    for depth in range(1, len(layers)):
        for row in range(first, first + batch):
            state = (cells, lists[row], all_values[row])
            _add_cells(state, ends[row, depth], ends[row, depth + 1], layers[depth], weights, sums)
            ends[row, depth + 2] = _list_active(state, ends[row, depth + 1], layers[depth], sums)
    for row in range(first, first + batch):
        listed, values, output = lists[row], all_values[row], outputs[row]
        for i in range(len(output)):
            output[i] = 0
        for i in range(ends[row, -2], ends[row, -1]):
            store(output, _cell(cells, listed, i)[SQUARE], load(values, i * WIDTH))


@njit(inline="always")
def _pixel_gradients(state: _State, count: int, channels: int, layer: np.ndarray, gradient: Any, d_sums: Any) -> None:
    (cells, listed, values), (filters, down, tap_across, tap_down, tap_deeper, _, _) = state, layer
    for run in range(0, filters, WIDTH):
        for i in range(count):
            _, square, taps, _ = _cell(cells, listed, i)
            at, above = square + run, square + run - down
            a, b = load(d_sums, at), load(d_sums, at - filters)
            c, d = load(d_sums, above), load(d_sums, above - filters)
            for channel in range(channels):
                value, tap = repeat(get(values, i * channels + channel)), taps + run + channel * tap_deeper
                right, below = tap + tap_across, tap + tap_down
                store(gradient, tap, multiply_add(value, a, load(gradient, tap)))
                store(gradient, right, multiply_add(value, b, load(gradient, right)))
                store(gradient, below, multiply_add(value, c, load(gradient, below)))
                store(gradient, below + tap_across, multiply_add(value, d, load(gradient, below + tap_across)))


@njit(inline="always")
def _cell_gradients(
    state: _State, start: int, end: int, layer: np.ndarray, weights: Any, gradient: Any, d_sums: Any
) -> None:
    """Those of the weights, and of the cells' own sums."""
    (cells, listed, values), (filters, down, tap_across, tap_down, tap_deeper, _, _) = state, layer
    for run in range(0, filters, WIDE):
        for i in range(start, end):
            own, square, taps, mask = _cell(cells, listed, i)
            at, above = square + run, square + run - down
            a, b = load_wide(d_sums, at), load_wide(d_sums, at - filters)
            c, d = load_wide(d_sums, above), load_wide(d_sums, above - filters)
            while mask:
                channel = lowest_bit(mask)
                value, tap = repeat_wide(get(values, i * WIDTH + channel)), taps + run + channel * tap_deeper
                right, below, corner = tap + tap_across, tap + tap_down, tap + tap_down + tap_across
                dot = multiply_add(b, load_wide(weights, right), multiply(a, load_wide(weights, tap)))
                dot = multiply_add(d, load_wide(weights, corner), multiply_add(c, load_wide(weights, below), dot))
                put(d_sums, own + channel, get(d_sums, own + channel) + total(dot))
                store(gradient, tap, multiply_add(value, a, load_wide(gradient, tap)))
                store(gradient, right, multiply_add(value, b, load_wide(gradient, right)))
                store(gradient, below, multiply_add(value, c, load_wide(gradient, below)))
                store(gradient, corner, multiply_add(value, d, load_wide(gradient, corner)))
                mask &= mask - 1


@njit(f"void({_TAPE}, {_MATRIX}, int64, {_FLAT}, {_PLAN})", nogil=True, cache=True)
def backward(
    tape: Tape,
    d_outputs: np.ndarray,
    channels: int,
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
        state = (cells, listed, values)
        for i in range(ends[row, -2], ends[row, -1]):
            own, place, _, _ = _cell(cells, listed, i)
            store(d_sums, own, unless_off(load(d_output, place), load(values, i * WIDTH)))
        for depth in range(len(layers) - 1, 0, -1):
            _cell_gradients(state, ends[row, depth], ends[row, depth + 1], layers[depth], weights, gradient, d_sums)
        if channels == _USUAL_CHANNELS:
            _pixel_gradients(state, ends[row, 1], _USUAL_CHANNELS, layers[0], gradient, d_sums)
        else:
            _pixel_gradients(state, ends[row, 1], channels, layers[0], gradient, d_sums)
        for i in range(ends[row, 1], ends[row, -1]):
            store(d_sums, _cell(cells, listed, i)[OWN], repeat(0))
