"""Convolutions for images that are busy all over.

Each is the matrix product `patches @ weights`, where `patches[pixel, tap]` is `image[corners[pixel] + taps[tap]]`.
Reading through those two tables of offsets saves building the patches, and one product routine then serves the output
and both gradients. Images are flat and channels-last, but a first layer reads them as frames are stacked.

Little of a screen moves from one step to the next. Where a patch is as it was, the output is copied from the step
before; and its gradient is passed back to that step, to be multiplied out once for both.
"""

from typing import Any

import numpy as np
from torch import nn

from networks.compiled.base import CompiledConvolutions, Tape, uninitialised
from networks.compiled.lanes import WIDTH, add, get, load, multiply_add, put, repeat, store, unless_off
from networks.jit import njit
from networks.layout import FlatParameters
from networks.torsos import Convolutions

_FLAT, _MATRIX, _OFFSETS = "float32[::1]", "float32[:, ::1]", "uint64[::1]"
_CHANGED, _FRAMES = "uint8[:, :, ::1]", "uint8[:, :, ::1]"
_LAYER = f"UniTuple({_OFFSETS}, 5), {_FLAT}, int64, int64"


@njit(inline="always")
def _add_to(array: np.ndarray, offset: int, lanes: Any) -> None:
    store(array, offset, add(load(array, offset), lanes))


@njit(f"void({_FLAT}, {_OFFSETS}, {_OFFSETS}, {_FLAT}, {_FLAT}, {_OFFSETS}, {_OFFSETS})", nogil=True, cache=True)
def _add_product(
    a: np.ndarray,
    a_rows: np.ndarray,
    a_columns: np.ndarray,
    b: np.ndarray,
    out: np.ndarray,
    out_rows: np.ndarray,
    out_columns: np.ndarray,
) -> None:
    """`out += a @ b`. `b` is dense; the columns of `out` must lie side by side in runs of 16."""
    last, width = len(a_rows) - 1, len(out_columns)
    # Six rows of sixteen sums fill the registers of AVX2.
    for i in range(0, last + 1, 6):
        r0, r1, r2 = a_rows[i], a_rows[min(i + 1, last)], a_rows[min(i + 2, last)]
        r3, r4, r5 = a_rows[min(i + 3, last)], a_rows[min(i + 4, last)], a_rows[min(i + 5, last)]
        for j in range(0, width, WIDTH):
            s0 = s1 = s2 = s3 = s4 = s5 = repeat(0)
            for k in range(len(a_columns)):
                column, lanes = a_columns[k], load(b, k * width + j)
                s0 = multiply_add(repeat(a[r0 + column]), lanes, s0)
                s1 = multiply_add(repeat(a[r1 + column]), lanes, s1)
                s2 = multiply_add(repeat(a[r2 + column]), lanes, s2)
                s3 = multiply_add(repeat(a[r3 + column]), lanes, s3)
                s4 = multiply_add(repeat(a[r4 + column]), lanes, s4)
                s5 = multiply_add(repeat(a[r5 + column]), lanes, s5)
            column = out_columns[j]
            _add_to(out, out_rows[i] + column, s0)
            if i + 1 <= last:
                _add_to(out, out_rows[i + 1] + column, s1)
            if i + 2 <= last:
                _add_to(out, out_rows[i + 2] + column, s2)
            if i + 3 <= last:
                _add_to(out, out_rows[i + 3] + column, s3)
            if i + 4 <= last:
                _add_to(out, out_rows[i + 4] + column, s4)
            if i + 5 <= last:
                _add_to(out, out_rows[i + 5] + column, s5)


@njit(f"void({_FRAMES}, {_FRAMES}, {_MATRIX}, {_CHANGED}, int64, boolean, {_FLAT}, float32)", nogil=True, cache=True)
def _centre(
    frames: np.ndarray,
    seen: np.ndarray,
    images: np.ndarray,
    changed: np.ndarray,
    first: int,
    follows: bool,
    background: np.ndarray,
    scale: float,
) -> None:
    batch, channels, pixels = frames.shape
    for sample in range(batch):
        row = first + sample
        for pixel in range(pixels):
            put(changed, row * pixels + pixel, not follows)
        for channel in range(channels):
            frame, copy, image = frames[sample, channel], seen[row, channel], images[row, channel * pixels :]
            for pixel in range(pixels):
                copy[pixel] = frame[pixel]
            plane = background[channel * pixels % len(background) :]
            for pixel in range(pixels):
                image[pixel] = (np.float32(frame[pixel]) - plane[pixel]) * scale
            if follows:
                before, differs = seen[row - batch, channel], changed[row]
                for pixel in range(pixels):
                    put(differs, pixel, get(differs, pixel) | (frame[pixel] ^ before[pixel]))


@njit(
    f"void({_MATRIX}, {_CHANGED}, {_MATRIX}, {_CHANGED}, int64, int64, boolean, int64, int64, {_LAYER})",
    nogil=True,
    cache=True,
)
def _forward(
    images: np.ndarray,
    changed_inputs: np.ndarray,
    outputs: np.ndarray,
    changed: np.ndarray,
    first: int,
    batch: int,
    follows: bool,
    kernel: int,
    stride: int,
    tables: tuple[np.ndarray, ...],
    weights: np.ndarray,
    weights_at: int,
    bias_at: int,
) -> None:
    all_corners, taps, _, _, filters = tables
    (_, height, width), input_width, size = changed.shape, changed_inputs.shape[2], len(filters)
    corners, pixels = np.empty(len(all_corners), np.uint64), np.empty(len(all_corners), np.uint64)
    band = np.empty(input_width, np.uint8)
    for row in range(first, first + batch):
        output, before, inputs, count = outputs[row], outputs[row - batch * follows], changed_inputs[row], 0
        for y in range(height):
            for x in range(input_width):
                band[x] = 0
            for down in range(y * stride, y * stride + kernel):
                for x in range(input_width):
                    band[x] |= get(inputs, down * input_width + x)
            for x in range(width):
                pixel, differs = y * width + x, 0
                for across in range(x * stride, x * stride + kernel):
                    differs |= get(band, across)
                changed[row, y, x] = differs
                for i in range(0, size, WIDTH):
                    bias = repeat(0) if bias_at < 0 else load(weights, bias_at + i)
                    store(output, pixel * size + i, bias if differs else load(before, pixel * size + i))
                if differs:
                    corners[count], pixels[count] = all_corners[pixel], pixel * size
                    count += 1
        _add_product(images[row], corners[:count], taps, weights[weights_at:], output, pixels, filters)
        for i in range(len(output)):
            output[i] = np.float32(0) if output[i] < 0 else output[i]  # in this order a NaN stays one


@njit(f"{_MATRIX}({_MATRIX}, {_MATRIX}, {_CHANGED}, {_MATRIX}, int64, {_FLAT}, {_LAYER})", nogil=True, cache=True)
def _backward(
    images: np.ndarray,
    outputs: np.ndarray,
    changed: np.ndarray,
    d_outputs: np.ndarray,
    batch: int,
    gradient: np.ndarray,
    tables: tuple[np.ndarray, ...],
    weights: np.ndarray,
    weights_at: int,
    bias_at: int,
) -> np.ndarray:
    all_corners, taps, rows, order, filters = tables
    size, passes_back = len(filters), len(order) > 0
    # The input's gradient needs the weights by filter, and the taps in the image's order.
    by_filter, ordered_taps = np.empty(size * len(order), np.float32), np.empty(len(order), np.uint64)
    for i in range(len(order)):
        ordered_taps[i] = taps[order[i]]
        for j in range(size):
            put(by_filter, j * len(order) + i, get(weights, weights_at + np.int64(order[i]) * size + j))
    d_images = np.empty((len(d_outputs) * passes_back, images.shape[1]), np.float32)
    for i in range(d_images.size):
        put(d_images, i, 0)
    corners, d_sums = np.empty(len(all_corners), np.uint64), np.empty(outputs.shape[1], np.float32)
    for row in range(len(d_outputs) - 1, -1, -1):
        output, d_output, count = outputs[row], d_outputs[row], 0
        for pixel in range(len(all_corners)):
            for i in range(0, size, WIDTH):
                at = pixel * size + i
                if get(changed, row * len(all_corners) + pixel):
                    d_sum = unless_off(load(d_output, at), load(output, at))
                    store(d_sums, count * size + i, d_sum)
                    if bias_at >= 0:
                        _add_to(gradient, bias_at + i, d_sum)
                else:
                    _add_to(d_outputs, (row - batch) * len(output) + at, load(d_output, at))
            corners[count] = all_corners[pixel]
            count += get(changed, row * len(all_corners) + pixel) != 0
        _add_product(images[row], taps, corners[:count], d_sums, gradient[weights_at:], rows, filters)
        if passes_back:
            _add_product(d_sums, rows[:count], filters, by_filter, d_images[row], corners, ordered_taps)
    return d_images


def _offsets(*axes: tuple[int, int]) -> np.ndarray:
    """The flat offsets of a grid, given each axis as (count, stride)."""
    counts, strides = zip(*axes, strict=True)
    return np.array(strides @ np.indices(counts).reshape(len(axes), -1), np.uint64)


class _Layer:
    def __init__(self, layer: nn.Conv2d, height: int, width: int, first: bool, flat: FlatParameters) -> None:
        filters, channels, kernel, _ = layer.weight.shape
        stride = layer.stride[0]
        self.shape = ((height - kernel) // stride + 1, (width - kernel) // stride + 1)
        down, across, deeper = (width, 1, height * width) if first else (width * channels, channels, 1)
        corners = _offsets((self.shape[0], stride * down), (self.shape[1], stride * across))
        taps = _offsets((channels, deeper), (kernel, down), (kernel, across))
        rows = _offsets((max(len(corners), len(taps)), filters))
        order = np.argsort(taps[:0] if first else taps).astype(np.uint64)  # the frames need no gradient
        tables = (corners, taps, rows, order, _offsets((filters, 1)))
        self.size, self.window = len(corners) * filters, (kernel, stride)
        self.constants = (tables, flat.weights, flat.start(layer.weight), flat.start(layer.bias))


class DenseConvolutions(CompiledConvolutions):
    """Its tape has the frames; and then, for the input and each layer, which pixels have changed and the image."""

    def __init__(self, convolutions: Convolutions, flat: FlatParameters) -> None:
        self._channels, height, width = convolutions.shape
        self._centring = (convolutions.background.numpy().ravel(), convolutions.scale)
        self._images = [((height, width), self._channels * height * width)]
        self._layers: list[_Layer] = []
        for layer in convolutions.conv_layers:
            self._layers.append(_Layer(layer, *self._images[-1][0], not self._layers, flat))
            self._images.append((self._layers[-1].shape, self._layers[-1].size))

    def new_tape(self, rows: int) -> Tape:
        tape = [uninitialised(np.uint8, rows, self._channels, len(self._centring[0]))]
        for shape, size in self._images:
            tape += uninitialised(np.uint8, rows, *shape), uninitialised(np.float32, rows, size)
        return tuple(tape)

    def forward(self, frames: np.ndarray, tape: Tape, first: int, follows: bool) -> None:
        changed, images = tape[1::2], tape[2::2]
        _centre(frames, tape[0], images[0], changed[0], first, follows, *self._centring)
        for i, layer in enumerate(self._layers):
            arrays = (images[i], changed[i], images[i + 1], changed[i + 1])
            _forward(*arrays, first, len(frames), follows, *layer.window, *layer.constants)

    def backward(self, tape: Tape, d_outputs: np.ndarray, batch: int, gradient: np.ndarray) -> None:
        changed, images = tape[1::2], tape[2::2]
        for i, layer in reversed(list(enumerate(self._layers))):
            d_outputs = _backward(
                images[i], images[i + 1], changed[i + 1], d_outputs, batch, gradient, *layer.constants
            )
