"""A learner's private copy of the shared network."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from networks.backends import fastest_backend
from networks.heads import Outputs
from networks.layout import FlatParameters
from networks.network import MAIN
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
        self.module = shared.new_module()
        if rng is not None:
            turn_noise_on(self.module, rng)
        self._groups = {group: (shared.spans[group], [*each.values()]) for group, each in self.module.groups().items()}
        self._source = shared.arrays[source]
        self._flat = FlatParameters(self.module, shared.slots)
        self._flat.bind_module()
        self._flat.weights[:] = self._source
        self._torso = fastest_backend(self.module.torso, device, self._flat, self.module.linear_head())
        self._memory = self._initial_state = torch.zeros(num_envs, self.module.state_size)

    def pull(self) -> None:
        self._flat.weights[:] = self._source
        self._torso.refresh()

    def act(self, states: np.ndarray, step: int | None = None) -> Outputs:
        """The outputs for each environment's state. It moves the LSTM on.

        Give the `step` within the rollout if `unroll` is to follow.
        """
        if step == 0:
            self._initial_state = self._memory
        with torch.set_grad_enabled(False):  # at a fraction of the cost of `no_grad`
            results = self._torso.run(states) if step is None else self._torso.keep(states, step)
            outputs, self._memory = self._finish(results)
        return outputs

    def reset_state(self, environment: int) -> None:
        """Wipes the LSTM's memory of an episode that has ended."""
        self._memory[environment] = 0

    def unroll(self, states: np.ndarray, done: Tensor) -> Outputs:
        """What `act` gave for a rollout's states, [time, environments, ...], now with a gradient."""
        results = self._torso.recall(states)
        if self._torso.head is not None:
            return self._torso.head.combine(*results)
        return self.module.unroll(results[0], self._initial_state, done)

    def __call__(self, states: np.ndarray) -> Outputs:
        """The outputs for any batch of states. With an LSTM, for each environment's next; the memory stays."""
        return self._finish(self._torso.run(states))[0]

    def features(self, states: np.ndarray) -> Tensor:
        """What the torso gives, for an algorithm that uses the parts of the head one by one."""
        return self._torso.features(states)

    def gradient(self, loss: Tensor, group: str = MAIN) -> np.ndarray:
        """The flat gradient of this loss alone, for one group of parameters. The next call overwrites it."""
        span, parameters = self._groups[group]
        gradient = self._flat.gradient[span]
        gradient.view(np.uint8).fill(0)  # as bytes, NumPy leaves it to memset
        self._torso.backward(loss, parameters)
        return gradient

    def _finish(self, results: Sequence[Tensor]) -> tuple[Outputs, Tensor]:
        if self._torso.head is not None:
            return self._torso.head.combine(*results), self._memory
        return self.module.step(results[0], self._memory)
