"""Back ends that run a torso: with plain torch, on a GPU, or with compiled layers that keep their activations."""

import math
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from networks.compiled.base import CompiledConvolutions, Tape
from networks.compiled.dense import DenseConvolutions
from networks.compiled.fingerprint import fingerprint
from networks.compiled.fully_connected import FullyConnected
from networks.compiled.lanes import WIDTH
from networks.compiled.sparse import SparseConvolutions
from networks.heads import LinearHead
from networks.layout import FlatParameters, lay_out
from networks.torsos import ConvolutionalTorso

_WEIGHTS_WORTH_A_GPU = 500_000  # the paper's network has more, and `small` fewer
_NOTHING = torch.empty(0)
_VERSION = attrgetter("_version")
_MODULE_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


class TorchBackend:
    """Runs any torso with torch.

    Its *results* are the features alone; or, if it has taken on a `head`, the arguments of its `combine`.
    """

    head: LinearHead | None = None
    expects_edits = True  # of the states that were kept, or of the weights between pulls

    def __init__(self, torso: nn.Module) -> None:
        self._torso = torso

    def refresh(self) -> None:
        """Call this after the weights have changed."""

    def is_bypassing_hooks(self) -> bool:
        return False

    def features(self, states: np.ndarray) -> Tensor:
        features: Tensor = self._torso(torch.from_numpy(states))
        return features

    def run(self, states: np.ndarray) -> Sequence[Tensor]:
        """The results for any batch of states."""
        return [self.features(states)]

    def keep(self, states: np.ndarray, step: int) -> Sequence[Tensor]:
        """The results for one step of a rollout, without a gradient, which `recall` supplies later."""
        return self.run(states)

    def recall(self, states: np.ndarray) -> Sequence[Tensor]:
        """The results for states [time, environments, ...], with a gradient. If they were all kept, it is cheap."""
        return [each.unflatten(0, states.shape[:2]) for each in self.run(states.reshape(-1, *states.shape[2:]))]

    def backward(self, loss: Tensor, parameters: Sequence[Tensor]) -> None:
        """Adds the loss's gradient to the `grad` of these parameters, and perhaps of others."""
        torch.autograd.backward(loss, inputs=parameters)


class DeviceBackend(TorchBackend):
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
    """Joins layers that ran outside torch to its graph."""

    @staticmethod
    def forward(ctx: Any, outputs: list[np.ndarray], gradients_for: Any, *_parameters: Tensor) -> tuple[Tensor, ...]:
        ctx.gradients_for = gradients_for
        ctx.save_for_backward(_NOTHING)
        return tuple(map(torch.from_numpy, outputs))

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        ctx.saved_tensors  # noqa: B018  # it raises on a second pass through one graph, whose weights have moved on
        if torch.is_grad_enabled():
            raise RuntimeError("compiled layers have no second derivative; set `compiled = False` on the algorithm")
        return None, None, *ctx.gradients_for([each.numpy() for each in d_outputs])


class _Tapes(NamedTuple):
    rows: int
    convolutions: Tape
    dense: Tape


class CompiledBackend(TorchBackend):
    """Runs a torso compiled, and only once for a state that is both acted on and learned from.

    `flat` must be bound to the module; without it, it keeps a flat copy of the torso. A dense layer of
    another kind, such as a noisy one, is left to torch, and then so is the `head`.
    """

    def __init__(
        self,
        torso: ConvolutionalTorso,
        kind: type[CompiledConvolutions],
        flat: FlatParameters | None = None,
        head: LinearHead | None = None,
    ) -> None:
        self._is_bound = flat is not None
        self._flat = flat or FlatParameters(torso, lay_out(dict(torso.named_parameters()), torso))
        self._shape, self._torch_dense = torso.convolutions.state_shape, torso.dense
        self._convolutions = kind(torso.convolutions, self._flat)
        self._dense = FullyConnected(torso.dense, head, self._flat) if FullyConnected.suits(torso.dense) else None
        self.head = head if self._dense else None
        self._parameters = [*torso.convolutions.parameters(), *(self._dense.parameters if self._dense else ())]
        modules = [*torso.modules(), *(self.head.modules() if self.head else ())]
        self._hooks = [vars(module)[name] for module in modules for name in _MODULE_HOOKS]
        self._in_place = False
        # Tapes are used again and again, since fresh pages cost more than the arithmetic.
        self._spare_tapes: list[_Tapes] = []
        self._tapes = self._new_tapes(0)
        self._recalled: Callable[[], Any] = lambda: None  # a weak reference to what may yet read those tapes
        self.refresh()

    def refresh(self) -> None:
        self._kept: list[object] = []  # the identity of each step's states
        self._batch, self._version = 0, self._weights_version()
        if not self._is_bound:
            self._flat.copy_from_module()

    def is_bypassing_hooks(self) -> bool:
        return any(self._hooks) or any(each._backward_hooks for each in self._parameters)

    def features(self, states: np.ndarray) -> Tensor:
        return self._run(states, read_out=False)[0]

    def run(self, states: np.ndarray) -> Sequence[Tensor]:
        return self._run(states, self.head is not None)

    def keep(self, states: np.ndarray, step: int) -> Sequence[Tensor]:
        if step == 0:
            self._kept, self._batch = [], len(states)
        results = self._run_without_gradient(states, self.head is not None)
        is_next = step == len(self._kept) and len(states) == self._batch
        self._kept = [*self._kept, self._identify(states)] if is_next else []
        return results

    def recall(self, states: np.ndarray) -> Sequence[Tensor]:
        self._notice_edits()
        if not self._has_kept(states):
            return super().recall(states)
        gradients_for = self._recalled() or partial(self._gradients, self._tapes, self._batch, self.head is not None)
        self._recalled = weakref.ref(gradients_for)
        return self._results(self._tapes, 0, states.shape[:2], self.head is not None, gradients_for)

    def backward(self, loss: Tensor, parameters: Sequence[Tensor]) -> None:
        self._in_place = self._is_bound
        try:
            super().backward(loss, parameters)
        finally:
            self._in_place = False

    def _weights_version(self) -> int:
        return sum(map(_VERSION, self._parameters))

    def _notice_edits(self) -> None:
        """An algorithm may change its own copy of the weights between pulls."""
        if self.expects_edits and self._weights_version() != self._version:
            self.refresh()

    def _identify(self, states: np.ndarray) -> object:
        return fingerprint(states) if self.expects_edits else (states.ctypes.data, states.strides)

    def _has_kept(self, states: np.ndarray) -> bool:
        fits = states.shape == (len(self._kept), self._batch, *self._shape)
        return fits and self._kept == [*map(self._identify, states)]

    def _run(self, states: np.ndarray, read_out: bool) -> Sequence[Tensor]:
        if not torch.is_grad_enabled():
            return self._run_without_gradient(states, read_out)
        tapes = self._take_tapes(len(states))
        self._forward(states, tapes, 0, follows=False)
        gradients_for = partial(self._gradients, tapes, len(states), read_out)
        weakref.finalize(gradients_for, self._spare_tapes.append, tapes)
        return self._results(tapes, 0, states.shape[:1], read_out, gradients_for)

    def _run_without_gradient(self, states: np.ndarray, read_out: bool) -> Sequence[Tensor]:
        """It writes to the rows after those that are kept."""
        self._notice_edits()
        first = len(self._kept) * self._batch
        end = first + len(states)
        if first == 0 and (reader := self._recalled()):
            weakref.finalize(reader, self._spare_tapes.append, self._tapes)
            self._tapes, self._recalled = self._take_tapes(self._tapes.rows), lambda: None
        if end > self._tapes.rows:
            old, self._tapes = self._tapes, self._new_tapes(end + first)
            for target, source in zip(*(each.convolutions + each.dense for each in (self._tapes, old)), strict=True):
                target[:first] = source[:first]
        self._forward(states, self._tapes, first, follows=first > 0 and len(states) == self._batch)
        return self._results(self._tapes, first, states.shape[:1], read_out, None)

    def _take_tapes(self, rows: int) -> _Tapes:
        while self._spare_tapes:
            if (tapes := self._spare_tapes.pop()).rows >= rows:
                return tapes
        return self._new_tapes(rows)

    def _new_tapes(self, rows: int) -> _Tapes:
        return _Tapes(rows, self._convolutions.new_tape(rows), self._dense.new_tape(rows) if self._dense else ())

    def _forward(self, states: np.ndarray, tapes: _Tapes, first: int, follows: bool) -> None:
        if states.shape[1:] != self._shape:  # the compiled code checks no bounds
            raise ValueError(f"the network takes states of shape {self._shape}, not {states.shape[1:]}")
        frames = np.ascontiguousarray(states).reshape(len(states), -1, self._shape[-2] * self._shape[-1])
        self._convolutions.forward(frames, tapes.convolutions, first, follows)
        if self._dense:
            self._dense.forward(tapes.convolutions[-1], tapes.dense, first, len(states), follows)

    def _results(
        self, tapes: _Tapes, first: int, shape: tuple[int, ...], read_out: bool, gradients_for: Any
    ) -> Sequence[Tensor]:
        rows = slice(first, first + math.prod(shape))
        views = self._dense.results(tapes.dense, rows, read_out) if self._dense else [tapes.convolutions[-1][rows]]
        arrays = [view.copy().reshape(shape + view.shape[1:]) for view in views]
        results: Sequence[Tensor]
        if gradients_for:
            results = _CompiledGradient.apply(arrays, gradients_for, *self._parameters)
        else:
            results = [torch.from_numpy(array) for array in arrays]
        return results if self._dense else [self._torch_dense(results[0])]

    def _gradients(self, tapes: _Tapes, batch: int, read_out: bool, d_results: list[np.ndarray]) -> list[Tensor | None]:
        gradient = self._flat.gradient if self._in_place else np.zeros_like(self._flat.gradient)
        rows = math.prod(d_results[0].shape[:-1])
        d_outputs = np.ascontiguousarray(np.concatenate([each.reshape(rows, -1) for each in d_results], axis=1))
        if self._dense:
            d_outputs = self._dense.backward(tapes.convolutions[-1], tapes.dense, d_outputs, read_out, gradient)
        self._convolutions.backward(tapes.convolutions, d_outputs, batch, gradient)
        return [None if self._in_place else self._flat.slots[each].view(gradient) for each in self._parameters]


def _has_hooks(module: nn.Module) -> bool:
    return any(vars(module)[name] for name in _MODULE_HOOKS)


def fastest_backend(
    torso: nn.Module,
    device: str = "cpu",
    flat: FlatParameters | None = None,
    head: LinearHead | None = None,
    may_compile: bool = True,
) -> TorchBackend:
    """`device` is `cpu`, `cuda`, or `auto` for a GPU if there is one and the torso is large."""
    is_large = sum(weights.numel() for weights in torso.parameters()) >= _WEIGHTS_WORTH_A_GPU
    if device == "cuda" or (device == "auto" and is_large and torch.cuda.is_available()):
        return DeviceBackend(torso, "cuda")
    if not may_compile or type(torso) is not ConvolutionalTorso or any(map(_has_hooks, torso.modules())):
        return TorchBackend(torso)
    if any(each.out_channels % WIDTH for each in torso.convolutions.conv_layers):
        return TorchBackend(torso)
    kind = SparseConvolutions if SparseConvolutions.suits(torso.convolutions) else DenseConvolutions
    return CompiledBackend(torso, kind, flat, head)
