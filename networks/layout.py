"""Where a network's parameters lie in a flat array."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from networks.torsos import ConvolutionalTorso

# In floats. At the same place in their pages, a weight and its gradient would compete for one set of the first cache.
_PAGE, _STAGGER = 1024, 160


class Slot(NamedTuple):
    """A `transposed` weight has its outputs last in memory, so all that one input feeds lies side by side."""

    span: slice
    shape: tuple[int, ...]
    transposed: bool

    def view(self, flat: np.ndarray) -> Tensor:
        """The parameter in its usual shape, whatever its order in memory."""
        piece = torch.from_numpy(flat[self.span])
        return piece.view(*self.shape[1:], -1).movedim(-1, 0) if self.transposed else piece.view(self.shape)


def lay_out(parameters: Mapping[str, nn.Parameter], torso: nn.Module | None) -> dict[str, Slot]:
    """The parameters end to end. Those of a `torso` that may run compiled are in the order that suits it."""
    layers = torso.modules() if torso is not None and type(torso) is ConvolutionalTorso else ()
    transposed = {layer.weight for layer in layers if type(layer) in (nn.Conv2d, nn.Linear)}
    slots, end = {}, 0
    for name, parameter in parameters.items():
        span = slice(end, end := end + math.prod(parameter.shape))
        slots[name] = Slot(span, tuple(parameter.shape), parameter in transposed)
    return slots


class FlatParameters:
    """A private flat array of weights, and another for their gradient."""

    def __init__(self, module: nn.Module, slots: Mapping[str, Slot]) -> None:
        self.slots = {module.get_parameter(name): slot for name, slot in slots.items()}
        size = sum(parameter.numel() for parameter in self.slots)
        start = size + (_STAGGER - size) % _PAGE
        both = aligned_zeros(start + size)
        self.weights, self.gradient = both[:size], both[start:]

    def start(self, parameter: Tensor | None) -> int:
        """A parameter's offset, or -1 for one that a layer goes without."""
        assert parameter is None or isinstance(parameter, nn.Parameter)
        return -1 if parameter is None else int(self.slots[parameter].span.start)

    def copy_from_module(self) -> None:
        for parameter, slot in self.slots.items():
            slot.view(self.weights).copy_(parameter.detach())

    def bind_module(self) -> None:
        """Makes the module's parameters, and their gradients, views of the flat arrays."""
        for parameter, slot in self.slots.items():
            parameter.data = slot.view(self.weights)
            parameter.grad = slot.view(self.gradient)


def aligned_zeros(*shape: int) -> np.ndarray:
    return torch.zeros(shape).numpy()  # torch aligns to cache lines; NumPy does not
