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


_GRID = f"Tuple(({_OFFSETS}, {_OFFSETS}, {_OFFSETS}, {_OFFSETS}, uint64))"
_PATCHES_AT_ONCE = 96  # enough to keep the sums in registers for long, and few enough to stay in the cache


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


@njit(f"UniTuple({_OFFSETS}, 2)({_MATRIX}, {_GRID})", nogil=True, cache=True)
def _busy_patches(images: np.ndarray, grid: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The corner, and the output pixel, of each patch that is not all zeros. Both count through the whole batch.

    In each of an image's `planes`, a patch has a `run` of values on each of its `lines`. It begins at one of the
    `tops` plus one of the `lefts`.
    """
    planes, lines, tops, lefts, run = grid
    stacked, merged = np.empty(images.shape[1] // len(planes), np.uint32), np.empty(lefts[-1] + run, np.uint32)
    most, count = len(images) * len(tops) * len(lefts), 0
    corners, pixels = np.empty(most, np.uint64), np.empty(most, np.uint64)
    for sample in range(len(images)):
        bits = images[sample].view(np.uint32)
        if len(planes) > 1:
            _overlay(bits, np.uint64(0), planes, stacked)
            bits = stacked
        for y, top in enumerate(tops):
            _overlay(bits, top, lines, merged)
            if _any_bits(merged, np.uint64(0), np.uint64(len(merged))):
                for x, left in enumerate(lefts):
                    corners[count] = np.uint64(sample * images.shape[1]) + top + left
                    pixels[count] = (sample * len(tops) + y) * len(lefts) + x
                    count += _any_bits(merged, left, run)
    return corners[:count], pixels[:count]


@njit(f"void({_FLAT}, {_OFFSETS}, {_OFFSETS}, {_OFFSETS}, {_FLAT}, {_FLAT}, {_FLAT})", nogil=True, cache=True)
def _forward(
    images: np.ndarray,
    corners: np.ndarray,
    pixels: np.ndarray,
    taps: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    outputs: np.ndarray,
) -> None:
    width = np.uint64(len(bias))
    filters, rows = np.arange(width, dtype=np.uint64), np.arange(_PATCHES_AT_ONCE, dtype=np.uint64) * width
    sums = np.empty(_PATCHES_AT_ONCE * len(bias), np.float32)
    for start in range(0, len(corners), _PATCHES_AT_ONCE):
        sums[:] = 0
        _add_product(images, corners[start : start + _PATCHES_AT_ONCE], taps, weights, sums, rows, filters)
        for row, pixel in enumerate(pixels[start : start + _PATCHES_AT_ONCE]):
            for i in range(width):
                total = sums[rows[row] + i] + bias[i]
                outputs[pixel * width + i] = np.float32(0) if total < 0 else total  # in this order a NaN stays one


@njit(
    f"void({_FLAT}, {_OFFSETS}, {_OFFSETS}, {_OFFSETS}, {_FLAT}, {_FLAT}, {_FLAT}, {_FLAT}, {_FLAT})",
    nogil=True,
    cache=True,
)
def _backward(
    images: np.ndarray,
    corners: np.ndarray,
    pixels: np.ndarray,
    taps: np.ndarray,
    transposed_weights: np.ndarray,
    outputs: np.ndarray,
    d_outputs: np.ndarray,
    d_weights: np.ndarray,
    d_images: np.ndarray,
) -> None:
    width = np.uint64(len(d_weights) // len(taps))
    filters, rows = (
        np.arange(width, dtype=np.uint64),
        np.arange(max(_PATCHES_AT_ONCE, len(taps)), dtype=np.uint64) * width,
    )
    d_sums = np.empty(_PATCHES_AT_ONCE * len(filters), np.float32)
    for start in range(0, len(corners), _PATCHES_AT_ONCE):
        some = corners[start : start + _PATCHES_AT_ONCE]
        for row, pixel in enumerate(pixels[start : start + _PATCHES_AT_ONCE]):
            for i in range(width):
                d_sums[rows[row] + i] = d_outputs[pixel * width + i] * np.float32(outputs[pixel * width + i] > 0)
        _add_product(images, taps, some, d_sums, d_weights, rows, filters)
        if len(d_images):
            _add_product(d_sums, rows[: len(some)], filters, transposed_weights, d_images, some, taps)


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
        self._taps = _offsets((kernel, down), (kernel, across), (channels, deeper))
        planes, lines = _offsets((channels if first else 1, deeper)), _offsets((kernel, down))
        tops, lefts = _offsets((self.height, stride * down)), _offsets((self.width, stride * across))
        self._grid = (planes, lines, tops, lefts, np.uint64(kernel * across))
        self._source_weights = layer.weight.detach().numpy()
        self._source_bias = None if layer.bias is None else layer.bias.detach().numpy()
        self._weights = np.empty((kernel, kernel, channels, filters), np.float32)
        self._transposed_weights = np.empty((filters, kernel, kernel, channels), np.float32)
        self._bias = np.zeros(filters, np.float32)
        self.refresh()

    def refresh(self) -> None:
        """Takes the layer's present weights, in the orders that the products read them."""
        self._weights[:] = self._source_weights.transpose(2, 3, 1, 0)
        self._transposed_weights[:] = self._source_weights.transpose(0, 2, 3, 1)
        self._blank: np.ndarray | int = 0  # the output for an image of zeros
        if self._source_bias is not None:
            self._bias[:] = self._source_bias
            self._blank = np.tile(self._bias.clip(min=0), self.height * self.width)

    def forward(self, images: np.ndarray, outputs: np.ndarray) -> None:
        patches = _busy_patches(images, self._grid)
        outputs[:] = self._blank
        _forward(images.ravel(), *patches, self._taps, self._weights.ravel(), self._bias, outputs.ravel())

    def backward(
        self, images: np.ndarray, outputs: np.ndarray, d_outputs: np.ndarray, d_images: np.ndarray
    ) -> list[Tensor]:
        """Fills `d_images`, unless it is empty, and returns the gradients of the weight and any bias."""
        d_weights = np.zeros_like(self._weights)
        d_images[:] = 0
        arrays = (self._transposed_weights, outputs, d_outputs, d_weights, d_images)
        _backward(images.ravel(), *_busy_patches(images, self._grid), self._taps, *map(np.ravel, arrays))
        gradients = [from_numpy(d_weights.transpose(3, 2, 0, 1))]
        if self._source_bias is not None:
            d_sums = (d_outputs * (outputs > 0)).reshape(-1, len(self._bias))
            gradients.append(from_numpy(np.ones(len(d_sums), np.float32) @ d_sums))
        return gradients
