"""Heads for continuous actions. Each actor and critic has two hidden layers of its own."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from networks.heads import Head, Outputs, output_layer
from networks.policies import Deterministic, Gaussian, SquashedGaussian
from networks.torsos import dense_layer


@dataclass(frozen=True)
class MLPSpec:
    """The sizes that a head's actor and critics have in common."""

    features: int
    actions: int
    units: int
    layer_norm: bool

    def build(self, inputs: int, outputs: int, gain: float) -> nn.Sequential:
        hidden = [dense_layer(size, self.units, self.layer_norm) for size in (inputs, self.units)]
        return nn.Sequential(*hidden[0], *hidden[1], output_layer(self.units, outputs, gain))


class GaussianHead(Head):
    """A Gaussian policy whose deviations do not depend on the state, and the state's value."""

    policy = Gaussian

    def __init__(self, mlp: MLPSpec) -> None:
        super().__init__()
        self.means = mlp.build(mlp.features, mlp.actions, gain=0.01)
        self.log_deviations = nn.Parameter(torch.full((mlp.actions,), -0.5))
        self.value = mlp.build(mlp.features, 1, gain=1)

    def forward(self, features: Tensor) -> Outputs:
        means = self.means(features)
        preferences = torch.cat([means, self.log_deviations.expand_as(means)], dim=-1)
        return Outputs(preferences, self.value(features).squeeze(-1))


class ActorCriticHead(Head):
    """An actor, and critics of a state and an action together."""

    def __init__(self, mlp: MLPSpec, preferences: int, critics: int) -> None:
        super().__init__()
        self.action_size = mlp.actions
        self.actor = mlp.build(mlp.features, preferences, gain=0.01)
        self.critics = nn.ModuleList(mlp.build(mlp.features + mlp.actions, 1, gain=1) for _ in range(critics))

    def q(self, features: Tensor, actions: Tensor, critics: int | None = None) -> Tensor:
        """[critics, batch], from all the critics or the first few."""
        inputs = torch.cat([features, actions], dim=-1)
        return torch.stack([critic(inputs).squeeze(-1) for critic in list(self.critics)[:critics]])

    def forward(self, features: Tensor) -> Outputs:
        preferences = self.actor(features)
        return Outputs(preferences, self.q(features, self.policy(preferences).best()).amin(0))


class DeterministicHead(ActorCriticHead):
    policy = Deterministic

    def __init__(self, mlp: MLPSpec, critics: int) -> None:
        super().__init__(mlp, mlp.actions, critics)


class SquashedGaussianHead(ActorCriticHead):
    policy = SquashedGaussian

    def __init__(self, mlp: MLPSpec, critics: int) -> None:
        super().__init__(mlp, 2 * mlp.actions, critics)
        self.log_temperature = nn.Parameter(torch.zeros(()))
