"""A convolution for pictures that are busy all over.

It is the matrix product `patches @ weights`, where `patches[pixel, tap]` is `image[corners[pixel] + taps[tap]]`.
Reading through those two tables of offsets saves building the patches, and one product routine then serves the output
and both gradients. Images are flat and channels-last, but a first layer reads them as frames are stacked.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit
from torch import Tensor, from_numpy

from networks.compiled.base import CompiledConvolution, aligned_zeros
from networks.compiled.lanes import WIDTH, add, load, multiply_add, repeat, store

_FLAT, _MATRIX, _OFFSETS = "float32[::1]", "float32[:, ::1]", "uint64[::1]"
_TABLES = f"UniTuple({_OFFSETS}, 5)"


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


@njit(f"{_MATRIX}(uint8[:, :, ::1], {_FLAT}, float32)", nogil=True, cache=True)
def _centre(states: np.ndarray, background: np.ndarray, scale: float) -> np.ndarray:
    images = np.empty(states.shape, np.float32)
    for sample, channel in np.ndindex(states.shape[:2]):
        for pixel in range(len(background)):
            images[sample, channel, pixel] = (np.float32(states[sample, channel, pixel]) - background[pixel]) * scale
    return images.reshape(len(states), -1)


@njit(f"{_MATRIX}({_MATRIX}, {_FLAT}, {_FLAT}, {_TABLES})", nogil=True, cache=True)
def _forward(images: np.ndarray, weights: np.ndarray, bias: np.ndarray, tables: tuple[np.ndarray, ...]) -> np.ndarray:
    corners, taps, pixel_rows, _, filters = tables
    outputs = np.empty((len(images), len(bias)), np.float32)
    for sample in range(len(images)):
        output = outputs[sample]
        for i in range(len(output)):
            output[i] = bias[i]
        _add_product(images[sample], corners, taps, weights, output, pixel_rows, filters)
        for i in range(len(output)):
            output[i] = np.float32(0) if output[i] < 0 else output[i]  # in this order a NaN stays one
    return outputs


@njit(
    f"{_MATRIX}({_MATRIX}, {_MATRIX}, {_MATRIX}, {_FLAT}, {_TABLES}, {_FLAT}, {_FLAT}, boolean)", nogil=True, cache=True
)
def _backward(
    images: np.ndarray,
    outputs: np.ndarray,
    d_outputs: np.ndarray,
    transposed_weights: np.ndarray,
    tables: tuple[np.ndarray, ...],
    d_weights: np.ndarray,
    d_bias: np.ndarray,
    passes_back: bool,
) -> np.ndarray:
    corners, taps, pixel_rows, tap_rows, filters = tables
    d_sums, d_images = np.empty_like(d_bias), np.zeros((len(images) * passes_back, images.shape[1]), np.float32)
    for sample in range(len(images)):
        for i in range(len(d_sums)):
            d_sums[i] = d_outputs[sample, i] * np.float32(outputs[sample, i] > 0)
            d_bias[i] += d_sums[i]
        _add_product(images[sample], taps, corners, d_sums, d_weights, tap_rows, filters)
        if passes_back:
            _add_product(d_sums, pixel_rows, filters, transposed_weights, d_images[sample], corners, taps)
    return d_images


def _offsets(*axes: tuple[int, int]) -> np.ndarray:
    """The flat offsets of a grid, given each axis as (count, stride)."""
    counts, strides = zip(*axes, strict=True)
    return np.array(strides @ np.indices(counts).reshape(len(axes), -1), np.uint64)


class DenseConvolution(CompiledConvolution[np.ndarray]):
    centre = staticmethod(_centre)

    def _lay_out(self, height: int, width: int) -> None:
        kernel, channels, filters = self.kernel, self.channels, self.filters
        down, across, deeper = (width, 1, height * width) if self.first else (width * channels, channels, 1)
        corners = _offsets((self.height, self.stride * down), (self.width, self.stride * across))
        taps = _offsets((kernel, down), (kernel, across), (channels, deeper))
        pixel_rows, tap_rows = _offsets((len(corners), filters)), _offsets((len(taps), filters))
        self._tables = (corners, taps, pixel_rows, tap_rows, _offsets((filters, 1)))
        self._weights = aligned_zeros(kernel, kernel, channels, filters)
        self._transposed_weights = aligned_zeros(filters, kernel, kernel, channels)
        self._bias = aligned_zeros(len(corners), filters)

    def refresh(self) -> None:
        weights = self.layer.weight.detach().numpy()
        self._weights[:], self._transposed_weights[:] = weights.transpose(2, 3, 1, 0), weights.transpose(0, 2, 3, 1)
        if self.layer.bias is not None:
            self._bias[:] = self.layer.bias.detach().numpy()

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        outputs: np.ndarray = _forward(inputs, self._weights.ravel(), self._bias.ravel(), self._tables)
        return outputs

    def backward(
        self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray], d_outputs: Sequence[np.ndarray]
    ) -> tuple[list[np.ndarray], list[Tensor]]:
        d_weights, d_bias = aligned_zeros(*self._weights.shape), aligned_zeros(*self._bias.shape)
        constants = (self._transposed_weights.ravel(), self._tables, d_weights.ravel(), d_bias.ravel(), not self.first)
        d_inputs = [_backward(*batch, *constants) for batch in zip(inputs, outputs, d_outputs, strict=True)]
        d_biases = [] if self.layer.bias is None else [from_numpy(d_bias).sum(0)]
        return d_inputs, [from_numpy(d_weights.transpose(3, 2, 0, 1)), *d_biases]

    def as_array(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def from_array(self, outputs: np.ndarray, d_array: np.ndarray) -> np.ndarray:
        return d_array
