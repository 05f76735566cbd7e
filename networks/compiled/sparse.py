"""A convolution without a bias that visits only the inputs that are not zero.

Without its background, a fiftieth of a Breakout screen is left, and ReLU keeps the later layers nearly as empty. A zero
adds nothing to the output or to the weights' gradient, and its own gradient would meet a ReLU that is off.

Each input adds its value times some weights to the few output pixels whose patch covers it. A table of *links* says
where: for each input pixel, pairs of an offset in the output and one in a channel's weights, 16 filters to a pair.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numba.types import Tuple, boolean, float32, uint32
from torch import Tensor, from_numpy

from networks.compiled.base import CompiledConvolution, aligned_zeros
from networks.compiled.entries import ENTRY, SPARSE, Sparse, foreground, pick, put, spread
from networks.compiled.lanes import WIDTH, any_nonzero, load, multiply_add, repeat, store, total

Links = tuple[np.ndarray, np.ndarray]  # `starts` and `pairs`: pixel i has `pairs[starts[i] : starts[i + 1]]`
_LINKS, _FLAT, _MATRIX = Tuple((uint32[::1], uint32[:, ::1])), float32[::1], float32[:, ::1]


@njit(SPARSE(SPARSE, _LINKS, _MATRIX, _MATRIX), nogil=True, cache=True)
def _forward(inputs: Sparse, links: Links, weights: np.ndarray, sums: np.ndarray) -> Sparse:
    """`sums`, [pixels, filters], is room to work in. It comes as zeros, and is left so."""
    (input_starts, input_entries), (link_starts, pairs), (pixels, filters) = inputs, links, sums.shape
    starts, entries = np.zeros_like(input_starts), np.empty((len(input_starts) - 1) * sums.size, ENTRY)
    count = np.uint64(0)  # unsigned indices spare numba its test for negative ones
    for sample in range(len(starts) - 1):
        for entry in input_entries[input_starts[sample] : input_starts[sample + 1]]:
            value, row = repeat(entry["value"]), entry["channel"] * weights.shape[1]
            for link in range(link_starts[entry["pixel"]], link_starts[entry["pixel"] + 1]):
                output, tap = pairs[link, 0], row + pairs[link, 1]
                store(sums, output, multiply_add(value, load(weights, tap), load(sums, output)))
        for pixel in range(np.uint64(pixels)):
            for first in range(0, filters, WIDTH):
                if any_nonzero(load(sums, np.int64(pixel) * filters + first)):
                    for channel in range(np.uint64(first), np.uint64(first + WIDTH)):
                        put(entries[count], pixel, channel, sums[pixel, channel])
                        count += np.uint64(not sums[pixel, channel] <= 0)  # put so, a NaN is kept
                    store(sums, np.int64(pixel) * filters + first, repeat(0))
        starts[sample + 1] = count
    return starts, entries[:count].copy()


@njit(_FLAT(SPARSE, SPARSE, _FLAT, _LINKS, _MATRIX, _MATRIX, _MATRIX, boolean), nogil=True, cache=True)
def _backward(
    inputs: Sparse,
    outputs: Sparse,
    d_outputs: np.ndarray,
    links: Links,
    weights: np.ndarray,
    d_weights: np.ndarray,
    d_sums: np.ndarray,
    passes_back: bool,
) -> np.ndarray:
    (input_starts, input_entries), (starts, entries), (link_starts, pairs) = inputs, outputs, links
    d_inputs = np.empty(len(input_entries), np.float32)
    for sample in range(len(starts) - 1):
        for i in range(np.uint64(starts[sample]), np.uint64(starts[sample + 1])):
            d_sums[entries[i]["pixel"], entries[i]["channel"]] = d_outputs[i]
        for i in range(np.uint64(input_starts[sample]), np.uint64(input_starts[sample + 1])):
            entry, d_input = input_entries[i], repeat(0)
            value, row = repeat(entry["value"]), entry["channel"] * weights.shape[1]
            for link in range(link_starts[entry["pixel"]], link_starts[entry["pixel"] + 1]):
                d_sum, tap = load(d_sums, pairs[link, 0]), row + pairs[link, 1]
                store(d_weights, tap, multiply_add(value, d_sum, load(d_weights, tap)))
                if passes_back:
                    d_input = multiply_add(load(weights, tap), d_sum, d_input)
            if passes_back:
                d_inputs[i] = total(d_input)
        for entry in entries[starts[sample] : starts[sample + 1]]:
            d_sums[entry["pixel"], entry["channel"]] = 0
    return d_inputs


class SparseConvolution(CompiledConvolution[Sparse]):
    """Its gradients have a number for each entry."""

    centre = staticmethod(foreground)

    def _lay_out(self, height: int, width: int) -> None:
        shape = (self.height, self.width, self.kernel, self.kernel, self.filters // WIDTH)
        y, x, down, across, run = np.indices(shape).reshape(5, -1)
        pixels = (y * self.stride + down) * width + x * self.stride + across
        pairs = np.column_stack([y * self.width + x, down * self.kernel + across]) * self.filters + WIDTH * run[:, None]
        order = np.argsort(pixels, kind="stable")
        starts = np.searchsorted(pixels[order], np.arange(height * width + 1))
        self._links = (starts.astype(np.uint32), pairs[order].astype(np.uint32))
        self._weights = aligned_zeros(self.channels, self.kernel**2 * self.filters)
        self._sums = aligned_zeros(self.height * self.width, self.filters)

    def refresh(self) -> None:
        self._weights.reshape(-1, self.filters)[:] = self.layer.weight.detach().numpy().reshape(self.filters, -1).T

    def forward(self, inputs: Sparse) -> Sparse:
        outputs: Sparse = _forward(inputs, self._links, self._weights, self._sums)
        return outputs

    def backward(
        self, inputs: Sequence[Sparse], outputs: Sequence[Sparse], d_outputs: Sequence[np.ndarray]
    ) -> tuple[list[np.ndarray], list[Tensor]]:
        d_weights = aligned_zeros(*self._weights.shape)
        constants = (self._links, self._weights, d_weights, self._sums, not self.first)
        d_inputs = [_backward(*batch, *constants) for batch in zip(inputs, outputs, d_outputs, strict=True)]
        return d_inputs, [from_numpy(d_weights.reshape(-1, self.filters).T).view_as(self.layer.weight)]

    def as_array(self, outputs: Sparse) -> np.ndarray:
        images = np.zeros((len(outputs[0]) - 1, *self._sums.shape), np.float32)
        spread(outputs, images)
        return images.reshape(len(images), -1)

    def from_array(self, outputs: Sparse, d_array: np.ndarray) -> np.ndarray:
        d_outputs: np.ndarray = pick(outputs, d_array.reshape(-1, *self._sums.shape))
        return d_outputs
