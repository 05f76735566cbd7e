"""Tells whether an array has changed, for less than it costs to keep a copy and compare."""

import numpy as np

from networks.jit import njit

_GOLDEN_RATIO = np.uint32(0x9E3779B1)


@njit("uint64(Array(uint8, 1, 'C', readonly=True))", nogil=True, cache=True)
def _weighted_sum(data: np.ndarray) -> np.uint64:
    """Each word has a weight of its own, so a flip or a shift changes the sum as well."""
    whole = len(data) // 4 * 4
    words, total, weight = data[:whole].view(np.uint32), np.uint64(0), np.uint32(0)
    for index in range(len(words)):
        weight = np.uint32(weight + _GOLDEN_RATIO)
        total += np.uint64(words[index]) * np.uint64(np.uint32(weight | np.uint32(1)))
    for byte in data[whole:]:
        total = total * np.uint64(257) + np.uint64(byte)
    return total


def fingerprint(array: np.ndarray) -> tuple[np.dtype, int]:
    return array.dtype, _weighted_sum(array.ravel().view(np.uint8))
