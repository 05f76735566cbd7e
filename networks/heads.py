"""Heads turn features into what an agent thinks of each action, and of the state."""

from typing import NamedTuple

from torch import Tensor, nn


class Outputs(NamedTuple):
    preferences: Tensor  # [..., actions]: a policy's logits, or Q values
    values: Tensor  # [...]: the critic's value, or the largest Q value


def _linear(inputs: int, outputs: int, gain: float) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


class PolicyHead(nn.Module):
    def __init__(self, features: int, num_actions: int) -> None:
        super().__init__()
        self.actions = _linear(features, num_actions, gain=0.01)  # so that the first policy is nearly uniform
        self.value = _linear(features, 1, gain=1)

    def forward(self, features: Tensor) -> Outputs:
        return Outputs(self.actions(features), self.value(features).squeeze(-1))


class QHead(nn.Module):
    """Q values; if `dueling`, as a value plus centred advantages (Wang et al. 2016)."""

    def __init__(self, features: int, num_actions: int, dueling: bool) -> None:
        super().__init__()
        self.actions = _linear(features, num_actions, gain=0.01)
        self.value = _linear(features, 1, gain=1) if dueling else None

    def forward(self, features: Tensor) -> Outputs:
        q = self.actions(features)
        if self.value is not None:
            q = self.value(features) + q - q.mean(-1, keepdim=True)
        return Outputs(q, q.amax(-1))
