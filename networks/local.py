"""A learner's private copy of the shared network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from networks.backends import TorchBackend, fastest_backend
from networks.heads import Outputs
from networks.layout import FlatParameters
from networks.network import FROZEN, MAIN
from networks.noisy import turn_noise_on
from networks.shared import SharedNetwork


def use_one_core() -> None:
    """Sets up torch for a thread or process that has one core to itself."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # statistics that decay towards zero would slow the arithmetic


class LocalNetwork:
    """Acts and takes gradients with weights that hold still from one `pull` to the next.

    `source` names the shared array to pull from: `weights` or `target`. `rng` draws the noise of any noisy layers.
    """

    def __init__(
        self,
        shared: SharedNetwork,
        num_envs: int,
        source: str = "weights",
        rng: np.random.Generator | None = None,
        device: str = "cpu",
    ) -> None:
        self.module = module = shared.new_module()
        self.head: Any = module.head
        self.auxiliary = module.auxiliary
        if rng is not None:
            turn_noise_on(module, rng)
        groups = module.groups().items()
        self._groups = {group: (shared.spans[group], [*each.values()]) for group, each in groups if group != FROZEN}
        if source == "target":
            module.requires_grad_(False)
        self._source = shared.arrays[source]
        self._flat = FlatParameters(module, shared.slots)
        self._flat.bind_module()
        self._flat.weights[:] = self._source
        self._backend = fastest_backend(module.torso, device, self._flat, module.linear_head(), module.may_compile)
        self.recurrent_state = self.initial_state = torch.zeros(num_envs, module.state_size)

    def expect_no_edits(self) -> None:
        """For a caller that changes neither a rollout's states nor these weights. Looking for that costs 2%."""
        self._backend.expects_edits = False

    def pull(self) -> None:
        self._flat.weights[:] = self._source
        if self._backend.is_bypassing_hooks():
            self._backend = TorchBackend(self.module.torso)
        self._backend.refresh()

    def act(self, states: np.ndarray, step: int | None = None) -> Outputs:
        """The outputs for each environment's state, without a gradient. It moves the recurrent state on.

        Give the `step` within the rollout if `unroll` is to follow. At 0, it notes the `initial_state`.
        """
        if step == 0:
            self.initial_state = self.recurrent_state
        with torch.set_grad_enabled(False):  # at a fraction of the cost of `no_grad`
            results = self._backend.run(states) if step is None else self._backend.keep(states, step)
            outputs, self.recurrent_state = self._finish(results, states)
        return outputs

    def reset_state(self, environment: int) -> None:
        """For an environment whose episode has ended."""
        if self.module.state_size:
            self.recurrent_state[environment] = 0

    def unroll(self, states: np.ndarray, dones: Tensor, initial_state: Tensor | None = None) -> Outputs:
        """The outputs for states [time, environments, ...], with a gradient. An LSTM starts as the rollout did."""
        results = self._backend.recall(states)
        if self._backend.head is not None:
            return self._backend.head.combine(*results)
        outputs = self.module.unroll(results[0], self.initial_state if initial_state is None else initial_state, dones)
        return self._masked(outputs, states)

    def __call__(self, states: np.ndarray) -> Outputs:
        """The outputs for any batch of states. If recurrent, for each environment's next; the state stays."""
        return self._finish(self._backend.run(states), states)[0]

    def features(self, states: np.ndarray) -> Tensor:
        """What the torso gives, for an algorithm that uses the parts of the head one by one."""
        return self._backend.features(states)

    def gradient(self, loss: Tensor, group: str = MAIN) -> np.ndarray:
        """The flat gradient of this loss alone, for one group of parameters. The next call overwrites it."""
        if group not in self._groups:
            raise ValueError(f"a loss is for the group {group}, but the groups are {', '.join(self._groups)}")
        span, parameters = self._groups[group]
        gradient = self._flat.gradient[span]
        gradient.view(np.uint8).fill(0)  # as bytes, NumPy leaves it to memset
        self._backend.backward(loss, parameters)
        return gradient

    def _finish(self, results: Sequence[Tensor], states: np.ndarray) -> tuple[Outputs, Tensor]:
        if self._backend.head is not None:
            return self._backend.head.combine(*results), self.recurrent_state
        outputs, recurrent_state = self.module.step(results[0], self.recurrent_state)
        return self._masked(outputs, states), recurrent_state

    def _masked(self, outputs: Outputs, states: np.ndarray) -> Outputs:
        return self.module.masked(outputs, torch.from_numpy(states)) if self.module.mask_size else outputs
