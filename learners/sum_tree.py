"""Draws indices in proportion to their priorities, in logarithmic time."""

import numpy as np

from networks.jit import njit


@njit("void(float64[::1], int64[::1], float64[::1])", nogil=True, cache=True)
def _set(sums: np.ndarray, indices: np.ndarray, priorities: np.ndarray) -> None:
    for i, index in enumerate(indices):
        node = len(sums) // 2 + index
        sums[node] = priorities[i]
        while node > 1:
            node //= 2
            sums[node] = sums[2 * node] + sums[2 * node + 1]  # added anew, so that no rounding piles up


@njit("int64[::1](float64[::1], float64[::1])", nogil=True, cache=True)
def _find(sums: np.ndarray, masses: np.ndarray) -> np.ndarray:
    indices = np.empty(len(masses), np.int64)
    for i, mass in enumerate(masses):
        node = 1
        while node < len(sums) // 2:
            node *= 2
            if mass >= sums[node] and sums[node + 1] > 0:  # rounding must not lead to a priority of zero
                mass -= sums[node]
                node += 1
        indices[i] = node - len(sums) // 2
    return indices


class SumTree:
    """Node i holds the sum of nodes 2i and 2i + 1, and the leaves are the `priorities`, which start as zeros."""

    def __init__(self, size: int) -> None:
        leaves = 1 << (size - 1).bit_length()
        self._sums = np.zeros(2 * leaves)
        self.priorities = self._sums[leaves : leaves + size]

    @property
    def total(self) -> float:
        return float(self._sums[1])

    def set(self, indices: np.ndarray, priorities: np.ndarray | float) -> None:
        _set(self._sums, indices, np.full(len(indices), priorities, np.float64))

    def find(self, masses: np.ndarray) -> np.ndarray:
        """For each mass, the first index at which the running sum of the priorities passes it."""
        indices: np.ndarray = _find(self._sums, masses)
        return indices
