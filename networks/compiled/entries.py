"""A batch of images, kept as a list of their values that are not zero."""

import numpy as np
from numba import from_dtype, njit
from numba.types import Array, Tuple, float32, int64, uint8, void

from networks.compiled.lanes import WIDTH, any_nonzero, load

ENTRY = np.dtype([("pixel", np.uint32), ("channel", np.uint32), ("value", np.float32)], align=True)
Sparse = tuple[np.ndarray, np.ndarray]  # `starts` and `entries`: image i is `entries[starts[i] : starts[i + 1]]`
SPARSE = Tuple((int64[::1], Array(from_dtype(ENTRY), 1, "C")))  # the same, for numba


@njit(inline="always")
def put(entry: np.ndarray, pixel: int, channel: int, value: float) -> None:
    entry["pixel"], entry["channel"], entry["value"] = pixel, channel, value


@njit(SPARSE(uint8[:, :, ::1], float32[::1], float32), nogil=True, cache=True)
def foreground(states: np.ndarray, background: np.ndarray, scale: float) -> Sparse:
    """`(states - background) * scale`, for states [batch, channels, pixels]."""
    starts, entries, count = np.zeros(len(states) + 1, np.int64), np.empty(states.size + WIDTH, ENTRY), np.uint64(0)
    image = np.zeros(len(background) + WIDTH, np.float32)
    for sample, frames in enumerate(states):
        for channel, frame in enumerate(frames):
            for pixel in range(len(background)):
                image[pixel] = (np.float32(frame[pixel]) - background[pixel]) * scale
            for first in range(0, len(background), WIDTH):
                if any_nonzero(load(image, first)):
                    for pixel in range(np.uint64(first), np.uint64(first + WIDTH)):
                        # Every entry is written and only some are counted, which spares an unpredictable branch.
                        put(entries[count], pixel, channel, image[pixel])
                        count += np.uint64(image[pixel] != 0)
        starts[sample + 1] = count
    return starts, entries[:count].copy()


@njit(void(SPARSE, float32[:, :, ::1]), nogil=True, cache=True)
def spread(sparse: Sparse, images: np.ndarray) -> None:
    """Writes the entries into images of zeros, [batch, pixels, channels]."""
    starts, entries = sparse
    for sample in range(len(images)):
        for entry in entries[starts[sample] : starts[sample + 1]]:
            images[sample, entry["pixel"], entry["channel"]] = entry["value"]


@njit(float32[::1](SPARSE, float32[:, :, ::1]), nogil=True, cache=True)
def pick(sparse: Sparse, images: np.ndarray) -> np.ndarray:
    """What the images hold in each entry's place."""
    starts, entries = sparse
    values = np.empty(len(entries), np.float32)
    for sample in range(len(images)):
        for i in range(starts[sample], starts[sample + 1]):
            values[i] = images[sample, entries[i]["pixel"], entries[i]["channel"]]
    return values
