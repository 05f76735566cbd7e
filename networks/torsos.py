"""Torsos turn states, [batch, phi_length, *state_shape], into features, [batch, size]."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, cast

import torch
from torch import Tensor, nn

from networks.settings import Fixed, OnlyFor, Settings, Unused

Shape = tuple[int, ...]
_LARGEST_GRID = 12


class TorsoSettings(Settings):
    """The network"""

    network: Annotated[str, Fixed] = "paper"
    """The torso: `small`, `paper`, `nature`, `grid`, `mlp`, `flat` (which has no layers), or a plug-in."""
    subtract_background: Annotated[
        bool, OnlyFor("images"), Unused(lambda values, _: values["network"] in ("grid", "mlp", "flat"), "on {network}")
    ] = False
    """Subtract the median frame of a little random play from every frame. It is kept with the weights."""
    normalise_observations: Annotated[bool, Fixed, OnlyFor("vectors")] = False
    """Standardise vectors by the mean and variance of all seen so far. These are kept with the weights."""
    orthogonal_init: Annotated[
        bool, Unused(lambda values, _: values["network"] not in TORSOS, "on a plug-in network")
    ] = False
    """Start the torso from orthogonal weights, or from torch's defaults."""


class Convolutions(nn.Module):
    """Subtracts a background from images, scales them, and applies convolutions with ReLU.

    `layers` gives (filters, kernel, stride) for each.
    """

    background: Tensor

    def __init__(self, shape: Shape, layers: Sequence[tuple[int, int, int]], scale: float, bias: bool = True) -> None:
        super().__init__()
        if len(shape) not in (3, 4):
            raise ValueError("a convolutional network needs images; use mlp, or set pixels")
        self.state_shape, self.shape = shape, (math.prod(shape[:-2]), *shape[-2:])
        channels, height, width = self.shape
        self.scale = scale
        self.register_buffer("background", torch.zeros(shape[1:]))
        self.layers = nn.ModuleList()
        for filters, kernel, stride in layers:
            if min(height, width) < kernel:
                raise ValueError(f"a frame_size of {list(shape[-2:])} is too small for it; a grid needs network=grid")
            self.layers.append(nn.Conv2d(channels, filters, kernel, stride, bias=bias))
            channels, height, width = filters, (height - kernel) // stride + 1, (width - kernel) // stride + 1
        self.size = channels * height * width

    @property
    def conv_layers(self) -> list[nn.Conv2d]:
        return cast(list[nn.Conv2d], list(self.layers))

    def forward(self, states: Tensor) -> Tensor:
        images = ((states - self.background) * self.scale).flatten(1, -3)
        for layer in self.layers:
            images = layer(images).relu()
        return images.permute(0, 2, 3, 1).flatten(1)


class ConvolutionalTorso(nn.Module):
    def __init__(self, convolutions: Convolutions, units: int, layer_norm: bool) -> None:
        super().__init__()
        self.convolutions = convolutions
        self.dense = dense_layer(convolutions.size, units, layer_norm)

    def forward(self, states: Tensor) -> Tensor:
        features: Tensor = self.dense(self.convolutions(states))
        return features


class Grid(nn.Module):
    """For small grids, as in MinAtar's paper (Young and Tian 2019). Strides bring a larger one down to that size."""

    def __init__(self, shape: Shape, layer_norm: bool, filters: int = 16, units: int = 128) -> None:
        super().__init__()
        if len(shape) < 3:
            raise ValueError("it needs a grid or an image; use mlp")
        channels, sides, layers = math.prod(shape[:-2]), shape[-2:], list[nn.Module]()
        while not layers or max(sides) > _LARGEST_GRID:
            stride, padding = (2, 1) if layers else (1, 0)
            # The norm also makes the scale of the grid's numbers harmless.
            layers += [
                nn.Conv2d(channels, filters, 3, stride, padding),
                *[nn.GroupNorm(1, filters)] * layer_norm,
                nn.ReLU(),
            ]
            channels, sides = filters, tuple((side + 2 * padding - 3) // stride + 1 for side in sides)
        self.convolutions = nn.Sequential(*layers)
        self.dense = dense_layer(filters * math.prod(sides), units, layer_norm)

    def forward(self, states: Tensor) -> Tensor:
        features: Tensor = self.dense(self.convolutions(states.flatten(1, -3).float()).flatten(1))
        return features


class MLP(nn.Module):
    def __init__(self, shape: Shape, layer_norm: bool, units: int = 128) -> None:
        super().__init__()
        layers = [dense_layer(inputs, units, layer_norm) for inputs in (math.prod(shape), units)]
        self.dense = nn.Sequential(*layers[0], *layers[1])

    def forward(self, states: Tensor) -> Tensor:
        features: Tensor = self.dense(states.flatten(1).float())
        return features


class Flat(nn.Module):
    """Has no weights: for heads with hidden layers of their own."""

    def forward(self, states: Tensor) -> Tensor:
        return states.flatten(1).float()


def dense_layer(inputs: int, units: int, layer_norm: bool) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, units), *[nn.LayerNorm(units)] * layer_norm, nn.ReLU())


def paper(shape: Shape, layer_norm: bool) -> nn.Module:
    """Mnih et al. 2016, for 84×84 frames."""
    return ConvolutionalTorso(Convolutions(shape, [(16, 8, 4), (32, 4, 2)], 1 / 255), 256, layer_norm)


def nature(shape: Shape, layer_norm: bool) -> nn.Module:
    """Mnih et al. 2015, for 84×84 frames."""
    return ConvolutionalTorso(Convolutions(shape, [(32, 8, 4), (64, 4, 2), (64, 3, 1)], 1 / 255), 512, layer_norm)


def small(shape: Shape, layer_norm: bool) -> nn.Module:
    """For 46×46 frames, of which it sees every pixel. A ball is faint at that size, hence the larger scale.

    Without biases, the background stays zero through every layer, and the compiled convolutions skip it.
    """
    convolutions = Convolutions(shape, [(16, 4, 2), (32, 4, 2), (32, 4, 2)], 1 / 32, bias=False)
    return ConvolutionalTorso(convolutions, 256, layer_norm)


TORSOS: dict[str, Callable[[Shape, bool], nn.Module]] = {
    "small": small,
    "paper": paper,
    "nature": nature,
    "grid": Grid,
    "mlp": MLP,
    "flat": lambda _shape, _layer_norm: Flat(),
}
SPATIAL_TORSOS = ("small", "paper", "nature", "grid")


def initialise_orthogonally(torso: nn.Module) -> None:
    for layer in torso.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.orthogonal_(layer.weight, math.sqrt(2))
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
