"""The rotations of SOAP (Vyas et al. 2024), which is Adam in the eigenbases of each layer's gradients.

Adam scales each weight's step on its own. But a layer's inputs rise and fall together, so a few directions hold most of
the gradient, and a small ball's share is learned slowly. Along the eigenvectors, every direction gets a fair step.
"""

import math
from collections.abc import Container, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from networks.shared_memory import SharedArray

_LONGEST_SIDE = 1024  # a longer one would cost more to rotate than its gradient does to find
_PUSHES_BETWEEN_SAMPLES, _PUSHES_BETWEEN_TURNS = 4, 64
_COVARIANCE_DECAY = 0.97  # for each sample
_RIDGE = 1e-7  # holds an axis still if no gradient has had a part along it


class _Side(NamedTuple):
    """The rows or the columns of a weight matrix, as it lies in memory."""

    span: slice
    rows: int
    is_rows: bool
    size: int
    memory: SharedArray

    @property
    def covariance(self) -> Tensor:
        return torch.from_numpy(self.memory.array).view(2, self.size, self.size)[0]

    @property
    def axes(self) -> Tensor:
        """Orthonormal columns, near the covariance's eigenvectors."""
        return torch.from_numpy(self.memory.array).view(2, self.size, self.size)[1]

    def matrix(self, flat: np.ndarray) -> Tensor:
        return torch.from_numpy(flat[self.span]).view(self.rows, -1)

    def rotate(self, flat: np.ndarray, axes: Tensor) -> None:
        matrix = self.matrix(flat)
        matrix.copy_(axes.T @ matrix if self.is_rows else matrix @ axes)

    def sample(self, gradient: np.ndarray, scale: float) -> None:
        vectors = self.matrix(gradient).T if self.is_rows else self.matrix(gradient)
        self.covariance.addmm_(vectors.T, vectors, beta=_COVARIANCE_DECAY, alpha=scale**2)

    def turn(self) -> None:
        """One step of orthogonal iteration. Each axis keeps its place and sign, so Adam's statistics stay of use."""
        covariance, axes = self.covariance, self.axes
        if (trace := covariance.trace().item()) > torch.finfo().tiny:
            turned, triangle = torch.linalg.qr(torch.addmm(axes, covariance / trace, axes, beta=_RIDGE))
            axes.copy_(turned * torch.where(triangle.diagonal() < 0, -1, 1))  # QR is free to flip an axis


class Eigenbases:
    """For parameters of these shapes, end to end in a flat array. All learners share it, without a lock.

    A weight has a row for each output or filter. Those named as `transposed` lie in memory column by column.
    """

    def __init__(self, shapes: Mapping[str, tuple[int, ...]], transposed: Container[str] = ()) -> None:
        self._sides: dict[str, _Side] = {}
        end = 0
        for name, shape in shapes.items():
            span = slice(end, end := end + math.prod(shape))
            sizes = {"rows": shape[0], "columns": math.prod(shape[1:])} if len(shape) > 1 else {}
            for which, size in sizes.items():
                if 1 < size <= _LONGEST_SIDE:
                    first = "columns" if name in transposed else "rows"
                    side = _Side(span, sizes[first], which == first, size, SharedArray(2 * size**2, np.float32))
                    side.axes.fill_diagonal_(1)
                    self._sides[f"{name}.{which}"] = side

    def follow(self, gradient: np.ndarray, scale: float, count: int) -> None:
        """Learns from `scale * gradient`, the `count`th from 1."""
        is_early_turn = count < _PUSHES_BETWEEN_TURNS and count.bit_count() == 1
        for side in self._sides.values():
            if is_early_turn or count % _PUSHES_BETWEEN_SAMPLES == 0:
                side.sample(gradient, scale)
            if is_early_turn or count % _PUSHES_BETWEEN_TURNS == 0:
                side.turn()

    def rotated(self, flat: np.ndarray, back: bool = False) -> np.ndarray:
        flat = flat.copy()
        for side in self._sides.values():
            side.rotate(flat, side.axes.T if back else side.axes)
        return flat

    def views(self) -> dict[str, Tensor]:
        """The shared state by name, to copy from or to."""
        return {
            f"{name}.{part}": getattr(side, part)
            for name, side in self._sides.items()
            for part in ("covariance", "axes")
        }
