"""Memory that threads and processes share without locks."""

import multiprocessing

import numpy as np
from numpy.typing import DTypeLike

_CACHE_LINE = 128  # bytes: Apple's line, and the pair of lines that x86 fetches together


class SharedArray:
    """A flat array of zeros that stays shared when it is handed to a new process.

    It has no name, so nothing is left behind however its users die, and Python puts it in a temporary file
    where /dev/shm is too small.
    """

    def __init__(self, size: int, dtype: DTypeLike) -> None:
        self._size, self._dtype = size, np.dtype(dtype)
        self._memory = multiprocessing.RawArray("b", size * self._dtype.itemsize + _CACHE_LINE)

    @property
    def array(self) -> np.ndarray:
        padding = -np.frombuffer(self._memory, np.uint8).ctypes.data % _CACHE_LINE
        return np.frombuffer(self._memory, self._dtype, self._size, padding)


class SharedCounter:
    """A count that loses nothing without a lock: each writer has a slot, on a cache line of its own."""

    _SPACING = _CACHE_LINE // 8

    def __init__(self, writers: int, start: int = 0) -> None:
        self._memory = SharedArray((writers + 1) * self._SPACING, np.int64)
        self._memory.array[writers * self._SPACING] = start
        self.__setstate__(self._memory)

    def __getstate__(self) -> SharedArray:
        return self._memory

    def __setstate__(self, memory: SharedArray) -> None:
        self._memory = memory
        self._slots = memory.array[:: self._SPACING]

    def add(self, writer: int, amount: int) -> None:
        self._slots[writer] += amount

    def add_from_outside(self, amount: int) -> None:
        """For one more writer, who has no number: it uses the slot that holds the start."""
        self._slots[-1] += amount

    def added_by(self, writer: int) -> int:
        return int(self._slots[writer])

    def total(self) -> int:
        return sum(self._slots.tolist())
