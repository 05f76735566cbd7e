"""SOAP (Vyas et al. 2024), which is Adam in the eigenbases of each layer's gradients.

Adam scales each weight's step on its own. But a layer's inputs rise and fall together, so a few directions hold most of
the gradient, and a small ball's share is learned slowly. Along the eigenvectors, every direction gets a fair step.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Annotated, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from networks.layout import Slot
from networks.optimizers.adam import Adam
from networks.settings import Fixed
from networks.shared_memory import SharedArray

_LONGEST_SIDE = 1024  # a longer one would cost more to rotate than its gradient does to find
_DENSE_BLOCK, _FILTER_BLOCK = 128, 256  # in inputs; there are few filters, so theirs are cheap to rotate
COVARIANCE_PERIOD, EIGENBASIS_PERIOD = 4, 64  # in steps
_COVARIANCE_DECAY = 0.97  # at each update
_RIDGE = 1e-7  # holds an axis still if no gradient has had a part along it


class _Side(NamedTuple):
    """A block of the rows or of the columns of a weight matrix, as it lies in memory."""

    span: slice
    rows: int
    is_rows: bool
    block: slice
    memory: SharedArray

    @property
    def size(self) -> int:
        return int(self.block.stop - self.block.start)

    @property
    def covariance(self) -> Tensor:
        return torch.from_numpy(self.memory.array).view(2, self.size, self.size)[0]

    @property
    def eigenbasis(self) -> Tensor:
        """Orthonormal columns, near the covariance's eigenvectors."""
        return torch.from_numpy(self.memory.array).view(2, self.size, self.size)[1]

    def matrix(self, flat: np.ndarray) -> Tensor:
        whole = flat[self.span].reshape(self.rows, -1)
        return torch.from_numpy(whole[self.block] if self.is_rows else whole[:, self.block])

    def rotate(self, flat: np.ndarray, axes: Tensor) -> None:
        matrix = self.matrix(flat)
        matrix.copy_(axes.T @ matrix if self.is_rows else matrix @ axes)

    def update_covariance(self, gradient: np.ndarray, scale: float) -> None:
        vectors = self.matrix(gradient).T if self.is_rows else self.matrix(gradient)
        self.covariance.addmm_(vectors.T, vectors, beta=_COVARIANCE_DECAY, alpha=scale**2)

    def update_eigenbasis(self) -> None:
        """One step of orthogonal iteration. Each axis keeps its place and sign, so Adam's statistics stay of use."""
        covariance, axes = self.covariance, self.eigenbasis
        if (trace := covariance.trace().item()) > torch.finfo().tiny:
            turned, triangle = torch.linalg.qr(torch.addmm(axes, covariance / trace, axes, beta=_RIDGE))
            axes.copy_(turned * torch.where(triangle.diagonal() < 0, -1, 1))  # QR is free to flip an axis


class SOAP(Adam):
    """A weight has a row for each output or filter. All learners share the eigenbases, without a lock."""

    class Settings(Adam.Settings):
        """SOAP"""

        soap_blocks: Annotated[bool, Fixed] = False
        """Rotate a layer's inputs in blocks, and a dense layer's outputs not at all, which is much cheaper."""

    _sides: dict[str, _Side]
    _last_count: SharedArray

    def for_parameters(self, slots: Mapping[str, Slot]) -> Self:
        soap = type(self)(self.settings)
        soap._sides, soap._last_count = {}, SharedArray(1, np.int64)
        end = 0
        for name, (_, shape, transposed) in slots.items():
            span = slice(end, end := end + math.prod(shape))
            for label, is_inputs, block in self._blocks(shape):
                rows, size = math.prod(shape[1:]) if transposed else shape[0], block.stop - block.start
                side = _Side(span, rows, is_inputs == transposed, block, SharedArray(2 * size**2, np.float32))
                side.eigenbasis.fill_diagonal_(1)
                soap._sides[f"{name}.{label}"] = side
        return soap

    def _blocks(self, shape: tuple[int, ...]) -> Iterator[tuple[str, bool, slice]]:
        """What of a weight is rotated: a label, whether it is inputs or outputs, and which of them."""
        if len(shape) < 2:
            return
        outputs, inputs, is_dense = shape[0], math.prod(shape[1:]), len(shape) == 2
        if 1 < outputs <= _LONGEST_SIDE and not (is_dense and self.settings.soap_blocks):
            yield "rows", False, slice(0, outputs)
        if self.settings.soap_blocks:
            size = _DENSE_BLOCK if is_dense else _FILTER_BLOCK
            for start in range(0, inputs - 1, size):
                yield f"columns_from_{start}", True, slice(start, min(start + size, inputs))
        elif 1 < inputs <= _LONGEST_SIDE:
            yield "columns", True, slice(0, inputs)

    def shared_state(self) -> dict[str, dict[str, Tensor]]:
        covariances = {f"{name}.covariance": side.covariance for name, side in self._sides.items()}
        return {"eigenbases": covariances | {f"{name}.axes": side.eigenbasis for name, side in self._sides.items()}}

    def step(
        self, weights: np.ndarray, gradient: np.ndarray, state: list[np.ndarray], scale: float, lr: float, count: int
    ) -> None:
        change = np.zeros_like(weights)
        super().step(change, self.rotated(gradient), state, scale, lr, count)
        weights += self.rotated(change, back=True)
        self._update_preconditioner(gradient, scale, count)

    def rotated(self, flat: np.ndarray, back: bool = False) -> np.ndarray:
        flat = flat.copy()
        for side in self._sides.values():
            side.rotate(flat, side.eigenbasis.T if back else side.eigenbasis)
        return flat

    def _update_preconditioner(self, gradient: np.ndarray, scale: float, count: int) -> None:
        # Learners that push at once can read the same count, so a multiple of a period may never be seen, only passed.
        last = int(self._last_count.array[0]) or count - 1
        self._last_count.array[0] = max(last, count)
        is_early = last < EIGENBASIS_PERIOD and count.bit_length() > last.bit_length()  # after steps 1, 2, 4, ...
        for side in self._sides.values():
            if is_early or count // COVARIANCE_PERIOD > last // COVARIANCE_PERIOD:
                side.update_covariance(gradient, scale)
            if is_early or count // EIGENBASIS_PERIOD > last // EIGENBASIS_PERIOD:
                side.update_eigenbasis()
