"""Convolutions without biases that visit only the inputs that are not zero.

Without its background, a fiftieth of a Breakout screen is left, and ReLU keeps the later layers nearly as empty. A zero
adds nothing to the output or to the weights' gradient, and its own gradient would meet a ReLU that is off.
This lays out the tables that `sparse_kernels.py` walks.
"""

import numpy as np
from torch import nn

from networks.compiled import sparse_kernels
from networks.compiled.base import CompiledConvolutions, Tape, uninitialised
from networks.compiled.lanes import WIDE, WIDTH, WORD
from networks.compiled.sparse_kernels import COLUMNS, TAP
from networks.layout import FlatParameters, aligned_zeros
from networks.torsos import Convolutions


def _as_words(bits: np.ndarray) -> np.ndarray:
    """A mask for each word of the kernels' search for the foreground."""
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
        fits = fits and all(layer.out_channels % WIDE == 0 for layer in layers[1:])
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
                table = table[covered][np.argsort(table[covered][:, TAP], kind="stable")]
            else:
                covered_pixels = covered.ravel()
            tables.append(table.reshape(-1, COLUMNS))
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
        self._channels, background = convolutions.shape[0], convolutions.background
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
        sparse_kernels.forward(frames, self._background, tape, first, *self._plan, self._sums)

    def backward(self, tape: Tape, d_outputs: np.ndarray, batch: int, gradient: np.ndarray) -> None:
        sparse_kernels.backward(tape, d_outputs, self._channels, gradient, *self._plan, self._d_sums)
