"""Ways to run a torso: with plain torch, on a GPU, or with compiled convolutions that keep their activations."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from networks.compiled.base import CompiledConvolution
from networks.compiled.dense import DenseConvolution
from networks.compiled.sparse import SparseConvolution
from networks.torsos import ConvolutionalTorso

Activations = list[Any]  # a batch's input and each layer's output, in the layers' own form
_WEIGHTS_WORTH_A_GPU = 500_000  # the paper's network has more, and `small` fewer


class PlainPass:
    """Runs any torso with torch."""

    def __init__(self, torso: nn.Module) -> None:
        self._torso = torso

    def refresh(self) -> None:
        """Call this after the torso's weights have changed."""

    def features(self, states: np.ndarray) -> Tensor:
        features: Tensor = self._torso(torch.from_numpy(states))
        return features

    def keep(self, states: np.ndarray, step: int) -> Tensor:
        """The features for one step of a rollout, without a gradient, which `recall` supplies later."""
        return self.features(states)

    def recall(self, states: np.ndarray) -> Tensor:
        """The features for all the states given to `keep`, in order, with a gradient."""
        return self.features(states)


class DevicePass(PlainPass):
    """Runs a torso on another device. Its weights, its gradient and the head stay in main memory, for all to share."""

    def __init__(self, torso: nn.Module, device: str) -> None:
        self._torso, self._device = torso, device
        self._buffers = {name: buffer.to(device) for name, buffer in torso.named_buffers()}
        self.refresh()

    @torch.enable_grad()
    def refresh(self) -> None:
        # The copy is a step in the graph, which carries each gradient back to the original.
        self._copies = {name: weights.to(self._device, copy=True) for name, weights in self._torso.named_parameters()}

    def features(self, states: np.ndarray) -> Tensor:
        inputs = torch.from_numpy(states).to(self._device)
        features: Tensor = torch.func.functional_call(self._torso, (self._copies, self._buffers), inputs)
        return features.cpu()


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

    def __init__(self, torso: ConvolutionalTorso, kind: type[CompiledConvolution[Any]]) -> None:
        convolutions = torso.convolutions
        self._dense, self._scale, self._shape = torso.dense, convolutions.scale, convolutions.shape
        self._background = convolutions.background.numpy().ravel()
        self._parameters = list(convolutions.parameters())
        self._layers: list[CompiledConvolution[Any]] = []
        _, height, width = convolutions.shape
        for layer in convolutions.layers:
            assert isinstance(layer, nn.Conv2d)
            self._layers.append(kind(layer, height, width, first=not self._layers))
            height, width = self._layers[-1].height, self._layers[-1].width
        # Replaced a step at a time, so that the allocator reuses the memory; fresh pages cost more than the arithmetic.
        self._kept: dict[int, Activations] = {}

    def refresh(self) -> None:
        for layer in self._layers:
            layer.refresh()

    def features(self, states: np.ndarray) -> Tensor:
        return self._finish([self._convolve(states)])

    def keep(self, states: np.ndarray, step: int) -> Tensor:
        self._kept[step] = self._convolve(states)
        return self._finish([self._kept[step]])

    def recall(self, states: np.ndarray) -> Tensor:
        return self._finish(list(self._kept.values()))

    def _convolve(self, states: np.ndarray) -> Activations:
        if states.shape[1:] != self._shape:  # the compiled code checks no bounds
            raise ValueError(f"the network takes states of shape {self._shape}, not {states.shape[1:]}")
        frames = np.ascontiguousarray(states).reshape(*states.shape[:2], -1)
        activations = [self._layers[0].centre(frames, self._background, self._scale)]
        for layer in self._layers:
            activations.append(layer.forward(activations[-1]))
        return activations

    def _finish(self, batches: list[Activations]) -> Tensor:
        """The features for some batches of one size, end to end."""
        output = np.concatenate([self._layers[-1].as_array(activations[-1]) for activations in batches])
        if torch.is_grad_enabled():
            convolved = _CompiledGradient.apply(output, partial(self._gradients, batches), *self._parameters)
        else:
            convolved = torch.from_numpy(output)
        features: Tensor = self._dense(convolved)
        return features

    def _gradients(self, batches: list[Activations], d_output: np.ndarray) -> list[Tensor]:
        by_depth = list(zip(*batches, strict=True))
        d_outputs = list(map(self._layers[-1].from_array, by_depth[-1], np.split(d_output, len(batches))))
        gradients: list[Tensor] = []
        for depth, layer in reversed(list(enumerate(self._layers))):
            d_outputs, gradients[:0] = layer.backward(by_depth[depth], by_depth[depth + 1], d_outputs)
        return gradients


def fastest_pass(torso: nn.Module, device: str = "cpu") -> PlainPass:
    """`device` is `cpu`, `cuda`, or `auto` for a GPU if there is one and the torso is large."""
    is_large = sum(weights.numel() for weights in torso.parameters()) >= _WEIGHTS_WORTH_A_GPU
    if device == "cuda" or (device == "auto" and is_large and torch.cuda.is_available()):
        return DevicePass(torso, "cuda")
    if type(torso) is not ConvolutionalTorso:
        return PlainPass(torso)
    convolutions = torso.convolutions
    mostly_zeros = convolutions.background.any() and all(layer.bias is None for layer in convolutions.layers)
    return CompiledPass(torso, SparseConvolution if mostly_zeros else DenseConvolution)
