"""Frames that are one flat vector, but hold several parts: images, grids and vectors, and then an action mask."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from networks.torsos import Shape, dense_layer

_JOINT_UNITS = 256


@dataclass(frozen=True)
class Part:
    name: str  # its keys in the observation, joined by dots
    kind: Literal["vector", "grid", "image"]
    shape: Shape
    channels_last: bool = False  # of a grid

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Select(nn.Module):
    """From states [batch, phi_length, numbers], one image or grid with its channels first, or some vectors joined."""

    def __init__(self, parts: Sequence[Part], chosen: Sequence[Part]) -> None:
        super().__init__()
        starts = [sum(each.size for each in parts[:index]) for index in range(len(parts))]
        self._spans = [(start, start + each.size) for start, each in zip(starts, parts, strict=True) if each in chosen]
        self.part = chosen[0]

    def forward(self, states: Tensor) -> Tensor:
        numbers = torch.cat([states[..., start:end] for start, end in self._spans], dim=-1)
        if self.part.kind == "vector":
            return numbers
        shaped: Tensor = numbers.unflatten(-1, self.part.shape)
        if self.part.kind == "image":
            return shaped.to(torch.uint8)
        return shaped.movedim(-1, -3) if self.part.channels_last else shaped


class Parts(nn.Module):
    """A torso for each image and each grid, and one for all the vectors. A dense layer then lets several interact."""

    def __init__(
        self, parts: Sequence[Part], phi_length: int, make_torso: Callable[[str, Shape], nn.Module], layer_norm: bool
    ) -> None:
        super().__init__()
        self.branches = nn.ModuleList()
        states = torch.zeros(2, phi_length, sum(each.size for each in parts))
        for select in (Select(parts, chosen) for chosen in _branches(parts)):
            self.branches.append(nn.Sequential(select, make_torso(select.part.kind, tuple(select(states).shape[1:]))))
        self.joint: nn.Module = nn.Identity()
        if len(self.branches) > 1:
            self.joint = dense_layer(self(states).shape[1], _JOINT_UNITS, layer_norm)

    def forward(self, states: Tensor) -> Tensor:
        features: Tensor = self.joint(torch.cat([branch(states) for branch in self.branches], dim=1))
        return features


def _branches(parts: Sequence[Part]) -> Iterator[list[Part]]:
    yield from ([each] for each in parts if each.kind != "vector")
    if vectors := [each for each in parts if each.kind == "vector"]:
        yield vectors
