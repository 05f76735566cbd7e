"""Convolution with ReLU, forward and backward, compiled for small batches on one core.

A convolution is the matrix product `patches @ weights`, where `patches[pixel, tap]` is
`image[corners[pixel] + taps[tap]]`. Reading through those two tables of offsets saves building the patches,
and one product routine then serves the output and both gradients. Images are flat and channels-last.

Patches of zeros are left out. They add nothing to the output or to the weights' gradient, and the gradient that they
would pass back meets a ReLU that is off. Without its background, most of an Atari screen is such patches.
"""

import numpy as np
from numba import njit
from torch import Tensor, from_numpy, nn

from networks.lanes import WIDTH, add_to, load, multiply_add, zeros

_FLAT, _MATRIX, _OFFSETS = "float32[::1]", "float32[:, ::1]", "uint64[::1]"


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
            s0 = s1 = s2 = s3 = s4 = s5 = zeros()
            for k in range(len(a_columns)):
                column, lanes = a_columns[k], load(b, k * width + j)
                s0 = multiply_add(a[r0 + column], lanes, s0)
                s1 = multiply_add(a[r1 + column], lanes, s1)
                s2 = multiply_add(a[r2 + column], lanes, s2)
                s3 = multiply_add(a[r3 + column], lanes, s3)
                s4 = multiply_add(a[r4 + column], lanes, s4)
                s5 = multiply_add(a[r5 + column], lanes, s5)
            column = out_columns[j]
            add_to(out, out_rows[i] + column, s0)
            if i + 1 <= last:
                add_to(out, out_rows[i + 1] + column, s1)
            if i + 2 <= last:
                add_to(out, out_rows[i + 2] + column, s2)
            if i + 3 <= last:
                add_to(out, out_rows[i + 3] + column, s3)
            if i + 4 <= last:
                add_to(out, out_rows[i + 4] + column, s4)
            if i + 5 <= last:
                add_to(out, out_rows[i + 5] + column, s5)


_TABLES = f"UniTuple({_OFFSETS}, 5)"
_GRID = f"Tuple(({_OFFSETS}, {_OFFSETS}, {_OFFSETS}, uint64))"
Grid = tuple[np.ndarray, np.ndarray, np.ndarray, int]


@njit(f"void(uint32[::1], uint64, {_OFFSETS}, uint32[::1])", nogil=True, cache=True, inline="always")
def _overlay(bits: np.ndarray, base: int, offsets: np.ndarray, out: np.ndarray) -> None:
    """`out` becomes the bitwise or of the stretches of `bits` that start at `base + offsets`."""
    out[:] = 0
    for offset in offsets:
        for i in range(np.uint64(len(out))):
            out[i] |= bits[base + offset + i]


@njit("boolean(uint32[::1], uint64, uint64)", nogil=True, cache=True, inline="always")
def _any_bits(bits: np.ndarray, start: int, count: int) -> bool:
    merged = np.uint32(0)
    for i in range(count):
        merged = np.uint32(merged | bits[start + i])
    return bool(merged)


@njit(f"{_OFFSETS}({_FLAT}, {_OFFSETS}, {_GRID})", nogil=True, cache=True)
def _busy_pixels(image: np.ndarray, corners: np.ndarray, grid: Grid) -> np.ndarray:
    """The output pixels whose patch is not all zeros.

    In each of the image's `planes`, a patch has a `run` of values on each of its `lines`, from one of the `starts`.
    """
    planes, lines, starts, run = grid
    bits, merged = image.view(np.uint32), np.empty(starts[-1] + run, np.uint32)
    if len(planes) > 1:
        bits = np.empty(planes[1], np.uint32)
        _overlay(image.view(np.uint32), np.uint64(0), planes, bits)
    busy, count = np.empty(len(corners), np.uint64), 0
    for first in range(0, len(corners), len(starts)):  # a row of patches at a time
        _overlay(bits, corners[first], lines, merged)
        if _any_bits(merged, np.uint64(0), np.uint64(len(merged))):
            for x, start in enumerate(starts):
                busy[count] = first + x
                count += _any_bits(merged, start, run)
    return busy[:count]


@njit(f"void({_MATRIX}, {_FLAT}, {_FLAT}, {_TABLES}, {_GRID}, {_MATRIX})", nogil=True, cache=True)
def _forward(
    images: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    tables: tuple[np.ndarray, ...],
    grid: Grid,
    outputs: np.ndarray,
) -> None:
    corners, taps, pixel_rows, _, filters = tables
    for sample in range(len(images)):
        output, busy = outputs[sample], _busy_pixels(images[sample], corners, grid)
        for i in range(len(output)):
            output[i] = bias[i]
        _add_product(images[sample], corners[busy], taps, weights, output, pixel_rows[busy], filters)
        for i in range(len(output)):
            output[i] = np.float32(0) if output[i] < 0 else output[i]  # in this order a NaN stays one


@njit(
    f"void({_MATRIX}, {_MATRIX}, {_MATRIX}, {_FLAT}, {_TABLES}, {_GRID}, {_FLAT}, {_FLAT}, {_MATRIX})",
    nogil=True,
    cache=True,
)
def _backward(
    images: np.ndarray,
    outputs: np.ndarray,
    d_outputs: np.ndarray,
    transposed_weights: np.ndarray,
    tables: tuple[np.ndarray, ...],
    grid: Grid,
    d_weights: np.ndarray,
    d_bias: np.ndarray,
    d_images: np.ndarray,
) -> None:
    corners, taps, pixel_rows, tap_rows, filters = tables
    d_sums = np.empty(outputs.shape[1], np.float32)  # a row for each busy pixel
    for sample in range(len(images)):
        output, d_output = outputs[sample], d_outputs[sample]
        for i in range(len(d_bias)):
            d_bias[i] += d_output[i] * np.float32(output[i] > 0)
        busy = _busy_pixels(images[sample], corners, grid)
        for row, pixel in enumerate(busy):
            target, source = pixel_rows[row], pixel_rows[pixel]
            for i in range(np.uint64(len(filters))):
                d_sums[target + i] = d_output[source + i] * np.float32(output[source + i] > 0)
        busy_corners, busy_rows = corners[busy], pixel_rows[: len(busy)]
        _add_product(images[sample], taps, busy_corners, d_sums, d_weights, tap_rows, filters)
        if len(d_images):
            d_images[sample][:] = 0
            _add_product(d_sums, busy_rows, filters, transposed_weights, d_images[sample], busy_corners, taps)


def _offsets(*axes: tuple[int, int]) -> np.ndarray:
    """The flat offsets of a grid, given each axis as (count, stride)."""
    counts, strides = zip(*axes, strict=True)
    return np.array(strides @ np.indices(counts).reshape(len(axes), -1), np.uint64)


class CompiledConvolution:
    """Runs a `Conv2d` without padding, and the ReLU after it.

    A network's `first` layer reads channels-first, as frames are stacked, and has no input gradient.
    """

    def __init__(self, layer: nn.Conv2d, height: int, width: int, first: bool) -> None:
        filters, channels, kernel, _ = layer.weight.shape
        if filters % WIDTH or not (first or channels % WIDTH == 0):
            raise ValueError(f"channel counts must be multiples of {WIDTH}")
        stride = layer.stride[0]
        self.height, self.width = (height - kernel) // stride + 1, (width - kernel) // stride + 1
        self.input_size, self.output_size = height * width * channels, self.height * self.width * filters
        down, across, deeper = (width, 1, height * width) if first else (width * channels, channels, 1)
        corners = _offsets((self.height, stride * down), (self.width, stride * across))
        taps = _offsets((kernel, down), (kernel, across), (channels, deeper))
        pixel_rows, tap_rows = _offsets((len(corners), filters)), _offsets((len(taps), filters))
        self._tables = (corners, taps, pixel_rows, tap_rows, _offsets((filters, 1)))
        planes, lines = _offsets((channels if first else 1, deeper)), _offsets((kernel, down))
        self._grid = (planes, lines, corners[: self.width], np.uint64(kernel * across))
        self._source_weights = layer.weight.detach().numpy()
        self._source_bias = None if layer.bias is None else layer.bias.detach().numpy()
        self._weights = np.empty((kernel, kernel, channels, filters), np.float32)
        self._transposed_weights = np.empty((filters, kernel, kernel, channels), np.float32)
        self._bias = np.empty((len(corners), filters), np.float32)
        self.refresh()

    def refresh(self) -> None:
        """Takes the layer's present weights, in the orders that the products read them."""
        self._weights[:] = self._source_weights.transpose(2, 3, 1, 0)
        self._transposed_weights[:] = self._source_weights.transpose(0, 2, 3, 1)
        self._bias[:] = 0 if self._source_bias is None else self._source_bias

    def forward(self, images: np.ndarray, outputs: np.ndarray) -> None:
        _forward(images, self._weights.ravel(), self._bias.ravel(), self._tables, self._grid, outputs)

    def backward(
        self, images: np.ndarray, outputs: np.ndarray, d_outputs: np.ndarray, d_images: np.ndarray
    ) -> list[Tensor]:
        """Fills `d_images`, unless it is empty, and returns the gradients of the weight and any bias."""
        d_weights, d_bias = np.zeros_like(self._weights), np.zeros(0, np.float32)
        if self._source_bias is not None:
            d_bias = np.zeros(self._bias.size, np.float32)
        weights, tables = self._transposed_weights.ravel(), self._tables
        _backward(images, outputs, d_outputs, weights, tables, self._grid, d_weights.ravel(), d_bias, d_images)
        d_biases = [d_bias.reshape(self._bias.shape).sum(axis=0)] if len(d_bias) else []
        return [from_numpy(each) for each in (d_weights.transpose(3, 2, 0, 1), *d_biases)]
