"""Two ways to run a torso: plain torch, and compiled convolutions that keep their activations."""

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn

from networks.convolution import CompiledConvolution
from networks.torsos import ConvolutionalTorso

Activations = list[np.ndarray]  # the input and each layer's output, [batch, size]


class PlainPass:
    """Runs any torso with torch."""

    def __init__(self, torso: nn.Module) -> None:
        self._torso = torso

    def refresh(self) -> None:
        """Call this after the torso's weights have changed."""

    def features(self, states: np.ndarray) -> Tensor:
        features: Tensor = self._torso(torch.from_numpy(states))
        return features

    def keep(self, states: np.ndarray, step: int, steps: int) -> Tensor:
        """The features for one step out of a rollout's `steps`, without a gradient, which `recall` supplies later."""
        return self.features(states)

    def recall(self, states: np.ndarray) -> Tensor:
        """The features for all the states given to `keep`, in order, with a gradient."""
        return self.features(states)


@njit("void(uint8[:, ::1], float32[::1], float32, float32[:, ::1])", nogil=True, cache=True)
def _centre(frames: np.ndarray, background: np.ndarray, scale: float, out: np.ndarray) -> None:
    for frame in range(len(frames)):
        for i in range(len(background)):
            out[frame, i] = (np.float32(frames[frame, i]) - background[i]) * scale


class _CompiledGradient(torch.autograd.Function):
    """Joins convolutions that ran outside torch to its graph."""

    @staticmethod
    def forward(ctx: Any, output: np.ndarray, gradients_for: Any, *_parameters: Tensor) -> Tensor:
        ctx.gradients_for = gradients_for
        return torch.from_numpy(output)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *ctx.gradients_for(d_outputs[0].contiguous().numpy())


class CompiledPass(PlainPass):
    """Runs a torso's convolutions compiled, and only once for a state that is both acted on and learned from."""

    def __init__(self, torso: ConvolutionalTorso) -> None:
        convolutions = torso.convolutions
        self._dense, self._scale, self._shape = torso.dense, convolutions.scale, convolutions.shape
        self._background = convolutions.background.numpy().ravel()
        self._parameters = list(convolutions.parameters())
        self._layers: list[CompiledConvolution] = []
        _, height, width = convolutions.shape
        for layer in convolutions.layers:
            assert isinstance(layer, nn.Conv2d)
            self._layers.append(CompiledConvolution(layer, height, width, first=not self._layers))
            height, width = self._layers[-1].height, self._layers[-1].width
        self._kept: Activations = []
        # Fresh memory of this size costs more in page faults than the convolutions do, so it is reused.
        self._spare: dict[int, list[Activations]] = {}

    def refresh(self) -> None:
        for layer in self._layers:
            layer.refresh()

    def features(self, states: np.ndarray) -> Tensor:
        activations = self._borrow(len(states))
        self._forward(states, activations)
        if torch.is_grad_enabled():
            return self._with_gradient(activations, borrowed=True)
        features: Tensor = self._dense(torch.from_numpy(activations[-1]))
        self._give_back(activations)
        return features

    def keep(self, states: np.ndarray, step: int, steps: int) -> Tensor:
        batch = len(states)
        self._kept = self._kept or self._borrow(steps * batch)
        activations = [layer[step * batch : (step + 1) * batch] for layer in self._kept]
        self._forward(states, activations)
        features: Tensor = self._dense(torch.from_numpy(activations[-1]))
        return features

    def recall(self, states: np.ndarray) -> Tensor:
        return self._with_gradient(self._kept, borrowed=False)

    def _forward(self, states: np.ndarray, activations: Activations) -> None:
        if states.shape != (len(activations[0]), *self._shape):  # the compiled code checks no bounds
            raise ValueError(f"the network takes states of shape {self._shape}, not {states.shape[1:]}")
        pixels = len(self._background)
        frames = np.ascontiguousarray(states).reshape(-1, pixels)
        _centre(frames, self._background, self._scale, activations[0].reshape(-1, pixels))
        for depth, layer in enumerate(self._layers):
            layer.forward(activations[depth], activations[depth + 1])

    def _with_gradient(self, activations: Activations, borrowed: bool) -> Tensor:
        def gradients_for(d_outputs: np.ndarray) -> list[Tensor]:
            gradients: list[Tensor] = []
            scratch = self._borrow(len(d_outputs))
            for depth, layer in reversed(list(enumerate(self._layers))):
                d_inputs = scratch[depth] if depth else scratch[0][:0]
                gradients[:0] = layer.backward(activations[depth], activations[depth + 1], d_outputs, d_inputs)
                d_outputs = d_inputs
            self._give_back(scratch)
            if borrowed:
                self._give_back(activations)
            return gradients

        features: Tensor = self._dense(_CompiledGradient.apply(activations[-1], gradients_for, *self._parameters))
        return features

    def _borrow(self, batch: int) -> Activations:
        if self._spare.get(batch):
            return self._spare[batch].pop()
        sizes = [self._layers[0].input_size] + [layer.output_size for layer in self._layers]
        return [torch.empty(batch, size).numpy() for size in sizes]  # torch aligns to cache lines; NumPy does not

    def _give_back(self, activations: Activations) -> None:
        self._spare.setdefault(len(activations[0]), []).append(activations)


def fastest_pass(torso: nn.Module) -> PlainPass:
    return CompiledPass(torso) if type(torso) is ConvolutionalTorso else PlainPass(torso)
