"""A learner's private copy of the shared network."""

import numpy as np
import torch
from torch import Tensor

from networks.heads import Outputs
from networks.network import MAIN
from networks.noisy import turn_noise_on
from networks.passes import fastest_pass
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
        self._weights = torch.tensor(self._source).numpy()
        self._gradient = torch.zeros(len(self._source)).numpy()
        weights, gradients = shared.by_name(self._weights), shared.by_name(self._gradient)
        for name, parameter in self.module.named_parameters():
            parameter.data, parameter.grad = weights[name], gradients[name]
        self._torso = fastest_pass(self.module.torso, device)
        self._memory = self._first_memory = torch.zeros(num_envs, self.module.memory_size)

    def pull(self) -> None:
        self._weights[:] = self._source
        self._torso.refresh()

    @torch.no_grad()
    def act(self, states: np.ndarray, step: int | None = None) -> Outputs:
        """The outputs for each environment's state. It moves the LSTM on.

        Give the `step` within the rollout if `unroll` is to follow.
        """
        if step == 0:
            self._first_memory = self._memory
        features = self._torso.features(states) if step is None else self._torso.keep(states, step)
        outputs, self._memory = self.module.step(features, self._memory)
        return outputs

    def forget(self, environment: int) -> None:
        """Wipes the LSTM's memory of a game that has ended."""
        self._memory[environment] = 0

    def unroll(self, states: np.ndarray, game_over: Tensor) -> Outputs:
        """What `act` gave for a rollout's states, [time, environments, ...], now with a gradient."""
        features = self._torso.recall(states.reshape(-1, *states.shape[2:])).unflatten(0, states.shape[:2])
        return self.module.unroll(features, self._first_memory, game_over)

    def __call__(self, states: np.ndarray) -> Outputs:
        """The outputs for any batch of states. With an LSTM, for each environment's next; the memory stays."""
        return self.module.step(self._torso.features(states), self._memory)[0]

    def features(self, states: np.ndarray) -> Tensor:
        """What the torso gives, for an algorithm that uses the parts of the head one by one."""
        return self._torso.features(states)

    def gradient(self, loss: Tensor, group: str = MAIN) -> np.ndarray:
        """The flat gradient of this loss alone, for one group of parameters. The next call overwrites it."""
        span, parameters = self._groups[group]
        self._gradient[span] = 0
        torch.autograd.backward(loss, inputs=parameters)
        return self._gradient[span]
