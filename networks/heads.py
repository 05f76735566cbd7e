"""Heads turn features into what an agent thinks of each action, and of the state. These are for discrete actions."""

from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from networks.policies import Categorical, Greedy, Policy


class Outputs(NamedTuple):
    preferences: Tensor  # [..., size]: Q values, or what describes a policy
    values: Tensor  # [...]: the critic's value, or the best action's Q value


class Head(nn.Module):
    """Maps features to Outputs. `policy(preferences)` says what to do."""

    policy: ClassVar[type[Policy]]


def output_layer(inputs: int, outputs: int, gain: float) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


class LinearHead(Head):
    """Combines a linear output for each action, and perhaps one for the state. A pass may run those layers compiled."""

    actions: nn.Linear
    value: nn.Linear | None

    def combine(self, per_action: Tensor, value: Tensor | None = None) -> Outputs:
        """From [..., actions] and [...]."""
        raise NotImplementedError

    def forward(self, features: Tensor) -> Outputs:
        return self.combine(self.actions(features), None if self.value is None else self.value(features).squeeze(-1))


class PolicyHead(LinearHead):
    policy = Categorical

    def __init__(self, features: int, num_actions: int) -> None:
        super().__init__()
        self.actions = output_layer(features, num_actions, gain=0.01)  # so that the first policy is nearly uniform
        self.value = output_layer(features, 1, gain=1)

    def combine(self, per_action: Tensor, value: Tensor | None = None) -> Outputs:
        assert value is not None
        return Outputs(per_action, value)


class QHead(LinearHead):
    """Q values; if `dueling`, as a value plus centred advantages (Wang et al. 2016)."""

    policy = Greedy

    def __init__(self, features: int, num_actions: int, dueling: bool) -> None:
        super().__init__()
        self.actions = output_layer(features, num_actions, gain=0.01)
        self.value = output_layer(features, 1, gain=1) if dueling else None

    def combine(self, per_action: Tensor, value: Tensor | None = None) -> Outputs:
        q = per_action if value is None else value.unsqueeze(-1) + per_action - per_action.mean(-1, keepdim=True)
        return Outputs(q, q.amax(-1))


class HistogramHead(Head):
    """Each Q value is the mean of a histogram, whose bins divide `q_range` evenly (Farebrother et al. 2024)."""

    policy = Greedy
    edges: Tensor
    centres: Tensor

    def __init__(self, features: int, num_actions: int, dueling: bool, bins: int, q_range: tuple[float, float]) -> None:
        super().__init__()
        self.actions = output_layer(features, num_actions * bins, gain=0.01)
        self.value = output_layer(features, bins, gain=0.01) if dueling else None
        self._range = q_range
        self.register_buffer("edges", torch.linspace(*q_range, bins + 1), persistent=False)
        self.register_buffer("centres", (self.edges[:-1] + self.edges[1:]) / 2, persistent=False)

    def logits(self, features: Tensor) -> Tensor:
        """[..., actions, bins]"""
        logits: Tensor = self.actions(features).unflatten(-1, (-1, len(self.centres)))
        if self.value is not None:
            logits = self.value(features).unsqueeze(-2) + logits - logits.mean(-2, keepdim=True)
        return logits

    def means(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1) @ self.centres

    def forward(self, features: Tensor) -> Outputs:
        q = self.means(self.logits(features))
        return Outputs(q, q.amax(-1))

    def extra_repr(self) -> str:
        """A warm start compares heads by their text, and the weights mean other values in another range."""
        return f"q_range={self._range}"
