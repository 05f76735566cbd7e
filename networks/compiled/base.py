"""What a pass needs of a compiled layer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from networks.compiled.lanes import WIDTH

Batch = TypeVar("Batch")  # of images, in the form that suits a kind of layer


class CompiledConvolution(ABC, Generic[Batch]):
    """Runs a `Conv2d` without padding, and the ReLU after it. A network's `first` layer has no input gradient."""

    def __init__(self, layer: nn.Conv2d, height: int, width: int, first: bool) -> None:
        self.filters, self.channels, self.kernel, _ = layer.weight.shape
        if self.filters % WIDTH:
            raise ValueError(f"the number of filters must be a multiple of {WIDTH}")
        self.layer, self.stride, self.first = layer, layer.stride[0], first
        self.height, self.width = ((size - self.kernel) // self.stride + 1 for size in (height, width))
        self._lay_out(height, width)
        self.refresh()

    @abstractmethod
    def _lay_out(self, height: int, width: int) -> None:
        """Makes the tables for inputs of this size."""

    @abstractmethod
    def refresh(self) -> None:
        """Takes the layer's present weights, in the order that the compiled code reads them."""

    @staticmethod
    @abstractmethod
    def centre(states: np.ndarray, background: np.ndarray, scale: float) -> Batch:
        """A first layer's input: `(states - background) * scale`, for states [batch, channels, pixels]."""

    @abstractmethod
    def forward(self, inputs: Batch) -> Batch: ...

    @abstractmethod
    def backward(
        self, inputs: Sequence[Batch], outputs: Sequence[Batch], d_outputs: Sequence[np.ndarray]
    ) -> tuple[list[np.ndarray], list[Tensor]]:
        """For some batches, the gradient of each one's inputs; and in sum, those of the weight and any bias."""

    @abstractmethod
    def as_array(self, outputs: Batch) -> np.ndarray:
        """[batch, pixels × filters]"""

    @abstractmethod
    def from_array(self, outputs: Batch, d_array: np.ndarray) -> np.ndarray:
        """The gradient of `as_array(outputs)`, in the form that `backward` takes."""


def aligned_zeros(*shape: int) -> np.ndarray:
    return torch.zeros(shape).numpy()  # torch aligns to cache lines; NumPy does not
