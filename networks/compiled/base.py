"""What a back end needs of compiled layers."""

import math
from abc import ABC, abstractmethod

import numpy as np
import torch
from numpy.typing import DTypeLike

from networks.layout import FlatParameters
from networks.torsos import Convolutions

Tape = tuple[np.ndarray, ...]  # what a forward pass leaves for the backward one; each array has a row for each state


class CompiledConvolutions(ABC):
    """Runs `Convolutions` on the flat weights. The last array of its tape holds the outputs."""

    @abstractmethod
    def __init__(self, convolutions: Convolutions, flat: FlatParameters) -> None: ...

    @abstractmethod
    def new_tape(self, rows: int) -> Tape: ...

    @abstractmethod
    def forward(self, frames: np.ndarray, tape: Tape, first: int, follows: bool) -> None:
        """Fills the rows from `first` on, for frames [batch, channels, pixels].

        If this batch `follows` another, the rows just before are the same environments' previous states, and were
        made with the same weights.
        """

    @abstractmethod
    def backward(self, tape: Tape, d_outputs: np.ndarray, batch: int, gradient: np.ndarray) -> None:
        """Adds to the flat gradient, for a tape that starts with batches of this size. It may overwrite `d_outputs`."""


def uninitialised(dtype: DTypeLike, *shape: int) -> np.ndarray:
    """Aligned to cache lines. NumPy would also ask for huge pages, which makes the unused room cost memory."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return torch.empty(size, dtype=torch.uint8).numpy().view(dtype).reshape(shape)
