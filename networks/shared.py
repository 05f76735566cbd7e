"""The one network that all learners read and write."""

import math
import pickle
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from networks import normaliser
from networks.layout import lay_out
from networks.network import FROZEN, MAIN, Network
from networks.optimizers.base import Optimizer, norm
from networks.pickling import pickled
from networks.shared_memory import SharedArray, SharedCounter


class SharedNetwork:
    """Weights, optimizer statistics and an optional target network: flat, in shared memory, without a lock.

    Without an optimizer it can only be read, as in evaluation. `built_with` has the config keys that shaped it.
    """

    def __init__(
        self,
        module: Network,
        optimizer: Optimizer | None,
        *,
        target: bool,
        num_learners: int,
        built_with: Mapping[str, Any] | None = None,
    ) -> None:
        # As bytes, or multiprocessing would move the module's tensors to named shared memory. And not in the message
        # that starts a process, since a long one waits for that process's imports, so spawned ones would take turns.
        blueprint = np.frombuffer(pickled(module), np.uint8)
        self._blueprint = SharedArray(len(blueprint), np.uint8)
        self._blueprint.array[:] = blueprint
        self.is_trainable, self.built_with = optimizer is not None, dict(built_with or {})
        groups = module.groups()
        parameters = {name: each for group in groups.values() for name, each in group.items()}
        self.slots = lay_out(parameters, module.torso if module.may_compile else None)
        self.spans: dict[str, slice] = {}  # where each group of parameters lies in the flat arrays
        self._optimizers: dict[str, Optimizer] = {}
        size = 0
        for group, members in groups.items():
            if optimizer and group != FROZEN:
                self._optimizers[group] = optimizer.for_parameters({name: self.slots[name] for name in members})
            self.spans[group] = slice(size, size := size + sum(each.numel() for each in members.values()))
        self._is_normalised = isinstance(module.torso, normaliser.Normalised)
        # A layer that is used twice has a second name in a state dict.
        first_names = {parameter: name for name, parameter in module.named_parameters()}
        self._first_names = {name: first_names[each] for name, each in module.named_parameters(remove_duplicate=False)}
        self._buffers = {name: x.numpy() for name, x in module.state_dict().items() if name not in self._first_names}
        names = ["weights", *(optimizer.statistics if optimizer else ()), *["target"] * target]
        self._memory = {name: SharedArray(size, np.float32) for name in names}
        self._last_target_sync = SharedArray(1, np.int64)
        self._target_copies = SharedArray(1, np.int64)
        self.num_learners = num_learners
        self._pushes = {group: SharedCounter(num_learners) for group in self.spans if group != FROZEN}
        self.__setstate__({})
        self._write("weights", module.state_dict())
        if target:
            self._write("target", module.state_dict())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "arrays"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.arrays = {name: memory.array for name, memory in self._memory.items()}

    @property
    def pushes(self) -> SharedCounter:
        return self._pushes[MAIN]

    def new_module(self) -> Network:
        """A private module of the right build, with the weights that this network started from."""
        module: Network = pickle.loads(self._blueprint.array.data)
        return module

    def by_name(self, flat: np.ndarray) -> dict[str, Tensor]:
        """A view of a flat array for each parameter."""
        return {name: slot.view(flat) for name, slot in self.slots.items()}

    def push(self, learner: int, gradient: np.ndarray, lr: float, max_norm: float | None, group: str = MAIN) -> float:
        """Clips a group's gradient and applies it to the shared weights. Returns its norm before the clipping."""
        length: float = norm(gradient)
        if not math.isfinite(length):  # checked first, since one NaN here would reach every learner
            raise FloatingPointError("the gradient is not finite; check the observations, or lower learning_rate")
        scale = max_norm / length if max_norm is not None and length > max_norm else 1.0
        self._pushes[group].add(learner, 1)
        optimizer, span = self._optimizers[group], self.spans[group]
        weights, *statistics = (self.arrays[name][span] for name in ("weights", *optimizer.statistics))
        optimizer.step(weights, gradient, statistics, scale, lr, self._pushes[group].total())
        return length

    def observe(self, states: np.ndarray) -> None:
        """Adds a rollout's states, [time, environments, ...], to the statistics of a network that normalises them."""
        if self._is_normalised:
            weights = self.by_name(self.arrays["weights"])
            statistics = (weights[f"torso.{name}"] for name in ("count", "mean", "variance"))
            normaliser.observe(torch.from_numpy(states).flatten(0, 1), *statistics)

    def polyak_update(self, tau: float) -> None:
        """Moves the target network `tau` of the way to the weights."""
        torch.from_numpy(self.arrays["target"]).lerp_(torch.from_numpy(self.arrays["weights"]), tau)

    def sync_target(self, step: int, period: int) -> bool:
        """Copies the weights to the target network, if nobody has since the last multiple of `period`."""
        last_sync = self._last_target_sync.array
        if step // period <= last_sync[0] // period:
            return False
        last_sync[0] = step
        self.arrays["target"][:] = self.arrays["weights"]
        self._target_copies.array[0] += 1
        return True

    @property
    def target_copies(self) -> int:
        """It changes when a copy is complete."""
        return int(self._target_copies.array[0])

    def state_dict(self) -> dict[str, Any]:
        """A copy of everything, by parameter name. Its `weights` are a state dict for the module."""
        copies = {name: self._copy(flat) for name, flat in self.arrays.items()}
        copies["weights"] = {name: copies["weights"][first] for name, first in self._first_names.items()}
        copies["weights"] |= {name: torch.tensor(buffer) for name, buffer in self._buffers.items()}
        for key, views in self._optimizer_views().items():
            copies[key] = {name: view.clone() for name, view in views.items()}
        pushes = {_pushes_key(group): counter.total() for group, counter in self._pushes.items()}
        return {**copies, **pushes, "last_target_sync": int(self._last_target_sync.array[0])}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restores all but the module's buffers, which never change. No learner may be running."""
        for name in self.arrays:
            self._write(name, state[name])
        for key, views in self._optimizer_views().items():
            for name, view in views.items():
                view.copy_(state[key][name])
        self._pushes = {group: SharedCounter(self.num_learners, state[_pushes_key(group)]) for group in self._pushes}
        self._last_target_sync.array[0] = state["last_target_sync"]

    def _optimizer_views(self) -> dict[str, dict[str, Tensor]]:
        merged: dict[str, dict[str, Tensor]] = {}
        for optimizer in self._optimizers.values():
            for key, views in optimizer.shared_state().items():
                merged.setdefault(key, {}).update(views)
        return merged

    def _copy(self, flat: np.ndarray) -> dict[str, Tensor]:
        """Taken all at once, since learners may be pushing, and then put in torch's usual order."""
        views = self.by_name(flat.copy())
        return {name: view.clone(memory_format=torch.contiguous_format) for name, view in views.items()}

    def _write(self, array: str, tensors: dict[str, Tensor]) -> None:
        for name, view in self.by_name(self.arrays[array]).items():
            view.copy_(tensors[name])


def _pushes_key(group: str) -> str:
    return "pushes" if group == MAIN else f"{group}_pushes"
